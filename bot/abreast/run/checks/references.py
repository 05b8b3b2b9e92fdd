"""The reference's calls on a trial's inputs."""

from collections.abc import Sequence
from dataclasses import replace

from abreast.api import Artifact, Needs, Program, StageFailed, Step
from abreast.build.builder import StepBuilder
from abreast.run.faults import diagnose
from abreast.run.trial import Call, Trial, calls_in
from abreast.worker import tensors
from abreast.worker.recording import RecordReference


def reference_calls(
    program: Program, inputs: Sequence[Artifact], builder: StepBuilder, in_turn: bool = False
) -> tuple[Call, ...]:
    """`program` is the model as its source gave it, and `inputs` has those of each call.

    They are made `in_turn` on one model where two references are compared, whatever the engine is.
    """
    benchmark = builder.benchmark
    loader = benchmark.engine.reference(benchmark, program, inputs[0])
    if loader is None and in_turn:
        loader = benchmark.source.load_reference(program, inputs[0])
    if loader:
        task = RecordReference(loader.work, tuple(inputs))
        product = builder.perform(Step(task, loader.needs, loader.files, loader.cacheable, once=True))
        return calls_in(product.folder.path, product.value, inputs, None)
    # An exported model has no state, so each of its calls is held to a first call of the reference.
    calls = {given: _first_call(program, given, builder, given == inputs[0]) for given in dict.fromkeys(inputs)}
    return tuple(calls[given] for given in inputs)


def _first_call(program: Program, inputs: Artifact, builder: StepBuilder, is_needed: bool) -> Call:
    try:
        product = builder.perform(replace(builder.benchmark.source.reference(program, inputs), once=True))
    except StageFailed as failure:
        if is_needed or diagnose(failure).machine_fault:
            raise
        return Call(inputs, error=str(failure))  # The model may not take any and every input.
    return Call(inputs, product.files[tensors.FILE].path)


def runs_the_checkouts_code(trial: Trial) -> bool:
    """Whether a change to the repository can change the reference, which then cannot vouch for that change."""
    benchmark, model, imported = trial.benchmark, trial.model, trial.imported
    assert model is not None and imported is not None and imported.inputs is not None
    if not benchmark.source.has_reference:
        return False
    needs: Needs = model.program.needs | benchmark.source.reference(model.program, imported.inputs).needs
    return needs.user_code or trial.side.builds(needs.requires)
