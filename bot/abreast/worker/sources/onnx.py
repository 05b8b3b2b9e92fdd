"""`onnx = "model.onnx"`."""

import runpy
import sys
from dataclasses import replace
from pathlib import Path

from ..job import Job
from ..protocol import TaskError
from ..tensors import Tensor, dtype_named, seeded
from . import MLIR_FILE

_OLDEST_OPSET_THAT_IREE_LOWERS = 17


def example_inputs(job: Job) -> list[Tensor]:
    import onnx

    graph = onnx.load(job.options["onnx"], load_external_data=False).graph
    weights = {weight.name for weight in graph.initializer}
    inputs = []
    for at, value in enumerate(value for value in graph.input if value.name not in weights):
        kind = value.type.tensor_type
        if any(not dim.HasField("dim_value") for dim in kind.shape.dim):
            raise TaskError(f'The input "{value.name}" has a dynamic dimension. Give its shape in `inputs`.')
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
    sys.argv = ["iree-import-onnx", job.options["onnx"], "-o", str(out / MLIR_FILE)]
    sys.argv += ["--opset-version", str(_OLDEST_OPSET_THAT_IREE_LOWERS)]
    try:
        runpy.run_module("iree.compiler.tools.import_onnx", run_name="__main__")
    except SystemExit as end:
        if end.code:
            raise
