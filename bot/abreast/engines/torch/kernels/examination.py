"""Each replacement kernel on its own: against aten on inputs from the models, and as a benchmark against base's."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from abreast import terminal
from abreast.api import StageFailed
from abreast.build.builder import StepBuilder
from abreast.compare.failures import fails_of_itself
from abreast.engines.torch.kernels import benchmarks, in_models
from abreast.engines.torch.kernels.in_models import benchmark_of, inspection_of, loader_of
from abreast.engines.torch.kernels.worker.tasks import (
    KernelCall,
    KernelLimits,
    RecordCalls,
    SpeedAgainstEager,
    TryKernel,
)
from abreast.engines.torch.worker.tasks import Kernel
from abreast.run import driver, faults
from abreast.run.comparison import Comparison, with_the_runner_cleared
from abreast.run.inspector import Findings
from abreast.run.trial import Trial
from abreast.schema.records import SideName
from abreast.schema.results import Checked, KernelFinding

_WORTH_A_REMARK = 0.5
_NAMED = 12


@dataclass
class _Use:
    """What the models would ask of one operator's or module's kernel."""

    calls: dict[tuple[str, str], KernelCall] = field(default_factory=dict)  # By pass and signature.
    models: dict[str, None] = field(default_factory=dict)  # Their ids.

    def add(self, call: KernelCall, model: str) -> None:
        key = call.phase, call.signature
        if known := self.calls.get(key):
            call = replace(known, elements=known.elements + call.elements)
        self.calls[key] = call
        self.models[model] = None

    def heaviest(self, count: int) -> list[KernelCall]:
        ranked = sorted(self.calls.values(), key=lambda call: -call.elements)
        forward = [call for call in ranked if call.phase == "forward"]
        backward = [call for call in ranked if call.phase == "backward"]
        return forward[:count] + backward[:count]


class Examination:
    """The kernels of one folder. The caller holds the cores and the device."""

    def __init__(self, models: Sequence[Comparison], findings: Findings, cores: Sequence[int], prefix: str) -> None:
        self._models = {model.id: model for model in models}
        self._findings, self._cores, self._prefix = findings, cores, prefix
        self._mode = findings.request.mode
        self._fault: StageFailed | None = None  # What kept the runner from tracing a model.
        self._uses: dict[str, _Use] = defaultdict(_Use)
        self._speedups: dict[str, float | None] = {}

    def of_all(self, kernels: Sequence[Kernel]) -> list[Comparison]:
        """Report a finding on each. Gives the benchmarks of the correct ones, to be timed."""
        traced = set()
        for model in self._models.values():
            benchmark = model.head.benchmark
            alike = benchmark.model, benchmark.case, benchmark.variant.batch_size, benchmark.settings.model_dump_json()
            if alike not in traced:
                traced.add(alike)
                self._trace(model.head)
        to_time = []
        for kernel in kernels:
            finding, comparison = self._examine(kernel)
            terminal.log(f"{finding.name}: {finding.status}. {finding.message or ''}")
            self._findings.add_kernel(finding)
            if finding.status == "passed" and self._mode == "measure" and kernel.is_operator:
                to_time.append(comparison)
        self._report_on_models()
        return to_time

    @property
    def _first(self) -> Comparison:
        """A model that base lacks must not leave the kernels without a base."""
        models = list(self._models.values())
        return next((model for model in models if inspection_of(model.base)), models[0])

    def _trace(self, trial: Trial) -> None:
        inspection, benchmark = inspection_of(trial), benchmark_of(trial)
        assert inspection is not None
        # An operator's first file may fail to load, and its second still needs inputs.
        wanted = {kernel.replaces: kernel for kernel in inspection.kernels if kernel.name not in inspection.broken}
        for mode in inspection.modes:
            task = RecordCalls(loader_of(trial, mode, []), tuple(wanted.values()), benchmark.settings.kernel_shapes)
            try:
                calls = in_models.perform(trial, task)
            except StageFailed as failure:
                self._findings.note(f"{benchmark.id} gave no inputs for the kernels: {failure}")
                if trial.ok and (diagnosed := faults.diagnose(failure)).machine_fault:
                    self._fault = diagnosed
                return
            for call in calls:
                self._uses[call.replaces].add(call, benchmark.id)

    def _examine(self, kernel: Kernel) -> tuple[KernelFinding, Comparison]:
        use = self._uses[kernel.replaces]
        calls = use.heaviest(benchmark_of(self._first.head).settings.kernel_shapes) or benchmarks.shipped_calls(kernel)
        comparison = Comparison(self._try(kernel, calls, "head"))
        if self._mode == "validate" and comparison.head.failure:
            self._validate_base(use)
        if (self._mode != "validate" or comparison.head.failure) and (old := self._on_base(kernel)):
            comparison = with_the_runner_cleared(replace(comparison, base=self._try(old, calls, "base")))
        finding = KernelFinding(
            name=self._prefix + kernel.name,
            operator=kernel.replaces,
            status="passed",
            speedup=self._speedups.get(kernel.name),
            models=sorted({self._models[name].head.benchmark.model for name in use.models}),
        )
        return finding.model_copy(update=self._verdict(kernel, finding, comparison, bool(calls))), comparison

    def _verdict(self, kernel: Kernel, found: KernelFinding, comparison: Comparison, called: bool) -> dict[str, object]:
        head, base = comparison.head, comparison.base
        if head.failure:
            shared = base is not None and fails_of_itself(base.outcome()) and fails_of_itself(head.outcome())
            return {"status": "failed", "message": str(head.failure), "fails_on_base": shared}
        if self._fault:
            return {"status": "failed", "message": f"The runner could not trace the calls that test it: {self._fault}"}
        if not called and kernel.is_operator:
            return {"status": "untested", "message": "No model calls it, and abreast:ops has no inputs for it."}
        if not called:
            return {"status": "untested", "message": "No model calls such a module."}
        remarks = []
        if found.speedup and found.speedup < _WORTH_A_REMARK:
            remarks.append("It is slower than aten.")
        if not found.models:
            remarks.append("No model calls it, so it was tested on the inputs of abreast:ops.")
        return {"message": " ".join(remarks) or None}

    def _validate_base(self, use: _Use) -> None:
        """On the models that call the kernel, and on more only while base has none of those."""
        for name in [*use.models, *self._models]:
            if name in use.models or not inspection_of(self._first.base):
                self._models[name] = self._findings.validate_base(self._models[name])

    def _on_base(self, kernel: Kernel) -> Kernel | None:
        inspection = inspection_of(self._first.base)
        for old in inspection.kernels if inspection else ():
            if (old.name, old.replaces) == (kernel.name, kernel.replaces):
                return old
        return None

    def _try(self, kernel: Kernel, calls: Sequence[KernelCall], side: SideName) -> Trial:
        """The kernel as a benchmark, checked."""
        model: Trial = getattr(self._first, side)
        users = [getattr(self._models[name], side) for name in self._uses[kernel.replaces].models]
        users = [user for user in users if inspection_of(user)]
        shard = self._findings.request.shard
        case = "default" if shard == "1/1" else f"shard-{shard.partition('/')[0]}"
        # The tolerance is the target's: a model's own says nothing of one operator.
        benchmark = benchmarks.benchmark_for(
            self._prefix + kernel.name, case, kernel, calls, benchmark_of(model), self._findings.target.tolerance
        )
        trial = driver.advance(driver.begin(benchmark, model.side), "compile")

        def check(builder: StepBuilder) -> Trial:
            builder.facts["inputs"] = "; ".join(call.signature for call in calls)
            inspection = inspection_of(model)
            if inspection and kernel.name in inspection.broken:
                raise StageFailed(f"It fails to load: {inspection.broken[kernel.name]}")
            hosts = [model] if kernel.is_operator else users  # A submodule exists only inside its model.
            if calls and hosts:
                self._check(hosts[0], kernel, calls)
            for user in users:
                if kernel.name in user.inspection.at_fault:
                    raise StageFailed(f"It is right on the calls that were tried, but makes {user.benchmark.id} fail.")
            return replace(trial, checked=Checked(against="reference", compared=len(calls)))

        trial = driver.attempt(trial, "check", check)
        if self._mode == "measure" and kernel.is_operator and calls:
            trial = driver.call(trial)
        return trial

    def _check(self, host: Trial, kernel: Kernel, calls: Sequence[KernelCall]) -> None:
        inspection, settings = inspection_of(host), benchmark_of(host).settings
        tolerance = self._findings.target.tolerance
        assert inspection is not None
        timed = self._mode == "measure" and host.side.name == "head"
        limits = KernelLimits(tolerance.atol, tolerance.rtol)
        for mode in inspection.modes:  # A submodule may run only in training.
            task = TryKernel(kernel, tuple(calls), loader_of(host, mode, []), settings.kernel_shapes, limits, timed)
            try:
                tried = in_models.perform(host, task, self._cores)
            except StageFailed as failure:
                raise StageFailed(str(failure).replace("The worker", "Its process"), failure.log) from None
            if tried.calls:
                if timed:
                    self._speedups[kernel.name] = tried.speedup
                return

    def _report_on_models(self) -> None:
        speeds, drifts = [], []
        not_replaced: set[str] = set()
        for model in self._models.values():
            head, inspection = model.head, inspection_of(model.head)
            assert inspection is not None
            if head.ok and self._mode == "measure" and head.benchmark.options.measure:
                speed = self._against_eager(head, inspection.in_use)
                speeds.append(f"{model.id} {speed}")
                self._findings.update(replace(model, head=driver.with_facts(head, {"speed against eager": speed})))
            if inspection.drift:
                drifts.append(f"{model.id} {inspection.drift}")
            not_replaced.update(inspection.not_replaced)
        names = [name.removeprefix("aten.").removesuffix(".default") for name in sorted(not_replaced)]
        lists = {
            "Speed with the kernels, against eager": speeds,
            "Drift of the outputs from eager": drifts,
            "The models' operators with no kernel": names,
        }
        self._findings.note(*(f"{title}: {_some(items)}." for title, items in lists.items() if items))

    def _against_eager(self, trial: Trial, kernels: Sequence[Kernel]) -> str:
        task = SpeedAgainstEager(loader_of(trial, benchmark_of(trial).settings.mode, kernels))
        try:
            return f"{in_models.perform(trial, task, self._cores):.2f}×"
        except StageFailed as failure:
            return f"unknown ({failure})"


def _some(items: Sequence[str]) -> str:
    text = ", ".join(items[:_NAMED])
    if len(items) > _NAMED:
        text += f" and {len(items) - _NAMED} more, which the full report has"
    return text
