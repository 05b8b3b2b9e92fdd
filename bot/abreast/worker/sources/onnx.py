"""`onnx = "model.onnx"`."""

import shlex
from dataclasses import replace
from pathlib import Path

from .. import weights
from ..job import Job
from ..protocol import TaskError
from ..tensors import Tensor, dtype_named, seeded
from . import MLIR_FILE, provenance

_OLDEST_OPSET_THAT_IREE_LOWERS = 17


def example_inputs(job: Job) -> list[Tensor]:
    import onnx

    graph = onnx.load(job.options["onnx"], load_external_data=False).graph
    stored = {weight.name for weight in graph.initializer}
    taken = [value for value in graph.input if value.name not in stored]
    inputs = []
    for at, value in enumerate(taken):
        kind = value.type.tensor_type
        if not kind.HasField("shape") or any(dim.dim_value <= 0 for dim in kind.shape.dim):
            names = ", ".join(value.name for value in taken)
            raise TaskError(f'The input "{value.name}" has a dynamic dimension. Give shapes for {names} in `inputs`.')
        dtype = dtype_named(onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type).name)
        inputs.append(seeded(dtype, [dim.dim_value for dim in kind.shape.dim], [job.options["seed"], at]))
    return inputs


def reference(job: Job, inputs: list[Tensor]) -> list[Tensor]:
    from ..engines import onnxruntime

    plain = replace(job, device="cpu", options={**job.options, "threads": 1, "run-flags": []}, facts={})
    session = onnxruntime.load(plain, inputs)
    session.call()
    return session.outputs()


def to_mlir(job: Job, inputs: list[Tensor], out: Path) -> None:
    from iree.compiler.tools.import_onnx import __main__ as importer

    model, archive = Path(job.options["onnx"]), weights.archive(out)
    flags = ["--opset-version", str(_OLDEST_OPSET_THAT_IREE_LOWERS), "--externalize-params"]
    flags += ["--num-elements-threshold", str(weights.FEWEST_ELEMENTS), "--params-scope", weights.SCOPE]
    importer.main(
        importer.parse_arguments([str(model), *flags, "--save-params-to", str(archive), "-o", str(out / MLIR_FILE)])
    )
    line = ["iree-import-onnx", model.name, *flags, "--save-params-to", archive.name, "-o", MLIR_FILE]
    provenance.record(job, out / MLIR_FILE, shlex.join(line), ["onnx", "iree-base-compiler"])
