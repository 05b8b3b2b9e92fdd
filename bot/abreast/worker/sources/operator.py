"""`operator = "aten.mm.default"`: one aten operator, called with the model's `arguments`."""

from typing import Any

import torch

from ..job import Job
from ..torch_arguments import placed
from ..torch_values import aten_operator


class _Operator(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, job: Job) -> None:
        super().__init__()
        self._operator, self._template = aten_operator(job.options["operator"]), job.options["arguments"]

    def forward(self, *inputs: Any) -> Any:
        args, kwargs = placed(self._template, inputs)
        return self._operator(*args, **kwargs)

    def bound(self, inputs: list[Any]) -> Any:
        """The call with its arguments in place. Placing them would take longer than many an operator does."""
        args, kwargs = placed(self._template, inputs)
        return lambda *_inputs: self._operator(*args, **kwargs)


def build(job: Job) -> tuple[Any, None]:
    return _Operator(job).eval(), None
