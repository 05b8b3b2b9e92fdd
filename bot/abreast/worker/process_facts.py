"""Proof, from inside a process, of the options that act on the whole of it."""

import ctypes
import importlib.util
import os
import pkgutil
import sys
from pathlib import Path

from .job import Job
from .protocol import Message

_SYMBOLS = {"allocator": "malloc", "openmp": "GOMP_parallel"}


def libraries() -> dict[str, str]:
    """For each option, the library whose function really gets called. A wrong LD_PRELOAD only warns."""
    if sys.platform != "linux":
        return {}
    rows = [line.split(maxsplit=5) for line in Path("/proc/self/maps").read_text().splitlines()]
    spans = {range(*(int(end, 16) for end in row[0].split("-"))): row[5] for row in rows if len(row) == 6}
    found = {}
    for option, symbol in _SYMBOLS.items():
        if function := getattr(ctypes.CDLL(None), symbol, None):
            address = ctypes.cast(function, ctypes.c_void_p).value or 0
            found[option] = next((Path(file).name for span, file in spans.items() if address in span), "unknown")
    return found


def cores() -> list[int]:
    """Where any of this process's threads may run."""
    if sys.platform != "linux":
        return []
    found: set[int] = set()
    for thread in Path("/proc/self/task").iterdir():
        try:
            found |= os.sched_getaffinity(int(thread.name))
        except ProcessLookupError:  # The thread has ended.
            continue
    return sorted(found)


def report(job: Job) -> Message:
    """Also where an import would really find each module that lies in one of the option's "folders"."""
    job.facts |= libraries()
    entries = [entry for entry in sys.path if any(map(Path(entry).is_relative_to, job.options["folders"]))]
    names = {module.name for module in pkgutil.iter_modules(entries)}
    # setuptools' editable installs add a finder, not a path.
    for finder in (module for name, module in sys.modules.copy().items() if name.startswith("__editable__")):
        names |= {name for name in getattr(finder, "MAPPING", {}) if "." not in name}
    return {"origins": [spec.origin for spec in map(importlib.util.find_spec, names) if spec and spec.origin]}
