"""A call's time by dispatch. IREE's Python binding cannot profile, so this runs the tools of the side's runtime."""

import importlib.util
import json
import re
import shutil
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from abreast.engines.iree.worker import runtime, tool_flags
from abreast.engines.iree.worker.binding import rt
from abreast.engines.iree.worker.calling import signature_of
from abreast.engines.iree.worker.options import device_options, module_files
from abreast.engines.iree.worker.tasks import Dispatch, LoadProfiled
from abreast.worker import Context, Session, Span, Spans, TaskError, Tensor, tensors

_NANOSECONDS_FOR_A_RUN = 0.3e9
_FEWEST_CALLS, _MOST_CALLS = 2, 10  # In one run of the tool. Its first is cold.
_NANOSECONDS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
_ORDINAL = re.compile(r"^.*?_(?:dispatch|encoding)_\d+_?")
_SHAPE = re.compile(r"_(?:[\dD]+(?:x[\dD]+)*_|(?:b?f|i)\d).*")
_KINDS = {"matmul_like": "matmul", "batch_matmul": "matmul", "mmt4d": "matmul", "batch_mmt4d": "matmul"}


def load(loader: LoadProfiled, context: Context) -> Session:
    return _Apart(loader, context) if loader.apart else _InTheCall(loader, context)


class _Tools(Session):
    def __init__(self, loader: LoadProfiled, context: Context) -> None:
        model = loader.model
        self._loader, self._folder = loader, Path(tempfile.mkdtemp(dir=context.out))
        self._device = device_options(model.device, model.threads, model.flags, context.cores).as_flags()
        self._calls: list[list[Span]] = []

    def _run(self, name: str, *flags: str) -> str:
        done = subprocess.run([_tool(name), *flags], capture_output=True, text=True, errors="replace", check=False)
        if done.returncode:
            raise TaskError(f"{name} failed: {done.stderr.strip()[:300]}")
        return done.stdout

    def outputs(self) -> list[Tensor]:
        return []

    def profile(self) -> Spans:
        return Spans(self._calls, self._loader.dispatches.nodes, self._loader.source)


class _InTheCall(_Tools):
    """The module that was timed, with the CPU driver's record of each dispatch."""

    def __init__(self, loader: LoadProfiled, context: Context) -> None:
        super().__init__(loader, context)
        model, instance = loader.model, rt.VmInstance()
        files = module_files(model.modules.path)
        modules = [rt.VmModule.copy_buffer(instance, file.read_bytes()) for file in files]  # They own the function.
        function = runtime.entry_of(modules, model.function)
        inputs = tool_flags.of_inputs(tensors.load(model.inputs.path), signature_of(function), self._folder)
        self._record, self._count = self._folder / "run.ireeprof", _FEWEST_CALLS
        self._flags = [
            *self._device,
            *tool_flags.of_weights(model.weights),
            *(f"--module={file}" for file in files),
            f"--function={function.name}",
            *(flag.replace("=@", f"=@{self._folder}/") for flag in inputs),
            *("--device_profiling_mode=host-execution", f"--device_profiling_output={self._record}"),
        ]

    def call(self) -> None:
        self._run("iree-benchmark-module", *self._flags, f"--benchmark_min_time={self._count}x")
        printed = self._run("iree-profile", "dispatch", "--dispatch_events", "--format=jsonl", str(self._record))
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
        listed, times = self._loader.dispatches.in_order, {}
        for module in sorted(self._loader.apart.path.glob("*.vmfb")):
            flags = [*self._device, f"--module={module}", "--benchmark_format=json", "--benchmark_min_time=0.02s"]
            for run in json.loads(self._run("iree-benchmark-module", *flags))["benchmarks"]:
                # Its name ends with the dispatch's, and then with its workload if it has one.
                names = [dispatch.name for dispatch in listed if f"_{dispatch.name}" in run["name"]]
                if names:
                    times[max(names, key=len)] = round(run["real_time"] * _NANOSECONDS[run["time_unit"]])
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


def _tool(name: str) -> str:
    package = importlib.util.find_spec("iree._runtime_libs")
    folder = Path(package.origin).parent if package and package.origin else None
    if found := shutil.which(name, path=folder) or shutil.which(name):
        return found
    raise TaskError(f"This side's runtime has no {name}, so its dispatches cannot be timed.")
