"""Building a module with the user's own function."""

import importlib.util
import sys
import traceback
from pathlib import Path
from typing import Any

import torch

from abreast.sources.torch.worker.arguments import WithArguments
from abreast.sources.torch.worker.tasks import Factory
from abreast.worker import TaskError


def build(recipe: Factory) -> tuple[Any, list[Any] | None]:
    file, name = Path(recipe.in_checkout or recipe.file.path).absolute(), recipe.function
    function = getattr(_import_file(file), name, None)
    if function is None:
        raise TaskError(f'{file.name} defines no "{name}". Correct the key "torch" in model.toml.')
    torch.manual_seed(recipe.seed)
    module = function(**recipe.args, **{key: str(weights.path) for key, weights in recipe.weights.items()})
    examples = None
    if isinstance(module, tuple) and len(module) == 2:
        module, examples = module
    if not isinstance(module, torch.nn.Module):
        raise TaskError(f"{name}() gave a {type(module).__name__}. Return a torch.nn.Module, or (module, inputs).")
    if isinstance(examples, torch.Tensor):
        examples = [examples]
    if recipe.arguments:
        module = WithArguments(module, recipe.arguments)
    return module.eval(), None if examples is None else list(examples)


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
