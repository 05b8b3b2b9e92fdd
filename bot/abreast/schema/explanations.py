"""Why a benchmark got slower or went wrong. It is part of `results.json` and of the report, and decides no verdict."""

from typing import Annotated, Literal

from pydantic import Field

from abreast.schema.records import Record

MOST_PARTS, MOST_LAYERS, MOST_POINTS = 60, 300, 400

Size = Annotated[float, Field(ge=0, le=1e12, allow_inf_nan=False)]
Against = Literal["the reference", "base"]
Change = Literal["added", "removed", "fused", "split", "replaced"]


class Difference(Record):
    """Something that the sides do not have alike. A side that lacks it has no value."""

    kind: Literal["flags", "option", "environment", "package", "file", "count"]
    name: str
    base: str | None = None
    head: str | None = None


class Part(Record):
    """One operation of one layer, with its milliseconds in a call. With no base, that side has 0."""

    layer: str  # The model's own name for it. It is empty where the model gives none.
    operation: str  # The dispatch, node or operator.
    base: Size
    head: Size
    change: Change | None = None
    before: str | None = None  # What base ran in its place.


class Layer(Record):
    """The milliseconds of a layer with all that it contains. The whole model has no name."""

    name: str
    base: Size
    head: Size


class SlowPart(Record):
    """The cause of a slowdown. `*` in a layer stands for every number, and no layer for one kind of operation."""

    layer: str
    operation: str
    base: Size
    head: Size
    share: Annotated[float, Field(ge=0, le=1)]  # Of the slowdown.
    layers: int = 1  # How many it is found in.


class Profile(Record):
    """Where the time of a call goes."""

    finding: Literal["cause", "several", "unclear", "spread", "not-seen", "no-slowdown", "no-base"]
    cause: SlowPart | None = None
    several: Annotated[list[SlowPart], Field(max_length=MOST_PARTS)] = []  # If no one part holds enough.
    base: Size
    head: Size
    changes: dict[Change, int] = {}  # How many of all the parts have each.
    parts: Annotated[list[Part], Field(max_length=MOST_PARTS)] = []  # The largest slowdown first.
    layers: Annotated[list[Layer], Field(max_length=MOST_LAYERS)] = []  # In the model's order, each before its own.


class Point(Record):
    """A value inside the model."""

    layer: str
    operation: str
    error: Size  # The length of its error ÷ the length of the right value.
    has_nan: bool = False  # Or another shape. Its error is then 1.


class Divergence(Record):
    """Where the output first goes wrong."""

    against: Against
    first: Point
    error_before: Size  # The largest among the values that were seen before it.
    is_exact: bool = True  # Otherwise the search ended early, and the fault may lie somewhat before.
    points: Annotated[list[Point], Field(max_length=MOST_POINTS)] = []  # In the model's order.
    piece: int | None = None  # The nodes of the smallest failing piece, if the folder has one.


class Explanation(Record):
    profile: Profile | None = None
    divergence: Divergence | None = None
    folder: str | None = None  # From the results file's folder.
    problems: list[str] = []  # Why a part of this is missing.
    seconds: Size = 0
