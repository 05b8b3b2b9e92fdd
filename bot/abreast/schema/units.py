"""Units of measure: which convert into one another, and which way is better."""

import re
from functools import lru_cache
from typing import Literal

Better = Literal["lower", "higher"]

_NANOSECONDS = {"ps": 1e-3, "ns": 1, "us": 1e3, "µs": 1e3, "μs": 1e3, "ms": 1e6, "s": 1e9, "min": 6e10, "h": 36e11}
_NANOSECONDS |= {"nsec": 1, "usec": 1e3, "msec": 1e6, "sec": 1e9, "minute": 6e10, "hour": 36e11}
_NANOSECONDS |= {"nanosecond": 1, "microsecond": 1e3, "millisecond": 1e6, "second": 1e9}
_BYTES = {"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 2**10, "mib": 2**20, "gib": 2**30, "tib": 2**40}
_BYTES |= {"byte": 1, "kilobyte": 1e3, "megabyte": 1e6, "gigabyte": 1e9}

_CALL = re.compile(r"(op|operation|iter|iteration|it|call|run)s?")
_MORE_IS_BETTER = re.compile(r"[fqrt]ps|[kmg]?hz|[kmgt]?(fl)?ops|[kmg]?bps|score|points?|accuracy|speed-?up")
_LESS_IS_BETTER = re.compile(
    r"(count|instruction|cycle|alloc|allocation|call|dispatch|error|fault|miss|line|joule|watt)(e?s)?|[jw]"
)


def factor(given: str, wanted: str) -> float | None:
    """What to multiply a figure in `given` by to have it in `wanted`, if they measure the same thing."""
    if given == wanted:
        return 1.0
    (kind, size), (wanted_kind, wanted_size) = _parse(given), _parse(wanted)
    return size / wanted_size if kind == wanted_kind else None


def is_time(unit: str) -> bool:
    return _parse(unit)[0] == ("time", "")


def is_rate(unit: str) -> bool:
    return _parse(unit)[0][1] == "time"


def direction(unit: str) -> Better | None:
    """Which way is better, where the unit tells."""
    amount = _parse(unit)[0][0]
    if is_rate(unit) or _MORE_IS_BETTER.fullmatch(amount):
        return "higher"
    return "lower" if amount in ("time", "bytes") or _LESS_IS_BETTER.fullmatch(amount) else None


@lru_cache(maxsize=1024)
def _parse(unit: str) -> tuple[tuple[str, str], float]:
    """What is measured and per what, and the unit's size. Every figure is per call, so "ns/op" is "ns"."""
    amount, _, per = unit.replace(" per ", "/").partition("/")
    (top, top_size), (bottom, bottom_size) = _simple(amount), _simple(per)
    return (top, "" if _CALL.fullmatch(bottom) else bottom), top_size / bottom_size


def _simple(word: str) -> tuple[str, float]:
    word = word.strip()
    if word in ("Kb", "Mb", "Gb"):
        return "bytes", _BYTES[word.lower()] / 8
    word = word.lower()
    for name in (word, word.removesuffix("s") if len(word) > 3 else word):
        if name in _NANOSECONDS:
            return "time", _NANOSECONDS[name]
        if name in _BYTES:
            return "bytes", _BYTES[name]
    return word, 1
