"""PyTorch."""

from collections.abc import Callable
from typing import Any

import torch

from ..job import Job
from ..protocol import TaskError
from ..tensors import Tensor
from ..torch_values import outputs_of, to_torch
from . import Session


def probe(job: Job) -> str:
    if job.device != "cpu":
        raise TaskError(f"PyTorch cannot use the device {job.device}.")
    return ""


def load(job: Job, inputs: list[Tensor]) -> Session:
    torch.set_num_threads(job.options["threads"])
    job.facts["threads"] = str(torch.get_num_threads())
    module, _ = job.source_module().build(job)
    torch.set_grad_enabled(False)
    return _Inference(module, inputs)


class _Inference(Session):
    def __init__(self, module: Any, inputs: list[Tensor]) -> None:
        self._module, self._given = module, inputs
        self._inputs = [to_torch(tensor) for tensor in inputs]

    def call(self) -> None:
        self._result = self._module(*self._inputs)

    def outputs(self) -> list[Tensor]:
        return outputs_of(self._result)

    def restorer(self) -> Callable[[], None] | None:
        versions = [value._version for value in self._inputs]
        self.call()
        states = zip(self._inputs, versions, self._given, strict=True)
        changed = [(value, to_torch(given)) for value, version, given in states if value._version != version]

        def restore() -> None:
            for value, original in changed:
                value.copy_(original)

        return restore if changed else None
