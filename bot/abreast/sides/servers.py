"""A side's fork servers, and the copy of the worker code that they run."""

import importlib.util
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

from abreast.api import InputError, StageFailed
from abreast.cache import trees
from abreast.sides import addresses
from abreast.sides.processes import ForkServer, ServerSpec

MOST_MEGABYTES_OF_SPARES = 1800


@dataclass(frozen=True)
class Slot:
    """One of a side's fork servers of the same kind. Number 0 is the one that validated, and the others are spares."""

    number: int
    megabytes: int  # About what it holds once it has imported its engine.
    kept: bool = True  # For the next benchmark, which is why spares cost little.


class Servers:
    def __init__(self, code: Path, packages: Iterable[str]) -> None:
        self._code = code
        self._running: dict[tuple[ServerSpec, int], ForkServer] = {}
        self._spares: dict[tuple[ServerSpec, int], Slot] = {}
        self._lock, self._closed = Lock(), False
        for package in ("abreast.worker", *packages):
            _copy(package, code)
        self.code_digest = trees.of_tree(code)

    def get(self, spec: ServerSpec, slot: Slot | None = None) -> ForkServer:
        key = spec, slot.number if slot else 0
        with self._lock:
            if self._closed:
                raise StageFailed("The run was interrupted.", machine_fault=True)
            if slot and slot.number:
                self._make_room(key, slot)
            if key not in self._running or not self._running[key].alive:
                self._running[key] = ForkServer(spec, self._code, addresses.offsets_of(key[1]))
            return self._running[key]

    def _make_room(self, key: tuple[ServerSpec, int], slot: Slot) -> None:
        """Spares serve one timing at a time, so all the others are idle. The least recently used go first."""
        self._spares.pop(key, None)
        for other, spare in list(self._spares.items()):
            held = slot.megabytes + sum(idle.megabytes for idle in self._spares.values())
            if not spare.kept or held > MOST_MEGABYTES_OF_SPARES:
                self._end_spare(other)
        self._spares[key] = slot

    def free_a_spare(self) -> bool:
        """End the spare that was used last, and so is needed last. False if there is none."""
        with self._lock:
            if not self._spares:
                return False
            self._end_spare(next(reversed(self._spares)))
            return True

    def _end_spare(self, key: tuple[ServerSpec, int]) -> None:
        del self._spares[key]
        self._running.pop(key).close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for server in self._running.values():
            server.hang_up()
        for server in self._running.values():
            server.close()


def _copy(module: str, code: Path) -> None:
    """The module or package alone. The packages above it are left empty, since they may import all of abreast."""
    spec = importlib.util.find_spec(module)
    if spec is None or spec.origin is None:
        raise InputError(f'The engine names "{module}" in `workers`, and there is no such module. Upgrade its package.')
    *parents, name = module.split(".")
    folder = code
    folder.mkdir(exist_ok=True)
    for parent in parents:
        folder /= parent
        folder.mkdir(exist_ok=True)
        (folder / "__init__.py").touch()
    origin = Path(spec.origin)
    if spec.submodule_search_locations is None:
        shutil.copy2(origin, folder / origin.name)
    else:
        shutil.copytree(origin.parent, folder / name, dirs_exist_ok=True)
