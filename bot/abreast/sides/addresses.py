"""Where a fork server's stack, heap and libraries lie. docs/verdicts.md gives the reasons.

Linux would draw these addresses anew for each process. Here they are drawn once for each pair of servers, so that
both sides have the same luck, and each pair another.
"""

import ctypes
import mmap
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from random import Random

_NO_RANDOMIZATION = 0x0040000  # A flag of personality(2).
_QUERY = 0xFFFFFFFF
_STACK_BYTES, _HEAP_BYTES, _MAPPED_BYTES = 64 << 10, 16 << 20, 256 << 20
_POINTER_BYTES = 8
_PADDING = "ABREAST_PADDING"
_SEED_OF_THIS_RUN = os.urandom(8).hex()


@dataclass(frozen=True)
class Offsets:
    """Bytes."""

    stack: int
    heap: int
    mapped: int

    def statements(self) -> str:
        """The Python that a server begins with. The programs that it starts get random addresses again."""
        return (
            f"import os; del os.environ[{_PADDING!r}]; "
            f"import ctypes, mmap; libc = ctypes.CDLL(None); libc.personality({_personality(_QUERY)}); "
            f"libc.sbrk(ctypes.c_ssize_t({self.heap})); gap = mmap.mmap(-1, {self.mapped}, mmap.MAP_PRIVATE, 0); "
        )

    def padded(self, command: Sequence[str], variables: Mapping[str, str]) -> dict[str, str]:
        """Linux puts the command and the environment at the top of the stack, and the program's path once more.

        Python maps memory for its copies of a long argument, so padding there would move the libraries.
        """
        texts = [command[0], *command, *map("=".join, variables.items())]
        taken = sum(len(os.fsencode(text)) + 1 + _POINTER_BYTES for text in texts)
        return {**variables, _PADDING: " " * ((self.stack - taken) % _STACK_BYTES)}


def offsets_of(number: int) -> Offsets | None:
    """For the server of this number on either side. None where the system keeps its own randomization."""
    if not can_be_chosen():
        return None
    random, page = Random(f"{_SEED_OF_THIS_RUN} {number}"), mmap.PAGESIZE
    heap, mapped = random.randrange(0, _HEAP_BYTES, page), random.randrange(page, _MAPPED_BYTES, page)
    return Offsets(random.randrange(_STACK_BYTES), heap, mapped)


@cache
def can_be_chosen() -> bool:
    """Docker's default filter of system calls refuses it."""
    if sys.platform != "linux":
        return False
    with not_randomized():
        return _personality(_QUERY) != -1 and bool(_personality(_QUERY) & _NO_RANDOMIZATION)


@contextmanager
def not_randomized() -> Iterator[None]:
    """For the programs that this thread starts."""
    before = _personality(_QUERY)
    _personality(before | _NO_RANDOMIZATION)
    try:
        yield
    finally:
        _personality(before)


def _personality(value: int) -> int:
    return int(ctypes.CDLL(None).personality(ctypes.c_ulong(value)))
