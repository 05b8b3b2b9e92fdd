"""Head's outputs against base's. Where both have a reference, the references are compared, since that is sharper."""

from dataclasses import replace

from abreast import terminal
from abreast.api import Artifact, Program, StageFailed
from abreast.api.agreement import first_nan
from abreast.build.builder import StepBuilder
from abreast.run import driver, stages
from abreast.run.checks import own
from abreast.run.checks.calls import Verdict, judge
from abreast.run.checks.references import reference_calls
from abreast.run.faults import diagnose
from abreast.run.trial import Call, Imported, Trial
from abreast.worker import tensors

BASE = "base"

_REDRAWN = "The sides draw their seeded weights differently. With the same weights, their outputs agree."


class BaseUnknown(Exception):
    """The runner could not get base's outputs."""


def goes_by_references(head: Trial) -> bool:
    """Then base need only be fetched."""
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
    """None if base has no outputs of which anything is known. Base has been given head's inputs."""
    assert head.outputs is not None and head.checked is not None
    by_references = goes_by_references(head) and base.model is not None and base.benchmark.source.has_reference
    if by_references and (right := _reference_of(base, head)):
        got, precision = _references(head), "fp32"
    elif base.ok and base.outputs:
        got, right = head.outputs.calls, base.outputs.calls
        precision = head.benchmark.engine.precision(head.benchmark)
    else:
        return None
    tolerance = head.benchmark.options.tolerance
    verdict = judge(got, right, BASE, tolerance, precision)
    if verdict.problem and (right := _with_heads_weights(head, base)):
        again = judge(got, right, BASE, tolerance, precision)
        return replace(again, notes=(*again.notes, _REDRAWN))
    return verdict


def only_moved_within_expected(head: Trial, base: Trial) -> bool:
    """Whether the first outputs differ, though each side's agree with its `expected`. Later ones then may too."""
    if not (head.checked and head.checked.against == "expected" and head.outputs and base.ok and base.outputs):
        return False
    got, right = (replace(side.calls[0], shows_writes=False) for side in (head.outputs, base.outputs))
    return own.judged(head, (got,), (right,), BASE).problem is not None


def _references(trial: Trial) -> tuple[Call, ...]:
    assert trial.model is not None and trial.imported is not None
    return reference_calls(trial.model.program, trial.imported.script, _builder(trial))


def _builder(trial: Trial) -> StepBuilder:
    assert trial.model is not None
    return trial.builder(trial.model.program)


def _reference_of(base: Trial, head: Trial, program: Program | None = None) -> tuple[Call, ...] | None:
    """None if base's own code is at fault."""
    assert base.model is not None
    try:
        calls = reference_calls(program or base.model.program, _script_for(base, head), _builder(base))
    except StageFailed as failure:
        if diagnose(failure).machine_fault:
            raise BaseUnknown(str(failure)) from None
        return None
    return None if first_nan(calls[0].results()) else calls


def _with_heads_weights(head: Trial, base: Trial) -> tuple[Call, ...] | None:
    assert head.model is not None and base.model is not None
    source = base.benchmark.source
    try:
        program = source.with_weights_of(base.model.program, _builder(base), head.model.program, _builder(head))
    except StageFailed as failure:  # The difference that was found stands.
        terminal.log(f"{head.benchmark.id}: the sides could not be given the same seeded weights: {failure}")
        return None
    return _reference_of(base, head, program) if program else None
