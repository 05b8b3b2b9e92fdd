"""A side that is ready for work: its checkout, its Python, and the servers that fork its workers."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

from abreast import shipped, sources
from abreast.api import Requirement, StageFailed
from abreast.cache import places
from abreast.schema.records import SideName
from abreast.sides import environment
from abreast.sides.checkout import Checkout
from abreast.sides.environment import Environment
from abreast.sides.processes import ServerSpec, Worker
from abreast.sides.servers import Servers
from abreast.worker import Context, Task
from abreast.worker.installation import Describe, Installation, Locate, ReplacesDependency
from abreast.worker.requests import Fork, Perform

Reply = TypeVar("Reply")

_SECONDS_TO_ANSWER = 120


class Python:
    """An environment, and what it says of itself."""

    def __init__(self, made: Environment, folder: Path, servers: Servers, stack: ExitStack) -> None:
        self.environment, self._folder, self._servers, self._stack = made, folder, servers, stack
        self._lock = Lock()
        self._locator: Worker | None = None
        self._answers: dict[Task[Any], Any] = {}

    @property
    def installation(self) -> Installation:
        return self.ask(Describe())

    def origin(self, module: str) -> str | None:
        """One worker answers all of these, since starting a process takes far longer than the question does."""
        question = Locate(module)
        with self._lock:
            if question not in self._answers:
                self._locator = self._locator or self._stack.enter_context(self._fork())
                self._answers[question] = self._answer(self._locator, question)
        return self.ask(question)

    def ask(self, question: Task[Reply]) -> Reply:
        with self._lock:
            if question not in self._answers:
                with self._fork() as worker:
                    self._answers[question] = self._answer(worker, question)
        answer: Reply = self._answers[question]
        return answer

    def _fork(self) -> Worker:
        spec = ServerSpec(self.environment.python, tuple(sorted(self.environment.variables.items())), self._folder)
        return self._servers.get(spec).fork(Fork(self._folder), _SECONDS_TO_ANSWER)

    def _answer(self, worker: Worker, question: Task[Reply]) -> Reply:
        return worker.ask(Perform(question, Context(self._folder, self._folder))).value


class Side:
    def __init__(
        self,
        name: SideName,
        checkout: Checkout,
        setup: str | None,
        python_path: Sequence[str],
        home: Path,
        workers: Iterable[str],
        forbidden: Sequence[Path] = (),
        outputs: Sequence[Path] = (),
        shared_memory: dict[object, Any] | None = None,
    ) -> None:
        """`workers` are the engine's packages of worker code. The side may import nothing from `forbidden`.

        `outputs` are what abreast itself writes, which may lie in the checkout. Both sides have one `shared_memory`.
        """
        self.outputs = list(outputs)
        self.shared_memory = {} if shared_memory is None else shared_memory
        self.name, self.checkout, self.home, self.forbidden = name, checkout, home, list(forbidden)
        self.python_path = list(python_path)
        self.empty = home / "empty"
        self.empty.mkdir()
        self.memory: dict[object, Any] = {}  # What has been worked out once, and holds for the whole job.
        self.servers = Servers(home / "code", [*sources.WORKERS, *workers])
        self._stack = ExitStack()
        self._stack.callback(self.servers.close)
        try:
            made = environment.make(name, checkout, setup, python_path, home, self.servers, self._stack)
        except BaseException:
            self.close()
            raise
        self.python = self._lender = Python(made, checkout.path, self.servers, self._stack)
        self.has_own_environment = made.python != Path(sys.executable)
        if self.has_own_environment:
            self._lender = Python(environment.current(checkout, ()), checkout.path, self.servers, self._stack)

    def close(self) -> None:
        self._stack.close()

    @property
    def packages(self) -> dict[str, str]:
        installation = self.python.installation
        return {"python": installation.version, **dict(sorted(installation.packages.items()))}

    def lacking(self, requirements: Iterable[Requirement]) -> list[Requirement]:
        return [needed for needed in requirements if self.python.origin(needed.module) is None]

    def insist_on(self, requirements: Iterable[Requirement]) -> None:
        """What is under test must be the side's own."""
        if lacking := self.lacking(requirements):
            raise self._missing(lacking, in_own_environment=self.has_own_environment)

    def borrow(self, requirements: Sequence[Requirement]) -> Installation:
        """abreast's own installation, if it has these. Its packages come after the side's, which always win."""
        if lacking := [needed for needed in requirements if self._lender.origin(needed.module) is None]:
            in_own_environment = self.has_own_environment and not all(needed.extra for needed in lacking)
            raise self._missing(lacking, in_own_environment)
        return self._lender.installation

    def _missing(self, lacking: Sequence[Requirement], in_own_environment: bool) -> StageFailed:
        packages = " ".join(dict.fromkeys(needed.package for needed in lacking))
        extras = ",".join(dict.fromkeys(needed.extra for needed in lacking if needed.extra))
        if in_own_environment:
            message = f"The environment of {self.name} lacks {packages}. Have `setup` run `pip install {packages}`."
        elif extras:
            message = f"This needs {packages}. Install abreast with that extra: abreast[{extras}]."
        else:
            message = f"This needs {packages}. Run `pip install {packages}`."
        return StageFailed(message, machine_fault=True)

    def is_the_repositorys(self, path: str) -> bool:
        """Whether it lies in a checkout of the repository, and in no environment or cache that is kept there."""
        key = "is the repository's", path  # Every step asks about the same few paths.
        if key not in self.memory:
            self.memory[key] = self._lies_in_a_checkout(Path(path))
        return bool(self.memory[key])

    def _lies_in_a_checkout(self, place: Path) -> bool:
        checkouts = [self.checkout.path, *filter(None, [self.checkout.copy_of]), *self.forbidden]
        apart = [Path(sys.prefix), Path(self.python.installation.prefix), places.root(), shipped.folder("suites")]
        for checkout in checkouts:
            inner = [folder for folder in apart if not checkout.is_relative_to(folder)]
            if place.is_relative_to(checkout) and not any(map(place.is_relative_to, inner)):
                return True
        return False

    @cached_property
    def repository_entries(self) -> tuple[str, ...]:
        """The entries of sys.path that lead into the repository."""
        return tuple(filter(self.is_the_repositorys, self.python.installation.path))

    def takes_from_the_repository(self, modules: Iterable[str]) -> bool:
        """Whether the repository provides one of these modules, changes Python's start, or replaces a dependency."""
        files = [*filter(None, map(self.python.origin, modules)), *self.python.installation.startup]
        if any(map(self.is_the_repositorys, files)):
            return True
        return bool(self.repository_entries) and self.python.ask(ReplacesDependency(self.repository_entries))

    def builds(self, requirements: Sequence[Requirement]) -> bool:
        """Whether one of these comes from the repository, or from a build that `setup` or a job has made."""
        if self.takes_from_the_repository(needed.module for needed in requirements):
            return True
        packages = tuple(needed.package for needed in requirements)  # As a prefix, each covers onnxruntime-gpu too.
        return self.has_own_environment and any(name.startswith(packages) for name in self.python.installation.local)

    def refuse_foreign(self, modules: Iterable[str]) -> None:
        """Base must not run head's code."""
        foreign = tuple(f"{root}/" for root in self.forbidden)
        for file in modules:
            if not file.startswith(foreign) or not file.endswith((".py", ".so")):
                continue
            is_its_own = Path(file).is_relative_to(self.checkout.path) and not any(
                root.is_relative_to(self.checkout.path) for root in self.forbidden
            )
            if self.is_the_repositorys(file) and not is_its_own:
                raise StageFailed(
                    f"Base imports {file} from head's checkout, so it would not be base that ran. "
                    "Name that package's root in `python-path`, or install it in `setup`.",
                    machine_fault=True,
                )
