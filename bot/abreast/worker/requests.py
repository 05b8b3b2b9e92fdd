"""The protocol between abreast and a worker. Both ends import these classes, and each knows the type of its reply."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar, get_args, get_origin

from abreast.worker import heap, process_facts, recording, slices, stopwatch, tensors
from abreast.worker.interface import Context, Evidence, Loader, Session, Task

Reply = TypeVar("Reply")

_CALL_WORTH_A_RESERVE_NS = 20e6  # A process makes so many shorter ones that a few page faults do not show.


class Process:
    """What a worker keeps from one request to the next."""

    session: Session
    stopwatch: stopwatch.Stopwatch
    heap = "ordinary"
    ordinary_peak: int | None = None  # Its peak memory before its heap was changed.
    live_bytes = 0  # At that time.


class Request(ABC, Generic[Reply]):
    @abstractmethod
    def answer(self, process: Process) -> Reply: ...

    def reply_type(self) -> Any:
        return _type_argument(type(self), Request)


def _type_argument(kind: type, generic: type) -> Any:
    """The `T` of the `generic[T]` that `kind` derives from."""
    for ancestor in kind.__mro__:
        for base in vars(ancestor).get("__orig_bases__", ()):
            if get_origin(base) is generic:
                return get_args(base)[0]
    raise TypeError(f"{kind.__name__} must say what it returns. Derive it from {generic.__name__}[TYPE].")


@dataclass(frozen=True)
class Performed(Generic[Reply]):
    value: Reply
    facts: dict[str, str]
    cacheable: bool
    modules: list[str]


@dataclass(frozen=True)
class Perform(Request[Performed[Reply]]):
    task: Task[Reply]
    context: Context

    def answer(self, process: Process) -> Performed[Reply]:
        value = self.task.run(self.context)
        return Performed(value, self.context.facts, self.context.cacheable, process_facts.imported_modules())

    def reply_type(self) -> Any:
        return performed_type(self.task)


def performed_type(task: Task[Any]) -> Any:
    generic: Any = Performed
    return generic[_type_argument(type(task), Task)]


@dataclass(frozen=True)
class Load(Request[dict[str, str]]):
    """Gives the loader's facts."""

    loader: Loader
    context: Context

    def answer(self, process: Process) -> dict[str, str]:
        process.session = self.loader.load(self.context)
        return self.context.facts


@dataclass(frozen=True)
class Called:
    seconds: float
    peak_memory: int
    evidence: Evidence
    libraries: dict[str, str]
    modules: list[str]
    calls: list[recording.Recorded]
    peak_device_memory: int = 0


@dataclass(frozen=True)
class Call(Request[Called]):
    """Call the model once. With `out`, save that call there, and one more for each of the further `inputs`."""

    inputs: tuple[Path, ...] = ()  # The first are those that it was loaded with.
    out: Path | None = None

    def answer(self, process: Process) -> Called:
        session, calls = process.session, []
        began = time.perf_counter()
        session.call()
        seconds = time.perf_counter() - began
        peak_memory = stopwatch.peak_memory()
        if self.out:
            calls = recording.record(session, self.inputs, self.out)
            if calls[1:] and calls[1].file not in (None, calls[0].file):
                recording.record_put_back(session, self.inputs[0], self.out)
        evidence = session.evidence()
        modules = process_facts.imported_modules() + evidence.modules
        on_device, _ = session.usage().get("peak-device-memory", (0, "B"))
        return Called(seconds, peak_memory, evidence, process_facts.libraries(), modules, calls, int(on_device))


@dataclass(frozen=True)
class WarmUp(Request[float]):
    """Gives the nanoseconds that a call takes. The first calls are an ordinary process's, and set its peak memory."""

    fewest_calls: int
    on_cpu: bool = True
    quiet_heap: bool = False

    def answer(self, process: Process) -> float:
        clock = process.stopwatch = stopwatch.Stopwatch(process.session.call, process.session.restorer(), self.on_cpu)
        first = clock.batch(1).wall
        peak, process.live_bytes = stopwatch.peak_memory(), heap.live_bytes()
        if self.quiet_heap and heap.keep():
            process.heap = "kept"
            process.ordinary_peak = peak
        nanoseconds = clock.warm_up(self.fewest_calls, first)
        if process.heap == "kept" and nanoseconds >= _CALL_WORTH_A_RESERVE_NS:
            heap.reserve()
        return nanoseconds


@dataclass(frozen=True)
class MapEveryBlock(Request[bool]):
    """Before loading, for `CountAllocation`. It gives whether the C library can."""

    def answer(self, process: Process) -> bool:
        return heap.map_every_block()


@dataclass(frozen=True)
class CountAllocation(Request[int]):
    """Gives the pages that a call allocates and touches, once the first call has done what it does only once."""

    def answer(self, process: Process) -> int:
        clock = stopwatch.Stopwatch(process.session.call, process.session.restorer())
        clock.batch(1)
        heap.fill_the_gaps()
        before = heap.page_faults()
        clock.batch(1)
        return heap.page_faults() - before


@dataclass(frozen=True)
class TimeBatch(Request[stopwatch.Timed]):
    calls: int

    def answer(self, process: Process) -> stopwatch.Timed:
        return process.stopwatch.batch(self.calls)


@dataclass(frozen=True)
class OnlyComputes(Request[bool]):
    """Its calls are not timed. Any call may wait once for the disk or for a lock, so it gets a second chance."""

    def answer(self, process: Process) -> bool:
        if not process.stopwatch.sees_lost_time:
            return False
        for _ in range(2):
            process.stopwatch.restore()
            if slices.only_computes(process.session.call):
                return True
        return False


@dataclass(frozen=True)
class ShareTheCore(Request[None]):
    """The calls that were timed before this no longer count."""

    def answer(self, process: Process) -> None:
        slices.lengthen()
        process.stopwatch.forget()


@dataclass(frozen=True)
class SaveLastCall(Request[None]):
    """Save what the last timed call gave and wrote. One that drew random numbers is made again, from the seed."""

    inputs: Path
    file: Path

    def answer(self, process: Process) -> None:
        given = tensors.load(self.inputs)
        if process.session.has_drawn():
            process.session.feed(given)
            process.stopwatch.batch(1)
        tensors.save(recording.effects(process.session, given), self.file)


@dataclass(frozen=True)
class Usage:
    figures: dict[str, tuple[float, str]]  # By metric, each with its unit.
    cores: list[int]
    heap: str
    call_times: list[int]


@dataclass(frozen=True)
class TellUsage(Request[Usage]):
    def answer(self, process: Process) -> Usage:
        peak = stopwatch.peak_memory()
        if process.ordinary_peak is not None:  # What later calls have kept counts too.
            peak = process.ordinary_peak + max(0, heap.live_bytes() - process.live_bytes)
        figures = {"peak-memory": (peak, "B"), **process.session.usage()}
        return Usage(figures, process_facts.cores(), process.heap, process.stopwatch.call_times())


@dataclass(frozen=True)
class Fork:
    """To a fork server, with the worker's socket and log. It gives the process id."""

    folder: Path
    import_roots: tuple[Path, ...] = ()
    cores: tuple[int, ...] = ()


@dataclass(frozen=True)
class End:
    """To a fork server: end a worker and all that it started. It gives the worker's exit status."""

    pid: int
