"""Making both sides ready, and making sure of the device before any long work."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from abreast import cache, gpus, terminal
from abreast.api import Engine, Needs, StageFailed
from abreast.api.benchmark import AnyBenchmark
from abreast.build import keys
from abreast.build.builder import StepBuilder
from abreast.compare.failures import first_line
from abreast.run.folders import failures_folder
from abreast.run.journal import Journal
from abreast.run.request import RunRequest
from abreast.run.selection import Selection
from abreast.schema.errors import MachineError
from abreast.schema.records import SideName
from abreast.schema.results import Machine, SideFacts
from abreast.schema.settings.config import Config
from abreast.sides import machine
from abreast.sides.checkout import Checkout
from abreast.sides.environment import SetupError
from abreast.sides.side import Side


class MissingDeviceError(MachineError):
    """The target's device or its driver is not on this machine."""


class MissingEngineError(MachineError):
    """The target's engine is not installed."""


@dataclass(frozen=True)
class Preparation:
    """A side that cannot be made is None, and the journal says why."""

    request: RunRequest
    selection: Selection
    journal: Journal
    home: Path
    stack: ExitStack  # It closes the sides.
    shared_memory: dict[object, Any] = field(default_factory=dict)

    def head(self) -> Side | None:
        request, journal, benchmarks = self.request, self.journal, self.selection.head
        if not benchmarks:
            return None
        if benchmarks[0].engine.compiles:  # Then a key is sure to be needed.
            self.stack.enter_context(keys.reading_ahead(self.shared_memory))
        try:
            head = self._side("head", request.head, self.selection.config, request.target, [])
        except SetupError as error:
            journal.update(head=journal.results.head.model_copy(update={"error": str(error)}))
            return None
        if request.mode != "compile":
            try:
                journal.update(machine=_machine(benchmarks[0], head))
            except MachineError as error:
                message = f"{request.target} cannot run here: {error}"
                journal.update(head=journal.results.head.model_copy(update={"error": message}))
                raise type(error)(message) from None
        return head

    def base(self) -> Side | None:
        request, journal, listing = self.request, self.journal, self.selection.base
        if request.base is None or listing is None or not any(map(self.selection.on_base, self.selection.head)):
            return None
        journal.note(*listing.notes, request.base.note)
        forbidden = []
        if request.base.path != request.head.path:
            forbidden = [path for path in (request.head.path, request.head.copy_of) if path]
        try:
            return self._side("base", request.base, listing.config, listing.target, forbidden)
        except SetupError as error:
            if request.mode == "validate":  # Nothing was asked of base, so nothing of it is missing.
                why = first_line(str(error))
                journal.note(f"Base could not be set up, so no failure on {request.target} counts as shared: {why}")
            else:
                journal.update(base=SideFacts(commit=request.base.commit, error=str(error)))
            return None

    def _side(
        self, name: SideName, checkout: Checkout, config: Config, target_name: str, forbidden: list[Path]
    ) -> Side:
        target, home, out = config.target(target_name), self.home / name, self.request.out.resolve()
        benchmark = self.selection.head[0]
        engines = [benchmark.engine]
        if on_base := self.selection.on_base(benchmark):
            engines.append(on_base.engine)
        home.mkdir()
        try:
            side = Side(
                name,
                checkout,
                target.setup or config.setup,
                target.python_path or config.python_path,
                home,
                workers=[package for engine in engines for package in engine.workers],
                forbidden=forbidden,
                outputs=[out, failures_folder(out)],
                shared_memory=self.shared_memory,
            )
            self.stack.callback(side.close)
            facts = SideFacts(
                commit=checkout.commit,
                environment=side.python.environment.origin,
                packages=side.packages,
                engine_packages=benchmark.engine.shown_packages,
            )
        except (SetupError, StageFailed) as error:
            message = f"{error}\n{error.log}" if isinstance(error, StageFailed) else str(error)
            terminal.log(f"The environment of {name} could not be made: {message}")
            raise SetupError(message) from None
        self.journal.update(**{name: facts})
        return side


def _machine(benchmark: AnyBenchmark, side: Side) -> Machine:
    name, gpu = probe(benchmark, side), gpus.used_by(benchmark)
    if gpu is None:
        return machine.describe(name)
    return machine.describe(name or gpu.name).model_copy(update={"driver": gpu.driver})


def probe(benchmark: AnyBenchmark, side: Side) -> str:
    """The name of the benchmark's device, if it has one."""
    engine = benchmark.engine
    try:
        step = engine.probe(benchmark)
    except StageFailed as failure:
        raise MissingDeviceError(str(failure)) from None
    try:
        side.insist_on(engine.required_for(benchmark))
    except StageFailed as failure:
        raise MissingEngineError(str(failure)) from None
    if step is None:
        return ""
    try:
        return StepBuilder(benchmark, side, Needs(engine.required_for(benchmark))).perform_afresh(step).value
    except StageFailed as failure:
        raise MissingDeviceError(f"{failure}\n{failure.log}".strip()) from None


@contextmanager
def lone_side(root: Path, config: Config, engine: Engine[Any, Any]) -> Iterator[Side]:
    """The checkout as head, for a command that takes a model through some of the stages."""
    with cache.scratch() as home:
        try:
            side = Side("head", Checkout.at(root), config.setup, config.python_path, home, engine.workers)
        except SetupError as error:
            raise MachineError(f"The environment could not be made: {error}") from None
        with closing(side):
            yield side
