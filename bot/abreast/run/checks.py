"""The stage `check`: the outputs against the right ones."""

from abreast.api import Artifact, StageFailed
from abreast.api.agreement import first_nan
from abreast.api.benchmark import AnyBenchmark
from abreast.build.builder import StepBuilder
from abreast.run.trial import Trial, WrongOutputs
from abreast.schema.results import Checked
from abreast.schema.settings.expectations import Check
from abreast.worker import tensors


def check_for(benchmark: AnyBenchmark, has_base: bool) -> Check:
    """What the user asked for, else the strongest check that the model allows."""
    engine, asked = benchmark.engine, benchmark.options.check
    if engine.measures_itself:  # It checks its own outputs.
        return "runs"
    can_expect = engine.gives_plain_outputs(benchmark)
    if asked == "base" and not has_base:
        return "runs"
    if asked and (asked != "expected" or can_expect):
        return asked
    if benchmark.options.expected is not None and can_expect:
        return "expected"
    if benchmark.source.has_reference and not engine.is_reference(benchmark):
        return "reference"
    if has_base:
        return "base"
    return "reference" if engine.is_tuned_reference(benchmark) else "runs"


def check(trial: Trial, base: Trial | None, builder: StepBuilder) -> Checked:
    """`base` has passed, on the same inputs."""
    benchmark = trial.benchmark
    against = check_for(benchmark, has_base=base is not None)
    if against == "base" and not benchmark.options.check and benchmark.engine.is_tuned_reference(benchmark):
        _against("reference", trial, None, builder)
    return _against(against, trial, base, builder)


def _against(against: Check, trial: Trial, base: Trial | None, builder: StepBuilder) -> Checked:
    assert trial.outputs is not None
    outputs = tensors.load(trial.outputs.values.path) if trial.outputs.values else []
    if nan := first_nan(outputs):
        raise StageFailed(nan)
    if against == "runs":
        return Checked(against=against)
    right = right_outputs(against, trial, base, builder)
    found = trial.benchmark.engine.compare(trial.benchmark, outputs, tensors.load(right.path))
    checked = Checked(against=against, compared=len(outputs), largest_error=found.largest_error)
    if found.problem is None:
        return checked
    if against == "base" and base and base.model and trial.model and base.model.definition != trial.model.definition:
        return Checked(against=against, largest_error=found.largest_error, changed=found.problem)
    name = "the reference" if against == "reference" else against
    raise WrongOutputs(f"{found.problem} Checked against {name}.", checked, right)


def right_outputs(against: Check, trial: Trial, base: Trial | None, builder: StepBuilder) -> Artifact:
    """`builder` is for the model as its source gave it."""
    benchmark, model, imported = trial.benchmark, trial.model, trial.imported
    assert model is not None and imported is not None and imported.inputs is not None
    if against == "base" and base and base.outputs and base.outputs.values:
        return base.outputs.values
    if against == "expected" and imported.expected:
        return imported.expected
    if against == "reference" and benchmark.source.has_reference:
        step = benchmark.engine.reference(benchmark, imported.program, imported.inputs)
        step = step or benchmark.source.reference(model.program, imported.inputs)
        return builder.perform(step).files[tensors.FILE]
    raise StageFailed(f'`check` is "{against}", but the model has none. Add `expected`, or choose another check.')
