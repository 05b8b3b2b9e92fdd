"""The stages up to `run`. Each takes the earlier stages' values, and gives its own or raises."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from abreast.api import Artifact, InputError, Program, Skipped, TorchProgram
from abreast.api.benchmark import AnyBenchmark
from abreast.build import libraries
from abreast.build.builder import Loadable, StepBuilder
from abreast.cache import digests, trees
from abreast.run import batching
from abreast.run.trial import Executable, Imported, Model, Outputs
from abreast.schema.results import Metric
from abreast.schema.settings.model import MODEL_NAME
from abreast.sides import machine
from abreast.suite import values
from abreast.timing import locks
from abreast.timing.runs import run_once
from abreast.worker import Tensor, tensors
from abreast.worker.arguments import seeded_inputs
from abreast.worker.requests import Call, Called

_UNITS = {"compile-time": "s", "binary-size": "B", "transient-memory": "B"}
_DEFINING_KEYS = {"args", "arguments", "function", "seed"}


def fetch(benchmark: AnyBenchmark, builder: StepBuilder, to_run: bool) -> Model:
    """If it is not to run, a model gets only what its compile needs."""
    options, source, home = benchmark.options, benchmark.source, builder.side.home
    if options.arguments is not None and not source.takes_arguments:
        place = benchmark.folder / MODEL_NAME
        raise InputError(f"{place}: arguments: only a `torch` model or an `operator` takes them. Use `inputs`.")
    own = {name: digest for name, digest in digests.of_folder(benchmark.folder).items() if name != MODEL_NAME}
    program = source.fetch(benchmark, builder, to_run)
    definition: list[object] = [own, [file.digest for file in builder.files.values()]]
    definition.append(options.model_dump(mode="json", include=_DEFINING_KEYS))
    if isinstance(program, TorchProgram):
        definition.append(program.recipe.title)
    for file, key in benchmark.engine.files(benchmark):
        builder.locate(file, key)

    inputs = expected = None
    if options.inputs is not None and _needs_inputs(program, to_run):
        inputs = _stored(source.arrange(benchmark, program, values.tensors("inputs", benchmark)), home)
    elif isinstance(program, TorchProgram) and program.recipe.arguments:
        inputs = _stored(seeded_inputs(program.recipe.arguments, options.seed), home)
    if options.expected is not None and to_run:
        expected = _stored(values.tensors("expected", benchmark), home)
    named = {name: file.digest for name, file in builder.files.items()}
    return Model(program, dict(builder.files), own | named, digests.of_value(definition), inputs, expected)


def _needs_inputs(program: Program, to_run: bool) -> bool:
    return to_run or isinstance(program, TorchProgram)  # An export traces a call.


def import_(benchmark: AnyBenchmark, model: Model, builder: StepBuilder, to_run: bool) -> Imported:
    source, engine, program = benchmark.source, benchmark.engine, model.program
    inputs, expected, shapes = model.inputs, model.expected, ""
    if inputs is None and _needs_inputs(program, to_run):
        step = source.example_inputs(benchmark, program)
        inputs = builder.perform(step).files[tensors.FILE] if step else _stored([], builder.side.home)
    if inputs and not engine.measures_itself:
        if benchmark.variant.batch_size:
            inputs, expected = _batched(benchmark, inputs, expected, builder.side.home)
        shapes = builder.facts["inputs"] = " ".join(tensors.signatures(inputs.path))

    wanted = next(kind for kind in engine.accepts if kind in source.formats)
    if wanted is not source.formats[0]:
        assert inputs is not None
        program = source.export(program, wanted, inputs, builder)
        builder.needs = program.needs
    return Imported(engine.convert(benchmark, program, inputs, builder), inputs, expected, shapes)


def _batched(
    benchmark: AnyBenchmark, inputs: Artifact, expected: Artifact | None, home: Path
) -> tuple[Artifact, Artifact | None]:
    right = tensors.load(expected.path) if expected else []
    new_inputs, new_right = batching.at_batch_size(benchmark, tensors.load(inputs.path), right)
    return _stored(new_inputs, home), _stored(new_right, home) if expected else None


def compile_(benchmark: AnyBenchmark, imported: Imported, builder: StepBuilder) -> Executable:
    step = benchmark.engine.compile(benchmark, imported.program)
    if step is None:
        return Executable(imported.program)
    product = builder.perform(step)
    metrics = {name: _compile_metric(benchmark, name, value) for name, value in product.value.items()}
    return Executable(replace(imported.program, compiled=product.folder), step, product.key, metrics)


def _compile_metric(benchmark: AnyBenchmark, name: str, value: float) -> Metric:
    return Metric(
        unit=_UNITS.get(name, ""),
        samples=[value],
        kind="paired" if name == "compile-time" else "exact",
        min_effect=benchmark.min_effect(name),
    )


def run(benchmark: AnyBenchmark, program: Program, inputs: Artifact, builder: StepBuilder) -> Outputs:
    """One call in a fresh process. The caller holds the device."""
    loadable = builder.loadable(benchmark.engine.load(benchmark, program, inputs))
    figures = saved = None
    if benchmark.engine.measures_itself:
        with locks.reserve_for([benchmark], device=False) as cores:
            done = run_once(loadable, cores, builder.facts)
        figures, called = done.figures, done.calls[0]
    else:
        file = Path(tempfile.mkdtemp(dir=builder.side.home), tensors.FILE)
        called = call_once(loadable, file, builder.facts)
        saved = trees.artifact(file)
    builder.side.refuse_foreign(called.modules)
    builder.facts |= called.evidence.facts | libraries.proof(benchmark.variant, called.libraries)
    if called.evidence.idle:  # Its figures would stand under the name of an option that did nothing.
        raise Skipped(f"{called.evidence.idle[0]} changes no operator of this model")
    metrics = {}
    if seconds := called.evidence.compile_seconds:
        metrics["compile-time"] = _compile_metric(benchmark, "compile-time", seconds)
    return Outputs(loadable, saved, called.peak_memory, metrics, figures)


def call_once(loadable: Loadable, outputs: Path | None, facts: dict[str, str]) -> Called:
    """What loading tells is added to `facts` even if the call then fails."""
    with loadable.fork() as worker:
        facts |= worker.ask(loadable.request())
        return worker.ask(Call(outputs))


def insist_on_cores(benchmark: AnyBenchmark, timed: bool) -> None:
    """Threads that share a core give right outputs, but their time is not that of the options in the id."""
    variant, cores = benchmark.variant, len(machine.cores())
    needed = variant.threads * variant.instances
    if needed > cores and (timed or variant.instances > 1):
        what = "instances" if variant.instances > 1 else "threads"
        fix = f"Lower `{what}`, or use a larger runner."
        raise Skipped(f"Its {what} need {needed} cores, and this machine has {cores}. {fix}", by_runner=True)


def _stored(made: Sequence[Tensor], home: Path) -> Artifact:
    """Variants with the same values share one file."""
    with tempfile.TemporaryDirectory(dir=home) as folder:
        draft = Path(folder, tensors.FILE)
        tensors.save(made, draft)
        digest = digests.of_file(draft)
        place = home / digest / tensors.FILE
        place.parent.mkdir(exist_ok=True)
        return Artifact(draft.replace(place), digest)
