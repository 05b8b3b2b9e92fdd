"""ONNX Runtime."""

import ctypes
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import onnxruntime as ort

from ..job import Job
from ..protocol import TaskError
from ..sources import ONNX_FILE
from ..tensors import Tensor
from . import Session

_CPU = "CPUExecutionProvider"
_PROVIDERS = {
    "cpu": [_CPU],
    "cuda": ["CUDAExecutionProvider"],
    "rocm": ["MIGraphXExecutionProvider", "ROCMExecutionProvider"],
    "vulkan": [],
}
_PACKAGES = {"cuda": "onnxruntime-gpu", "rocm": "onnxruntime-migraphx"}
_NO_FALLBACK = "session.disable_cpu_ep_fallback"
_BFLOAT16 = 16  # In ONNX's list of element types.
# y = Neg(x), for one float. Only a session can tell whether a provider's libraries load and find a device.
_SMALLEST_MODEL = (
    b"\x08\x08\x42\x02\x10\x11\x3a\x32\x0a\x0b\x0a\x01x\x12\x01y\x22\x03Neg\x12\x01g"
    b"\x5a\x0f\x0a\x01x\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x01"
    b"\x62\x0f\x0a\x01y\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x01"
)


def probe(job: Job) -> str:
    session = _session(_SMALLEST_MODEL, job, 1)
    _Bound(session, [Tensor.of([1], "f32")], job.device).call()
    return "" if job.device == "cpu" else str(session.get_providers()[0])


def load(job: Job, inputs: list[Tensor]) -> Session:
    file = job.path("program") / ONNX_FILE if "program" in job.paths else job.options["onnx"]
    session = _session(str(file), job, job.options["threads"])
    job.facts["threads"] = str(session.get_session_options().intra_op_num_threads)
    job.facts["provider"] = session.get_providers()[0]
    return _Bound(session, inputs, job.device)


def _session(model: str | bytes, job: Job, threads: int) -> Any:
    provider = next((name for name in _PROVIDERS[job.device] if name in ort.get_available_providers()), None)
    if provider is None:
        fix = f"Install {_PACKAGES[job.device]} in its place" if job.device in _PACKAGES else 'Use engine = "iree"'
        raise TaskError(f"This onnxruntime has no provider for {job.device}. {fix}.")
    options, of_provider = ort.SessionOptions(), {}
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    settings = {} if provider == _CPU else {_NO_FALLBACK: "1"}
    for flag in job.options["run-flags"]:
        name, equals, value = flag.lstrip("-").partition("=")
        if not equals:
            raise TaskError(f'The run flag "{flag}" has no value. For ONNX Runtime, write NAME=VALUE.')
        settings[name] = value
    for name, value in settings.items():
        if "." in name:
            options.add_session_config_entry(name, value)
        elif isinstance(getattr(type(options), name, None), property):
            setattr(options, name, _like(getattr(options, name), name, value))
            job.facts[name] = str(getattr(options, name))
        elif provider == _CPU:
            raise TaskError(
                f'The run flag "{name}" is no attribute of SessionOptions, nor a key with a dot. Correct it.'
            )
        else:
            of_provider[name] = value
    try:
        session = ort.InferenceSession(model, options, providers=[(provider, of_provider)], enable_fallback=False)
    except Exception as error:
        if "fallback to CPU EP has been explicitly disabled" not in str(error):
            raise
        raise TaskError(
            f"{provider} did not load, or leaves some of the model to the CPU. "
            f'To accept the latter, add "{_NO_FALLBACK}=0" to `run-flags`.'
        ) from error
    if session.get_providers()[0] != provider:
        raise TaskError(f"{provider} did not load, so the model would run on the CPU. Install the GPU's libraries.")
    return session


def _like(present: Any, name: str, text: str) -> Any:
    """The text as a value of the same type."""
    choices = {"true": True, "false": False} if isinstance(present, bool) else getattr(present, "__members__", None)
    if choices and text not in choices:
        raise TaskError(f'The run flag {name} cannot be "{text}". Choose from {", ".join(choices)}.')
    return choices[text] if choices else type(present)(text)


class _Bound(Session):
    def __init__(self, session: Any, inputs: list[Tensor], device: str) -> None:
        names = [value.name for value in session.get_inputs()]
        if len(names) != len(inputs):
            raise TaskError(f"The model takes {len(names)} inputs ({', '.join(names)}), but got {len(inputs)}.")
        self._session, self._binding, self._waits = session, session.io_binding(), device != "cpu"
        # Binding copies each input to the device that needs it, once.
        self._inputs = [_value(tensor) for tensor in inputs]
        for name, value in zip(names, self._inputs, strict=True):
            self._binding.bind_ortvalue_input(name, value)
        self._has_bf16 = any(output.type == "tensor(bfloat16)" for output in session.get_outputs())
        for output in session.get_outputs():
            stays = device == "cuda" and output.type.startswith("tensor") and not self._has_bf16
            self._binding.bind_output(output.name, "cuda" if stays else "cpu")
        self._binding.synchronize_inputs()

    def call(self) -> None:
        self._session.run_with_iobinding(self._binding)
        if self._waits:
            self._binding.synchronize_outputs()

    def outputs(self) -> list[Tensor]:
        values = self._binding.get_outputs() if self._has_bf16 else self._binding.copy_outputs_to_cpu()
        named = zip(self._session.get_outputs(), values, strict=True)
        return [tensor for output, value in named for tensor in _tensors(value, output.name)]


def _value(tensor: Tensor) -> Any:
    if tensor.dtype != "bf16":
        return ort.OrtValue.ortvalue_from_numpy(tensor.array().copy())
    bits = np.frombuffer(tensor.data, np.uint16).reshape(tensor.shape).copy()
    return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, _BFLOAT16)


def _tensors(value: Any, name: str) -> Iterator[Tensor]:
    """A sequence gives its items in order, and a map its values."""
    if isinstance(value, ort.OrtValue) and value.element_type() == _BFLOAT16:
        shape = tuple(value.shape())
        yield Tensor("bf16", shape, ctypes.string_at(value.data_ptr(), 2 * math.prod(shape)), name)
    elif isinstance(value, list):
        yield from (tensor for at, item in enumerate(value) for tensor in _tensors(item, f"{name}.{at}"))
    elif isinstance(value, Mapping):
        yield Tensor.of(list(value.values()), name=name)
    elif value is not None:
        yield Tensor.of(value.numpy() if isinstance(value, ort.OrtValue) else value, name=name)
