"""Compiling an ONNX model for the CPU, and calling it."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from abreast.worker import Evidence, Session, Span, Spans, TaskError, Tensor, tensors
from abreast_openvino.worker.loader import LoadModel
from abreast_openvino.worker.quiet import import_openvino

ov = import_openvino()

_PRECISIONS = {"fp32": "f32", "bf16": "bf16"}


class OpenVinoSession(Session):
    def __init__(self, loader: LoadModel) -> None:
        self._loader = loader
        inputs, core = tensors.load(loader.inputs.path), ov.Core()
        began = time.process_time()
        model = core.read_model(loader.model.path)
        _check_inputs(model, inputs)
        if loader.static_shapes and inputs:
            model.reshape({position: ov.PartialShape(list(tensor.shape)) for position, tensor in enumerate(inputs)})
        properties = {
            "INFERENCE_PRECISION_HINT": _PRECISIONS[loader.precision],
            "INFERENCE_NUM_THREADS": loader.threads,
            "NUM_STREAMS": "1",
            "ENABLE_HYPER_THREADING": True,  # Else it may run fewer threads than it was asked for.
            "ENABLE_CPU_PINNING": False,  # abreast has chosen the cores.
            "PERF_COUNT": loader.profiles,
        }
        self._compiled = core.compile_model(model, "CPU", properties)
        self._compile_seconds = time.process_time() - began
        self._request = self._compiled.create_infer_request()
        self._calls: list[list[Span]] = []
        self.feed(inputs)

    def feed(self, inputs: Sequence[Tensor]) -> None:
        for position, tensor in enumerate(inputs):
            self._request.set_input_tensor(position, _to_openvino(tensor))

    def call(self) -> None:
        self._request.infer(share_outputs=True)  # Else each call would copy them.
        if self._loader.profiles:
            nodes = [node for node in self._request.profiling_info if node.real_time]
            self._calls.append(
                [Span(one.node_type, round(one.real_time.total_seconds() * 1e9), one.node_name) for one in nodes]
            )

    def profile(self) -> Spans:
        """OpenVINO gives each node's mean over the calls so far."""
        return Spans(self._calls)

    def outputs(self) -> list[Tensor]:
        named = zip(self._compiled.outputs, self._request.output_tensors, strict=True)
        return [_from_openvino(value, min(port.names, default="")) for port, value in named]

    def evidence(self) -> Evidence:
        """Each fact is read back from the compiled model."""
        compiled = self._compiled
        layers = compiled.get_runtime_model().get_ops()
        precisions = {layer.get_rt_info()["runtimePrecision"].astype(str) for layer in layers}
        facts = {
            "threads": str(compiled.get_property("INFERENCE_NUM_THREADS")),
            "inference precision": compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name(),
            "layer precisions": " ".join(sorted(precisions)),
            "compiled shapes": " ".join(str(port.partial_shape) for port in compiled.inputs),
        }
        idle = []
        if self._loader.precision == "bf16" and "bf16" not in precisions:
            idle.append('On this CPU, inference-precision = "bf16"')
        return Evidence(facts=facts, idle=idle, compile_seconds=self._compile_seconds)


def _check_inputs(model: Any, inputs: Sequence[Tensor]) -> None:
    if len(model.inputs) != len(inputs):
        names = ", ".join(port.any_name for port in model.inputs)
        raise TaskError(
            f"The model takes {len(model.inputs)} inputs ({names}), but got {len(inputs)}. Correct `inputs`."
        )
    # A reshape would take any shape, and so time a model that the file does not hold.
    for port, tensor in zip(model.inputs, inputs, strict=True):
        if not port.partial_shape.compatible(ov.PartialShape(list(tensor.shape))):
            raise TaskError(
                f"The input {port.any_name} has the shape {port.partial_shape}, but got {tensor.signature}. "
                "Correct `inputs`."
            )


def _to_openvino(tensor: Tensor) -> Any:
    if tensor.dtype != "bf16":
        return ov.Tensor(tensor.array().copy())
    value = ov.Tensor(ov.Type.bf16, list(tensor.shape))  # numpy has no bf16.
    value.bytes_data[:] = np.frombuffer(tensor.data, value.bytes_data.dtype)
    return value


def _from_openvino(value: Any, name: str) -> Tensor:
    if value.element_type == ov.Type.bf16:
        return Tensor("bf16", tuple(value.shape), value.bytes_data.tobytes(), name)
    return Tensor.of(value.data, name=name)
