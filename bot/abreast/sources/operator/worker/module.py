"""One aten operator as a module."""

from typing import Any

import torch

from abreast.sources.torch.worker.arguments import placed
from abreast.sources.torch.worker.values import aten_operator
from abreast.worker.arguments import Template


class OperatorModule(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, name: str, template: Template) -> None:
        super().__init__()
        self._operator, self._template = aten_operator(name), template

    def forward(self, *inputs: Any) -> Any:
        args, kwargs = placed(self._template, inputs)
        return self._operator(*args, **kwargs)

    def bound(self, inputs: list[Any]) -> Any:
        """The call with its arguments in place. Placing them would take longer than many an operator does."""
        args, kwargs = placed(self._template, inputs)
        return lambda *_inputs: self._operator(*args, **kwargs)
