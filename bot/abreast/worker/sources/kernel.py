"""A replacement kernel as a benchmark of its own. A call runs it once on each of the calls that it was tested on."""

from collections.abc import Callable

import torch

from ..engines import Session
from ..engines.torch import device_of
from ..job import Job
from ..tensors import Tensor
from ..torch_kernels import Kernel
from ..torch_products import call_of
from ..torch_trials import Replay


class Calls(Session):
    def __init__(self, job: Job) -> None:
        device, (kernel,) = device_of(job), job.options["kernels"]
        torch.set_grad_enabled(False)
        calls = [call_of(call, device) for call in kernel.pop("calls")]
        self._replay = Replay(Kernel(**kernel).load(), calls, device)

    def call(self) -> None:
        self._replay()

    def outputs(self) -> list[Tensor]:
        return []  # torch_trials has checked them.

    def restorer(self) -> Callable[[], None] | None:
        self._replay()
        return self._replay.restore if self._replay.changed else None
