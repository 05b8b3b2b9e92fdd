"""Options that only PyTorch targets and models, and `command` models, take."""

from typing import Annotated

from pydantic import Field

from abreast.schema.records import Settings

Position = Annotated[int, Field(ge=0)]
Text = Annotated[str, Field(min_length=1)]


class Ops(Settings):
    """The aten operators that a model runs, such as "aten.mm.default"."""

    forward: list[str] = []
    backward: list[str] = []


class TorchTuning(Settings):
    """Keys of a target or a model."""

    kernels: Text | None = None
    kernel_shapes: Annotated[int, Field(ge=1, le=100)] = 5  # How many traced calls test a kernel, in each pass.
    drift_steps: Annotated[int, Field(ge=0, le=100_000)] = 0


class TorchModelKeys(Settings):
    """Keys of a model alone."""

    operator: Text | None = None
    arguments: str | None = None  # "([T([2, 3], f32)], {'dim': 0})"
    batched: list[Position] | None = None  # The inputs whose first dimension is the batch.
    ops: Ops | None = None
    command: Annotated[list[str], Field(min_length=1)] | None = None
    results: Text | None = None


ENGINE_KEYS: tuple[str, ...] = ("mode", "precision", "channels-last", "compiler", "kernels", "kernel-shapes")
"""The options that the engine `torch` is given."""
