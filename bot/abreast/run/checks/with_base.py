"""Head's outputs against base's. Where both have a reference, the references are compared, since that is sharper."""

from dataclasses import replace

from abreast import terminal
from abreast.api import Artifact, Program, StageFailed
from abreast.api.agreement import first_nan
from abreast.api.agreement.pairing import of_role, paired
from abreast.build.builder import StepBuilder
from abreast.run import driver, stages
from abreast.run.checks import own
from abreast.run.checks.calls import Verdict, as_named_for, judge
from abreast.run.checks.references import reference_calls
from abreast.run.faults import diagnose
from abreast.run.trial import Call, Imported, Trial
from abreast.worker import tensors

BASE = "base"

_REDRAWN = "The sides draw their seeded weights differently. With the same weights, their outputs agree."


class BaseUnknown(Exception):
    """The runner could not get base's outputs."""


def has_only_to_be_fetched(head: Trial, base: Trial) -> bool:
    """Whether base's reference tells all that is needed of it."""
    try:
        return goes_by_references(head) and reference_of(base, head) is not None
    except BaseUnknown:  # Comparing meets this again, and reports it.
        return True


def goes_by_references(head: Trial) -> bool:
    return head.checked is not None and head.checked.against == "reference"


def other_inputs(head: Trial, base: Trial) -> str | None:
    """Why the sides cannot be given the same inputs."""
    if base.imported is None or head.imported is None:
        return None
    before, after = base.imported.shapes, head.imported.shapes
    if before == after or _in_order_of(base.imported, head.imported) is not None:
        return None
    return f"The inputs changed from {before} to {after}."


def on_heads_inputs(head: Trial, base: Trial) -> Trial:
    """Base, called again if its inputs had other values than head's. They have the same shapes."""
    if not (base.ok and base.imported and base.outputs and head.imported and base.outputs.calls):
        return base
    script = _script_for(base, head)
    if script == base.imported.script:
        return base
    others = script[2] if script[2:] else None
    again = driver.call(replace(base, imported=replace(base.imported, inputs=script[0], others=others)))
    return replace(again, stage=base.stage) if again.ok else again


def _script_for(base: Trial, head: Trial) -> tuple[Artifact, ...]:
    assert head.imported is not None
    script = head.imported.script
    if base.imported is None or not base.imported.inputs:
        return script
    if order := _in_order_of(base.imported, head.imported):
        loaded = (tensors.load(given.path) for given in script)
        script = tuple(stages.stored([found[at] for at in order], base.side.home) for found in loaded)
    is_the_same = [given.digest for given in script] == [given.digest for given in base.imported.script]
    return base.imported.script if is_the_same else script


def _in_order_of(base: Imported, head: Imported) -> list[int] | None:
    """Where each of base's inputs is among head's, if they are the same named inputs in another order."""
    ours, theirs = (list(zip(side.names, side.shapes.split(), strict=True)) for side in (base, head))
    if ours == theirs or sorted(ours) != sorted(theirs) or not all(base.names):
        return None
    return [theirs.index(given) for given in ours]


def compare(head: Trial, base: Trial) -> Verdict | None:
    """None if nothing is known of base's outputs. It has been given head's inputs, if they have the same shapes."""
    assert head.outputs is not None and head.checked is not None
    benchmark, incomparable = head.benchmark, other_inputs(head, base)
    got, precision = head.outputs.calls, benchmark.engine.precision(benchmark)
    if (goes_by_references(head) or incomparable) and (right := reference_of(base, head)):
        if goes_by_references(head):
            got, precision = _references(head), "fp32"
    elif base.ok and incomparable:
        return Verdict(problem=f"Against base: {incomparable} Base does not run on the new ones.")
    elif base.ok and base.outputs:
        right = base.outputs.calls
    else:
        return None

    def against(right: tuple[Call, ...]) -> Verdict:
        ours, theirs = _less_what_is_expected(head, got, right)
        if shared := _outputs_that_both_train(ours[0], theirs[0]):
            ours = _references(head, shared)
        return judge(ours, theirs, BASE, benchmark.options.tolerance, precision)

    verdict = against(right)
    if (
        verdict.problem
        and (program := with_heads_weights(head, base))
        and (redrawn := reference_of(base, head, program))
    ):
        again = against(redrawn)
        return replace(again, notes=(*again.notes, _REDRAWN))
    return verdict


