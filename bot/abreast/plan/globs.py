"""Whether one glob selects no more than others do, whatever the benchmarks are called."""

from collections.abc import Iterable

from abreast.schema.names import any_fits


def within(glob: str, others: Iterable[str]) -> bool:
    """A yes is always right. Where the text alone cannot tell, the answer is no."""
    return any(_contains(other, glob) for other in others)


def _contains(wide: str, narrow: str) -> bool:
    if wide == "*" or wide.lower() == narrow.lower():
        return True
    if "[" in narrow:
        return False
    has_wildcard = "*" in narrow or "?" in narrow
    if has_wildcard and ("?" in wide or "[" in wide):  # These would take the wildcard for one character.
        return False
    return any_fits([wide], narrow)
