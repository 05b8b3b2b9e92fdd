"""Whether a session's call returns only once its device has finished."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from abreast.worker.requests import Process, Request

_TRIES = 7


@dataclass(frozen=True)
class Waits:
    """The least seconds of several tries."""

    call: float
    left_over: float  # How much longer the outputs take to read straight after a call than once it is surely done.


@dataclass(frozen=True)
class TimeTheWait(Request[Waits]):
    def answer(self, process: Process) -> Waits:
        session = process.session
        steps = (session.call, session.outputs, session.outputs)
        tries = [[_seconds(step) for step in steps] for _ in range(_TRIES)]
        call, first, second = map(min, zip(*tries, strict=True))
        return Waits(call, first - second)


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
