"""A side that is ready for work: its checkout, its Pythons, and the servers that fork its workers."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Lock

from abreast import worker
from abreast.cache import digests
from abreast.run.schedule import Parent
from abreast.run.workers import PACKAGE, MachineFaultError, Server, WorkerError
from abreast.sides import environment
from abreast.sides.checkout import Checkout
from abreast.sides.environment import Environment, SideName

DISTRIBUTIONS = {
    "numpy": "numpy",
    "torch": "torch",
    "iree.compiler": "iree-base-compiler",
    "iree.runtime": "iree-base-runtime",
    "onnx": "onnx",
    "onnxruntime": "onnxruntime",
    "onnxscript": "onnxscript",
    "transformers": "transformers",
    "diffusers": "diffusers",
}
"""The modules that tasks need → the packages that hold them."""

_EXTRAS = {"iree": "iree", "onnx": "onnx", "torch": "torch", "transformers": "models", "diffusers": "models"}
_READ_NATIVELY = (".safetensors", ".pt", ".pth", ".gguf", ".h5")
_DESCRIBE_SECONDS = 120
_MOST_MEGABYTES_OF_SPARES = 1800
# Threads would make forking unsafe. No engine computes through numpy's pool, and no benchmark should phone home.
_NO_THREADS_AT_IMPORT = {"OPENBLAS_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}


@dataclass(frozen=True)
class Python:
    environment: Environment
    version: str
    prefix: Path
    packages: dict[str, str]
    modules: frozenset[str]

    @property
    def has_own_compiler(self) -> bool:
        """Whether the environment's `iree-compile` is other than the launcher that IREE's package installs."""
        tool = self.prefix / "bin" / "iree-compile"
        if not tool.is_file():
            return False
        with tool.open("rb") as file:
            return b"iree.compiler" not in file.read(1024)


class Side:
    def __init__(
        self, name: SideName, checkout: Checkout, setup: str | None, python_path: Sequence[str], home: Path
    ) -> None:
        self.name, self.checkout, self.home = name, checkout, home
        self.import_roots = [(checkout.path / root).resolve() for root in python_path]
        self.forbidden: list[Path] = []  # Folders that this side must not import from.
        self._servers: dict[str, Server] = {}
        self._spares: dict[str, Parent] = {}
        self._lock, self._closed = Lock(), False
        shutil.copytree(Path(worker.__file__).parent, home / PACKAGE)
        self.worker_digest = digests.Content.of(home / PACKAGE).digest
        self.environment = environment.make(name, checkout, setup, python_path, home)
        self._fallback = environment.current(checkout, python_path)

    @cached_property
    def python(self) -> Python:
        return self._describe(self.environment)

    @cached_property
    def _python_of_abreast(self) -> Python:
        return self.python if self._fallback == self.environment else self._describe(self._fallback)

    @cached_property
    def weights_digest(self) -> str:
        """Of the checkout's files that native code would read, unseen by a worker's footprint."""
        found = {}
        for parent, folders, names in os.walk(self.checkout.path):
            folders[:] = [name for name in folders if name[0] != "." and name != "site-packages"]
            for file in (Path(parent, name) for name in names if name.endswith(_READ_NATIVELY)):
                found[str(file.relative_to(self.checkout.path))] = digests.of_file(file)
        return digests.of_value(found)

    @property
    def packages(self) -> dict[str, str]:
        return {"python": self.python.version, **dict(sorted(self.python.packages.items()))}

    def python_with(self, modules: Sequence[str], may_borrow: bool) -> Python:
        """The side's Python if it has these. What is not under test may borrow abreast's packages instead."""
        missing = [name for name in modules if name not in self.python.modules]
        if not missing:
            return self.python
        if may_borrow and self._python_of_abreast.modules.issuperset(modules):
            return self._python_of_abreast
        packages = " ".join(DISTRIBUTIONS[name] for name in missing)
        if self.environment != self._fallback and not may_borrow:
            raise MachineFaultError(
                f"The environment of {self.name} lacks {packages}. Have `setup` run `pip install {packages}`."
            )
        extras = dict.fromkeys(extra for name in missing for start, extra in _EXTRAS.items() if name.startswith(start))
        raise MachineFaultError(f"This needs {packages}. Install abreast with that extra: abreast[{','.join(extras)}].")

    def server(
        self, python: Environment, variables: Mapping[str, str], preload: Sequence[str], parent: Parent | None = None
    ) -> Server:
        key = digests.of_value([str(python.python), variables, preload, parent.number if parent else 0])
        with self._lock:
            if self._closed:
                raise WorkerError("The run was interrupted.")
            if parent and parent.number:
                self._make_room(key, parent)
            if key not in self._servers or not self._servers[key].alive:
                merged = {**_NO_THREADS_AT_IMPORT, **python.variables, **variables}
                self._servers[key] = Server(python.python, merged, preload, self.checkout.path, self.home)
            return self._servers[key]

    def _make_room(self, key: str, parent: Parent) -> None:
        """Further parents serve one timing at a time, so all the others are idle. The least recently used go first."""
        self._spares.pop(key, None)
        for other, spare in list(self._spares.items()):
            held = sum(one.megabytes for one in (*self._spares.values(), parent))
            if not spare.kept or held > _MOST_MEGABYTES_OF_SPARES:
                self._end_spare(other)
        self._spares[key] = parent

    def free_a_spare(self) -> bool:
        """End the further parent that was used last, and so is needed last. False if there is none."""
        with self._lock:
            if not self._spares:
                return False
            self._end_spare(next(reversed(self._spares)))
            return True

    def _end_spare(self, key: str) -> None:
        del self._spares[key]
        self._servers.pop(key).close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for server in self._servers.values():
            server.close()

    def _describe(self, python: Environment) -> Python:
        with self.server(python, {}, []).fork(_DESCRIBE_SECONDS) as process:
            facts = process.ask("describe", modules=list(DISTRIBUTIONS))
        return Python(python, facts["python"], Path(facts["prefix"]), facts["packages"], frozenset(facts["modules"]))
