from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from abreast.worker import Artifact, Context, Task, TaskError, tensors


@dataclass(frozen=True)
class ExternalData(Task[list[str]]):
    """The files beside the model that hold its tensors."""

    file: Artifact

    def run(self, context: Context) -> list[str]:
        return external_data(self.file.path)


def external_data(file: Path) -> list[str]:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load(file, format="protobuf", load_external_data=False)
    except DecodeError:  # It may be in a runtime's own format. If it is broken, the engine says so.
        return []
    found = {
        entry.value
        for tensor in _parts(model, onnx.TensorProto)
        if tensor.data_location == onnx.TensorProto.EXTERNAL
        for entry in tensor.external_data
        if entry.key == "location"
    }
    return sorted(found)


def _parts(message: Any, kind: type) -> Iterator[Any]:
    """The messages of this kind at any depth: in initializers, attributes, subgraphs and functions."""
    if isinstance(message, kind):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(inner, kind)


@dataclass(frozen=True)
class ExampleInputs(Task[None]):
    file: Artifact
    seed: int

    def run(self, context: Context) -> None:
        import onnx

        graph = onnx.load(self.file.path, load_external_data=False).graph
        stored = {weight.name for weight in graph.initializer}
        taken = [value for value in graph.input if value.name not in stored]
        inputs = []
        for position, value in enumerate(taken):
            kind = value.type.tensor_type
            shape = [dimension.dim_value for dimension in kind.shape.dim]
            if not kind.HasField("shape") or any(size <= 0 for size in shape):
                names = ", ".join(value.name for value in taken)
                raise TaskError(
                    f'The input "{value.name}" has a dynamic dimension. Give shapes for {names} in `inputs`.'
                )
            dtype = tensors.dtype_named(onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type).name)
            inputs.append(tensors.seeded(dtype, shape, [self.seed, position]))
        tensors.save(inputs, context.out / tensors.FILE)


@dataclass(frozen=True)
class Reference(Task[None]):
    """ONNX Runtime with its defaults, on one thread of the CPU."""

    file: Artifact
    inputs: Artifact

    def run(self, context: Context) -> None:
        import onnxruntime

        from abreast.sources.onnx.worker.session import CPU, BoundSession

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        loaded = onnxruntime.InferenceSession(self.file.path, options, providers=[CPU], enable_fallback=False)
        session = BoundSession(loaded, tensors.load(self.inputs.path), "cpu")
        session.call()
        tensors.save(session.outputs(), context.out / tensors.FILE)
