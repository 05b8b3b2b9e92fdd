"""A training step for any model, with no labels: the same on every engine setting, so that it can be checked."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import torch

from abreast.sources.torch.worker.trees import leaves
from abreast.sources.torch.worker.values import from_torch, to_torch
from abreast.worker import TaskError
from abreast.worker.tensors import Tensor, seeded

_MOMENTUM = 0.9


class _Activation(torch.autograd.Function):  # type: ignore[misc]
    """An input as an earlier layer would give it: it gets a gradient, and unlike a leaf may be written in place."""

    @staticmethod
    def forward(_context: Any, value: Any) -> Any:
        return value.data

    @staticmethod
    def backward(_context: Any, gradient: Any) -> Any:
        return gradient


class Trainer:
    def __init__(
        self, module: Any, inputs: Mapping[str, Any], learning_rate: float, outputs: Collection[str] | None
    ) -> None:
        """With `outputs`, the loss takes only those of these names or positions."""
        self._inputs, self._outputs = inputs, outputs
        self._weights = {name: value for name, value in module.named_parameters() if value.requires_grad}
        self._leaves = {
            name: value.data.requires_grad_()
            for name, value in inputs.items()
            if (value.is_floating_point() or value.is_complex()) and value.element_size() > 1
        }
        self.trained = self._weights or self._leaves
        if not self.trained:
            raise TaskError('The model has nothing to train. Leave it out of the targets with mode = "training".')
        self.optimiser = torch.optim.SGD(self.trained.values(), lr=learning_rate, momentum=_MOMENTUM)
        self._targets: dict[Any, Any] = {}

    def begin(self) -> list[Any]:
        """Clear the gradients, and give the arguments of a step."""
        self.optimiser.zero_grad()
        arguments = dict(self._inputs)
        for name, leaf in self._leaves.items():
            leaf.grad = None
            arguments[name] = _Activation.apply(leaf)
        return list(arguments.values())

    def give_up_on_inputs(self) -> bool:
        """Whether that leaves something to train, and is a change."""
        if not self._weights or not self._leaves:
            return False
        self._leaves = {}
        return True

    def loss_gradients(self, result: Any) -> tuple[list[Any], list[Any]]:
        """The outputs that can be differentiated, and the gradient of the loss at each.

        The loss is the mean Huber distance to seeded targets. Its bounded gradient keeps long runs finite.
        A scalar output is the model's own loss.
        """
        outputs = []
        for position, (name, leaf) in enumerate(leaves(result)):
            if getattr(leaf, "requires_grad", False) and (
                self._outputs is None or (name or str(position)) in self._outputs
            ):
                outputs.append(leaf)
        if not outputs:
            raise TaskError("No output of the model has a gradient, so it cannot be trained.")
        return outputs, [self._at(output.detach()) for output in outputs]

    def gradients(self) -> list[Tensor]:
        named = self._weights | {f"input {name}": leaf for name, leaf in self._leaves.items()}
        reached = {name: value.grad for name, value in named.items() if value.grad is not None}
        return [replace(from_torch(gradient, name), role="gradient") for name, gradient in reached.items()]

    def _at(self, output: Any) -> Any:
        """A target follows from the shape alone, so that the order and the names of the outputs play no part."""
        if output.dim() == 0:
            return torch.ones_like(output)
        if output.shape not in self._targets:
            self._targets[output.shape] = to_torch(seeded("f32", output.shape, [0])).to(output.device)
        return (output - self._targets[output.shape]).clamp_(-1, 1).div_(output.numel()).to(output.dtype)
