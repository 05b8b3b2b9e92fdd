from dataclasses import dataclass, replace
from pathlib import Path

from abreast.sources.onnx.worker.graph import Description, describe
from abreast.worker import Artifact, Context, Task, Tensor, tensors
from abreast.worker.nodes import Node

CUT_FILE = "model.onnx"


@dataclass(frozen=True)
class Describe(Task[Description]):
    file: Artifact

    def run(self, context: Context) -> Description:
        return describe(self.file.path)


@dataclass(frozen=True)
class Reference(Task[None]):
    """ONNX Runtime with its defaults, on one thread of the CPU."""

    file: Artifact
    inputs: Artifact

    def run(self, context: Context) -> None:
        tensors.save(_outputs(self.file.path, self.inputs, optimised=True), context.out / tensors.FILE)


@dataclass(frozen=True)
class ListNodes(Task[list[Node]]):
    file: Artifact

    def run(self, context: Context) -> list[Node]:
        from abreast.sources.onnx.worker.cutting import OnnxModel

        return OnnxModel(self.file.path).nodes


@dataclass(frozen=True)
class Cut(Task[None]):
    file: Artifact
    outputs: tuple[str, ...]
    inputs: tuple[str, ...] | None

    def run(self, context: Context) -> None:
        from abreast.sources.onnx.worker.cutting import OnnxModel

        context.cacheable = False  # It is large, and is used once.
        OnnxModel(self.file.path).save_cut(self.outputs, self.inputs, context.out / CUT_FILE)


@dataclass(frozen=True)
class Unoptimised(Task[None]):
    """The values of these nodes, with each node run as it is written."""

    file: Artifact
    outputs: tuple[str, ...]
    inputs: Artifact

    def run(self, context: Context) -> None:
        from abreast.sources.onnx.worker.cutting import OnnxModel

        context.cacheable, cut = False, context.stage / CUT_FILE
        OnnxModel(self.file.path).save_cut(self.outputs, None, cut)
        found = zip(_outputs(cut, self.inputs, optimised=False), self.outputs, strict=True)
        tensors.save([replace(tensor, name=key) for tensor, key in found], context.out / tensors.FILE)


def _outputs(file: Path, inputs: Artifact, optimised: bool) -> list[Tensor]:
    import onnxruntime

    from abreast.sources.onnx.worker.session import CPU, BoundSession, open_model

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = BoundSession(open_model(str(file), options, CPU), tensors.load(inputs.path), "cpu")
    session.call()
    return session.outputs()
