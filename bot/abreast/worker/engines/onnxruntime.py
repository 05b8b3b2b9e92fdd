"""ONNX Runtime."""

from typing import Any

import onnxruntime as ort

from ..job import Job
from ..protocol import TaskError
from ..sources import ONNX_FILE
from ..tensors import Tensor
from . import Session


def probe(job: Job) -> str:
    if job.device != "cpu":
        raise TaskError(f"ONNX Runtime cannot use the device {job.device}.")
    return ""


def load(job: Job, inputs: list[Tensor]) -> Session:
    options = ort.SessionOptions()
    options.intra_op_num_threads = job.options["threads"]
    options.inter_op_num_threads = 1
    file = job.path("program") / ONNX_FILE if "program" in job.paths else job.options["onnx"]
    session = ort.InferenceSession(str(file), options, providers=["CPUExecutionProvider"])
    job.facts["threads"] = str(session.get_session_options().intra_op_num_threads)
    return _Bound(session, inputs)


class _Bound(Session):
    def __init__(self, session: Any, inputs: list[Tensor]) -> None:
        names = [value.name for value in session.get_inputs()]
        if len(names) != len(inputs):
            raise TaskError(f"The model takes {len(names)} inputs ({', '.join(names)}), but got {len(inputs)}.")
        self._session, self._binding = session, session.io_binding()
        self._inputs = [ort.OrtValue.ortvalue_from_numpy(tensor.array().copy()) for tensor in inputs]
        for name, value in zip(names, self._inputs, strict=True):
            self._binding.bind_ortvalue_input(name, value)
        for output in session.get_outputs():
            self._binding.bind_output(output.name)

    def call(self) -> None:
        self._session.run_with_iobinding(self._binding)

    def outputs(self) -> list[Tensor]:
        values = zip(self._session.get_outputs(), self._binding.copy_outputs_to_cpu(), strict=True)
        return [Tensor.of(value, name=output.name) for output, value in values]
