"""Telling a slip of the fingers from another word."""

from collections.abc import Iterable

from abreast.schema.errors import suggestion

MAX_EDITS = 2


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known name that is fewest edits from the word, if that is two at most. Case does not count."""
    word, names = word.lower(), list(known)
    for edits in range(MAX_EDITS + 1):
        if found := next((name for name in names if _within(word, name.lower(), edits)), None):
            return found
    return None


def advice(word: str, known: Iterable[str]) -> str:
    names = list(known)
    return f'Did you mean "{near}"?' if (near := nearest(word, names)) else suggestion(word, names)


def _within(one: str, other: str, edits: int) -> bool:
    """An edit adds, drops or changes a character, or swaps two neighbours."""
    if abs(len(one) - len(other)) > edits:
        return False
    if edits == 0:
        return one == other
    shared = next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), None)
    if shared is None:
        return True
    one, other = one[shared:], other[shared:]
    rests = [(one[1:], other[1:]), (one[1:], other), (one, other[1:])]
    if one[:2] == other[1::-1]:
        rests.append((one[2:], other[2:]))
    return any(_within(*rest, edits - 1) for rest in rests)
