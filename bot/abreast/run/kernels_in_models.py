"""Replacement kernels in a whole model: its gradients, its drift, and which kernel is at fault when it is wrong."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from abreast.cache import digests
from abreast.run import faults, torch_rules, torch_tasks
from abreast.run.attempt import Attempt
from abreast.run.workers import WorkerError
from abreast.suite.kernel_folders import KernelFile, kernels_of

AT_FAULT, DRIFT, NO_KERNEL = "kernels at fault", "drift from eager", "operators with no kernel"
"""Keys of a benchmark's facts."""

T = TypeVar("T")


def attach(attempt: Attempt) -> None:
    """Give the model the kernels that load. One that does not is a finding of its own, and must not hide the rest."""
    broken = load_failures(attempt, kernels_of(attempt.benchmark))
    attempt.fetched.options["kernels"] = [kernel.for_worker for kernel in in_use(attempt)]
    if broken:
        attempt.facts["kernels left out"] = f"{' '.join(broken)}, which failed to load"


def are_attached(attempt: Attempt | None) -> bool:
    options = attempt.fetched.options if attempt and hasattr(attempt, "fetched") else {}
    return isinstance(options.get("kernels"), list)


def in_use(attempt: Attempt) -> list[KernelFile]:
    kernels = kernels_of(attempt.benchmark)
    broken = load_failures(attempt, kernels)
    return [kernel for kernel in kernels if kernel.in_models and kernel.name not in broken]


def load_failures(attempt: Attempt, kernels: Sequence[KernelFile]) -> dict[str, str]:
    """Name → why it does not load. Found once for each side."""
    given = [kernel.for_worker for kernel in kernels]
    note = attempt.side.home / f"kernels-{digests.of_value([given, attempt.benchmark.options.env])}.json"

    def problem(some: Sequence[KernelFile]) -> str | None:
        error = torch_tasks.failure(attempt, "load_kernels", {"kernels": [kernel.for_worker for kernel in some]})
        return str(error) if error else None

    if not note.exists():
        note.write_text(json.dumps({kernel.name: why for kernel, why in culprits(kernels, problem)}))
    return dict(json.loads(note.read_text()))


def culprits(suspects: Sequence[T], problem: Callable[[Sequence[T]], str | None]) -> list[tuple[T, str]]:
    """Those that cause a problem, by halving. Where neither half does, the fewest that do together."""
    found = problem(suspects) if suspects else None
    if found is None:
        return []
    half = len(suspects) // 2
    apart = culprits(suspects[:half], problem) + culprits(suspects[half:], problem) if half else []
    if apart:
        return apart
    needed = list(suspects)
    for suspect in suspects:
        rest = [other for other in needed if other != suspect]
        needed = rest if len(rest) > 1 and problem(rest) else needed
    return [(suspect, found) for suspect in needed]


def modes(attempt: Attempt) -> list[str]:
    """Kernels are checked in the backward pass too, even where only inference is timed."""
    benchmark = attempt.benchmark
    if benchmark.variant.mode == "training":
        return ["training"]
    if "gradients" not in attempt.facts:
        reason = torch_rules.unsupported(benchmark, benchmark.variant.model_copy(update={"mode": "training"}))
        try:
            if reason is None:
                torch_tasks.reference(attempt, "training")
        except WorkerError as error:
            reason = f"eager cannot train it either: {error}"
            if attempt.ok and faults.is_certain(faults.diagnose(error)):
                attempt.fail(error)
        attempt.facts["gradients"] = f"not checked, since {reason}" if reason else "checked"
    return ["inference", "training"] if attempt.facts["gradients"] == "checked" else ["inference"]


def check_gradients(attempt: Attempt) -> None:
    for mode in modes(attempt)[1:]:
        if problem := _problem(attempt, in_use(attempt), mode):
            raise WorkerError(problem)


def blame(attempt: Attempt) -> None:
    """Start a failed model's message with the kernels that cause it, if it works on aten."""
    failure, own_mode = attempt.failure, attempt.benchmark.variant.mode
    if failure is None or faults.is_certain(failure):
        return
    if not are_attached(attempt) or _problem(attempt, [], own_mode):
        return
    for mode in modes(attempt):
        if found := culprits(in_use(attempt), partial(_problem, attempt, mode=mode)):
            names = [kernel.name for kernel, _ in found]
            attempt.facts[AT_FAULT] = " ".join(names)
            who = f"The kernel {names[0]} is" if len(names) == 1 else f"The kernels {', '.join(names)} are"
            attempt.fail(WorkerError(f"{who} at fault. {failure}", failure.log, failure.commands))
            return


def survey(attempt: Attempt) -> None:
    """Add the facts that are for information."""
    if not are_attached(attempt):
        return
    try:
        traces = [torch_tasks.ask(attempt, "operators", {"kernels": [], "mode": mode}) for mode in modes(attempt)]
    except WorkerError as error:
        attempt.facts["operators"] = f"unknown: {error}"
        return
    replaced = {kernel.replaces for kernel in in_use(attempt)}
    attempt.facts[NO_KERNEL] = " ".join(sorted({name for one in traces for name in one["computing"]} - replaced))
    if attempt.ok and (steps := attempt.benchmark.options.drift_steps) and "training" in modes(attempt):
        with attempt.at("check"):
            attempt.facts[DRIFT] = f"{_drift(attempt, steps):.2g} after {steps} steps"


def _drift(attempt: Attempt, steps: int) -> float:
    """The outputs of one more call show what the steps did to the weights."""
    options = {"mode": "training", "steps": steps + 1}
    own, _ = torch_rules.split(torch_tasks.outputs(attempt, options))
    eager, _ = torch_rules.split(torch_tasks.outputs(attempt, options | {"kernels": []}))
    return max(torch_rules.relative_error(*pair) for pair in zip(own, eager, strict=True))


def _problem(attempt: Attempt, kernels: Sequence[KernelFile], mode: str) -> str | None:
    benchmark = attempt.benchmark
    try:
        outputs = torch_tasks.outputs(attempt, {"kernels": [kernel.for_worker for kernel in kernels], "mode": mode})
        right = torch_tasks.reference(attempt, mode)
    except WorkerError as error:
        return str(error)
    return torch_rules.compare(outputs, right, benchmark.variant.precision, benchmark.options.tolerance).problem
