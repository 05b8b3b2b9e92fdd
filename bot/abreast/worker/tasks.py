"""The requests that a worker answers. Each method is one."""

import importlib.util
import platform
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from . import process_facts, timing
from .footprint import Footprint, imported_modules
from .job import Job
from .protocol import Message

if TYPE_CHECKING:
    from .engines import Session


class Worker:
    session: "Session"

    def describe(self, modules: list[str]) -> Message:
        """This Python, its packages, and which of the modules it has."""
        found = [entry for folder in reversed(sys.path) for entry in Path(folder).glob("*.dist-info")]
        return {
            "python": platform.python_version(),
            "prefix": sys.prefix,
            "packages": dict(entry.stem.lower().replace("_", "-").rpartition("-")[::2] for entry in found),
            "modules": [name for name in modules if _importable(name)],
        }

    def probe(self, job: Message) -> Message:
        """The device's name. Fails if the device or its driver is missing."""
        asked = Job(**job)
        return {"device": asked.engine_module().probe(asked)}

    def make(self, product: str, job: Message) -> Message:
        """Write a product into the job's "out" folder. It is a function of products.py, or "module:function"."""
        module, _, name = product.rpartition(":")
        return _traced(job, getattr(importlib.import_module(f".{module or 'products'}", __package__), name))

    def load(self, job: Message) -> Message:
        from . import tensors

        def load(asked: Job) -> None:
            self.session = asked.engine_module().load(asked, tensors.load(asked.path("inputs")))

        return _traced(job, load)

    def outputs(self, out: str) -> Message:
        """Call the model once and save what it returns."""
        from . import tensors

        self.session.call()
        tensors.save(self.session.outputs(), Path(out))
        loaded = {"libraries": process_facts.libraries(), "imported": imported_modules()}
        return {**self.usage(), **loaded, **self.session.evidence()}

    def ready(self, job: Message, at_least: int) -> Message:
        """Load and warm up for timing."""
        from . import tensors

        asked = Job(**job)
        self.session = asked.engine_module().load(asked, tensors.load(asked.path("inputs")))
        self.stopwatch = timing.Stopwatch(self.session.call, self.session.restorer())
        return {"call": self.stopwatch.warm_up(at_least)}

    def time(self, calls: int) -> Message:
        wall, queued = self.stopwatch.batch(calls)
        return {"wall": wall, "queued": queued}

    def usage(self) -> Message:
        """Figures that each process gives once, by metric: [value, unit]."""
        usage = {"peak-memory": [timing.peak_memory(), "B"], **self.session.usage()}
        return {"usage": usage, "cores": process_facts.cores()}


def _traced(job: Message, work: Callable[[Job], Message | None]) -> Message:
    asked, footprint = Job(**job), Footprint()
    data = work(asked)
    read = footprint.files()
    depends = None if read is None or asked.depends is None else sorted(map(str, read | asked.depends))
    return {"data": {**(data or {}), "facts": asked.facts}, "depends": depends, "imported": imported_modules()}


def _importable(name: str) -> bool:
    try:
        found = importlib.util.find_spec(name)
    except ModuleNotFoundError:
        return False
    # A mere folder of that name, in the checkout for instance, has no origin.
    return found is not None and found.origin is not None
