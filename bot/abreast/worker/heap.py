"""glibc's heap, which is the largest source of luck between two processes. docs/verdicts.md gives the reasons."""

import ctypes
import resource
import sys
from pathlib import Path

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # The parameters of mallopt.
_LARGEST_FROM_THE_HEAP = 32 << 20  # An ordinary process raises its own threshold this far, and no further.
_SMALLEST_MAPPED = 64 << 10
_NEVER = 2**31 - 1
_COLLAPSE = 25  # MADV_COLLAPSE, from Linux 6.1 on.
_HUGE_PAGE = 2 << 20


class _Statistics(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in "arena a b c mapped d e used f g".split()]  # noqa: SIM905


def _glibc() -> ctypes.CDLL | None:
    library = ctypes.CDLL(None)
    return library if hasattr(library, "mallinfo2") else None


def keep() -> bool:
    """From now on, freed memory stays in the process. False if the C library is not glibc 2.33 or later."""
    glibc = _glibc()
    return bool(
        glibc and glibc.mallopt(_MMAP_THRESHOLD, _LARGEST_FROM_THE_HEAP) and glibc.mallopt(_TRIM_THRESHOLD, _NEVER)
    )


def map_every_block() -> bool:
    """From now on, each block of some size gets fresh pages, so that page faults count what is allocated."""
    glibc = _glibc()
    return bool(glibc and glibc.mallopt(_MMAP_THRESHOLD, _SMALLEST_MAPPED))


def page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def live_bytes() -> int:
    """What has been allocated and not freed."""
    glibc = _glibc()
    if glibc is None:
        return 0
    glibc.mallinfo2.restype = _Statistics
    found = glibc.mallinfo2()
    return int(found.used + found.mapped)


def use_huge_pages() -> bool:
    """Move the memory that is in use onto huge pages, whose place in the CPU's caches is no matter of luck."""
    if sys.platform != "linux":
        return False
    madvise, moved = ctypes.CDLL(None).madvise, False
    for start, end in _resident_spans():
        moved |= madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), _COLLAPSE) == 0
    return moved


def _resident_spans() -> list[tuple[int, int]]:
    """The whole huge pages of each private anonymous mapping that is mostly in use."""
    spans, span = [], None
    for line in Path("/proc/self/smaps").read_text().splitlines():
        words = line.split()
        if not words[0].endswith(":"):
            start, end = (int(address, 16) for address in words[0].split("-"))
            span = (start, end) if words[1] == "rw-p" and words[5:] in ([], ["[heap]"]) else None
        elif span and words[0] == "Rss:" and int(words[1]) << 11 > span[1] - span[0]:
            spans.append((span[0] + -span[0] % _HUGE_PAGE, span[1] - span[1] % _HUGE_PAGE))
    return [(start, end) for start, end in spans if start < end]
