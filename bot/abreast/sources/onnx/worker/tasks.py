from dataclasses import dataclass

from abreast.sources.onnx.worker.graph import Description, describe
from abreast.worker import Artifact, Context, Task, tensors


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
        import onnxruntime

        from abreast.sources.onnx.worker.session import CPU, BoundSession, open_model

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        session = BoundSession(open_model(str(self.file.path), options, CPU), tensors.load(self.inputs.path), "cpu")
        session.call()
        tensors.save(session.outputs(), context.out / tensors.FILE)
