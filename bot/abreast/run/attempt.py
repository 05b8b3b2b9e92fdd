"""One benchmark on one side: what is known of it so far, and its dealings with that side's workers."""

import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from abreast import shipped
from abreast.cache import digests, places, store
from abreast.cache.digests import Content
from abreast.run import faults, machine, process_options, tasks
from abreast.run.schedule import Parent
from abreast.run.side import Python, Side
from abreast.run.tasks import Task
from abreast.run.workers import MachineFaultError, Server, Worker, WorkerError
from abreast.schema.errors import AbreastError, MachineError
from abreast.schema.expectations import Golden
from abreast.schema.records import Stage
from abreast.schema.results import Checked, Metric, Outcome
from abreast.suite.benchmark import Benchmark
from abreast.suite.fetch import Fetched
from abreast.worker.protocol import Message

_MESSAGE_LENGTH = 2000


@dataclass
class Attempt:
    benchmark: Benchmark
    side: Side
    fetched: Fetched = field(init=False)
    products: dict[str, Content] = field(default_factory=dict)  # "inputs", "expected", "program", "module", "outputs"
    stage: Stage | None = None
    failure: WorkerError | None = None
    unable: str | None = None  # Why this runner cannot even try it.
    compiled: store.Entry | None = None
    checked: Checked | None = None
    fingerprint: str | None = None  # Of all that a call depends on, where that is known.
    footprint: int = 0  # The memory that one worker takes.
    metrics: dict[str, Metric] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return self.failure is None and not self.unable and not self.benchmark.options.skip

    def fail(self, error: WorkerError) -> None:
        written = [self.side.home, self.side.checkout.path, places.root(), Path(tempfile.gettempdir())]
        self.failure = faults.diagnose(error, written)

    def need_cores(self, timed: bool) -> None:
        """Threads that share a core give right outputs, but their time is not that of the options in the id."""
        variant, cores = self.benchmark.variant, len(machine.cores())
        needed = variant.threads * variant.instances
        if self.ok and needed > cores and (timed or variant.instances > 1):
            what = "instances" if variant.instances > 1 else "threads"
            fix = f"Lower `{what}`, or use a larger runner."
            self.unable = f"Its {what} need {needed} cores, and this machine has {cores}. {fix}"

    @contextmanager
    def at(self, stage: Stage) -> Iterator[None]:
        """A failure in the block becomes this benchmark's, at this stage, and no other's."""
        self.stage = stage
        try:
            yield
        except WorkerError as error:
            self.fail(error)
        except (MachineError, OSError) as error:
            self.failure = MachineFaultError(str(error))
        except AbreastError as error:
            self.fail(WorkerError(str(error)))

    def make(self, product: str, given: Sequence[str] = ()) -> store.Entry:
        """A worker's product, from the cache if it is there. `given` names the earlier products that it reads."""
        task = tasks.making(product, self.benchmark, self.fetched.options)
        python, job = self._python(task), self.job(task, given)

        def make(out: Path) -> store.Made:
            reply = self.make_afresh(task, job, out)
            return store.Made(reply["data"], reply["depends"])

        # A package or module that appears may change what an import finds.
        importable = sorted(path.name for root in self.side.import_roots for path in _modules_in(root))
        surroundings = [python.version, sorted(python.packages), task.reads_model and importable, machine.cpu_facts()]
        if task.reads_model and self.benchmark.source == "torch":
            surroundings.append(self.side.weights_digest)
        key = [product, job, self.benchmark.options.env, self.side.worker_digest, surroundings]
        entry = store.obtain(key, make, self.side.home, self.roots(python))
        self.refuse_foreign(entry.depends)
        self.facts |= entry.data["facts"]
        if python is not self.side.python:
            self.facts[f"{product} made with"] = "abreast's packages"
        return entry

    def make_afresh(self, task: Task, job: Message, out: Path) -> Message:
        with self.fork(task) as worker:
            return worker.ask("make", product=task.name, job=wire({**job, "paths": {**job["paths"], "out": out}}))

    @property
    def running(self) -> Task:
        return tasks.running(self.benchmark, self.fetched.options)

    @property
    def running_job(self) -> Message:
        loaded = "module" if "module" in self.products else "program"
        return self.job(self.running, [name for name in ("inputs", loaded, "weights") if name in self.products])

    def load(self, worker: Worker) -> Message:
        reply = worker.ask("load", job=wire(self.running_job))
        self.facts |= reply["data"]["facts"]
        return reply

    def job(self, task: Task, given: Sequence[str]) -> Message:
        paths = {name: self.products[name] for name in given}
        options = {key: self.fetched.options[key] for key in task.keys}
        if task.name == "module":
            options["own-compiler"] = self.side.python.has_own_compiler
        return {
            "source": self.benchmark.source,
            # Whatever the target is, an import or a reference is the same, and is made once.
            "engine": self.benchmark.engine if task.under_test else "",
            "device": self.benchmark.device if task.under_test else "cpu",
            "options": options,
            "paths": paths | ({"model": self.fetched.folder} if task.reads_model else {}),
        }

    def fork(self, task: Task, cores: Sequence[int] = (), parent: Parent | None = None) -> Worker:
        return self.server(task, parent).fork(self.benchmark.options.timeout, cores, self.refuse_foreign)

    def server(self, task: Task, parent: Parent | None = None) -> Server:
        return self.side.server(self._python(task).environment, self._variables(task), task.preload, parent)

    @property
    def kind_of_parent(self) -> str:
        """Benchmarks for which this is the same are timed from the same parents."""
        return digests.of_value([self._variables(self.running), self.running.preload])

    def _variables(self, task: Task) -> Mapping[str, str]:
        own = process_options.variables(self.benchmark, self._python(task)) if task.name == "load" else None
        return own or self.benchmark.options.env

    def roots(self, python: Python) -> store.Roots:
        return {
            "model": self.benchmark.folder,
            "checkout": self.side.checkout.path,
            "prefix": python.prefix,
            "scratch": self.side.home,
        }

    def _python(self, task: Task) -> Python:
        return self.side.python_with(task.modules, may_borrow=not task.under_test)

    def refuse_foreign(self, files: Sequence[str]) -> None:
        forbidden = tuple(f"{root}/" for root in self.side.forbidden)
        # Any of these may lie inside head's checkout and still be no part of the change.
        homes = [self.side.checkout.path, places.root(), Path(sys.prefix), shipped.folder("suites")]
        allowed = tuple(
            f"{home}/" for home in homes if not any(root.is_relative_to(home) for root in self.side.forbidden)
        )
        for file in files:
            if file.startswith(forbidden) and not file.startswith(allowed) and file.endswith((".py", ".so")):
                raise WorkerError(
                    f"Base imports {file} from head's checkout, so it would not be base that ran. "
                    "Name that package's root in `python-path`, or install it in `setup`."
                )

    def outcome(self) -> Outcome:
        options, failure = self.benchmark.options, self.failure
        skip = options.skip or self.unable
        return Outcome(
            status="skipped" if skip else "failed" if failure else "passed",
            stage=self.stage,
            message=skip or (str(failure)[:_MESSAGE_LENGTH] if failure else None),
            machine_fault=bool(self.unable) or isinstance(failure, MachineFaultError),
            log=(failure and failure.log) or None,
            commands=failure.commands if failure else [],
            checked=self.checked,
            metrics=self.metrics,
            xfail=options.xfail or None,
            golden=None if options.golden == Golden() else options.golden,
            tolerance=options.tolerance,
            options=options.written() | self.benchmark.variant.written(),
            files=self.fetched.files if hasattr(self, "fetched") else {},
            facts=self.facts,
        )


def budget_of(attempts: Iterable[Attempt]) -> float:
    """The larger of the sides' budgets, so that a change cannot cut its own measuring short."""
    return max(attempt.benchmark.options.budget for attempt in attempts)


def wire(value: Any) -> Any:
    """The value as a worker gets it: with paths in place of contents."""
    if isinstance(value, dict):
        return {key: wire(item) for key, item in value.items()}
    if isinstance(value, list):
        return [wire(item) for item in value]
    return str(value.path) if isinstance(value, Content) else str(value) if isinstance(value, Path) else value


def _modules_in(root: Path) -> list[Path]:
    return [*root.glob("*.py"), *root.glob("*.so"), *(file.parent for file in root.glob("*/__init__.py"))]
