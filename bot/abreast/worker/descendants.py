"""Finding and ending all that a worker started, in whichever process group or session.

A worker adopts its own orphaned descendants, and when it dies its fork server adopts them all. So each child of the
server that is no worker is what a dead worker left. Only Linux can do this. Elsewhere only a process group is ended.
"""

import contextlib
import ctypes
import os
import signal
import sys
from collections.abc import Set
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_children(but: Set[int]) -> None:
    """The children of each that dies become ours, and go in the next round."""
    spared = set(but)
    while strays := children() - spared:
        for pid in strays:
            try:
                os.kill(pid, signal.SIGKILL)
            except PermissionError:  # It runs under sudo, and waiting for it could take for ever.
                spared.add(pid)
        for pid in strays - spared:
            os.waitpid(pid, 0)


def children() -> set[int]:
    if sys.platform != "linux":
        return set()
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:  # There is none, which is usual, and far quicker to learn in this way.
        return set()
    lists = list(Path("/proc/self/task").glob("*/children"))
    found: set[int] = set()
    for file in lists:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # The thread has ended.
            found.update(map(int, file.read_text().split()))
    if lists:
        return found
    for file in Path("/proc").glob("[0-9]*/stat"):  # This kernel was built without those lists.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError, PermissionError):
            parent = file.read_bytes().rpartition(b")")[2].split()[1]
            if int(parent) == os.getpid():
                found.add(int(file.parent.name))
    return found
