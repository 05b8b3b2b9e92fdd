"""One side's profile in Chrome's trace format, which Perfetto opens."""

from collections.abc import Sequence
from typing import Any

from abreast.explain.causes import ancestors
from abreast.explain.matching import layer_of
from abreast.worker import Span, Spans


def trace_of(side: str, processes: Sequence[Spans]) -> dict[str, Any]:
    """The median call of each process. Its operations lie end to end, each inside its layers."""
    events = [{"ph": "M", "pid": 1, "name": "process_name", "args": {"name": side}}]
    for number, process in enumerate(processes, 1):
        calls = sorted(process.calls, key=lambda call: sum(span.nanoseconds for span in call))
        events.append({"ph": "M", "pid": 1, "tid": number, "name": "thread_name", "args": {"name": f"run {number}"}})
        events += [{"pid": 1, "tid": number, **event} for event in _slices(calls[len(calls) // 2])]
    return {"traceEvents": events, "displayTimeUnit": "ms"}


def _slices(call: Sequence[Span]) -> list[dict[str, Any]]:
    events: list[dict[str, Any]] = []
    opened: list[str] = []
    now = 0

    def mark(phase: str, name: str) -> None:
        events.append({"ph": phase, "name": name, "ts": now / 1000})

    for span in call:
        layers = ancestors(layer_of(span, by_place=True))
        while opened != layers[: len(opened)]:
            mark("E", opened.pop())
        for layer in layers[len(opened) :]:
            opened.append(layer)
            mark("B", layer)
        mark("B", span.operation)
        now += max(0, span.nanoseconds)
        mark("E", span.operation)
    while opened:
        mark("E", opened.pop())
    return events
