"""What a model is held to: tolerances, expected failures and goldens."""

from typing import Annotated, Literal

from pydantic import Field

from abreast.schema.records import Settings, Stage

Check = Literal["expected", "reference", "base", "runs"]
NotNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class Limits(Settings):
    """How far an output may be from the right one. Unset, `atol` and `rtol` follow the dtype."""

    atol: NotNegative | None = None
    rtol: NotNegative | None = None
    cosine: Fraction | None = None  # The least cosine similarity.
    top_k: Annotated[int, Field(ge=1)] | None = None
    agreement: Fraction | None = None  # The least share of the top k that both have; all of them if unset.


class Tolerance(Limits):
    outputs: dict[str, Limits] = {}  # By an output's position or name.


class Xfail(Settings):
    stage: Stage
    reason: Annotated[str, Field(min_length=1)]


class Golden(Settings):
    """Ceilings, keyed by metric."""

    dispatch_count: int | None = None
    binary_size: int | None = None
    transient_memory: int | None = None
    latency: NotNegative | None = None  # Milliseconds.
    latency_tolerance: NotNegative = 0.1
