"""The geometry of an explanation's two charts. The page draws them with no script."""

import math
from collections import defaultdict
from dataclasses import dataclass

from abreast.report.numbers import number
from abreast.schema.explanations import Divergence, Layer, Profile

_NARROWEST = 0.003
_DEEPEST = 12
_SMALLEST_ERROR = 1e-9


@dataclass(frozen=True)
class Box:
    """Of the icicle chart. Its place and its width are percentages."""

    label: str
    title: str
    depth: int
    left: float
    width: float
    slower: float  # From −1 to 1: the part of its larger time that the other side does not take.


@dataclass(frozen=True)
class Dot:
    """Of the plot of errors. Its place is in percentages, from the top left."""

    title: str
    x: float
    y: float
    is_first: bool


@dataclass(frozen=True)
class ErrorPlot:
    dots: list[Dot]
    ticks: list[tuple[float, str]]


def icicle(profile: Profile) -> list[Box]:
    """A layer is as wide as its slower side, so that one which head has removed is still seen."""
    inside: dict[str, list[Layer]] = defaultdict(list)
    for layer in profile.layers:
        if layer.name:
            inside[layer.name.rpartition(".")[0]].append(layer)
    boxes: list[Box] = []

    def place(layer: Layer, depth: int, left: float, width: float) -> None:
        boxes.append(_box(layer, depth, left, width, has_base=profile.finding != "no-base"))
        whole = max(_size(layer), sum(map(_size, inside[layer.name])))
        for child in inside[layer.name] if whole and depth < _DEEPEST else ():
            own = width * _size(child) / whole
            if own >= _NARROWEST:
                place(child, depth + 1, left, own)
            left += own

    place(Layer(name="", base=profile.base, head=profile.head), 0, 0, 1)
    return boxes if boxes[1:] else []


def _size(layer: Layer) -> float:
    return max(layer.base, layer.head)


def _box(layer: Layer, depth: int, left: float, width: float, has_base: bool) -> Box:
    name, times, slower = layer.name or "the model", number(layer.head), 0.0
    if has_base:
        times, slower = f"{number(layer.base)} → {times}", (layer.head - layer.base) / (_size(layer) or 1)
    return Box(name.rpartition(".")[2], f"{name}: {times} ms", depth, 100 * left, 100 * width, slower)


def error_plot(found: Divergence) -> ErrorPlot:
    """On a logarithmic scale. A value with no error lies on its floor."""
    heights = [math.log10(max(point.error, _SMALLEST_ERROR)) for point in found.points]
    low, high = round(math.log10(_SMALLEST_ERROR)), math.ceil(max([0, *heights]))

    def y(height: float) -> float:
        return 5 + 90 * (high - height) / (high - low)

    dots: list[Dot] = []
    for at, (point, height) in enumerate(zip(found.points, heights, strict=True)):
        title = f"{point.layer} ({point.operation}): {'NaN' if point.has_nan else format(point.error, '.2g')}"
        is_first = point == found.first and not any(dot.is_first for dot in dots)
        dots.append(Dot(title.strip(), 8 + 90 * (at + 0.5) / len(heights), y(height), is_first))
    return ErrorPlot(dots, [(y(power), f"1e{power}" if power else "1") for power in range(low, high + 1, 3)])
