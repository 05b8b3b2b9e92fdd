"""A PyTorch model, loaded for inference or for training."""

import random
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import numpy as np
import torch

from abreast.engines.torch.worker import compilers, tuning
from abreast.engines.torch.worker.hooks import Hooks, Replacements
from abreast.engines.torch.worker.tasks import EAGER, TRACE, LoadModel
from abreast.engines.torch.worker.training import Trainer
from abreast.sources.operator.worker.module import OperatorModule
from abreast.sources.torch.worker.arguments import laid_out
from abreast.sources.torch.worker.values import from_torch, leaves, load_inputs
from abreast.worker import Context, Evidence, Session, TaskError, Tensor

_BUILDS = {"cuda": ("CUDA", "cuda"), "rocm": ("ROCm", "hip")}


def probe(device: str) -> str:
    if device not in _BUILDS:
        raise TaskError(f"PyTorch cannot use the device {device}. Choose cpu, cuda or rocm.")
    # A build for ROCm calls its GPUs "cuda" too, so only the build tells the two apart.
    name, attribute = _BUILDS[device]
    if not getattr(torch.version, attribute):
        raise TaskError(f"PyTorch {torch.__version__} was built without {name}. Have `setup` install a {name} build.")
    if not torch.cuda.is_available():
        raise TaskError(f"PyTorch finds no {name} device. Check the driver, and that the job can see the GPU.")
    return str(torch.cuda.get_device_name())


def prepare_device(device: str, threads: int) -> str:
    """Gives PyTorch's name for it."""
    torch.set_num_threads(threads)
    if device == "cpu":
        return "cpu"
    probe(device)
    torch.backends.cudnn.allow_tf32 = False  # Else fp32 convolutions are not fp32.
    return "cuda"


def load(model: LoadModel, context: Context) -> "Inference":
    kind = Training if model.mode == "training" else Inference
    session = kind(model, context)
    session.start(context)
    return session


class Inference(Session):
    def __init__(self, model: LoadModel, context: Context) -> None:
        self._model, self.device = model, prepare_device(model.device, model.threads)
        self.module = model.recipe.build(context, to_time=True)[0].to(self.device)
        self._inputs = [value.to(self.device) for value in load_inputs(model.inputs)]
        if model.recipe.arguments:
            self._inputs = laid_out(model.recipe.arguments, self._inputs)
        if self._model.channels_last:
            tuning.to_channels_last(self.module, self._inputs)
        if self._model.precision == "int8":
            self.module = tuning.quantised(self.module)
        elif self._model.precision != "fp32" and self.device == "cpu":
            tuning.narrow_recurrent_inputs(self.module, self._model.precision)
        self._originals = [value.untyped_storage().clone() for value in self._inputs]
        self.compile_seconds: float | None = None
        self.hooks: Hooks | None = None

    def start(self, context: Context) -> None:
        """Apply the compiler and the kernels."""
        self._enter_mode()
        compiler = self._model.compiler
        self._forward = self.module
        if compiler == TRACE:
            self._forward = compilers.traced(self.module, self._inputs)
        elif compiler != EAGER:
            self._forward = compilers.compiled(self.module, compiler, context.out, self.device)
            began = compilers.cpu_seconds()
            self.passes()
            self.compile_seconds = compilers.cpu_seconds() - began
            self.restore()
        elif isinstance(self.module, OperatorModule):
            self._forward = self.module.bound(self._inputs)
        if self._model.kernels:
            self.hooks = Replacements(self._model.kernels, self.module, self.device)
            self.hooks.install()
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(self._model.recipe.seed)

    def _enter_mode(self) -> None:
        torch.set_grad_enabled(False)
        # It stays on, so that weights are cast once and not on every call.
        tuning.autocast(self._model.precision, self.device, self._model.compiler != TRACE).__enter__()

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
        narrow = tuning.AUTOCAST.get(self._model.precision)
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

    def evidence(self) -> Evidence:
        places = sorted({str(leaf.device) for _, leaf in leaves(self._result)})
        if self.device != "cpu" and set(places) <= {"cpu"}:
            raise TaskError("Every output is on the CPU, so the GPU may not have run. Return tensors as they are.")
        facts = {"threads": str(torch.get_num_threads()), "device": ", ".join(places), "mode": self._proof_of_mode()}
        if isinstance(self.hooks, Replacements):
            facts["kernel calls"] = ", ".join(f"{name} {count}" for name, count in self.hooks.calls.items()) or "none"
        compiler = self._model.compiler
        if compiler == TRACE:
            facts["compiler"] = f"TorchScript: a frozen graph of {len(list(self._forward.graph.nodes()))} nodes"
        elif compiler != EAGER:
            facts["compiler"] = compilers.proof(compiler)
        idle = []
        for option, (value, count, total) in self._operators_affected().items():
            facts[option] = f"{value} in {count} of {total} operators"
            if not count:
                idle.append(value)
        return Evidence(facts, idle, self.compile_seconds)

    def _proof_of_mode(self) -> str:
        return "inference"

    def _operators_affected(self) -> dict[str, tuple[str, int, int]]:
        """Seen in an eager call, since compiled code does not pass through the dispatcher."""
        precision = self._model.precision
        asked = {}
        if precision != "fp32":
            asked["precision"] = precision
        if self._model.channels_last:
            asked["channels-last"] = "channels-last"
        if not asked:
            return {}
        self._forward = self.module
        self.restore()
        counts = tuning.count_operators(self.passes, precision)
        return {option: (value, counts[option], counts["all"]) for option, value in asked.items()}


class Training(Inference):
    """Forward, backward and a step of the optimiser. The loss and the optimiser never use a replaced kernel."""

    def _enter_mode(self) -> None:
        torch.set_grad_enabled(True)
        self.trainer = Trainer(self.module, self._inputs)
        self._autocast = partial(tuning.autocast, self._model.precision, self.device, keep_casts=True)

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
