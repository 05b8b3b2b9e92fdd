"""A training step for any model, with no labels: the same on every engine setting, so that it can be checked."""

from collections.abc import Sequence
from typing import Any

import torch

from abreast.engines.torch.worker.tasks import GRADIENT
from abreast.sources.torch.worker.values import from_torch, leaves, to_torch
from abreast.worker import TaskError
from abreast.worker.tensors import Tensor, seeded

_LEARNING_RATE = 1e-3
_MOMENTUM = 0.9


class Trainer:
    def __init__(self, module: Any, inputs: Sequence[Any]) -> None:
        module.train()
        _turn_dropout_off(module)
        self.trained = {name: value for name, value in module.named_parameters() if value.requires_grad} or {
            f"input {at}": value.requires_grad_() for at, value in enumerate(inputs) if value.is_floating_point()
        }
        if not self.trained:
            raise TaskError('The model has nothing to train. Leave it out of the targets with mode = "training".')
        self.optimiser = torch.optim.SGD(self.trained.values(), lr=_LEARNING_RATE, momentum=_MOMENTUM)
        self._targets: dict[tuple[int, Any], Any] = {}

    def loss_gradients(self, result: Any) -> tuple[list[Any], list[Any]]:
        """The outputs that can be differentiated, and the gradient of the loss at each.

        The loss is the mean Huber distance to seeded targets. Its bounded gradient keeps long runs finite.
        A scalar output is the model's own loss.
        """
        outputs = [leaf for _, leaf in leaves(result) if leaf.requires_grad]
        if not outputs:
            raise TaskError("No output of the model has a gradient, so it cannot be trained.")
        return outputs, [self._at(at, output.detach()) for at, output in enumerate(outputs)]

    def gradients(self) -> list[Tensor]:
        return [
            from_torch(torch.zeros_like(value) if value.grad is None else value.grad.to_dense(), GRADIENT + name)
            for name, value in self.trained.items()
        ]

    def _at(self, at: int, output: Any) -> Any:
        if output.dim() == 0:
            return torch.ones_like(output)
        key = at, output.shape
        if key not in self._targets:
            self._targets[key] = to_torch(seeded("f32", output.shape, [at])).to(output.device)
        return (output - self._targets[key]).clamp_(-1, 1).div_(output.numel()).to(output.dtype)


def _turn_dropout_off(module: Any) -> None:
    """A mask depends on the device, the memory format and the compiler, so a step with one cannot be checked."""
    for part in module.modules():
        if isinstance(part, torch.nn.modules.dropout._DropoutNd):
            part.p = 0.0
        for holder in (part, getattr(part, "config", None)):
            for name, value in list(getattr(holder, "__dict__", {}).items()):
                if isinstance(value, float) and ("dropout" in name or name in ("layerdrop", "drop_prob")):
                    setattr(holder, name, 0.0)
