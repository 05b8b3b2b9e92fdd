"""`mlir = "model.mlir"`: IREE compiles it as it is."""

from ..job import Job
from ..protocol import TaskError
from ..tensors import Tensor


def example_inputs(job: Job) -> list[Tensor]:
    raise TaskError('An MLIR model lists its inputs. Add `inputs = ["1x3xf32"]`, or `inputs = []`, to model.toml.')
