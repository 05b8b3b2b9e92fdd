"""The scalar options that become an axis of variants when given as a list."""

from typing import Annotated, Literal

from pydantic import Field

from abreast.schema.records import Settings

Count = Annotated[int, Field(ge=1, le=1 << 20)]
Threads = Count | Literal["all"]
Binding = Literal["cores", "node", "none"]
OpenMP = Literal["gnu", "intel"]
Allocator = Literal["default", "jemalloc", "tcmalloc"]


class Variant(Settings):
    """One value on each of the axes that every engine has."""

    threads: Count = 1
    instances: Count = 1
    bind: Binding = "cores"
    openmp: OpenMP = "gnu"
    allocator: Allocator = "default"
    batch_size: Count | None = None
    prompt_length: Count | None = None


class Axes(Settings):
    """The keys of `Variant` that a target may set too, as they may be written."""

    threads: Threads | list[Threads] | None = None
    instances: Count | list[Count] | None = None
    bind: Binding | list[Binding] | None = None
    openmp: OpenMP | list[OpenMP] | None = None
    allocator: Allocator | list[Allocator] | None = None
    batch_size: Count | list[Count] | None = None
    exclude: list[dict[str, str | int | bool]] = []
