"""A PyTorch model, loaded for inference or for training."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, cast

import torch

from abreast.engines.torch.worker import compilers, dropout, tuning
from abreast.engines.torch.worker.dynamo_log import DynamoLog
from abreast.engines.torch.worker.hooks import Hooks, Replacements
from abreast.engines.torch.worker.tasks import EAGER, TRACE, LoadModel
from abreast.engines.torch.worker.training import Trainer
from abreast.sources.operator.worker.module import OperatorModule
from abreast.sources.torch.worker.arguments import laid_out
from abreast.sources.torch.worker.inputs import unwrapped
from abreast.sources.torch.worker.session import ModuleSession
from abreast.sources.torch.worker.values import tensors_of
from abreast.worker import Context, Evidence, TaskError, Tensor, tensors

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


def prepare_device(device: str, threads: int, tf32: bool = False) -> str:
    """Gives PyTorch's name for it."""
    torch.set_num_threads(threads)
    if device == "cpu":
        return "cpu"
    probe(device)
    # It is on by default for convolutions, and NVIDIA's images turn it on for products too.
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = tf32
    return "cuda"


class Inference(ModuleSession):
    def __init__(self, model: LoadModel, context: Context) -> None:
        self._model, device = model, prepare_device(model.device, model.threads, model.tf32)
        self._counts: dict[str, int] = {}
        module = model.recipe.build(context, to_time=True)[0].to(device)
        if model.channels_last:
            tuning.to_channels_last([*module.parameters(), *module.buffers()])
        if model.precision == "int8":
            module, self._counts["% of weights quantized"] = tuning.quantised(module)
        elif model.precision != "fp32" and device == "cpu":
            tuning.narrow_recurrent_inputs(module, model.precision)
        super().__init__(module, tensors.load(model.inputs.path), model.recipe.seed, device)
        self._arguments = self.inputs
        self._traced_names: list[str] = []
        self._is_to_compile = False
        self.compile_seconds: float | None = None
        self.hooks: Hooks | None = None

    def placed(self, given: Sequence[Tensor]) -> list[Any]:
        inputs = super().placed(given)
        if self._model.recipe.arguments:
            inputs = laid_out(self._model.recipe.arguments, inputs)
        if self._model.channels_last:
            tuning.to_channels_last(inputs)
        return inputs

    def start(self, context: Context) -> None:
        """Apply the compiler and the kernels."""
        self._enter_mode()
        compiler = self._model.compiler
        self._forward = self.with_its_arguments(unwrapped(self.module))
        if compiler == TRACE:
            self._forward = compilers.traced(self.module, self.inputs, self._traced_names)
            self.restore()
        elif compiler != EAGER:
            self._forward = self.with_its_arguments(
                compilers.compiled(self._to_compile(), self._model, context.out, self.device)
            )
            self._dynamo = DynamoLog()
            self._is_to_compile = True
        elif isinstance(self.module, OperatorModule):
            self._forward = self.module.bound(self.inputs)
        if self._model.kernels:
            self.hooks = Replacements(self._model.kernels, self.module, self.device)
            self.hooks.install()
        self.reseed()

    def _to_compile(self) -> Any:
        return unwrapped(self.module)

    def _compile_and_call(self) -> None:
        """The first call is the one that compiles. An extra one would move the state of a model that counts them."""
        self._is_to_compile = False
        began = compilers.cpu_seconds()
        self.call()
        self.compile_seconds = compilers.cpu_seconds() - began

    def _enter_mode(self) -> None:
        torch.set_grad_enabled(False)
        # It stays on, so that weights are cast once and not on every call.
        tuning.autocast(self._model.precision, self.device, self._model.compiler != TRACE).__enter__()

    def _with_kernels(self) -> AbstractContextManager[None]:
        return self.hooks.active() if self.hooks else nullcontext()

    def passes(self) -> None:
        """The model's own part of a call."""
        if self.hooks is None:
            self.result = self._forward(*self._arguments)
            return
        with self.hooks.active():
            self.result = self._forward(*self._arguments)

    def call(self) -> None:
        if self._is_to_compile:
            self._compile_and_call()
            return
        self._step()
        if self.device != "cpu":
            torch.cuda.synchronize()

    def _step(self) -> None:
        self.passes()

    def feed(self, inputs: Sequence[Tensor]) -> None:
        super().feed(inputs)
        if isinstance(self.hooks, Replacements):  # Its counts are those of one call.
            self.hooks.calls.clear()

    def outputs(self) -> list[Tensor]:
        found = super().outputs()
        if self._traced_names:
            return [replace(tensor, name=name) for tensor, name in zip(found, self._traced_names, strict=True)]
        return found

    def usage(self) -> dict[str, tuple[float, str]]:
        return {} if self.device == "cpu" else {"peak-device-memory": (torch.cuda.max_memory_allocated(), "B")}

    def evidence(self) -> Evidence:
        places = sorted({str(leaf.device) for leaf in self._computed()})
        if self.device != "cpu" and set(places) <= {"cpu"}:
            raise TaskError("Every output is on the CPU, so the GPU may not have run. Return tensors as they are.")
        facts = {"threads": str(torch.get_num_threads()), "device": ", ".join(places), "mode": self._proof_of_mode()}
        if self.device != "cpu":
            facts["tf32"] = f"products {torch.backends.cuda.matmul.allow_tf32}, cuDNN {torch.backends.cudnn.allow_tf32}"
        if isinstance(self.hooks, Replacements):
            facts["kernel calls"] = ", ".join(f"{name} {count}" for name, count in self.hooks.calls.items()) or "none"
        compiler, faults = self._model.compiler, {}
        if compiler == TRACE:
            facts["compiler"] = (
                f"TorchScript: a frozen graph of {len(list(cast(Any, self._forward).graph.nodes()))} nodes"
            )
        elif compiler != EAGER:
            faults = {"graph-breaks": self._dynamo.breaks(), "recompiles": self._dynamo.recompiles()}
            facts["compiler"] = compilers.proof(compiler, len(faults["graph-breaks"]))
            self._counts["graphs"] = compilers.graph_count(compiler)
        idle, own_masks = [], self._has_own_masks()
        for option, (value, count, total) in self._operators_affected().items():
            facts[option] = f"{value} in {count} of {total} operators"
            if total and not count:  # With no operator at all it gave a stored result, which the check judges.
                idle.append(value)
        return Evidence(facts, idle, self.compile_seconds, own_masks, counts=self._counts, faults=faults)

    def _computed(self) -> list[Any]:
        """Tensors that show on which device it ran."""
        return [leaf for _, leaf in tensors_of(self.returned())]

    def _eager(self) -> Any:
        return self.module

    def _proof_of_mode(self) -> str:
        return "inference"

    def _has_own_masks(self) -> bool:
        return False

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
        self._forward = self._eager()
        self.feed(self._given)
        self.restore()
        counts = tuning.count_operators(self.passes, precision)
        return {option: (value, counts[option], counts["all"]) for option, value in asked.items()}


