"""Replacement kernels in a whole model: its gradients, its drift, and which kernel is at fault when it is wrong."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar, cast

from abreast.api import StageFailed, Step, TorchProgram
from abreast.api.agreement import agreement, first_nan, relative_error
from abreast.build.builder import StepBuilder
from abreast.engines.torch import options, steps
from abreast.engines.torch.kernels.worker.tasks import FindOverloads, LoadKernels, Operators, TraceOperators
from abreast.engines.torch.options import Mode, TorchBenchmark, WithKernels
from abreast.engines.torch.worker.tasks import Kernel, LoadModel, SaveOutputs
from abreast.run import driver, faults
from abreast.run.trial import Executable, Trial
from abreast.suite.layouts.kernel_folders import kernels_of
from abreast.worker import Task, Tensor, tensors

Suspect = TypeVar("Suspect")
Reply = TypeVar("Reply")

_LEARNING_RATE = 1e-3


@dataclass(frozen=True)
class Inspection:
    """What is known of a model's kernels on one side."""

    kernels: tuple[Kernel, ...]  # All in its folder.
    broken: dict[str, str]  # Name → why it does not load.
    in_use: tuple[Kernel, ...]
    modes: tuple[Mode, ...]
    at_fault: tuple[str, ...] = ()
    not_replaced: tuple[str, ...] = ()  # The operators that it runs, and that have no kernel.
    drift: str | None = None


def inspection_of(trial: Trial | None) -> Inspection | None:
    return trial.inspection if trial and isinstance(trial.inspection, Inspection) else None


def benchmark_of(trial: Trial) -> TorchBenchmark:
    return cast(TorchBenchmark, trial.benchmark)


def loader_of(trial: Trial, mode: Mode, kernels: Sequence[Kernel]) -> LoadModel:
    imported = trial.imported
    assert imported and imported.inputs and isinstance(imported.program, TorchProgram)
    own = steps.loader(benchmark_of(trial), imported.program, imported.inputs)
    return replace(own, mode=mode, kernels=tuple(kernels))


def perform(trial: Trial, task: Task[Reply], cores: Sequence[int] = ()) -> Reply:
    """In the benchmark's own kind of process."""
    return _builder(trial).perform_afresh(Step(task, steps.needs(benchmark_of(trial))), cores, tuned=True).value


def _builder(trial: Trial) -> StepBuilder:
    assert trial.imported is not None
    return trial.builder(trial.imported.program)


def attach(trial: Trial) -> Trial:
    """Give the model the kernels that load. One that does not is a finding of its own, and must not hide the rest."""
    assert trial.imported and isinstance(trial.imported.program, TorchProgram)
    kernels = _kernels(trial)
    broken = {kernel.name: why for kernel, why in culprits(kernels, partial(_failure_to_load, trial))}
    first = {kernel.replaces: kernel for kernel in reversed(kernels)}
    in_use = tuple(kernel for kernel in kernels if first[kernel.replaces] is kernel and kernel.name not in broken)
    modes, no_gradients = modes_of(trial)
    facts = {}
    if broken:
        facts["kernels left out"] = f"{' '.join(broken)}, which failed to load"
    if modes != ("training",):
        facts["gradients"] = f"not checked, since {no_gradients}" if no_gradients else "checked"
    program = WithKernels(trial.imported.program.recipe, in_use, needs=trial.imported.program.needs)
    inspection = Inspection(kernels, broken, in_use, modes)
    return driver.with_facts(replace(trial, executable=Executable(program), inspection=inspection), facts)


def _kernels(trial: Trial) -> tuple[Kernel, ...]:
    """Only the side's PyTorch can tell which overload a name with none stands for."""
    files = kernels_of(trial.benchmark, benchmark_of(trial).settings.kernels)
    named = tuple(Kernel(file.name, file.replaces, file.file) for file in files)
    found = _builder(trial).perform(Step(FindOverloads(named), steps.needs(benchmark_of(trial)), once=True)).value
    return tuple(replace(kernel, replaces=overload) for kernel, overload in zip(named, found, strict=True))


def _failure_to_load(trial: Trial, kernels: Sequence[Kernel]) -> str | None:
    device = "cpu" if trial.benchmark.device == "cpu" else "cuda"
    try:
        _builder(trial).perform(Step(LoadKernels(tuple(kernels), device), steps.needs(benchmark_of(trial)), once=True))
    except StageFailed as failure:
        return str(failure)
    return None


def culprits(
    suspects: Sequence[Suspect], problem: Callable[[Sequence[Suspect]], str | None]
) -> list[tuple[Suspect, str]]:
    """Those that cause a problem, by halving. Where neither half does, the fewest that do together."""
    found = problem(suspects) if suspects else None
    if found is None:
        return []
    half = len(suspects) // 2
    if half and (apart := culprits(suspects[:half], problem) + culprits(suspects[half:], problem)):
        return apart
    needed = list(suspects)
    for suspect in suspects:
        rest = [other for other in needed if other != suspect]
        if len(rest) > 1 and problem(rest):
            needed = rest
    return [(suspect, found) for suspect in needed]


