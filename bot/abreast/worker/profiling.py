"""The requests that profile a model. An engine's `profile` step loads the session that they go to."""

from dataclasses import dataclass

from abreast.worker import heap, stopwatch
from abreast.worker.interface import Spans
from abreast.worker.requests import Process, Request


@dataclass(frozen=True)
class BeginProfile(Request[None]):
    keeps_heap: bool  # As timing did.

    def answer(self, process: Process) -> None:
        if self.keeps_heap:
            heap.keep()
        process.stopwatch = stopwatch.Stopwatch(process.session.call, process.session.restorer())


@dataclass(frozen=True)
class TellProfile(Request[Spans]):
    def answer(self, process: Process) -> Spans:
        return process.session.profile()
