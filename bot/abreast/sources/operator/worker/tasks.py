from dataclasses import dataclass
from typing import Any

from abreast.worker import Context
from abreast.worker.recipe import Recipe


@dataclass(frozen=True)
class Operator(Recipe):
    name: str

    def build(self, context: Context, to_time: bool = False) -> tuple[Any, None]:
        from abreast.sources.operator.worker.module import OperatorModule

        assert self.arguments is not None
        return OperatorModule(self.name, self.arguments).eval(), None

    @property
    def title(self) -> str:
        return self.name
