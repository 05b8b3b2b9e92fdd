"""The products of the stages before a model is loaded. Each function writes one into the job's "out" folder."""

from . import tensors
from .job import Job
from .protocol import Message


def inputs(job: Job) -> None:
    tensors.save(job.source_module().example_inputs(job), job.path("out") / tensors.FILE)


def reference(job: Job) -> None:
    outputs = job.source_module().reference(job, tensors.load(job.path("inputs")))
    tensors.save(outputs, job.path("out") / tensors.FILE)


def mlir(job: Job) -> None:
    job.source_module().to_mlir(job, tensors.load(job.path("inputs")), job.path("out"))


def onnx(job: Job) -> None:
    job.source_module().to_onnx(job, tensors.load(job.path("inputs")), job.path("out"))


def weights(job: Job) -> None:
    job.source_module().seed_weights(job, job.path("out"))


def module(job: Job) -> Message:
    from .engines import iree_compile

    return iree_compile.compile_module(job, job.path("out"))
