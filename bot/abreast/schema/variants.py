"""The scalar options that become an axis of variants when given as a list."""

from typing import Annotated, Literal

from pydantic import Field

from abreast.schema.records import Settings

Count = Annotated[int, Field(ge=1, le=1 << 20)]
Phase = Literal["inference", "training"]
Precision = Literal["fp32", "bf16", "fp16", "int8"]
Binding = Literal["cores", "node", "none"]
OpenMP = Literal["gnu", "intel"]
Allocator = Literal["default", "jemalloc", "tcmalloc"]
Compiler = Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]  # "eager", "trace", or a backend of torch.compile.


class Variant(Settings):
    """One value on every axis."""

    threads: Count = 1
    instances: Count = 1
    bind: Binding = "cores"
    openmp: OpenMP = "gnu"
    allocator: Allocator = "default"
    batch_size: Count | None = None
    mode: Phase = "inference"
    precision: Precision = "fp32"
    channels_last: bool = False
    compiler: Compiler = "eager"


class Axes(Settings):
    """The keys of `Variant`, as they may be written."""

    threads: Count | list[Count] | None = None
    instances: Count | list[Count] | None = None
    bind: Binding | list[Binding] | None = None
    openmp: OpenMP | list[OpenMP] | None = None
    allocator: Allocator | list[Allocator] | None = None
    batch_size: Count | list[Count] | None = None
    mode: Phase | list[Phase] | None = None
    precision: Precision | list[Precision] | None = None
    channels_last: bool | list[bool] | None = None
    compiler: Compiler | list[Compiler] | None = None
    exclude: list[dict[str, str | int | bool]] = []
