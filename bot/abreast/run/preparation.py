"""Making both sides ready, and making sure of the device before any long work."""

from contextlib import ExitStack, closing
from pathlib import Path

from abreast import terminal
from abreast.run import machine, tasks
from abreast.run.journal import Journal
from abreast.run.request import RunRequest
from abreast.run.selection import Selection
from abreast.run.side import Side
from abreast.run.workers import WorkerError
from abreast.schema.config import Config
from abreast.schema.errors import MachineError
from abreast.sides.checkout import Checkout
from abreast.sides.environment import SetupError, SideName
from abreast.suite.benchmark import Benchmark
from abreast.suite.iree_flags import foreign_cpu


class MissingDeviceError(MachineError):
    """The target's device or its driver is not on this machine."""


class MissingEngineError(MachineError):
    """The target's engine is not installed."""


def prepare(
    request: RunRequest, selection: Selection, journal: Journal, home: Path, stack: ExitStack
) -> tuple[Side | None, Side | None]:
    """Head and base. One that cannot be made is None, and the journal says why."""

    def side(name: SideName, checkout: Checkout, config: Config) -> Side | None:
        target, facts = config.target(request.target), getattr(journal.results, name)
        (home / name).mkdir()
        try:
            setup, python_path = target.setup or config.setup, target.python_path or config.python_path
            made = stack.enter_context(closing(Side(name, checkout, setup, python_path, home / name)))
            if request.mode != "compile":
                _start_engine(made, selection.head[0])
            found = {"environment": made.python.environment.origin}
            journal.update(**{name: facts.model_copy(update={**found, "packages": made.packages})})
        except (SetupError, WorkerError) as error:
            message = f"{error}\n{error.log}" if isinstance(error, WorkerError) else str(error)
            terminal.log(f"The environment of {name} could not be made: {message}")
            journal.update(**{name: facts.model_copy(update={"error": message})})
            return None
        return made

    head = side("head", request.head, selection.config) if selection.head else None
    if head is None:
        return None, None
    if request.mode != "compile" and selection.head[0].engine != "command":
        try:
            journal.update(machine=machine.describe(_probe(head, selection.head[0])))
        except (WorkerError, MissingEngineError) as error:
            message = f"{request.target} cannot run here: {error}"
            journal.update(head=journal.results.head.model_copy(update={"error": message}))
            raise (MissingDeviceError if isinstance(error, WorkerError) else MissingEngineError)(message) from None
    if not (request.base and selection.base_config and any(one.id in selection.base for one in selection.head)):
        return head, None
    base = side("base", request.base, selection.base_config)
    if base and request.base.path != request.head.path:
        base.forbidden = [path for path in (request.head.path, request.head.copy_of) if path]
    return head, base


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
