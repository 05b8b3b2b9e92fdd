from dataclasses import dataclass, replace
from typing import Any

from abreast.worker import Artifact, Context, Task, TaskError, tensors
from abreast.worker.recipe import Examples, Recipe
from abreast.worker.recording import effects

ONNX_FILE = "model.onnx"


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
class ExampleInputs(Task[None]):
    recipe: Recipe

    def run(self, context: Context) -> None:
        from abreast.sources.torch.worker.values import from_torch

        _, examples = self.recipe.build(context)
        if examples is None:
            raise TaskError(
                'The model has no inputs. Add `inputs = ["1x3xf32"]` to model.toml, or return (module, inputs).'
            )
        tensors.save([from_torch(example, name) for name, example in examples], context.out / tensors.FILE)


@dataclass(frozen=True)
class Reference(Task[None]):
    """Eager, on the CPU."""

    recipe: Recipe
    inputs: Artifact

    def run(self, context: Context) -> None:
        from abreast.sources.torch.worker.session import ModuleSession

        given = tensors.load(self.inputs.path)
        session = ModuleSession(self.recipe.build(context)[0], given, self.recipe.seed)
        session.call()
        found = [tensor for tensor in effects(session, given) if tensor.dtype != tensors.TEXT]  # No export has text.
        tensors.save(found, context.out / tensors.FILE)


@dataclass(frozen=True)
class ExportOnnx(Task[list[str]]):
    """Gives the names of the outputs."""

    recipe: Recipe
    inputs: Artifact

    def run(self, context: Context) -> list[str]:
        from abreast.sources.torch.worker import to_onnx
        from abreast.sources.torch.worker.values import load_inputs

        module, _ = self.recipe.build(context)
        return to_onnx.export(module, load_inputs(self.inputs), context.out / ONNX_FILE)


@dataclass(frozen=True)
class SeededWeights:
    digests: dict[str, str]  # By name. Each starts with the shape and a space.
    in_checkpoint: list[str]


@dataclass(frozen=True)
class FindSeededWeights(Task[SeededWeights]):
    recipe: Recipe
    save: bool

    def run(self, context: Context) -> SeededWeights:
        from abreast.sources.torch.worker import seeded_weights

        other = replace(self.recipe, seed=self.recipe.seed + 1)
        drawn, stored = seeded_weights.seeded(lambda: self.recipe.build(context)[0], lambda: other.build(context)[0])
        if self.save:
            tensors.save(drawn, context.out / tensors.FILE)
        return SeededWeights({tensor.name: seeded_weights.digest(tensor) for tensor in drawn}, stored)


@dataclass(frozen=True)
class Reweighted(Recipe):
    """A model with some weights of another version of it."""

    model: Recipe
    weights: Artifact
    names: tuple[str, ...]

    def build(self, context: Context, to_time: bool = False) -> tuple[Any, Examples | None]:
        from abreast.sources.torch.worker import seeded_weights

        module, examples = self.model.build(context, to_time)
        saved = {tensor.name: tensor for tensor in tensors.load(self.weights.path)}
        seeded_weights.assign(module, {name: saved[name] for name in self.names})
        return module, examples

    @property
    def title(self) -> str:
        return self.model.title