class Training(Inference):
    """Forward, backward and a step of the optimiser. The loss and the optimiser never use a replaced kernel."""

    def _enter_mode(self) -> None:
        torch.set_grad_enabled(True)
        self.module.train()
        self._autocast = partial(tuning.autocast, self._model.precision, self.device, keep_casts=True)
        if not self._model.dropout:
            with torch.no_grad(), self._autocast():
                dropout.turn_off(self.module, lambda: self.module(*self.inputs), self.device)
            self.restore()
        named = {
            tensor.name or str(at): value
            for at, (tensor, value) in enumerate(zip(self._given, self.inputs, strict=True))
        }
        self.trainer = Trainer(unwrapped(self.module), named, self._model.learning_rate, self._model.trained_outputs)
        self._has_worked = False
        self._refusal: str | None = None

    def forward(self) -> None:
        self._arguments = self.trainer.begin()
        with self._autocast():
            super().passes()
        self._loss = self.trainer.loss_gradients(self.result)

    def backward(self) -> None:
        with self._with_kernels():
            torch.autograd.backward(*self._loss)

    def passes(self) -> None:
        try:
            self.forward()
            self.backward()
        except RuntimeError as error:
            # A model may read an input in a way that has no derivative. If base's has one, the check says so.
            if self._has_worked or not self.trainer.give_up_on_inputs():
                raise
            self._refusal = str(error).partition("\n")[0][:200]
            self.restore()
            self.reseed()
            self.passes()
        self._has_worked = True

    def _step(self) -> None:
        self.passes()
        self.trainer.optimiser.step()

    def outputs(self) -> list[Tensor]:
        return super().outputs() + self.trainer.gradients()

    def _proof_of_mode(self) -> str:
        proof = f"training: SGD stepped {len(self.trainer.optimiser.state)} of {len(self.trainer.trained)} tensors"
        if self._refusal:
            proof += f". The inputs get no gradient: {self._refusal}"
        return proof

    def _has_own_masks(self) -> bool:
        """A mask depends on the device, the memory format, the precision, the compiler and the kernel."""
        model = self._model
        is_plain = (model.device, model.precision, model.compiler) == ("cpu", "fp32", EAGER)
        return self.has_drawn() and (not is_plain or model.channels_last or bool(model.kernels))
