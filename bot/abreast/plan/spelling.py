"""Telling a slip of the fingers from another word."""

from collections.abc import Iterable

from rapidfuzz import process
from rapidfuzz.distance import OSA

from abreast.schema.errors import suggestion

MAX_EDITS = 2


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known name that is fewest edits from the word, if that is two at most. Case does not count.

    An edit adds, drops or changes a character, or swaps two neighbours.
    """
    match = process.extractOne(word, list(known), scorer=OSA.distance, processor=str.lower, score_cutoff=MAX_EDITS)
    if match is None:
        return None
    return match[0]


def advice(word: str, known: Iterable[str]) -> str:
    names = list(known)
    if near := nearest(word, names):
        return f'Did you mean "{near}"?'
    return suggestion(word, names)
