"""`torch = "model.py:build"`: a function or class that gives a module, or a module and example inputs."""

import importlib.util
import sys
import traceback
from pathlib import Path
from typing import Any

import torch

from ..job import Job
from ..protocol import TaskError
from ..tensors import Tensor
from ..torch_arguments import WithArguments
from ..torch_values import from_torch, outputs_of, to_torch
from . import MLIR_FILE, provenance


def build(job: Job) -> tuple[Any, list[Any] | None]:
    """The module in evaluation mode with seeded weights, and its example inputs if it has any."""
    file, name = job.options["torch"]
    factory = getattr(_import_file(Path(file)), name, None)
    if factory is None:
        raise TaskError(f'{Path(file).name} defines no "{name}". Correct the key "torch" in model.toml.')
    torch.manual_seed(job.options["seed"])
    made = factory(**job.options["args"], **job.options["weights"])
    module, examples = made if isinstance(made, tuple) and len(made) == 2 else (made, None)
    if not isinstance(module, torch.nn.Module):
        raise TaskError(f"{name}() gave a {type(module).__name__}. Return a torch.nn.Module, or (module, inputs).")
    if isinstance(examples, torch.Tensor):
        examples = [examples]
    if job.options.get("arguments"):
        module = WithArguments(module, job.options["arguments"])
    return module.eval(), None if examples is None else list(examples)


def example_inputs(job: Job) -> list[Tensor]:
    _, examples = job.source_module().build(job)
    if examples is None:
        raise TaskError(
            'The model has no inputs. Add `inputs = ["1x3xf32"]` to model.toml, or return (module, inputs).'
        )
    return [from_torch(example) for example in examples]


def reference(job: Job, inputs: list[Tensor]) -> list[Tensor]:
    module, _ = job.source_module().build(job)
    with torch.no_grad():
        return outputs_of(module(*map(to_torch, inputs)))


def to_mlir(job: Job, inputs: list[Tensor], out: Path) -> None:
    from . import torch_to_mlir

    torch_to_mlir.export(job.source_module().build(job)[0], tuple(map(to_torch, inputs)), out)
    model = job.options["huggingface"] and "the Hugging Face model"
    model = model or f"{Path(job.options['torch'][0]).name}:{job.options['torch'][1]}"
    shapes = " ".join(tensor.signature for tensor in inputs)
    how = f"abreast export (torch.export and FxImporter) of {model}, args {job.options['args']}, inputs {shapes}"
    used = [name for name in ("transformers", "diffusers") if name in sys.modules]
    provenance.record(job, out / MLIR_FILE, how, ["torch", "iree-base-compiler", *used])


def to_onnx(job: Job, inputs: list[Tensor], out: Path) -> None:
    from . import torch_to_onnx

    torch_to_onnx.export(job.source_module().build(job)[0], tuple(map(to_torch, inputs)), out)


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
