import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from abreast import shipped
from abreast.api import Artifact, Builder, InputError, Needs, OnnxProgram, Program, Requirement, Source, Step, flags
from abreast.api.benchmark import AnyBenchmark
from abreast.api.programs import TorchProgram
from abreast.api.steps import NUMPY
from abreast.cache import trees
from abreast.schema.settings.model import File, blamed_on
from abreast.sources.torch.argument_strings import parse_arguments
from abreast.sources.torch.worker.tasks import (
    DECODE_FILE,
    ONNX_FILE,
    ChooseTokens,
    Draws,
    ExampleInputs,
    ExportOnnx,
    Factory,
    Generates,
    GraphInputs,
    LoadEager,
    RecordDraws,
    RecordModules,
    Redrawn,
    Reference,
)
from abreast.worker import Loader, Task, tensors
from abreast.worker.arguments import Template
from abreast.worker.nodes import Node

TORCH = Needs((NUMPY, Requirement("torch", "torch", "torch")), preload=("torch",))
TRANSFORMERS = Needs((Requirement("transformers", "transformers", "models"),), ("transformers.modeling_utils",))
EXPORTING = Needs(preload=("torch._dynamo",))
"""All steps before an export have it too, so that one fork server does for them all."""

_DIFFUSERS = Needs((Requirement("diffusers", "diffusers", "models"),), ("diffusers.models.modeling_utils",))
_TOKENIZERS = Needs((Requirement("tokenizers", "tokenizers", "models"),))
_ONNX_EXPORTER = Needs((Requirement("onnx", "onnx", "onnx"), Requirement("onnxscript", "onnxscript", "onnx")))


class ModuleSource(Source):
    """What all sources of a PyTorch module share."""

    formats: ClassVar[tuple[type[Program], ...]] = (TorchProgram, OnnxProgram)
    has_reference = True

    def for_its_task(
        self, benchmark: AnyBenchmark, program: TorchProgram, builder: Builder, tokenizer: File | None
    ) -> TorchProgram:
        options = benchmark.options
        if not options.generates:
            return program
        file, needs = None, program.needs
        if options.prompt is not None:
            if tokenizer is None:
                with blamed_on("prompt", benchmark.folder, benchmark.root):
                    raise InputError('it needs a tokenizer. Add tokenizer = "hf://org/name/tokenizer.json".')
            file, needs = builder.locate(tokenizer, "tokenizer"), needs | _TOKENIZERS
        length = benchmark.variant.prompt_length
        return TorchProgram(Generates(program.recipe, length, options.prompt, file, seed=options.seed), needs=needs)

    def with_new_tokens(self, benchmark: AnyBenchmark, program: Program, prompt: Artifact) -> Step[Task[None]]:
        assert isinstance(program, TorchProgram)
        return Step(ChooseTokens(program.recipe, prompt, benchmark.options.new_tokens), EXPORTING, cacheable=True)

    def example_inputs(self, benchmark: AnyBenchmark, program: Program) -> Step[Task[None]] | None:
        assert isinstance(program, TorchProgram)
        recipe = replace(program.recipe, seed=benchmark.options.seed)
        return Step(ExampleInputs(recipe, are_others=recipe != program.recipe), EXPORTING, cacheable=True)

    def export(self, program: Program, to: type[Program], inputs: Artifact, builder: Builder) -> Program:
        assert isinstance(program, TorchProgram)
        product = builder.perform(Step(ExportOnnx(program.recipe, inputs), EXPORTING | _ONNX_EXPORTER, cacheable=True))
        files = {name: Artifact(file.path, product.folder.digest) for name, file in product.files.items()}
        return OnnxProgram(files[ONNX_FILE], files.get(DECODE_FILE), output_names=tuple(product.value), origin=program)

    def reference(self, program: Program, inputs: Artifact) -> Step[Task[None]]:
        assert isinstance(program, TorchProgram)
        return Step(Reference(LoadEager(program.recipe, inputs)), EXPORTING, cacheable=True)

    def load_reference(self, program: Program, inputs: Artifact) -> Step[Loader]:
        assert isinstance(program, TorchProgram)
        return Step(LoadEager(program.recipe, inputs), EXPORTING, cacheable=True)

    def trace(self, model: Step[Loader]) -> Step[Task[list[Node]]]:
        return Step(RecordModules(model.work), model.needs, model.files, model.cacheable)

    def with_weights_of(self, program: Program, own: Builder, other: Program, others: Builder) -> Program | None:
        assert isinstance(program, TorchProgram)
        if not isinstance(other, TorchProgram):
            return None
        theirs = others.perform(Step(RecordDraws(other.recipe, save=True), EXPORTING, cacheable=True))
        if not any(theirs.value.sources.values()):
            return None
        ours = own.perform(Step(RecordDraws(program.recipe, save=False), EXPORTING, cacheable=True))
        model, replaced = program.recipe, _matching(ours.value, theirs.value)
        if not replaced:
            return None
        saved = theirs.files[tensors.FILE]
        return replace(program, recipe=Redrawn(model, saved, replaced, seed=model.seed, arguments=model.arguments))


