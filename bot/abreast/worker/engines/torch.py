"""PyTorch."""

import random
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import numpy as np
import torch

from .. import torch_compilers, torch_tuning
from ..job import Job
from ..protocol import Message, TaskError
from ..tensors import Tensor
from ..torch_arguments import laid_out
from ..torch_kernels import Hooks, Kernel, Replacements
from ..torch_names import EAGER, TRACE
from ..torch_training import Trainer
from ..torch_values import from_torch, leaves, to_torch
from . import Session

_BUILDS = {"cuda": ("CUDA", "cuda"), "rocm": ("ROCm", "hip")}


def probe(job: Job) -> str:
    if job.device == "cpu":
        return ""
    if job.device not in _BUILDS:
        raise TaskError(f"PyTorch cannot use the device {job.device}. Choose cpu, cuda or rocm.")
    # A build for ROCm calls its GPUs "cuda" too, so only the build tells the two apart.
    name, attribute = _BUILDS[job.device]
    if not getattr(torch.version, attribute):
        raise TaskError(f"PyTorch {torch.__version__} was built without {name}. Have `setup` install a {name} build.")
    if not torch.cuda.is_available():
        raise TaskError(f"PyTorch finds no {name} device. Check the driver, and that the job can see the GPU.")
    return str(torch.cuda.get_device_name())


def device_of(job: Job) -> str:
    """PyTorch's name for the job's device, made ready."""
    probe(job)
    torch.set_num_threads(job.options["threads"])
    if job.device == "cpu":
        return "cpu"
    torch.backends.cudnn.allow_tf32 = False  # Else fp32 convolutions are not fp32.
    return "cuda"


def load(job: Job, inputs: list[Tensor]) -> Session:
    return job.source_module().Calls(job) if job.source == "kernel" else load_model(job, inputs)


def load_model(job: Job, inputs: list[Tensor]) -> "Inference":
    session = (Training if job.options["mode"] == "training" else Inference)(job, inputs)
    session.start()
    return session


