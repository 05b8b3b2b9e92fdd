from dataclasses import dataclass
from typing import Any

from abreast.worker import Artifact, Context
from abreast.worker.recipe import Examples, Recipe


@dataclass(frozen=True)
class Pretrained(Recipe):
    folder: Artifact
    args: dict[str, Any]  # Changes to the model's config.

    def build(self, context: Context, to_time: bool = False) -> tuple[Any, Examples | None]:
        from abreast.sources.huggingface.worker import pretrained

        return pretrained.build(self, context, to_time)

    @property
    def title(self) -> str:
        return f"the Hugging Face model, args {self.args}"
