"""Figures, as people read them."""

import math

from abreast.schema.report import Row
from abreast.schema.units import factor

NOTHING = "–"

_SCALES = {"s": ["s", "ms", "µs", "ns"], "B": ["GiB", "MiB", "KiB", "B"]}


def number(value: float | None) -> str:
    """Two decimals, or as many as give three digits."""
    if value is None:
        return NOTHING
    size = abs(value)
    if size >= 1e15 or 0 < size < 1e-4:
        return f"{value:.3g}"
    if size >= 1e4:
        return f"{value:,.0f}"
    decimals = 2
    if 0 < size < 1:
        decimals -= math.floor(math.log10(size))
    return f"{value:,.{decimals}f}"


def quantity(value: float | None, unit: str) -> str:
    """The figure, in the multiple of its unit that suits its size."""
    if value is None:
        return NOTHING
    multiples = _multiples(unit) if value else []
    for multiple in multiples:
        scaled = value * (factor(unit, multiple) or 1)
        if abs(scaled) >= 1 or multiple == multiples[-1]:
            value, unit = scaled, multiple
            break
    is_whole = value == round(value) and abs(value) < 1e15
    if is_whole and (not multiples or unit == "B"):
        return f"{value:,.0f} {unit}".rstrip()
    return f"{number(value)} {unit}".rstrip()


def _multiples(unit: str) -> list[str]:
    for base, multiples in _SCALES.items():
        if factor(unit, base):
            return multiples
    return []


def percent(fraction: float) -> str:
    """The size of a change, without its sign. A real change never reads as 0.0%."""
    return f"{_points(fraction)}%"


def change(row: Row) -> str:
    """Such as "8.2%↑ (7.1 to 9.0)". An interval that holds zero has signs."""
    if row.change is None:
        if row.head is None or row.verdict not in ("regressed", "improved"):
            return NOTHING
        return "↑ from 0" if row.head > 0 else "↓ from 0"
    text = percent(row.change)
    if row.change > 0:
        text += "↑"
    elif row.change < 0:
        text += "↓"
    if row.interval is None or row.rule == "threshold":  # A threshold's band has no level of confidence.
        return text
    low, high = row.interval
    if low <= 0 <= high:
        return f"{text} (−{_points(low)} to +{_points(high)})"
    near, far = sorted((low, high), key=abs)
    return f"{text} ({_points(near)} to {_points(far)})"


def times(speedup: float) -> str:
    if speedup >= 1:
        return f"{speedup:.2f}× faster"
    return f"{1 / speedup:.2f}× slower"


def count(amount: int, noun: str) -> str:
    if amount == 1:
        return f"1 {noun}"
    return f"{amount:,} {noun}s"


def _points(fraction: float) -> str:
    size = abs(fraction) * 100
    if size >= 1e6:
        return f"{size:.3g}"
    if size >= 1000:
        return f"{size:,.0f}"
    if 0 < size < 0.05:
        return f"{size:.2f}"
    return f"{size:.1f}"
