"""What one side can prove alone: its calls against `expected`, against its reference, or against its first call."""

from dataclasses import replace

from abreast.api import StageFailed, TorchProgram
from abreast.api.agreement import first_nan
from abreast.api.benchmark import AnyBenchmark
from abreast.build.builder import StepBuilder
from abreast.run import stages
from abreast.run.checks import tokens
from abreast.run.checks.calls import Verdict, judge
from abreast.run.checks.references import reference_calls, runs_the_checkouts_code
from abreast.run.trial import Call, Trial, WrongOutputs
from abreast.schema.results import Checked
from abreast.schema.settings.expectations import Check

REFERENCE = "the reference"

_NO_PROOF = "If that is right, give the model `expected`."
_HIDDEN_STATE = "If the model is meant to keep state between calls, hold that in a buffer."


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
    return "base" if has_base else "runs"


def is_held_to_base(benchmark: AnyBenchmark) -> bool:
    """A `check` that the user has set is the only one."""
    asked = benchmark.options.check
    return not benchmark.engine.measures_itself and (asked in (None, "base") or asked != check_for(benchmark, True))


def needs_base(trial: Trial) -> bool:
    """Whether its own check leaves open what base's outputs would tell, so that even validating must run base."""
    if not trial.ok or not is_held_to_base(trial.benchmark):
        return False
    return trial.benchmark.options.check == "base" or runs_the_checkouts_code(trial)


def check(trial: Trial, builder: StepBuilder) -> Checked:
    """`builder` is for the model as its source gave it."""
    assert trial.outputs is not None
    against, calls = check_for(trial.benchmark, has_base=False), trial.outputs.calls
    if not calls:
        return Checked(against=against)
    if against != "expected" and (nan := first_nan(calls[0].results())):
        raise StageFailed(f"{nan} {_NO_PROOF}")
    if against == "expected":
        verdict = _against_expected(trial, calls)
    elif against == "reference":
        verdict = _against_reference(trial, calls, builder)
    else:
        verdict = _against_itself(trial, calls)
    checked = as_checked(against, verdict)
    if verdict.problem:
        raise WrongOutputs(verdict.problem, checked, verdict.right)
    return checked


def as_checked(against: Check, verdict: Verdict) -> Checked:
    if against == "runs":
        return Checked(against=against)
    notes = list(verdict.notes)
    return Checked(
        against=against,
        compared=verdict.compared,
        largest_error=verdict.largest_error,
        notes=notes,
        tokens=verdict.tokens,
    )


def judged(trial: Trial, got: tuple[Call, ...], right: tuple[Call, ...], against: str) -> Verdict:
    """With the tolerances of the trial's engine and model."""
    benchmark = trial.benchmark
    return judge(got, right, against, benchmark.options.tolerance, benchmark.engine.precision(benchmark))


def _against_expected(trial: Trial, calls: tuple[Call, ...]) -> Verdict:
    assert trial.imported is not None
    if trial.imported.expected is None:
        raise _has_none("expected")
    right = Call(calls[0].inputs, trial.imported.expected.path, shows_writes=False, is_expected=True)
    verdict = judged(trial, calls, (right,), "expected")
    if verdict.problem or calls[1] == calls[0] or _changes_a_buffer(calls[0]) or _has_state(trial):
        return verdict
    verdict = judged(trial, calls, (right, right), "expected")
    if verdict.problem and isinstance(trial.imported.program, TorchProgram):
        return replace(verdict, problem=f"{verdict.problem} {_HIDDEN_STATE}")
    return verdict


def _against_reference(trial: Trial, calls: tuple[Call, ...], builder: StepBuilder) -> Verdict:
    model, imported, executable, outputs = trial.model, trial.imported, trial.executable, trial.outputs
    assert model is not None and imported is not None and executable is not None and outputs is not None
    if not trial.benchmark.source.has_reference:
        raise _has_none("reference")
    right = reference_calls(model.program, imported.script, builder)
    if _has_state(trial):
        right = right[:1]
    verdict = judged(trial, calls, right, REFERENCE)
    if trial.benchmark.options.generates:
        return replace(verdict, tokens=tokens.agreement(calls[0].results(), right[0].results()))
    if not verdict.problem or not outputs.own_masks:
        return verdict
    builder.facts["dropout"] = "on, but off for the check against the reference, which draws other masks"
    program = replace(executable.program, dropout=False)
    calls = stages.run(trial.benchmark, program, imported.script, trial.builder(program)).calls
    right = reference_calls(replace(model.program, dropout=False), imported.script, builder)
    return judged(trial, calls, right, REFERENCE)


def _against_itself(trial: Trial, calls: tuple[Call, ...]) -> Verdict:
    """A graph with no state must repeat itself. Python code may keep any state, so only base can tell for it."""
    assert trial.imported is not None
    may_differ = isinstance(trial.imported.program, TorchProgram) or _has_state(trial)
    if may_differ or trial.benchmark.options.check or calls[1] == calls[0]:
        return Verdict()
    return judged(trial, calls, (calls[0], calls[0]), "its first call")


def _changes_a_buffer(call: Call) -> bool:
    found = call.tensors()
    changed = {tensor.name for tensor in found if tensor.role == "changed"}
    return any(tensor.role == "buffer" and tensor.name in changed for tensor in found)


def _has_state(trial: Trial) -> bool:
    assert trial.model is not None
    return trial.model.program.has_state


def _has_none(against: Check) -> StageFailed:
    return StageFailed(f'`check` is "{against}", but the model has none. Add `expected`, or choose another check.')
