from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

from abreast.worker import Artifact, Context, Loader, Session, Task, TaskError, tensors
from abreast.worker.nodes import Node
from abreast.worker.recipe import Examples, Recipe

ONNX_FILE = "model.onnx"
DECODE_FILE = "decode.onnx"
"""Of a language model, whose prefill is the other file."""


@dataclass(frozen=True)
class Factory(Recipe):
    """A function of a Python file."""

    file: Artifact
    in_checkout: str | None  # The file's path from the worker's folder, which may be a staged part of the checkout.
    surroundings: tuple[Artifact, ...]  # The folders of a file that lies elsewhere, for the sake of the key.
    function: str
    args: dict[str, Any]
    weights: dict[str, Artifact]

    def build(self, context: Context, to_time: bool = False) -> tuple[Any, Examples | None]:
        from abreast.sources.torch.worker import factory

        return factory.build(self)

    @property
    def title(self) -> str:
        return f"{self.file.path.name}:{self.function}, args {self.args}"


@dataclass(frozen=True)
class Generates(Recipe):
    """A language model. It takes a prompt and the new tokens, and gives the logits from which each is chosen."""

    model: Recipe
    prompt_length: int | None
    prompt: str | None
    tokenizer: Artifact | None

    def build(self, context: Context, to_time: bool = False) -> tuple[Any, Examples | None]:
        from abreast.sources.torch.worker import language

        return language.build(self, *replace(self.model, seed=self.seed).build(context, to_time))

    @property
    def title(self) -> str:
        return f"{self.model.title}, generating"


@dataclass(frozen=True)
class ChooseTokens(Task[None]):
    """Saves the prompt, and the tokens that greedy decoding adds to it."""

    recipe: Recipe
    prompt: Artifact
    count: int

    def run(self, context: Context) -> None:
        import torch

        from abreast.sources.torch.worker import language
        from abreast.sources.torch.worker.values import from_torch, load_inputs

        given = load_inputs(self.prompt)
        if len(given) != 1 or given[0].dim() < 2 or not given[0].numel():
            raise TaskError('inputs: to generate, give only the prompt, with its batch first, as in "1x32xi64=0..999".')
        model, prompt = self.recipe.build(context)[0].model, given[0]
        language.refuse_a_text_too_long(model, prompt, self.count)
        with torch.no_grad():
            tokens = language.LanguageModel(model).greedy_tokens(prompt, self.count)
        tensors.save([from_torch(prompt, "prompt"), from_torch(tokens, "tokens")], context.out / tensors.FILE)


@dataclass(frozen=True)
class GraphInputs(Task[None]):
    """Saves the inputs of one of a language model's graphs."""

    recipe: Recipe
    inputs: Artifact
    graph: str

    def run(self, context: Context) -> None:
        from abreast.sources.torch.worker.flat import ready_to_export
        from abreast.sources.torch.worker.graphs import graphs_of
        from abreast.sources.torch.worker.values import from_torch

        graph = graphs_of(*ready_to_export(self.recipe, self.inputs, context))[self.graph]
        tensors.save([from_torch(value) for value in graph.inputs], context.out / tensors.FILE)


@dataclass(frozen=True)
class ExampleInputs(Task[None]):
    recipe: Recipe
    are_others: bool = False

    def run(self, context: Context) -> None:
        from abreast.sources.torch.worker.draws import DrawTwice
        from abreast.sources.torch.worker.values import from_torch

        with DrawTwice() if self.are_others else nullcontext():
            _, examples = self.recipe.build(context)
        if examples is None:
            raise TaskError(
                'The model has no inputs. Add `inputs = ["1x3xf32"]` to model.toml, or return (module, inputs).'
            )
        tensors.save([from_torch(example, name) for name, example in examples], context.out / tensors.FILE)


@dataclass(frozen=True)
class LoadEager(Loader):
    recipe: Recipe
    inputs: Artifact

    def load(self, context: Context) -> Session:
        from abreast.sources.torch.worker.session import ModuleSession

        return ModuleSession(self.recipe.build(context)[0], tensors.load(self.inputs.path), self.recipe.seed)


@dataclass(frozen=True)
class Reference(Task[None]):
    """A first call, eager and on the CPU, less what an export does not give."""

    model: LoadEager

    def run(self, context: Context) -> None:
        session = self.model.load(context)
        session.call()
        tensors.save(
            [tensor for tensor in session.outputs() if tensor.dtype != tensors.TEXT], context.out / tensors.FILE
        )


@dataclass(frozen=True)
class RecordModules(Task[list[Node]]):
    model: Loader

    def run(self, context: Context) -> list[Node]:
        from abreast.sources.torch.worker import module_values

        nodes, values = module_values.of_a_call(self.model.load(context))
        tensors.save(values, context.out / tensors.FILE)
        return nodes


@dataclass(frozen=True)
class ExportOnnx(Task[list[str]]):
    """Gives the names of the outputs."""

    recipe: Recipe
    inputs: Artifact

    def run(self, context: Context) -> list[str]:
        from abreast.sources.torch.worker import to_onnx
        from abreast.sources.torch.worker.flat import ready_to_export

        return to_onnx.export(*ready_to_export(self.recipe, self.inputs, context), context.out)


@dataclass(frozen=True)
class Draws:
    """The random draws of building a module."""

    shapes: list[str]  # Of each draw, in their order.
    sources: dict[str, list[int]]  # By a tensor's name: the draws that it is made of.


@dataclass(frozen=True)
class RecordDraws(Task[Draws]):
    recipe: Recipe
    save: bool  # The values of those that reach a tensor, each under its number.

    def run(self, context: Context) -> Draws:
        from abreast.sources.torch.worker import draws

        with draws.Recorder(self.save) as recorder:
            module, _ = self.recipe.build(context)
        sources = recorder.sources(module)
        if self.save:
            used = sorted({number for numbers in sources.values() for number in numbers})
            tensors.save([recorder.saved(number) for number in used], context.out / tensors.FILE)
        return Draws(recorder.shapes, sources)


@dataclass(frozen=True)
class Redrawn(Recipe):
    """A model that is built from the draws of another version of it."""

    model: Recipe
    saved: Artifact
    replaced: tuple[tuple[int, int], ...]  # Each of its own draws that is replaced, with the other's.

    def build(self, context: Context, to_time: bool = False) -> tuple[Any, Examples | None]:
        from abreast.sources.torch.worker import draws

        saved = {int(tensor.name): tensor for tensor in tensors.load(self.saved.path)}
        with draws.Replayer({own: saved[other] for own, other in self.replaced}):
            return self.model.build(context, to_time)

    @property
    def title(self) -> str:
        return self.model.title
