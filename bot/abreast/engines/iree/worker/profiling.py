"""A call's time by dispatch. IREE's Python binding cannot profile, so this runs the tools of the side's runtime."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from abreast.engines.iree.worker import tools
from abreast.engines.iree.worker.options import device_options
from abreast.engines.iree.worker.tasks import Dispatch, LoadProfiled
from abreast.engines.iree.worker.through_tools import Invocation
from abreast.worker import Context, Session, Span, Spans, Tensor

_NANOSECONDS_FOR_A_RUN = 0.3e9
_FEWEST_CALLS, _MOST_CALLS = 2, 10  # In one run of the tool. Its first is cold.
_ORDINAL = re.compile(r"^.*?_(?:dispatch|encoding)_\d+_?")
_SHAPE = re.compile(r"_(?:[\dD]+(?:x[\dD]+)*_|(?:b?f|i)\d).*")
_KINDS = {"matmul_like": "matmul", "batch_matmul": "matmul", "mmt4d": "matmul", "batch_mmt4d": "matmul"}


def load(loader: LoadProfiled, context: Context) -> Session:
    return _Apart(loader, context) if loader.apart else _InTheCall(loader, context)


class _Tools(Session):
    def __init__(self, loader: LoadProfiled, context: Context) -> None:
        self._loader, self._cores = loader, context.cores
        self._calls: list[list[Span]] = []

    def outputs(self) -> list[Tensor]:
        return []

    def profile(self) -> Spans:
        return Spans(self._calls, self._loader.dispatches.nodes, self._loader.source)


class _InTheCall(_Tools):
    """The module that was timed, with the CPU driver's record of each dispatch."""

    def __init__(self, loader: LoadProfiled, context: Context) -> None:
        super().__init__(loader, context)
        self._invocation, self._count = Invocation(loader.model, context), _FEWEST_CALLS

    def call(self) -> None:
        record = self._invocation.folder / "run.ireeprof"
        profiling = "--device_profiling_mode=host-execution", f"--device_profiling_output={record}"
        self._invocation.run("iree-benchmark-module", *profiling, f"--benchmark_min_time={self._count}x")
        printed = tools.run("iree-profile", ["dispatch", "--dispatch_events", "--format=jsonl", str(record)])
        events = [event for event in map(json.loads, printed.splitlines()) if "duration_ns" in event and "key" in event]
        each = len(events) // self._count
        for number in range(1, self._count):
            own = [(event["key"], event["duration_ns"]) for event in events[number * each : (number + 1) * each]]
            self._calls.append(joined(own, self._loader.dispatches.in_order))
        nanoseconds = max(1, sum(span.nanoseconds for span in self._calls[-1]))
        self._count = max(_FEWEST_CALLS, min(round(_NANOSECONDS_FOR_A_RUN / nanoseconds), _MOST_CALLS))


class _Apart(_Tools):
    """Each dispatch in a module of its own. It has no weights, and none of its neighbours' data in the caches."""

    def call(self) -> None:
        assert self._loader.apart is not None
        model, listed, times = self._loader.model, self._loader.dispatches.in_order, {}
        device = device_options(model.device, model.threads, model.flags, self._cores).as_flags()
        for module in sorted(self._loader.apart.path.glob("*.vmfb")):
            flags = [*device, f"--module={module}", "--benchmark_format=json", "--benchmark_min_time=0.02s"]
            for run in json.loads(tools.run("iree-benchmark-module", flags))["benchmarks"]:
                # Its name ends with the dispatch's, and then with its workload if it has one.
                names = [dispatch.name for dispatch in listed if f"_{dispatch.name}" in run["name"]]
                if names:
                    times[max(names, key=len)] = round(run["real_time"] * tools.NANOSECONDS[run["time_unit"]])
        self._calls.append(joined([(one.name, times[one.name]) for one in listed if one.name in times], listed))


def joined(events: Sequence[tuple[str, int]], listed: Sequence[Dispatch]) -> list[Span]:
    """One name stands for several layers. Its executions come in the order in which the compiler lists them."""
    callers: dict[str, list[Dispatch]] = defaultdict(list)
    for dispatch in listed:
        callers[dispatch.name].append(dispatch)
    totals, seen, spans = Counter(name for name, _ in events), Counter[str](), []
    for name, nanoseconds in events:
        own, caller = callers.get(name, []), Dispatch(name, "", "")
        if len(own) == 1 or len(own) == totals[name]:  # Else a loop or a branch hides which caller it was.
            caller = own[seen[name] % len(own)]
        seen[name] += 1
        operation = _ORDINAL.sub("", name) or "dispatch"
        kind = _SHAPE.sub("", operation)
        spans.append(Span(operation, nanoseconds, caller.layer, _KINDS.get(kind, kind), caller.place))
    return spans
