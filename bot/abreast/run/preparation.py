"""Making both sides ready, and making sure of the device before any long work."""

from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from abreast import terminal
from abreast.compare.failures import first_line
from abreast.run import machine, tasks
from abreast.run.journal import Journal
from abreast.run.request import RunRequest
from abreast.run.selection import Selection
from abreast.run.side import Side
from abreast.run.workers import WorkerError
from abreast.schema.config import Config
from abreast.schema.errors import MachineError
from abreast.schema.results import SideFacts
from abreast.sides.checkout import Checkout
from abreast.sides.environment import SetupError, SideName
from abreast.suite.benchmark import Benchmark
from abreast.suite.iree_flags import foreign_cpu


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

    def head(self) -> Side | None:
        request, journal, benchmarks = self.request, self.journal, self.selection.head
        if not benchmarks:
            return None
        try:
            head = self._side("head", request.head, self.selection.config, request.target)
        except SetupError as error:
            journal.update(head=journal.results.head.model_copy(update={"error": str(error)}))
            return None
        if request.mode != "compile" and benchmarks[0].engine != "command":
            try:
                journal.update(machine=machine.describe(_probe(head, benchmarks[0])))
            except (WorkerError, MissingEngineError) as error:
                message = f"{request.target} cannot run here: {error}"
                journal.update(head=journal.results.head.model_copy(update={"error": message}))
                raise (MissingDeviceError if isinstance(error, WorkerError) else MissingEngineError)(message) from None
        return head

    def base(self) -> Side | None:
        request, journal, listing = self.request, self.journal, self.selection.base
        if request.base is None or listing is None or not any(map(self.selection.on_base, self.selection.head)):
            return None
        journal.note(*listing.notes, request.base.note)
        try:
            base = self._side("base", request.base, listing.config, listing.target)
        except SetupError as error:
            if request.mode == "validate":  # Nothing was asked of base, so nothing of it is missing.
                why = first_line(str(error))
                journal.note(f"Base could not be set up, so no failure on {request.target} counts as shared: {why}")
            else:
                journal.update(base=SideFacts(commit=request.base.commit, error=str(error)))
            return None
        if request.base.path != request.head.path:
            base.forbidden = [path for path in (request.head.path, request.head.copy_of) if path]
        return base

    def _side(self, name: SideName, checkout: Checkout, config: Config, target_name: str) -> Side:
        target, home = config.target(target_name), self.home / name
        home.mkdir()
        try:
            setup, python_path = target.setup or config.setup, target.python_path or config.python_path
            side = self.stack.enter_context(closing(Side(name, checkout, setup, python_path, home)))
            if self.request.mode != "compile":
                _start_engine(side, self.selection.head[0])
            facts = SideFacts(
                commit=checkout.commit, environment=side.python.environment.origin, packages=side.packages
            )
        except (SetupError, WorkerError) as error:
            message = f"{error}\n{error.log}" if isinstance(error, WorkerError) else str(error)
            terminal.log(f"The environment of {name} could not be made: {message}")
            raise SetupError(message) from None
        self.journal.update(**{name: facts})
        return side


def _start_engine(side: Side, benchmark: Benchmark) -> None:
    """It then imports while the cache is being read. PyTorch's servers differ from model to model."""
    if benchmark.engine in ("iree", "onnxruntime"):
        side.server(side.environment, benchmark.options.env, tasks.probing(benchmark).preload)


def _probe(side: Side, benchmark: Benchmark) -> str:
    if problem := foreign_cpu(benchmark):
        raise WorkerError(problem)
    task = tasks.probing(benchmark)
    try:
        python = side.python_with(task.modules, may_borrow=False)
    except WorkerError as error:
        raise MissingEngineError(str(error)) from None
    if benchmark.device == "cpu":
        return ""
    options = {"chip": benchmark.options.chip, "run-flags": benchmark.options.run_flags}
    job = {"source": "", "engine": benchmark.engine, "device": benchmark.device, "options": options, "paths": {}}
    with side.server(python.environment, benchmark.options.env, task.preload).fork(benchmark.options.timeout) as worker:
        return str(worker.ask("probe", job=job)["device"])
