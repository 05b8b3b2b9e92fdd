"""A call's time by node, from ONNX Runtime's own profiler."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from abreast.sources.onnx.worker.session import BoundSession
from abreast.worker import Evidence, Span, Spans

_SUFFIX = "_kernel_time"
_CONTROL_FLOW = ("If", "Loop", "Scan")  # The nodes inside them are timed too.
_OUTSIDE = "between nodes"
_ADDED_BY_THE_OPTIMISER = re.compile(r"(_nchwc|_token_\d+|/\w+/?)$")


class ProfiledSession(BoundSession):
    """Its options have `enable_profiling`."""

    layers: Mapping[str, str] = {}  # By the name of a node, before or after optimisation, or of a value.
    nodes: Mapping[str, int] = {}

    def evidence(self) -> Evidence:
        calls = self._events()
        return Evidence(counts={"nodes after optimisation": len({name for name, _ in calls[0]} - {""})})

    def profile(self) -> Spans:
        calls = [[replace(span, layer=self._layer(name)) for name, span in call] for call in self._events()]
        return Spans(calls, dict(self.nodes))

    def _layer(self, name: str) -> str:
        return next((self.layers[stem] for stem in stems(name) if stem in self.layers), "")

    def _events(self) -> list[list[tuple[str, Span]]]:
        """Each call's nodes, by name."""
        file = Path(self._session.end_profiling())
        events: list[dict[str, Any]] = json.loads(file.read_text(errors="replace"), strict=False)
        file.unlink()
        calls: list[list[tuple[str, Span]]] = [[]]
        for event in events:  # Each is written as it ends.
            if event["name"] == "model_run":
                rest = event["dur"] * 1000 - sum(span.nanoseconds for _, span in calls[-1])
                calls[-1].append(("", Span(_OUTSIDE, max(0, rest))))
                calls.append([])
            elif event["name"].endswith(_SUFFIX) and event["args"]["op_name"] not in _CONTROL_FLOW:
                span = Span(event["args"]["op_name"], event["dur"] * 1000)
                calls[-1].append((event["name"].removesuffix(_SUFFIX), span))
        return calls[:-1] or calls


def stems(name: str) -> Iterator[str]:
    """The name, and then those that it may have been made from."""
    name = name.removeprefix("fused ")
    while name:
        yield name
        name = name[: found.start()] if (found := _ADDED_BY_THE_OPTIMISER.search(name)) else ""
