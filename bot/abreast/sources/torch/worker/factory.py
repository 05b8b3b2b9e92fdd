"""Building a module with the user's own function."""

import importlib.util
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from abreast.sources.torch.worker import inputs
from abreast.sources.torch.worker.arguments import with_arguments
from abreast.sources.torch.worker.tasks import Factory
from abreast.sources.torch.worker.values import seed_everything
from abreast.worker import TaskError
from abreast.worker.recipe import Examples


def build(recipe: Factory) -> tuple[Any, Examples | None]:
    file, name = Path(recipe.in_checkout or recipe.file.path).absolute(), recipe.function
    seed_everything(recipe.seed)  # The file may draw numbers as it is imported.
    function = getattr(_import_file(file), name, None)
    if function is None:
        raise TaskError(f'{file.name} defines no "{name}". Correct the key "torch" in model.toml.')
    seed_everything(recipe.seed)
    module = function(**recipe.args, **{key: str(weights.path) for key, weights in recipe.weights.items()})
    examples: Sequence[Any] = ()
    if isinstance(module, tuple) and len(module) in (2, 3):
        module, *examples = module
    if not isinstance(module, torch.nn.Module):
        raise TaskError(f"{name}() gave a {type(module).__name__}. Return a torch.nn.Module, or (module, inputs).")
    if recipe.arguments:
        return with_arguments(module, recipe.arguments).eval(), None
    call = None
    if len(examples) == 2:
        call = examples[0], dict(examples[1])
    elif examples and examples[0] is not None:
        call = inputs.as_call(module, examples[0])
    module, found = inputs.adapted(module, call, recipe)
    return module.eval(), found


def _import_file(file: Path) -> Any:
    sys.path.insert(0, str(file.parent))
    spec = importlib.util.spec_from_file_location("abreast_model", file)
    if spec is None or spec.loader is None:
        raise TaskError(f'{file.name} is not a Python file. Correct the key "torch" in model.toml.')
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except ModuleNotFoundError as error:
        traceback.print_exc()
        raise TaskError(
            f"ModuleNotFoundError: {error}. If it is in this repository, name its root in `python-path`. "
            "Otherwise install it in `setup`."
        ) from error
    return module
