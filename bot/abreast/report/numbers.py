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
    return f"{value:,.{0 if size >= 1e4 else 2 if size >= 1 or size == 0 else 2 - math.floor(math.log10(size))}f}"


def quantity(value: float | None, unit: str) -> str:
    """The figure, in the multiple of its unit that suits its size."""
    if value is None:
        return NOTHING
    multiples = next((names for base, names in _SCALES.items() if value and factor(unit, base)), [])
    for multiple in multiples:
        scaled = value * (factor(unit, multiple) or 1)
        if abs(scaled) >= 1 or multiple == multiples[-1]:
            value, unit = scaled, multiple
            break
    whole = value == round(value) and abs(value) < 1e15 and (not multiples or unit == "B")
    return f"{f'{value:,.0f}' if whole else number(value)} {unit}".rstrip()


def percent(fraction: float) -> str:
    """The size of a change, without its sign. A real change never reads as 0.0%."""
    return f"{_points(fraction)}%"


def change(row: Row) -> str:
    """Such as "8.2%↑ (7.1 to 9.0)". An interval that holds zero has signs."""
    if row.change is None:
        judged = row.verdict in ("regressed", "improved") and row.head is not None
        return ("↑ from 0" if (row.head or 0) > 0 else "↓ from 0") if judged else NOTHING
    text = percent(row.change) + ("↑" if row.change > 0 else "↓" if row.change < 0 else "")
    if row.interval is None or row.rule == "threshold":  # A threshold's band has no level of confidence.
        return text
    low, high = row.interval
    if low <= 0 <= high:
        return f"{text} (−{_points(low)} to +{_points(high)})"
    near, far = sorted((low, high), key=abs)
    return f"{text} ({_points(near)} to {_points(far)})"


def times(speedup: float) -> str:
    return f"{speedup:.2f}× faster" if speedup >= 1 else f"{1 / speedup:.2f}× slower"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'s' * (amount != 1)}"


def _points(fraction: float) -> str:
    size = abs(fraction) * 100
    return f"{size:.3g}" if size >= 1e6 else f"{size:,.0f}" if size >= 1000 else f"{size:.{1 + (0 < size < 0.05)}f}"
