"""glibc's heap, which is the largest source of luck between two processes. docs/verdicts.md gives the reasons."""

import ctypes
import resource

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # The parameters of mallopt.
_LARGEST_FROM_THE_HEAP = 32 << 20  # An ordinary process raises its own threshold this far, and no further.
_SMALLEST_MAPPED = 64 << 10
_NEVER = 2**31 - 1
_RESERVE, _BLOCK = 32 << 20, 2 << 20


class _Statistics(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in "arena a b c mapped d e used free g".split()]  # noqa: SIM905


def _glibc() -> ctypes.CDLL | None:
    library = ctypes.CDLL(None)
    return library if hasattr(library, "mallinfo2") else None


def keep() -> bool:
    """From now on, freed memory stays in the process. False if the C library is not glibc 2.33 or later."""
    glibc = _glibc()
    return bool(
        glibc and glibc.mallopt(_MMAP_THRESHOLD, _LARGEST_FROM_THE_HEAP) and glibc.mallopt(_TRIM_THRESHOLD, _NEVER)
    )


def reserve() -> None:
    """Grow a kept heap and touch the new pages. As it fragments, it would else grow in timed calls, at random."""
    glibc = _glibc()
    if glibc is None:
        return
    glibc.malloc.restype = ctypes.c_void_p
    before, blocks = _statistics(glibc), []
    for _ in range((before.free + _RESERVE) // _BLOCK):
        blocks.append(ctypes.c_void_p(glibc.malloc(ctypes.c_size_t(_BLOCK))))
        grown = _statistics(glibc).arena - before.arena
        if grown and blocks[-1]:
            ctypes.memset(blocks[-1], 1, _BLOCK)
        if grown >= _RESERVE:
            break
    for block in blocks:
        glibc.free(block)


def map_every_block() -> bool:
    """From now on, each block of some size gets fresh pages, so that page faults count what is allocated."""
    glibc = _glibc()
    return bool(glibc and glibc.mallopt(_MMAP_THRESHOLD, _SMALLEST_MAPPED))


def fill_the_gaps() -> None:
    """A block that fits in freed memory is not mapped. How much of that a process has is luck, so this takes it all."""
    glibc = _glibc()
    if glibc is None:
        return
    for _ in range(_statistics(glibc).free // _SMALLEST_MAPPED):
        glibc.malloc(ctypes.c_size_t(_SMALLEST_MAPPED))


def page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def live_bytes() -> int:
    """What has been allocated and not freed."""
    glibc = _glibc()
    if glibc is None:
        return 0
    found = _statistics(glibc)
    return int(found.used + found.mapped)


def _statistics(glibc: ctypes.CDLL) -> _Statistics:
    glibc.mallinfo2.restype = _Statistics
    found: _Statistics = glibc.mallinfo2()
    return found
