"""Telling what the runner could not do from what is wrong with a model.

The error mostly arises in another process, often another program's, so its words are all that there is to go by.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from abreast.api import StageFailed
from abreast.schema.results import Outcome

_LEAST_FREE_BYTES = 16 << 20

_OF_THE_RUNNER = [
    r"No space left on device|Dis[kc] quota exceeded|\b(ENOSPC|EDQUOT|EFBIG|EMFILE|ENFILE)\b",
    r"File too large|File size limit exceeded|SIGXFSZ|signal 25\b|status 153\b",
    r"\d+ requested and \d+ written|PytorchStreamWriter failed writing",  # numpy and PyTorch drop the errno.
    r"Too many open files|Input/output error",
    r"Temporary failure in name resolution|Network is unreachable",
    r"crashed \(SIG(HUP|INT|TERM)\)|(got|by) signal (1|2|15)\b|status (129|130|143)\b",  # Someone stopped it.
]
_OF_EITHER = [
    r"No module named '?\w+(?![\w.])|No package metadata was found|was not found in your environment",
    r"cannot open shared object file",
    r"status 127\b|command not found|sh: \d+: .*: not found|in _execute_child$",
    r"There is no iree-[\w-]+\.|No working C\+\+ compiler",
    r"SIGKILL|signal 9\b|status 137\b|MemoryError|bad_alloc|RESOURCE_EXHAUSTED|(?i:out.of.memory|allocate memory)",
    r"can't start new thread|Resource temporarily unavailable|Read-only file system",
]
_CERTAIN = re.compile("|".join(_OF_THE_RUNNER))
_SUSPECTED = re.compile("|".join(_OF_EITHER))


class SuspectedFault(StageFailed):
    """A missing package or command, or a lack of memory. It is a side's own doing if the other side got by."""


def diagnose(error: StageFailed, folders: Iterable[Path] = ()) -> StageFailed:
    """The error, as a machine fault if there is a sign of one. `folders` are where the work had to write."""
    if error.machine_fault:
        return error
    if _CERTAIN.search(f"{error}\n{error.log}"):
        return StageFailed(str(error), error.log, error.commands, machine_fault=True)
    for folder in folders:
        if _is_full(folder):
            message = f"{error} The disk of {folder} is full. Make room there, and run this again."
            return StageFailed(message, error.log, error.commands, machine_fault=True)
    # Libraries warn of the optional packages that they miss, and carry on.
    lines = [str(error), *(line for line in error.log.splitlines() if "warning" not in line.lower())]
    if any(map(_SUSPECTED.search, lines)):
        return SuspectedFault(str(error), error.log, error.commands, machine_fault=True)
    return error


def is_certain(error: StageFailed | None) -> bool:
    return error is not None and error.machine_fault and not isinstance(error, SuspectedFault)


def diagnose_reported(outcome: Outcome, other_side_passed: bool) -> Outcome:
    """The same for a failure that a driver reports in its results."""
    if outcome.status != "failed":
        return outcome
    error = diagnose(StageFailed(outcome.message or "", outcome.log or ""))
    if is_certain(error) or (isinstance(error, SuspectedFault) and not other_side_passed):
        return outcome.model_copy(update={"machine_fault": True})
    return outcome


def _is_full(folder: Path) -> bool:
    if not folder.exists():
        return False
    disk = os.statvfs(folder)
    # A file system that does not count its blocks or its files says that it has none.
    no_bytes = disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < _LEAST_FREE_BYTES
    no_files = disk.f_files > 0 and disk.f_favail == 0
    return no_bytes or no_files
