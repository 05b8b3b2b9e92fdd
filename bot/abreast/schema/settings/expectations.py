"""What a model is held to: tolerances, expected failures and goldens."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from abreast.schema.records import Settings, Stage

Check = Literal["expected", "reference", "base", "runs"]
FloatType = Literal["f16", "bf16", "f32", "f64", "c64", "c128"]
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
    dtypes: dict[FloatType, Limits] = {}
    outputs: dict[str, Limits] = {}  # By an output's position or name.

    def for_dtype(self, dtype: str) -> Limits:
        limits = {name: getattr(self, name) for name in Limits.model_fields}
        for name, own in self.dtypes.items():
            if name == dtype:
                limits |= {key: value for key, value in own if value is not None}
        return Limits.model_construct(**limits)


class Xfail(Settings):
    stage: Stage | Annotated[list[Stage], Field(min_length=1)]  # It must fail at one of them.
    reason: Annotated[str, Field(min_length=1)]

    @property
    def stages(self) -> list[Stage]:
        """The earliest first."""
        given = [self.stage] if isinstance(self.stage, str) else self.stage
        return [stage for stage in get_args(Stage) if stage in given]

    @property
    def where(self) -> str:
        return " or ".join(self.stages)


class Golden(Settings):
    """Ceilings, keyed by metric."""

    dispatch_count: int | None = None
    binary_size: int | None = None
    transient_memory: int | None = None
    latency: NotNegative | None = None  # Milliseconds.
    latency_tolerance: NotNegative = 0.1