class Inference(Session):
    def __init__(self, job: Job, inputs: list[Tensor]) -> None:
        self._job, self._options, self.device = job, job.options, device_of(job)
        self.module = job.source_module().build(job)[0].to(self.device)
        self._inputs = [to_torch(tensor).to(self.device) for tensor in inputs]
        if self._options.get("arguments"):
            self._inputs = laid_out(self._options["arguments"], self._inputs)
        if self._options["channels-last"]:
            torch_tuning.to_channels_last(self.module, self._inputs)
        if self._options["precision"] == "int8":
            self.module = torch_tuning.quantised(self.module)
        elif self._options["precision"] != "fp32" and self.device == "cpu":
            torch_tuning.narrow_recurrent_inputs(self.module, self._options["precision"])
        self._originals = [value.untyped_storage().clone() for value in self._inputs]
        self.compile_seconds: float | None = None
        self.hooks: Hooks | None = None

    def start(self) -> None:
        """Apply the compiler and the kernels."""
        self._enter_mode()
        compiler = self._options["compiler"]
        self._forward = self.module
        if compiler == TRACE:
            self._forward = torch_compilers.traced(self.module, self._inputs)
        elif compiler != EAGER:
            self._forward = torch_compilers.compiled(self.module, compiler, self._job.path("module"), self.device)
            began = torch_compilers.cpu_seconds()
            self.passes()
            self.compile_seconds = torch_compilers.cpu_seconds() - began
            self.restore()
        elif self._job.source == "operator":
            self._forward = self.module.bound(self._inputs)
        if self._options["kernels"]:
            self.hooks = Replacements([Kernel(**one) for one in self._options["kernels"]], self.module, self.device)
            self.hooks.install()
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(self._options["seed"])

    def _enter_mode(self) -> None:
        torch.set_grad_enabled(False)
        # It stays on, so that weights are cast once and not on every call.
        torch_tuning.autocast(self._options["precision"], self.device, self._options["compiler"] != TRACE).__enter__()

    def _with_kernels(self) -> AbstractContextManager[None]:
        return self.hooks.active() if self.hooks else nullcontext()

    def passes(self) -> None:
        """The model's own part of a call."""
        if self.hooks is None:
            self._result = self._forward(*self._inputs)
            return
        with self.hooks.active():
            self._result = self._forward(*self._inputs)

    def call(self) -> None:
        self.passes()
        if self.device != "cpu":
            torch.cuda.synchronize()

    def outputs(self) -> list[Tensor]:
        narrow = torch_tuning.AUTOCAST.get(self._options["precision"])
        return [from_torch(leaf.float() if leaf.dtype == narrow else leaf, name) for name, leaf in leaves(self._result)]

    def restore(self) -> None:
        """Put the inputs back as they were given."""
        for value, original in zip(self._inputs, self._originals, strict=True):
            value.untyped_storage().copy_(original)
        if self.device != "cpu":
            torch.cuda.synchronize()

    def restorer(self) -> Callable[[], None] | None:
        versions = [value._version for value in self._inputs]
        self.call()
        return self.restore if versions != [value._version for value in self._inputs] else None

    def usage(self) -> dict[str, tuple[float, str]]:
        return {} if self.device == "cpu" else {"peak-device-memory": (torch.cuda.max_memory_allocated(), "B")}

    def evidence(self) -> Message:
        """Besides facts: the options that changed nothing, and the time of a cold compile."""
        places = sorted({str(leaf.device) for _, leaf in leaves(self._result)})
        if self.device != "cpu" and set(places) <= {"cpu"}:
            raise TaskError("Every output is on the CPU, so the GPU may not have run. Return tensors as they are.")
        facts = {"threads": str(torch.get_num_threads()), "device": ", ".join(places), "mode": self._proof_of_mode()}
        if isinstance(self.hooks, Replacements):
            facts["kernel calls"] = ", ".join(f"{name} {count}" for name, count in self.hooks.calls.items()) or "none"
        compiler = self._options["compiler"]
        if compiler == TRACE:
            facts["compiler"] = f"TorchScript: a frozen graph of {len(list(self._forward.graph.nodes()))} nodes"
        elif compiler != EAGER:
            facts["compiler"] = torch_compilers.proof(compiler)
        idle = []
        for option, (value, count, total) in self._operators_affected().items():
            facts[option] = f"{value} in {count} of {total} operators"
            idle += [] if count else [value]
        return {"facts": facts, "idle": idle, "compile-time": self.compile_seconds}

    def _proof_of_mode(self) -> str:
        return "inference"

    def _operators_affected(self) -> dict[str, tuple[str, int, int]]:
        """Seen in an eager call, since compiled code does not pass through the dispatcher."""
        precision = self._options["precision"]
        asked = {"precision": precision} if precision != "fp32" else {}
        asked |= {"channels-last": "channels-last"} if self._options["channels-last"] else {}
        if not asked:
            return {}
        self._forward = self.module
        self.restore()
        counts = torch_tuning.count_operators(self.passes, precision)
        return {option: (value, counts[option], counts["all"]) for option, value in asked.items()}


class Training(Inference):
    """Forward, backward and a step of the optimiser. The loss and the optimiser never use a replaced kernel."""

    def _enter_mode(self) -> None:
        torch.set_grad_enabled(True)
        self.trainer = Trainer(self.module, self._inputs)
        self._autocast = partial(torch_tuning.autocast, self._options["precision"], self.device, keep_casts=True)

    def forward(self) -> None:
        self.trainer.optimiser.zero_grad()
        with self._autocast():
            super().passes()
        self._loss = self.trainer.loss_gradients(self._result)

    def backward(self) -> None:
        with self._with_kernels():
            torch.autograd.backward(*self._loss)

    def passes(self) -> None:
        self.forward()
        self.backward()

    def call(self) -> None:
        self.passes()
        self.trainer.optimiser.step()
        if self.device != "cpu":
            torch.cuda.synchronize()

    def outputs(self) -> list[Tensor]:
        return super().outputs() + self.trainer.gradients()

    def _proof_of_mode(self) -> str:
        return f"training: SGD stepped {len(self.trainer.optimiser.state)} of {len(self.trainer.trained)} tensors"
