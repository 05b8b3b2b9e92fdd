"""Building a `Model` of TorchBench, and calling its own test."""

import importlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from abreast.sources.torch.worker.values import seed_everything
from abreast.sources.torchbench.worker.mirror import mirror
from abreast.sources.torchbench.worker.tasks import BenchmarkModel
from abreast.worker import Context, TaskError
from abreast.worker.interface import NotImplementedHere


class Test(torch.nn.Module):  # type: ignore[misc]
    """A call is the model's `eval()` or `train()`. Its modules are this one's, under the names that it gives them."""

    def __init__(self, instance: Any, test: str) -> None:
        super().__init__()
        self.instance, self._returned = [instance], list[Any]()  # In a list, since it may be a module itself.
        for name, value in vars(instance).items():
            if isinstance(value, torch.nn.Module):
                self._modules[name] = value
        # `invoke` enters the contexts that the model asks for, but drops what `train` returns.
        method = test if getattr(instance, test, None) else "forward"
        setattr(instance, method, self._noting(getattr(instance, method)))
        self._invoke = getattr(instance, "invoke", None) or getattr(instance, method)

    def _noting(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def noted(*args: Any, **kwargs: Any) -> Any:
            self._returned[:] = [method(*args, **kwargs)]
            return self._returned[0]

        return noted

    def forward(self) -> Any:
        self._returned.clear()
        with not_implemented_as_a_skip():
            self._invoke()
            if isinstance(self._returned[0], NotImplementedError):  # llama returns it.
                raise self._returned[0]
        return self._returned.pop()


def build(model: BenchmarkModel, context: Context) -> Test:
    root = mirror(model, context.stage)
    _obey_its_metadata(root / model.folder / "metadata.yaml", model)
    os.chdir(root)
    sys.path.insert(0, str(root))
    # Many default to fp16 on a GPU, which the target's `precision` would then not say.
    keywords = {} if model.device == "cpu" else {"extra_args": ["--precision", "fp32"]}
    with not_implemented_as_a_skip():
        seed_everything(model.seed)
        kind = _model_class(model.folder)
        seed_everything(model.seed)
        instance = kind(test=model.test, device=model.device, batch_size=model.batch_size, **keywords | model.args)
    return Test(instance, model.test)


def _model_class(folder: Path) -> Any:
    try:
        kind = getattr(importlib.import_module(".".join(folder.parts)), "Model", None)
    except ModuleNotFoundError as error:
        traceback.print_exc()
        raise TaskError(f"ModuleNotFoundError: {error}. Have `setup` install what {folder.name} needs.") from error
    if kind is None:
        raise TaskError(f"{folder}/__init__.py defines no class Model. Add it.")
    if not hasattr(kind, "name"):
        kind.name = folder.name
    return kind


def _obey_its_metadata(file: Path, model: BenchmarkModel) -> None:
    if not file.is_file():
        return
    import yaml

    own = {"test": model.test, "device": model.device, "extra_args": model.args.get("extra_args", [])}
    for rule in (yaml.safe_load(file.read_bytes()) or {}).get("not_implemented") or ():
        if all(rule.get(key, value) == value for key, value in own.items()):
            raise NotImplementedHere(f"Its metadata.yaml leaves out {model.test} on {model.device}.")


@contextmanager
def not_implemented_as_a_skip() -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        reason = str(error).partition("\n")[0][:300]
        raise NotImplementedHere(f"NotImplementedError: {reason}".removesuffix(": ")) from error