def graph_inputs(exported: Program, inputs: Artifact, builder: Builder) -> Artifact:
    """Those of the graph that a language model's `phase` names."""
    origin = exported.origin
    assert isinstance(origin, TorchProgram) and exported.phase is not None
    step = Step(GraphInputs(origin.recipe, inputs, exported.phase), origin.needs | EXPORTING, cacheable=True)
    return builder.perform(step).files[tensors.FILE]


def _matching(own: Draws, other: Draws) -> tuple[tuple[int, int], ...]:
    """The draws that reach a tensor of the same name. Each has one partner, so a tie on one side still shows."""
    found: dict[int, int] = {}
    taken = set()
    for name, numbers in own.sources.items():
        theirs = other.sources.get(name, [])
        if [own.shapes[number] for number in numbers] != [other.shapes[number] for number in theirs]:
            continue
        for number, partner in zip(numbers, theirs, strict=True):
            if number not in found and partner not in taken:
                found[number] = partner
                taken.add(partner)
    return tuple(found.items())


class TorchSource(ModuleSource):
    key = "torch"
    extra = "torch"
    takes_arguments = True

    def files(self, benchmark: AnyBenchmark) -> Iterable[tuple[File, str]]:
        yield from ((file, "weights") for file in _weights(benchmark).values())
        yield _file_and_function(benchmark)[0], self.key

    def fetch(self, benchmark: AnyBenchmark, builder: Builder, to_run: bool) -> Program:
        options = benchmark.options
        weights = {name: builder.locate(file, "weights") for name, file in _weights(benchmark).items()}
        written, function = _file_and_function(benchmark)
        code = builder.locate(written, self.key)
        is_shipped = benchmark.suite.is_relative_to(shipped.folder("suites"))
        in_checkout, surroundings = None, []
        if code.path.is_relative_to(benchmark.root) and not is_shipped:
            in_checkout = str(code.path.relative_to(benchmark.root))
        else:
            surroundings = [trees.artifact(folder) for folder in _folders_around(code.path, benchmark)]
        recipe = Factory(
            file=code,
            in_checkout=in_checkout,
            surroundings=tuple(surroundings),
            function=function,
            args=options.args,
            weights=weights,
            seed=options.seed,
            arguments=template_of(benchmark),
        )
        own = Needs(
            user_code=not is_shipped, unbounded=flags.names_absolute_path([json.dumps(options.args, default=str)])
        )
        program = TorchProgram(recipe, needs=TORCH | _libraries(code.path) | own)
        return self.for_its_task(benchmark, program, builder, options.tokenizer)


def _weights(benchmark: AnyBenchmark) -> dict[str, File]:
    weights = {}
    for name, file in benchmark.options.weights.items():
        if isinstance(file, list):
            with blamed_on("weights", benchmark.folder, benchmark.root):
                raise InputError(f'"{name}" is a keyword, and takes one file. Give each file a keyword of its own.')
        weights[name] = file
    return weights


def template_of(benchmark: AnyBenchmark) -> Template | None:
    if benchmark.options.arguments is None:
        return None
    return parse_arguments(benchmark.options.arguments, f"{benchmark.folder / 'model.toml'}: arguments")


def _file_and_function(benchmark: AnyBenchmark) -> tuple[str, str]:
    file, _, name = (benchmark.options.torch or "").rpartition(":")
    with blamed_on("torch", benchmark.folder, benchmark.root):
        if not file or not name.isidentifier():
            raise InputError('it names no function. Write "model.py:build".')
        is_module_name = all(map(str.isidentifier, file.split("."))) and not file.endswith(".py")
        if is_module_name and not (benchmark.folder / file).exists():
            raise InputError(f'"{file}" is no file. Write "model.py:{name}", and in it `from {file} import {name}`.')
    return file, name


def _folders_around(code: Path, benchmark: AnyBenchmark) -> list[Path]:
    """What code from outside the checkout may import or read."""
    if code.is_relative_to(benchmark.suite):
        return [benchmark.suite]
    return [benchmark.folder, code.parent]


def _libraries(code: Path) -> Needs:
    """Importing these takes seconds, so the fork server does it once if the model's code mentions them."""
    needs = Needs()
    text = code.read_bytes() if code.is_file() else b""
    for name, library in ((b"transformers", TRANSFORMERS), (b"diffusers", _DIFFUSERS)):
        if b"import " + name in text or b"from " + name in text:
            needs |= library
    return needs