def first_difference(head: Trial, base: Trial) -> str | None:
    """In the outputs of the first call, whatever `expected` says of them."""
    if not (head.outputs and base.ok and base.outputs) or other_inputs(head, base):
        return None
    got, right = (replace(side.calls[0], shows_writes=False) for side in (head.outputs, base.outputs))
    return own.judged(head, (got,), (right,), BASE).problem


def _less_what_is_expected(
    head: Trial, got: tuple[Call, ...], right: tuple[Call, ...]
) -> tuple[tuple[Call, ...], tuple[Call, ...]]:
    """Outputs that agree with `expected` may have moved away from base's, and then they may on later calls too."""
    assert head.checked is not None and head.imported is not None
    if head.checked.against != "expected" or head.imported.expected is None:
        return got, right
    expected = tensors.load(head.imported.expected.path)

    def split(calls: tuple[Call, ...]) -> tuple[Call, tuple[Call, ...]]:
        outputs = calls[0].results()
        rest = frozenset(paired(outputs, as_named_for(outputs, expected)).added)
        covered = frozenset(range(len(outputs))) - rest
        first = replace(calls[0], left_out=rest, shows_writes=False)
        return first, tuple(replace(call, left_out=covered) for call in calls)

    (own_first, own_rest), (right_first, right_rest) = split(got), split(right)
    tolerance = head.benchmark.options.tolerance
    has_moved = judge([own_first], [right_first], BASE, tolerance, head.benchmark.engine.precision(head.benchmark))
    return (own_rest, right_rest) if has_moved.problem else (got, right)


def _outputs_that_both_train(got: Call, right: Call) -> tuple[str, ...]:
    """If head has added an output, its loss must leave that out to give base's gradients."""
    found = got.results()
    outputs = of_role("output", found)
    if len(outputs) == len(found):
        return ()
    added = paired(outputs, of_role("output", right.results())).added
    return tuple(tensor.name or str(at) for at, tensor in enumerate(outputs) if added and at not in added)


def _references(trial: Trial, trained_outputs: tuple[str, ...] | None = None) -> tuple[Call, ...]:
    assert trial.model is not None and trial.imported is not None
    program = replace(trial.model.program, trained_outputs=trained_outputs)
    return reference_calls(program, trial.imported.script, _builder(trial), in_turn=True)


def _builder(trial: Trial) -> StepBuilder:
    assert trial.model is not None
    return trial.builder(trial.model.program)


def reference_of(base: Trial, head: Trial, program: Program | None = None) -> tuple[Call, ...] | None:
    """On head's inputs. None if base has no reference, or if that does not run on them."""
    if base.model is None or not base.benchmark.source.has_reference:
        return None
    try:
        calls = reference_calls(program or base.model.program, _script_for(base, head), _builder(base), in_turn=True)
    except StageFailed as failure:
        if diagnose(failure).machine_fault:
            raise BaseUnknown(str(failure)) from None
        return None
    return None if first_nan(calls[0].results()) else calls


def with_heads_weights(head: Trial, base: Trial) -> Program | None:
    assert head.model is not None and base.model is not None
    source = base.benchmark.source
    try:
        return source.with_weights_of(base.model.program, _builder(base), head.model.program, _builder(head))
    except StageFailed as failure:  # The difference that was found stands.
        terminal.log(f"{head.benchmark.id}: the sides could not be given the same seeded weights: {failure}")
        return None
