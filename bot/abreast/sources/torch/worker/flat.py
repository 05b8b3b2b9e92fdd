"""A module whose outputs are one flat tuple of tensors, so that every engine orders them as the reference does."""

from functools import partial
from typing import Any

import torch

from abreast.sources.torch.worker.inputs import unwrapped
from abreast.sources.torch.worker.trees import leaves
from abreast.sources.torch.worker.values import as_tensor, load_inputs, seed_everything
from abreast.worker import Artifact, Context
from abreast.worker.recipe import Recipe


class Flat(torch.nn.Module):  # type: ignore[misc]
    """Each call puts the outputs' names into `names`. Text is left out, since no graph can hold it."""

    def __init__(self, module: Any, names: list[str]) -> None:
        super().__init__()
        self.module = module
        self._note = partial(names.__setitem__, slice(None))  # An export would undo a change to an attribute.
        self.eval()

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        found = [(name, leaf) for name, leaf in leaves(self.module(*inputs)) if not isinstance(leaf, str | bytes)]
        self._note([name for name, _ in found])
        return tuple(as_tensor(leaf) for _, leaf in found)


def layer_named(path: str, module: Any) -> str:
    """The user's name for what an export of `Flat(module)` calls `path`."""
    prefix = "module." if unwrapped(module) is module else "module.model."
    return path.removeprefix(prefix) if path.startswith(prefix) else ""


def ready_to_export(recipe: Recipe, inputs: Artifact, context: Context) -> tuple[Any, tuple[Any, ...]]:
    """The module and its inputs. Lazy layers get the weights that they would in the reference's first call."""
    module, _ = recipe.build(context)
    if any(map(torch.nn.parameter.is_lazy, module.parameters())):
        seed_everything(recipe.seed)
        with torch.no_grad():
            module(*load_inputs(inputs))
    return module, load_inputs(inputs)
