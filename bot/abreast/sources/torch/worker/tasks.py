from dataclasses import dataclass
from typing import Any

from abreast.worker import Artifact, Context, Task, TaskError, tensors
from abreast.worker.recipe import Recipe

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

    def build(self, context: Context, to_time: bool = False) -> tuple[Any, list[Any] | None]:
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
        tensors.save([from_torch(example) for example in examples], context.out / tensors.FILE)


@dataclass(frozen=True)
class Reference(Task[None]):
    """Eager, on the CPU."""

    recipe: Recipe
    inputs: Artifact

    def run(self, context: Context) -> None:
        import torch

        from abreast.sources.torch.worker.values import load_inputs, outputs_of

        module, _ = self.recipe.build(context)
        with torch.no_grad():
            outputs = outputs_of(module(*load_inputs(self.inputs)))
        tensors.save(outputs, context.out / tensors.FILE)


@dataclass(frozen=True)
class ExportOnnx(Task[None]):
    recipe: Recipe
    inputs: Artifact

    def run(self, context: Context) -> None:
        from abreast.sources.torch.worker import to_onnx
        from abreast.sources.torch.worker.values import load_inputs

        module, _ = self.recipe.build(context)
        to_onnx.export(module, load_inputs(self.inputs), context.out / ONNX_FILE)
