"""Calling PyTorch code with the arguments that a model's `arguments` describes."""

from collections.abc import Sequence
from typing import Any

import torch

from abreast.sources.torch.worker.inputs import Adapter, Call
from abreast.sources.torch.worker.values import to_torch
from abreast.worker import TaskError, arguments
from abreast.worker.arguments import Spec, Template


def with_arguments(model: Any, template: Template) -> Adapter:
    return Adapter(model, lambda tensors: placed(template, list(tensors)))


def placed(template: Template, inputs: Sequence[Any]) -> Call:
    left = iter(inputs)
    return arguments.fill(template, lambda _spec: next(left), _constant)


def laid_out(template: Template, inputs: Sequence[Any]) -> list[Any]:
    """The inputs with the strides that the template gives them."""
    return [_strided(value, spec) for value, spec in zip(inputs, arguments.specs(template), strict=True)]


def seeded_call(template: Template, device: str) -> Call:
    inputs = [to_torch(tensor).to(device) for tensor in arguments.seeded_inputs(template, 0)]
    return placed(template, laid_out(template, inputs))


def _strided(value: Any, spec: Spec) -> Any:
    strides = spec["strides"]
    if strides is None or not value.numel() or list(value.shape) != spec["shape"]:  # `batch-size` changes a shape.
        return value
    span = 1 + sum((size - 1) * stride for size, stride in zip(value.shape, strides, strict=True))
    # Strides may overlap or leave gaps, so the values fill the storage rather than the shape.
    storage = value.reshape(-1).repeat(-(-span // value.numel()))[:span]
    return storage.as_strided(value.shape, strides).detach()


def _constant(name: str) -> Any:
    found = vars(torch).get(name)
    if not isinstance(found, torch.dtype | torch.layout | torch.memory_format):
        raise TaskError(f"arguments: torch.{name} is no dtype, layout or memory format. Correct the name.")
    return found
