"""Finding and running IREE's programs. This imports none of IREE."""

import importlib.util
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from abreast.worker import TaskError

NANOSECONDS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
"""In each `time_unit` of iree-benchmark-module."""


def packaged(name: str) -> Path | None:
    """The program of an installed package, unless `setup` has put another into the environment."""
    module, inside = ("iree.compiler", "_mlir_libs") if name == "iree-compile" else ("iree._runtime_libs", "")
    package = importlib.util.find_spec("iree") and importlib.util.find_spec(module)
    if not package or not package.origin or _has_its_own(name):
        return None
    tool = Path(package.origin).parent / inside / name
    return tool if tool.exists() else None


def _has_its_own(name: str) -> bool:
    """Whether the environment has this program, and it is other than the launcher that IREE's package installs."""
    tool = Path(sys.prefix, "bin", name)
    return tool.is_file() and not _is_a_launcher(tool)


def _is_a_launcher(tool: Path) -> bool:
    with tool.open("rb") as file:
        return bool(re.search(rb"from iree\.(compiler|_runtime)", file.read(1024)))


def find(name: str) -> Path:
    """A launcher on the path is of another environment's package, such as abreast's own, which is not under test."""
    if found := packaged(name):
        return found
    if (on_path := shutil.which(name)) and not _is_a_launcher(Path(on_path)):
        return Path(on_path)
    raise TaskError(f"There is no {name}. Have `setup` copy it from your build into $VIRTUAL_ENV/bin.")


def run(name: str, flags: Sequence[str]) -> str:
    """Gives what it printed."""
    done = subprocess.run([find(name), *flags], capture_output=True, text=True, errors="replace", check=False)
    if done.returncode == 0:
        return done.stdout
    print(done.stderr[-4000:], file=sys.stderr)
    ended = f"was ended by signal {-done.returncode}" if done.returncode < 0 else "failed"
    said = [line for line in done.stderr.splitlines() if line.strip() and "FLAGS ERROR" not in line]
    raise TaskError(f"{name} {ended}: {said[0][:400]}" if said else f"{name} {ended}.")
