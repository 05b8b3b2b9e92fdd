"""Units of measure: which convert into one another, and which way is better."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from pint import UnitRegistry

Better = Literal["lower", "higher"]

# Pint's own table is a physicist's: its "kb" is a kilobarn, and its "cycles" and "counts" are plain numbers.
_DEFINITIONS = """
pico- = 1e-12 = p-
nano- = 1e-9 = n-
micro- = 1e-6 = µ- = μ- = u-
milli- = 1e-3 = m-
kilo- = 1e3 = k- = K-
mega- = 1e6 = M-
giga- = 1e9 = G-
tera- = 1e12 = T-
kibi- = 2**10 = Ki- = ki-
mebi- = 2**20 = Mi-
gibi- = 2**30 = Gi-
tebi- = 2**40 = Ti-
tick = [time]
second = 1e9 * tick = s = sec = Sec
minute = 60 * second = min
hour = 60 * minute = h
byte = [bytes] = B = Byte
bit = byte / 8 = b = Bit
bps = [bit_rate]
hertz = [frequency] = Hz
FLOP = [arithmetic] = flop = Flop
FLOPS = [arithmetic_rate] = flops = Flops
joule = [energy] = J
watt_hour = 3600 * joule = Wh
watt = [power] = W
"""

_CALL = re.compile(r"(op|operation|iter|iteration|it|call|run)s?")
_SPEED = re.compile(r"[fqrt]ps|[kmgt]?ops|[kmg]?bps|bit_rate|frequency|arithmetic_rate|score|points?|speed-?up")
_COST = re.compile(
    r"time|bytes|energy|power|[kmg]i?b|(count|instruction|cycle|alloc|allocation|call|dispatch|error|fault|miss|line)(e?s)?"
)


class _Amount(NamedTuple):
    kind: str
    size: float


# The units that abreast itself writes. Importing Pint for these would add a quarter to the time of a report.
_OWN = {name: _Amount("time", 1000**power) for power, name in enumerate(["ns", "µs", "ms", "s"])}
_OWN |= {name: _Amount("bytes", 1024**power) for power, name in enumerate(["B", "KiB", "MiB", "GiB"])}
_OWN |= {name: _Amount(name, 1) for name in ("", "count", "items", "samples", "tokens")}


class _Unit(NamedTuple):
    kind: str
    per: str
    size: float


def factor(given: str, wanted: str) -> float | None:
    """What to multiply a figure in `given` by to have it in `wanted`, if they measure the same thing."""
    if given == wanted:
        return 1.0
    source, target = _parse(given), _parse(wanted)
    if (source.kind, source.per) != (target.kind, target.per):
        return None
    return source.size / target.size


def is_time(unit: str) -> bool:
    return _parse(unit)[:2] == ("time", "")


def is_rate(unit: str) -> bool:
    return _parse(unit).per == "time"


def is_clocked(unit: str) -> bool:
    """Whether a figure in it comes from a clock, and so differs from run to run."""
    kind = _parse(unit).kind
    return kind in ("time", "cycle", "cycles") or is_rate(unit) or bool(_SPEED.fullmatch(kind))


def direction(unit: str) -> Better | None:
    """Which way is better, where the unit tells."""
    kind, per, _ = _parse(unit)
    if per in ("time", "energy", "power") or kind == "accuracy" or _SPEED.fullmatch(kind):
        return "higher"
    return "lower" if _COST.fullmatch(kind) else None


@lru_cache(maxsize=1024)
def _parse(unit: str) -> _Unit:
    """Every figure is per call, so "ns/op" is "ns"."""
    amount, _, per = unit.replace(" per ", "/").partition("/")
    top, bottom = _amount(amount.strip()), _amount(per.strip())
    return _Unit(top.kind, "" if _CALL.fullmatch(bottom.kind) else bottom.kind, top.size / bottom.size)


def _amount(word: str) -> _Amount:
    """A word that is no known unit measures a thing of its own. Only a spelt-out name may be in any case."""
    if word in _OWN:
        return _OWN[word]
    spellings = [word, word.lower()] if len(word) > 4 else [word]
    for spelling in spellings:
        for prefix, name, _ in _registry().parse_unit_name(spelling):
            base = _registry().Quantity(1, prefix + name).to_root_units()
            kind = str(base.dimensionality).strip("[]")
            # Whoever writes "mb" does not mean a thousandth of a bit.
            if name != "tick" and not (prefix in ("pico", "nano", "micro", "milli") and kind in ("bytes", "bit_rate")):
                return _Amount(kind, float(f"{base.magnitude:.15g}"))
    return _Amount(word.lower(), 1)


@cache
def _registry() -> "UnitRegistry[Any]":
    from pint import UnitRegistry

    return UnitRegistry(_DEFINITIONS.splitlines())