def modes_of(trial: Trial) -> tuple[tuple[Mode, ...], str | None]:
    """Kernels are checked in the backward pass too, even where only inference is timed. If not, this says why."""
    benchmark = benchmark_of(trial)
    if benchmark.settings.mode == "training":
        return ("training",), None
    if reason := options.unsupported(benchmark, "training"):
        return ("inference",), reason
    try:
        _reference(trial, "training")
    except StageFailed as failure:
        if faults.is_certain(faults.diagnose(failure)):
            raise
        return ("inference",), f"eager cannot train it either: {failure}"
    return ("inference", "training"), None


def check_gradients(trial: Trial, inspection: Inspection) -> Trial:
    for mode in inspection.modes[1:]:
        if problem := _problem(trial, mode, inspection.in_use):
            raise StageFailed(problem)
    return trial


def blame(trial: Trial, inspection: Inspection) -> Trial:
    """Start a failed model's message with the kernels that cause it, if it works on aten."""
    failure = trial.failure
    if failure is None or faults.is_certain(failure) or _problem(trial, benchmark_of(trial).settings.mode, []):
        return trial
    for mode in inspection.modes:
        if found := culprits(inspection.in_use, partial(_problem, trial, mode)):
            names = tuple(kernel.name for kernel, _ in found)
            who = f"The kernel {names[0]} is" if len(names) == 1 else f"The kernels {', '.join(names)} are"
            trial = replace(trial, inspection=replace(inspection, at_fault=names))
            trial = driver.with_facts(trial, {"kernels at fault": " ".join(names)})
            return driver.failed(trial, StageFailed(f"{who} at fault. {failure}", failure.log, failure.commands))
    return trial


def survey(trial: Trial, inspection: Inspection) -> Trial:
    """Add what is for information."""
    try:
        traces = [operators(trial, mode) for mode in inspection.modes]
    except StageFailed as failure:
        return driver.with_facts(trial, {"operators": f"unknown: {failure}"})
    replaced = {kernel.replaces for kernel in inspection.in_use}
    others = tuple(sorted({name for trace in traces for name in trace.computing} - replaced))
    inspection = replace(inspection, not_replaced=others)
    trial = driver.with_facts(replace(trial, inspection=inspection), {"operators with no kernel": " ".join(others)})
    drift_steps = benchmark_of(trial).settings.drift_steps
    if not drift_steps or "training" not in inspection.modes:
        return trial

    def measure_drift(builder: StepBuilder) -> Trial:
        drift = f"{_drift(trial, inspection.in_use, drift_steps):.2g} after {drift_steps} steps"
        builder.facts["drift from eager"] = drift
        return replace(trial, inspection=replace(inspection, drift=drift))

    return driver.attempt(trial, "check", measure_drift)


def operators(trial: Trial, mode: Mode) -> Operators:
    return perform(trial, TraceOperators(loader_of(trial, mode, [])))


def _drift(trial: Trial, kernels: Sequence[Kernel], drift_steps: int) -> float:
    """The outputs of one more call show what the steps did to the weights."""
    found = []
    for used in (kernels, []):
        learning = replace(loader_of(trial, "training", used), learning_rate=_LEARNING_RATE)
        found.append([tensor for tensor in _outputs(trial, learning, drift_steps + 1) if tensor.role == "output"])
    return max(relative_error(*pair) for pair in zip(*found, strict=True) if pair[0].dtype != tensors.TEXT)


def _problem(trial: Trial, mode: Mode, kernels: Sequence[Kernel]) -> str | None:
    try:
        outputs, right = _outputs(trial, loader_of(trial, mode, kernels)), _reference(trial, mode)
    except StageFailed as failure:
        return str(failure)
    benchmark = benchmark_of(trial)
    return (
        first_nan(outputs)
        or agreement(outputs, right, benchmark.options.tolerance, benchmark.settings.precision).problem
    )


def _outputs(trial: Trial, model: LoadModel, calls: int = 1) -> list[Tensor]:
    """With no dropout, since a kernel may draw its masks in another way than aten."""
    step = steps.outputs(benchmark_of(trial), replace(model, dropout=False), calls)
    return tensors.load(_builder(trial).perform_afresh(step, tuned=True).files[tensors.FILE].path)


def _reference(trial: Trial, mode: Mode) -> list[Tensor]:
    imported = trial.imported
    assert imported and imported.inputs and isinstance(imported.program, TorchProgram)
    plain = replace(steps.reference(benchmark_of(trial), imported.program, imported.inputs, mode), dropout=False)
    step = Step(SaveOutputs(plain), steps.needs(benchmark_of(trial)), once=True)
    return tensors.load(_builder(trial).perform(step).files[tensors.FILE].path)
