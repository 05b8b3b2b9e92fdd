"""The first wrong module, from one call on each side that records what every module takes and gives."""

from collections.abc import Iterator
from dataclasses import dataclass

from abreast.api import Artifact, Program, Step, Task, TorchProgram
from abreast.explain import divergence
from abreast.run.checks import with_base
from abreast.run.explaining.budget import Deadline
from abreast.run.trial import Trial
from abreast.schema.explanations import Against, Divergence
from abreast.worker import Tensor, tensors
from abreast.worker.nodes import Node


@dataclass(frozen=True)
class _Call:
    """A side's engine or, with a `reference`, that program as its source runs it."""

    trial: Trial
    reference: Program | None = None

    def values(self, inputs: Artifact, deadline: Deadline) -> tuple[list[Node], list[Tensor]]:
        trial = deadline.bound(self.trial)
        benchmark, program = trial.benchmark, self.reference
        if program:
            loader = benchmark.engine.reference(benchmark, program, inputs)
            loader = loader or benchmark.source.load_reference(program, inputs)
        else:
            assert trial.executable is not None
            program = trial.executable.program
            loader = benchmark.engine.load(benchmark, program, inputs)
        step: Step[Task[list[Node]]] | None = benchmark.source.trace(loader) if loader else None
        if step is None:
            return [], []
        builder = trial.builder(program)
        product = builder.perform(step) if self.reference else builder.perform_afresh(step, tuned=True)
        return product.value, tensors.load(product.files[tensors.FILE].path)


def first_wrong(head: Trial, base: Trial | None, inputs: Artifact, deadline: Deadline) -> Divergence | None:
    for own, right, against in _comparisons(head, base):
        (nodes, got), (_, wanted) = own.values(inputs, deadline), right.values(inputs, deadline)
        precision = "fp32" if own.reference else head.benchmark.engine.precision(head.benchmark)
        rounding = divergence.rounding_of(precision, [])
        errors = divergence.lasting(nodes, divergence.errors_of(got, wanted), rounding)
        if wrong := divergence.first_wrong(nodes, errors, rounding):
            return divergence.record(nodes, errors, wrong, against)
    return None


def _comparisons(head: Trial, base: Trial | None) -> Iterator[tuple[_Call, _Call, Against]]:
    """The likeliest first. A model's code may have changed, or the way in which the engine runs it."""
    assert head.model is not None
    if not isinstance(head.model.program, TorchProgram):
        return
    benchmark = head.benchmark
    runs_modules = head.executable is not None and isinstance(head.executable.program, TorchProgram)
    if not differs_from_base(head):
        if runs_modules and not benchmark.engine.is_reference(benchmark):
            yield _Call(head), _Call(head, head.model.program), "the reference"
        if with_base.goes_by_references(head):
            return
    if base and base.model:
        before = with_base.with_heads_weights(head, base) or base.model.program
        yield _Call(head, head.model.program), _Call(base, before), "base"
        if runs_modules and base.executable:
            yield _Call(head), _Call(base), "base"


def differs_from_base(head: Trial) -> bool:
    """Whether it has passed its own check."""
    return head.checked is not None and bool(head.checked.differs or head.checked.changed)
