"""The stages up to `run`. Each takes the earlier stages' values, and gives its own or raises."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from abreast.api import Artifact, InputError, MlirProgram, Program, Skipped, TorchProgram
from abreast.api.benchmark import AnyBenchmark
from abreast.build import libraries
from abreast.build.builder import Loadable, StepBuilder
from abreast.cache import digests
from abreast.run import batching
from abreast.run.trial import Call, Executable, Fetched, IdleOption, Imported, Outputs, calls_in
from abreast.schema.results import Metric
from abreast.schema.settings.model import MODEL_NAME
from abreast.sides import machine
from abreast.sides.processes import Declined
from abreast.suite import values
from abreast.timing import locks
from abreast.timing.runs import run_once
from abreast.worker import Tensor, requests, tensors
from abreast.worker.arguments import seeded_inputs
from abreast.worker.recording import PUT_BACK

_MOST_REASONS = 100
_UNITS = {"compile-time": "s", "binary-size": "B", "transient-memory": "B"}
DEFINING_KEYS = {"torch", "huggingface", "onnx", "mlir", "modules", "operator", "torchbench"}
DEFINING_KEYS |= {"args", "arguments", "function", "calls", "weights", "seed", "dims", "input_range"}
DEFINING_KEYS |= {"task", "prompt", "new_tokens", "tokenizer"}


def fetch(benchmark: AnyBenchmark, builder: StepBuilder, to_run: bool) -> Fetched:
    """If it is not to run, a model gets only what its compile needs."""
    options, source, home = benchmark.options, benchmark.source, builder.side.home
    if options.arguments is not None and not source.takes_arguments:
        place = benchmark.folder / MODEL_NAME
        raise InputError(f"{place}: arguments: only a `torch` model or an `operator` takes them. Use `inputs`.")
    if options.calls and MlirProgram not in source.formats:
        raise InputError(
            f"{benchmark.folder / MODEL_NAME}: calls: only an MLIR model has several functions. Remove it."
        )
    if options.inputs is not None and source.makes_its_inputs:
        raise InputError(f"{benchmark.folder}: inputs: this model makes its own. Remove them, and set `batch-size`.")
    own = {name: digest for name, digest in digests.of_folder(benchmark.folder).items() if name != MODEL_NAME}
    program = source.fetch(benchmark, builder, to_run)
    definition: list[object] = []
    if source.is_defined_by_its_folder:
        definition += [own, [file.digest for file in builder.files.values()]]
    definition.append(options.model_dump(mode="json", include={*DEFINING_KEYS, "inputs", "expected"}))
    if isinstance(program, TorchProgram):
        definition.append(program.recipe.title)
    for file, key in benchmark.engine.files(benchmark):
        builder.locate(file, key)

    inputs = others = expected = None
    if _needs_inputs(program, to_run) and (given := _given_inputs(benchmark, program)) is not None:
        inputs = stored(given, home)
        if to_run:
            others = stored(_given_inputs(_with_another_seed(benchmark), program) or [], home)
        if isinstance(program, TorchProgram):
            names, by_name = tuple(tensor.name for tensor in given), isinstance(options.inputs, dict)
            program = replace(program, recipe=replace(program.recipe, input_names=names, by_name=by_name))
    if options.expected is not None and to_run:
        expected = stored(values.tensors("expected", benchmark), home)
    named = {name: file.digest for name, file in builder.files.items()}
    return Fetched(program, dict(builder.files), own | named, digests.of_value(definition), inputs, expected, others)


def _given_inputs(benchmark: AnyBenchmark, program: Program) -> Sequence[Tensor] | None:
    if benchmark.options.inputs is not None:
        return benchmark.source.arrange(benchmark, program, values.tensors("inputs", benchmark))
    if isinstance(program, TorchProgram) and program.recipe.arguments:
        return seeded_inputs(program.recipe.arguments, benchmark.options.seed)
    return None


def _with_another_seed(benchmark: AnyBenchmark) -> AnyBenchmark:
    seed = (benchmark.options.seed + 1) % (1 << 32)
    return replace(benchmark, options=benchmark.options.model_copy(update={"seed": seed}))


def _needs_inputs(program: Program, to_run: bool) -> bool:
    return to_run or isinstance(program, TorchProgram)  # An export traces a call.


def import_(benchmark: AnyBenchmark, model: Fetched, builder: StepBuilder, to_run: bool) -> Imported:
    source, engine, program = benchmark.source, benchmark.engine, model.program
    inputs, others, expected, home = model.inputs, model.others, model.expected, builder.side.home
    if inputs is None and _needs_inputs(program, to_run):
        inputs = _example_inputs(benchmark, program, builder)
        if to_run:
            others = _example_inputs(_with_another_seed(benchmark), program, builder)
    shapes, names = "", []
    if source.makes_its_inputs:
        others = None
    if inputs and not (engine.measures_itself or source.makes_its_inputs):
        if others and not _is_alike(others, inputs):
            others = None
        if benchmark.variant.batch_size:
            others = others and _batched(benchmark, others, expected, home)[0]
            inputs, expected = _batched(benchmark, inputs, expected, home)
        if benchmark.options.generates:
            inputs = _with_new_tokens(benchmark, program, inputs, builder)
            others = others and _with_new_tokens(benchmark, program, others, builder)
        shapes = builder.facts["inputs"] = " ".join(tensors.signatures(inputs.path))
        builder.facts["named inputs"] = tensors.summary(inputs.path)
        names = tensors.names(inputs.path)

    wanted = next(kind for kind in engine.accepts if kind in source.formats)
    if wanted is not source.formats[0]:
        assert inputs is not None
        program = source.export(program, wanted, inputs, builder)
        builder.needs = program.needs
    converted = engine.convert(benchmark, program, inputs, builder)
    return Imported(converted, inputs, expected, shapes, tuple(names), others, program)


def _example_inputs(benchmark: AnyBenchmark, program: Program, builder: StepBuilder) -> Artifact:
    step = benchmark.source.example_inputs(benchmark, program)
    return builder.perform(step).files[tensors.FILE] if step else stored([], builder.side.home)


def _with_new_tokens(benchmark: AnyBenchmark, program: Program, prompt: Artifact, builder: StepBuilder) -> Artifact:
    return builder.perform(benchmark.source.with_new_tokens(benchmark, program, prompt)).files[tensors.FILE]


def _is_alike(others: Artifact, inputs: Artifact) -> bool:
    """Whether they are other values in the same shapes."""
    return others.digest != inputs.digest and tensors.signatures(others.path) == tensors.signatures(inputs.path)


def _batched(
    benchmark: AnyBenchmark, inputs: Artifact, expected: Artifact | None, home: Path
) -> tuple[Artifact, Artifact | None]:
    right = tensors.load(expected.path) if expected else []
    new_inputs, new_right = batching.at_batch_size(benchmark, tensors.load(inputs.path), right)
    return stored(new_inputs, home), stored(new_right, home) if expected else None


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


def run(benchmark: AnyBenchmark, program: Program, script: Sequence[Artifact], builder: StepBuilder) -> Outputs:
    """A call on each of the inputs, in one fresh process. The caller holds the device."""
    loadable = builder.loadable(benchmark.engine.load(benchmark, program, script[0]))
    figures = put_back = None
    calls: tuple[Call, ...] = ()
    if benchmark.engine.measures_itself:
        with locks.reserve_for([benchmark], device=False) as cores:
            done = run_once(loadable, cores, builder.facts)
        figures, called = done.figures, done.calls[0]
    else:
        out = Path(tempfile.mkdtemp(dir=builder.side.home))
        called = call_model(loadable, requests.Call(tuple(given.path for given in script), out), builder.facts)
        calls = calls_in(out, called.calls, script, program.output_names)
        is_exported = benchmark.source.formats[0] is TorchProgram and not isinstance(program, TorchProgram)
        signless = benchmark.engine.signless_integers
        calls = tuple(replace(call, shows_writes=not is_exported, is_signless=signless) for call in calls)
        if (out / PUT_BACK).exists():
            put_back = out / PUT_BACK
    builder.side.refuse_foreign(called.modules)
    builder.facts |= called.evidence.facts | libraries.proof(benchmark.variant, called.libraries)
    if called.evidence.idle:  # Its figures would stand under the name of an option that did nothing.
        raise IdleOption(f"{called.evidence.idle[0]} changes no operator of this model")
    metrics = {}
    if seconds := called.evidence.compile_seconds:
        metrics["compile-time"] = _compile_metric(benchmark, "compile-time", seconds)
    for name, reasons in called.evidence.faults.items():
        count = _compile_metric(benchmark, name, len(reasons))
        metrics[name] = count.model_copy(update={"reasons": list(dict.fromkeys(reasons))[:_MOST_REASONS]})
    own_masks, counts = called.evidence.own_masks, called.evidence.counts
    return Outputs(
        loadable, calls, called.peak_memory, metrics, figures, put_back, own_masks, counts, called.peak_device_memory
    )


def call_model(loadable: Loadable, request: requests.Call, facts: dict[str, str]) -> requests.Called:
    """What loading tells is added to `facts` even if a call then fails."""
    try:
        with loadable.fork() as worker:
            facts |= worker.ask(loadable.request())
            return worker.ask(request)
    except Declined as reason:
        raise IdleOption(str(reason)) from None


def insist_on_cores(benchmark: AnyBenchmark, timed: bool) -> None:
    """Threads that share a core give right outputs, but their time is not that of the options in the id."""
    variant, cores = benchmark.variant, len(machine.cores())
    needed = variant.threads * variant.instances
    if needed > cores and (timed or variant.instances > 1):
        what = "instances" if variant.instances > 1 else "threads"
        fix = f"Lower `{what}`, or use a larger runner."
        raise Skipped(f"Its {what} need {needed} cores, and this machine has {cores}. {fix}", by_runner=True)


def stored(made: Sequence[Tensor], home: Path) -> Artifact:
    """Variants with the same values share one file."""
    with tempfile.TemporaryDirectory(dir=home) as folder:
        draft = Path(folder, tensors.FILE)
        tensors.save(made, draft)
        digest = digests.of_file(draft)
        place = home / digest / tensors.FILE
        place.parent.mkdir(exist_ok=True)
        return Artifact(draft.replace(place), digest)
