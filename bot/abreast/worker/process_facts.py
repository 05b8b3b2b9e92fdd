"""What a process can tell of itself: its libraries, cores, modules and variables."""

import ctypes
import os
import sys
import sysconfig
from pathlib import Path

_SYMBOLS = {"allocator": "malloc", "openmp": "GOMP_parallel"}
_STANDARD = str(Path(sysconfig.get_path("stdlib")))
# Threads would make forking unsafe. No engine computes through numpy's pool, and no benchmark should phone home.
_DEFAULTS = {"OPENBLAS_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}
_DEFAULTS["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # Else asking for a GPU starts CUDA, which no fork can then use.
_defaulted: set[str] = set()


def set_defaults(home: str) -> None:
    """Before a fork server imports its libraries. `home` is a folder of this side's alone."""
    # In a common folder, a side that waits for the other's build of an extension would then load that one.
    defaults = _DEFAULTS | {"TORCH_EXTENSIONS_DIR": str(Path(home, "extensions"))}
    _defaulted.update(defaults.keys() - os.environ.keys())
    os.environ.update(defaults | os.environ)


def given_variables() -> dict[str, str]:
    """The environment, less what was set only for the sake of forking."""
    return {name: value for name, value in os.environ.items() if name not in _defaulted}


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


def imported_modules() -> list[str]:
    """The files of all imported modules, less the standard library."""
    files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    return sorted({file for file in files if isinstance(file, str) and not is_standard(file)})


def is_standard(path: str) -> bool:
    archive = f"python{sys.version_info.major}{sys.version_info.minor}.zip"
    return path.endswith(archive) or (path.startswith(_STANDARD) and "-packages" not in path)


def editable_modules() -> dict[str, str]:
    """The top-level modules that setuptools' editable installs add through a finder, each with its place."""
    found: dict[str, str] = {}
    for name, finder in sys.modules.copy().items():
        if name.startswith("__editable__"):
            found |= getattr(finder, "MAPPING", {})
    return found
