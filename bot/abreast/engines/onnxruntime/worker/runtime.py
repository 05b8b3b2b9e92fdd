"""Making a session with the right provider and the user's settings."""

import mmap
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnxruntime as ort

from abreast.engines.onnxruntime.worker.generating import Generating
from abreast.engines.onnxruntime.worker.profiling import ProfiledSession
from abreast.engines.onnxruntime.worker.tasks import LoadModel
from abreast.sources.onnx.worker.session import CPU, BoundSession, open_model
from abreast.worker import Context, Session, TaskError, Tensor, tensors

_PROVIDERS = {
    "cpu": [CPU],
    "cuda": ["CUDAExecutionProvider"],
    "rocm": ["MIGraphXExecutionProvider", "ROCMExecutionProvider"],
    "vulkan": [],
}
_PACKAGES = {"cuda": "onnxruntime-gpu[cuda,cudnn]", "rocm": "onnxruntime-migraphx"}
# As a file has a node's type, after its length. The last ones generate text.
_LOOPS = (b"\x04Loop", b"\x04Scan", b"BeamSearch", b"GreedySearch", b"\x08Sampling")
_NO_FALLBACK = "session.disable_cpu_ep_fallback"
# y = Neg(x), for one float. Only a session can tell whether a provider's libraries load and find a device.
_SMALLEST_MODEL = (
    b"\x08\x08\x42\x02\x10\x11\x3a\x32\x0a\x0b\x0a\x01x\x12\x01y\x22\x03Neg\x12\x01g"
    b"\x5a\x0f\x0a\x01x\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x01"
    b"\x62\x0f\x0a\x01y\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x01"
)


def probe(device: str, flags: Sequence[str], context: Context) -> str:
    """ONNX Runtime does not know its device's name."""
    session = _session(_SMALLEST_MODEL, device, 1, flags, context)
    BoundSession(session, [Tensor.of([1], "f32")], device).call()
    return ""


def load(model: LoadModel, context: Context) -> Session:
    """A process that is not timed runs under the profiler, which is the one cheap way to count the nodes."""
    if model.decode:
        prefill, decode = _open(model, [], context), _open(replace(model, file=model.decode), [], context)
        inputs = tensors.load(model.inputs.path)
        return Generating({"prefill": prefill, "decode": decode}, inputs, model.device, model.phase)
    if not context.cores and not _may_loop(model.file.path):
        return load_profiled(model, context)
    return BoundSession(_open(model, [], context), tensors.load(model.inputs.path), model.device)


def _may_loop(file: Path) -> bool:
    """The profiler records each node of each step, which for a long loop takes far longer than the model does."""
    if not file.stat().st_size:  # It cannot be mapped.
        return False
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return any(content.find(operator) >= 0 for operator in _LOOPS)


def load_profiled(model: LoadModel, context: Context) -> ProfiledSession:
    flags = ["enable_profiling=true", f"profile_file_prefix={context.out / f'profile-{os.getpid()}'}"]
    return ProfiledSession(_open(model, flags, context), tensors.load(model.inputs.path), model.device)


def write_optimised(model: LoadModel, file: Path, context: Context) -> None:
    weights = f"session.optimized_model_external_initializers_file_name={file.name}.data"
    _open(model, [f"optimized_model_filepath={file}", weights], context)


def _open(model: LoadModel, own_flags: Sequence[str], context: Context) -> Any:
    session = _session(str(model.file.path), model.device, model.threads, [*model.flags, *own_flags], context)
    for flag in own_flags:
        context.facts.pop(flag.partition("=")[0], None)
    context.facts["threads"] = str(session.get_session_options().intra_op_num_threads)
    context.facts["provider"] = session.get_providers()[0]
    return session


def _session(model: str | bytes, device: str, threads: int, flags: Sequence[str], context: Context) -> Any:
    provider = next((name for name in _PROVIDERS[device] if name in ort.get_available_providers()), None)
    if provider is None:
        fix = f"Install {_PACKAGES[device]} in its place" if device in _PACKAGES else 'Use engine = "iree"'
        raise TaskError(f"This onnxruntime has no provider for {device}. {fix}.")
    if device == "cuda" and hasattr(ort, "preload_dlls"):  # Only this finds the CUDA and cuDNN that pip installs.
        ort.preload_dlls()
    if device == "rocm":  # Else each process compiles the model again.
        os.environ.setdefault("ORT_MIGRAPHX_MODEL_CACHE_PATH", str(context.out))
    options, of_provider = ort.SessionOptions(), {}
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    settings = {} if provider == CPU else {_NO_FALLBACK: "1"}
    for flag in flags:
        name, equals, value = flag.lstrip("-").partition("=")
        if not equals:
            raise TaskError(f'The run flag "{flag}" has no value. For ONNX Runtime, write NAME=VALUE.')
        settings[name] = value
    for name, value in settings.items():
        if "." in name:
            options.add_session_config_entry(name, value)
        elif isinstance(getattr(type(options), name, None), property):
            setattr(options, name, _like(getattr(options, name), name, value))
            context.facts[name] = str(getattr(options, name))
        elif provider == CPU:
            raise TaskError(
                f'The run flag "{name}" is no attribute of SessionOptions, nor a key with a dot. Correct it.'
            )
        else:
            of_provider[name] = context.facts[name] = value
    try:
        session = open_model(model, options, (provider, of_provider))
    except Exception as error:
        if "fallback to CPU EP has been explicitly disabled" not in str(error):
            raise
        if model is _SMALLEST_MODEL:  # Every provider has its one operator.
            raise _did_not_load(provider, device) from error
        raise TaskError(
            f'{provider} leaves some of the model to the CPU. To accept that, add "{_NO_FALLBACK}=0" to `run-flags`.'
        ) from error
    if session.get_providers()[0] != provider:
        raise _did_not_load(provider, device)
    return session


def _did_not_load(provider: str, device: str) -> TaskError:
    return TaskError(
        f"{provider} did not load. The log names what it lacks. Install the driver and {_PACKAGES[device]}."
    )


def _like(present: Any, name: str, text: str) -> Any:
    """The text as a value of the same type."""
    choices = {"true": True, "false": False} if isinstance(present, bool) else getattr(present, "__members__", None)
    if choices and text not in choices:
        raise TaskError(f'The run flag {name} cannot be "{text}". Choose from {", ".join(choices)}.')
    return choices[text] if choices else type(present)(text)
