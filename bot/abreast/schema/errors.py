"""The errors that end a command with one message and no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

_NAMES_LISTED = 12


class AbreastError(Exception):
    exit_status: int


class InputError(AbreastError):
    """The user's input is wrong. The message names the place, the cause and the fix."""

    exit_status = 2


class MachineError(AbreastError):
    """The machine or the network failed."""

    exit_status = 3


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists some."""
    names = sorted(known)
    if close := get_close_matches(word[:200].lower(), names, n=1):
        return f'Did you mean "{close[0]}"?'
    if not names:
        return "None is defined."
    more = f" and {len(names) - _NAMES_LISTED} more" if len(names) > _NAMES_LISTED else ""
    return f"Choose from {', '.join(names[:_NAMES_LISTED])}{more}."
