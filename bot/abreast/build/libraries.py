"""The options that must be in force before a worker's Python starts, and the proof that they were."""

import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from abreast.api.benchmark import AnyBenchmark
from abreast.schema.errors import MachineError
from abreast.schema.settings.variants import Variant
from abreast.sides.side import Python


@dataclass(frozen=True)
class _Library:
    option: str
    files: tuple[str, ...]  # Any one will do.
    install: str
    tuning: dict[str, str] = field(default_factory=dict)  # `env` overrides these.


_LIBRARIES = {
    "jemalloc": _Library(
        "allocator",
        ("libjemalloc.so.2",),
        "On Debian or Ubuntu, run `apt-get install libjemalloc2`.",
        # By default it hands large blocks back at once, and is then no faster than glibc.
        {"MALLOC_CONF": "oversize_threshold:1,metadata_thp:auto,dirty_decay_ms:-1,muzzy_decay_ms:-1"},
    ),
    "tcmalloc": _Library(
        "allocator",
        ("libtcmalloc_minimal.so.4", "libtcmalloc.so.4"),
        "On Debian or Ubuntu, run `apt-get install libtcmalloc-minimal4`.",
    ),
    "intel": _Library(
        "openmp",
        ("libiomp5.so",),
        "Run `pip install intel-openmp`, in `setup` if there is one.",
        {"KMP_BLOCKTIME": "1"},
    ),
}


def variables(benchmark: AnyBenchmark, python: Python) -> dict[str, str]:
    """Those of `env`, and those that load the variant's libraries."""
    own, asked = benchmark.options.env, _asked(benchmark.variant)
    if not asked:
        return dict(own)
    inherited = python.environment.variables | own
    folders = [Path(python.installation.prefix, "lib")]
    folders += map(Path, filter(None, inherited.get("LD_LIBRARY_PATH", "").split(":")))
    found: dict[str, str] = {}
    preloaded, searched = [], []
    for value, library in asked.items():
        found |= library.tuning
        path = locate(value, folders, _system_libraries())
        if " " in str(path):  # LD_PRELOAD splits at spaces. A bare name is looked up in LD_LIBRARY_PATH.
            preloaded.append(path.name)
            searched.append(str(path.parent))
        else:
            preloaded.append(str(path))
    found |= own
    for name, items in (("LD_PRELOAD", preloaded), ("LD_LIBRARY_PATH", searched)):
        if items:
            found[name] = ":".join(filter(None, [*items, inherited.get(name)]))
    return found


def locate(value: str, folders: list[Path], system: Mapping[str, Path]) -> Path:
    """The library for a value of `allocator` or `openmp`: the environment's own, else the system's."""
    library = _LIBRARIES[value]
    places = [*(folder / name for folder in folders for name in library.files), *map(system.get, library.files)]
    found = next((path for path in places if path and path.exists()), None)
    if found is None:
        raise MachineError(
            f'{library.option} = "{value}" needs {library.files[0]}, which is missing. {library.install}'
        )
    return found


def proof(variant: Variant, in_use: Mapping[str, str]) -> dict[str, str]:
    """Facts for the results, from the libraries that a worker says it calls."""
    for value, library in _asked(variant).items():
        found = in_use.get(library.option, "none")
        if not found.startswith(tuple(name.partition(".")[0] for name in library.files)):
            raise MachineError(
                f'{library.option} = "{value}" did not take effect: the process uses {found}. '
                f"The library may be for another system. {library.install}"
            )
    return dict(in_use)


def _asked(variant: Variant) -> dict[str, _Library]:
    return {value: _LIBRARIES[value] for value in (variant.allocator, variant.openmp) if value in _LIBRARIES}


@cache
def _system_libraries() -> dict[str, Path]:
    ldconfig = shutil.which("ldconfig") or shutil.which("ldconfig", path="/sbin:/usr/sbin")
    listed = subprocess.run([ldconfig, "-p"], capture_output=True, text=True, check=False).stdout if ldconfig else ""
    # The machine's own architecture is listed first.
    return {line.split()[0]: Path(line.partition("=> ")[2]) for line in listed.splitlines()[::-1] if "=> " in line}
