"""Each replacement kernel on its own: against aten on inputs from the models, and as a benchmark against base's."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from abreast import shipped, terminal
from abreast.compare.failures import fails_of_itself
from abreast.run import faults, locks, placement, torch_tasks
from abreast.run import kernels_in_models as in_models
from abreast.run.attempt import Attempt
from abreast.run.base_on_demand import BaseOnDemand
from abreast.run.build import build
from abreast.run.comparison import Comparison
from abreast.run.journal import Journal
from abreast.run.request import RunRequest
from abreast.run.selection import Selection
from abreast.run.workers import MachineFaultError, WorkerError
from abreast.schema.expectations import Tolerance
from abreast.schema.model import Options
from abreast.schema.results import Checked, KernelFinding
from abreast.schema.variants import Variant
from abreast.suite import operators
from abreast.suite.argument_strings import parse_arguments
from abreast.suite.kernel_folders import KernelFile, kernels_of
from abreast.worker.protocol import Message

_WORTH_A_REMARK = 0.5
_NAMED = 12
_OF_THE_PROCESS = {"threads", "instances", "bind", "openmp", "allocator"}
_OF_THE_TARGET = {"env", "timeout", "budget", "min_effect", "kernels", "kernel_shapes"}


@dataclass
class _Use:
    """What the models would ask of one operator's or module's kernel."""

    calls: dict[tuple[str, str], Message] = field(default_factory=dict)  # By pass and signature.
    models: list[Comparison] = field(default_factory=list)

    def heaviest(self, count: int) -> list[Message]:
        ranked = sorted(self.calls.values(), key=lambda call: -call["elements"])
        return [call for phase in ("forward", "backward") for call in [c for c in ranked if c["pass"] == phase][:count]]


def examine(
    comparisons: Sequence[Comparison], request: RunRequest, selection: Selection, journal: Journal, base: BaseOnDemand
) -> list[Comparison]:
    """Put a finding for each kernel in the journal. Gives the benchmarks of the correct ones, to be timed."""
    by_folder: dict[tuple[KernelFile, ...], list[Comparison]] = defaultdict(list)
    for one in comparisons:
        if in_models.are_attached(one.head):
            by_folder[tuple(kernels_of(one.head.benchmark))].append(one)
    to_time: list[Comparison] = []
    for kernels, models in by_folder.items():
        first = models[0].head.benchmark
        count, best_first = placement.claim([first.variant], placement.topology())
        devices = locks.devices_of(first)
        with terminal.group(f"{request.target}: examining kernels"), locks.reserve(count, devices, best_first) as cores:
            own_cores = placement.divide(cores, first.variant, placement.topology())[0]
            prefix = f"{kernels[0].file.parents[1].name}." if len(by_folder) > 1 else ""
            tolerance = selection.config.target(request.target).tolerance
            examination = _Examination(models, request, tolerance, own_cores, prefix, base)
            for kernel in kernels:
                finding = examination.of(kernel)
                terminal.log(f"{finding.name}: {finding.status}. {finding.message or ''}")
                journal.update(kernels=[*journal.results.kernels, finding])
            journal.update(notes=[*journal.results.notes, *examination.notes()])
            to_time += examination.to_time
    return to_time


class _Examination:
    """The kernels of one folder."""

    def __init__(
        self,
        models: list[Comparison],
        request: RunRequest,
        tolerance: Tolerance,
        cores: Sequence[int],
        prefix: str,
        base: BaseOnDemand,
    ) -> None:
        self._models, self._request, self._cores, self._prefix = models, request, cores, prefix
        self._tolerance = tolerance  # The target's: a model's own says nothing of one operator.
        self._base = base
        self._fault: WorkerError | None = None  # What kept the runner from tracing a model.
        self._timed = request.mode == "measure"
        self._problems: list[str] = []
        self._uses: dict[str, _Use] = defaultdict(_Use)
        self.to_time: list[Comparison] = []
        traced = set()
        for one in models:
            benchmark = one.head.benchmark
            key = benchmark.model, benchmark.case, benchmark.variant.model_dump_json(exclude=_OF_THE_PROCESS)
            if key not in traced:
                traced.add(key)
                self._trace(one)

    @property
    def _first(self) -> Comparison:
        """A model that base lacks must not leave the kernels without a base."""
        return next((model for model in self._models if in_models.are_attached(model.base)), self._models[0])

    def _trace(self, one: Comparison) -> None:
        # An operator's first file may fail to load, and its second still needs inputs.
        kernels = kernels_of(one.head.benchmark)
        broken = in_models.load_failures(one.head, kernels)
        wanted = {kernel.replaces: kernel for kernel in kernels if kernel.name not in broken}
        given = [kernel.for_worker | {"name": replaces} for replaces, kernel in wanted.items()]
        for mode in in_models.modes(one.head):
            try:
                calls = torch_tasks.ask(one.head, "record_calls", {"kernels": given, "mode": mode})["calls"]
            except WorkerError as error:
                self._problems.append(f"{one.head.benchmark.id} gave no inputs for the kernels: {error}")
                if one.head.ok and isinstance(found := faults.diagnose(error), MachineFaultError):
                    self._fault = found
                return
            for call in calls:
                use = self._uses[call["kernel"]]
                known = use.calls.setdefault((call["pass"], call["signature"]), call | {"elements": 0})
                known["elements"] += call["elements"]
                use.models += [] if any(one is other for other in use.models) else [one]

    def of(self, kernel: KernelFile) -> KernelFinding:
        use = self._uses[kernel.replaces]
        calls = use.heaviest(self._first.head.benchmark.options.kernel_shapes) or _from_the_table(kernel)
        head, speedup = self._try(kernel, calls, "head")
        base = None
        if self._request.mode == "validate" and head.failure:
            self._validate_base(use)
        if (self._request.mode != "validate" or head.failure) and (old := self._on_base(kernel)):
            base = self._try(old, calls, "base")[0]
        comparison = Comparison(head, base)
        comparison.clear_the_runner()
        finding = KernelFinding(
            name=self._prefix + kernel.name,
            operator=kernel.replaces,
            status="passed",
            speedup=speedup,
            models=sorted({one.head.benchmark.model for one in use.models}),
        )
        if head.failure:
            shared = base is not None and fails_of_itself(base.outcome()) and fails_of_itself(head.outcome())
            return finding.model_copy(
                update={"status": "failed", "message": str(head.failure), "fails_on_base": shared}
            )
        if self._fault:
            message = f"The runner could not trace the calls that test it: {self._fault}"
            return finding.model_copy(update={"status": "failed", "message": message})
        if not calls:
            why = "No model calls it, and abreast:ops has no inputs for it." if kernel.is_operator else None
            return finding.model_copy(update={"status": "untested", "message": why or "No model calls such a module."})
        if self._timed and kernel.is_operator:
            self.to_time.append(comparison)
        remarks = ["It is slower than aten."] if speedup and speedup < _WORTH_A_REMARK else []
        remarks += [] if use.models else ["No model calls it, so it was tested on the inputs of abreast:ops."]
        return finding.model_copy(update={"message": " ".join(remarks) or None})

    def _validate_base(self, use: _Use) -> None:
        """On the models that call the kernel, and on more only while base has none of those."""
        for model in use.models:
            self._base.validate(model)
        for model in self._models:
            if not in_models.are_attached(self._first.base):
                self._base.validate(model)

    def _on_base(self, kernel: KernelFile) -> KernelFile | None:
        base = self._first.base
        before = kernels_of(base.benchmark) if base and in_models.are_attached(base) else []
        return next((old for old in before if (old.name, old.replaces) == (kernel.name, kernel.replaces)), None)

    def _try(self, kernel: KernelFile, calls: list[Message], side: str) -> tuple[Attempt, float | None]:
        """The kernel as a benchmark, checked, and on head its speed against aten."""
        model: Attempt = getattr(self._first, side)
        attempt, speedup = self._benchmark(kernel, model, calls), None
        if attempt.ok:
            with attempt.at("check"):
                if why := in_models.load_failures(model, kernels_of(model.benchmark)).get(kernel.name):
                    raise WorkerError(f"It fails to load: {why}")
                # A submodule exists only inside its model.
                users = [getattr(one, side) for one in self._uses[kernel.replaces].models]
                host = attempt if kernel.is_operator else next(filter(in_models.are_attached, users), None)
                if calls and host:
                    speedup = self._check(host, kernel, calls, self._timed and side == "head")
                blamed = [one for one in users if one and kernel.name in one.facts.get(in_models.AT_FAULT, "").split()]
                if blamed:
                    raise WorkerError(
                        f"It is right on the calls that were tried, but makes {blamed[0].benchmark.id} fail."
                    )
                attempt.checked = Checked(against="reference", compared=len(calls))
        return attempt, speedup

    def _check(self, host: Attempt, kernel: KernelFile, calls: list[Message], timed: bool) -> float | None:
        limits = self._tolerance.model_dump(include={"atol", "rtol"}, exclude_none=True)
        options = {"kernels": [kernel.for_worker], "calls": calls, "limits": limits, "timed": timed}
        # A submodule may run only in training.
        for mode in [host.benchmark.variant.mode] if kernel.is_operator else in_models.modes(host):
            try:
                reply = torch_tasks.ask(host, "try_kernel", options | {"mode": mode}, self._cores)
            except WorkerError as error:
                raise WorkerError(str(error).replace("The worker", "Its process"), error.log) from None
            if reply["tried"]:
                speedup: float | None = reply["speedup"]
                return speedup
        return None

    def _benchmark(self, kernel: KernelFile, model: Attempt, calls: list[Message]) -> Attempt:
        like, shard = model.benchmark, self._request.shard
        options = {key: getattr(like.options, key) for key in _OF_THE_TARGET & like.options.model_fields_set}
        benchmark = replace(
            like,
            model=f"kernel:{self._prefix}{kernel.name}",
            case="default" if shard == "1/1" else f"shard-{shard.partition('/')[0]}",
            labels={},
            source="kernel",
            folder=kernel.file.parent,
            variant=Variant(**{key: getattr(like.variant, key) for key in _OF_THE_PROCESS}),
            options=Options(**options, inputs=[], tolerance=self._tolerance),
        )
        attempt = Attempt(benchmark, model.side)
        build(attempt)
        if attempt.ok:
            attempt.fetched.options["kernels"] = [kernel.for_worker | {"calls": calls}]
            attempt.facts["inputs"] = "; ".join(call["signature"] for call in calls)
        return attempt

    def notes(self) -> list[str]:
        heads = [one.head for one in self._models]
        speeds = {one.benchmark.id: self._against_eager(one) for one in heads if one.ok and self._timed}
        drifts = {one.benchmark.id: one.facts.get(in_models.DRIFT) for one in heads}
        lacking = sorted({name for one in heads for name in one.facts.get(in_models.NO_KERNEL, "").split()})
        lists = {
            "Speed with the kernels, against eager": [f"{name} {speed}" for name, speed in speeds.items() if speed],
            "Drift of the outputs from eager": [f"{name} {drift}" for name, drift in drifts.items() if drift],
            "The models' operators with no kernel": [
                name.removeprefix("aten.").removesuffix(".default") for name in lacking
            ],
        }
        return [*self._problems, *(f"{title}: {_some(items)}." for title, items in lists.items() if items)]

    def _against_eager(self, attempt: Attempt) -> str | None:
        if not attempt.benchmark.options.measure:
            return None
        try:
            speed = f"{torch_tasks.ask(attempt, 'against_eager', {}, self._cores)['speedup']:.2f}×"
        except WorkerError as error:
            speed = f"unknown ({error})"
        attempt.facts["speed against eager"] = speed
        return speed


def _from_the_table(kernel: KernelFile) -> list[Message]:
    models = [model for _, _, model in operators.models_in(shipped.folder("suites") / "ops")]
    texts = [case.arguments for model in models if model.operator == kernel.replaces for case in model.cases.values()]
    return [
        {"pass": "", "signature": text, "arguments": parse_arguments(text, "abreast:ops")} for text in texts if text
    ]


def _some(items: Sequence[str]) -> str:
    more = f" and {len(items) - _NAMED} more, which the full report has" if len(items) > _NAMED else ""
    return ", ".join(items[:_NAMED]) + more
