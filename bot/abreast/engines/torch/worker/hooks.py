"""Putting kernels in the place of aten operators and of submodules."""

import importlib.util
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

from abreast.engines.torch.worker.tasks import Kernel
from abreast.sources.torch.worker.values import aten_operator
from abreast.worker import TaskError

Function = Callable[..., Any]


def overload_of(kernel: Kernel) -> str:
    """What it replaces. A name with no overload means the default one or, where tensors never reach that, the first."""
    name = kernel.replaces.removeprefix("aten.").removesuffix(".default")
    packet = getattr(torch.ops.aten, name, None)
    if kernel.file.parent.name != name or not isinstance(packet, torch._ops.OpOverloadPacket):
        return kernel.replaces
    for overload in ("default", "Tensor", *packet.overloads()):
        operator = getattr(packet, overload, None)
        if (
            operator
            and _is_dispatched(operator)
            and not any(argument.is_out for argument in operator._schema.arguments)
        ):
            return str(operator)
    return kernel.replaces


def _is_dispatched(operator: Any) -> bool:
    """Some overloads exist only in TorchScript, for numbers and lists."""
    return bool(torch._C._dispatch_has_kernel(operator.name()))


def load_kernel(kernel: Kernel) -> Function:
    if kernel.is_operator and not _is_dispatched(aten_operator(kernel.replaces)):
        raise TaskError(f"No call on tensors reaches {kernel.replaces}. Name another overload in the folder's name.")
    spec = importlib.util.spec_from_file_location(f"abreast_kernel_{kernel.function}", kernel.file)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(kernel.file.parent))
    spec.loader.exec_module(module)
    function: Function | None = getattr(module, kernel.function, None)
    if not callable(function):
        raise TaskError(f"{kernel.file.name} defines no function {kernel.function}.")
    return function


class Hooks:
    """Sends the calls that kernels would get to `handle`, inside `active()`. Elsewhere they reach the original."""

    def __init__(self, kernels: Sequence[Kernel], module: Any, device: str) -> None:
        self._kernels, self._module, self._device = kernels, module, device
        self.is_active = False

    def handle(self, kernel: Kernel, original: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """A submodule is the first of its own arguments."""
        raise NotImplementedError

    def install(self) -> None:
        self._library = torch.library.Library("aten", "IMPL")
        for kernel in self._kernels:
            if kernel.is_operator:
                self._hook_operator(kernel)
        for kernel, part in self._parts():
            part.forward = partial(self._dispatch, kernel, type(part).forward, part)

    def remove(self) -> None:
        self._library._destroy()
        for _, part in self._parts():
            del part.forward

    @contextmanager
    def active(self, on: bool = True) -> Iterator[None]:
        before, self.is_active = self.is_active, on
        try:
            yield
        finally:
            self.is_active = before

    def _parts(self) -> list[tuple[Kernel, Any]]:
        classes = {kernel.replaces: kernel for kernel in self._kernels}
        parts = self._module.modules() if self._module is not None else ()
        return [(classes[type(part).__name__], part) for part in parts if type(part).__name__ in classes]

    def _hook_operator(self, kernel: Kernel) -> None:
        operator, key = aten_operator(kernel.replaces), self._device.upper()
        # An operator that is made of others has no derivative of its own. Autograd must see inside its kernel.
        if operator.has_kernel_for_dispatch_key("CompositeImplicitAutograd"):
            key = key if operator.has_kernel_for_dispatch_key(key) else f"Autograd{key}"
        aten = torch.library.get_kernel(operator, key)
        takes_tensor = [isinstance(argument.type, torch.TensorType) for argument in operator._schema.arguments]

        def hook(keys: Any, /, *args: Any, **kwargs: Any) -> Any:
            def original(*args: Any, **kwargs: Any) -> Any:
                return aten.call_boxed(keys, *_numbers_as_tensors(args, takes_tensor), **kwargs)

            return self._dispatch(kernel, original, *args, **kwargs)

        with warnings.catch_warnings(action="ignore"):  # It warns that a kernel is overridden.
            self._library.impl(operator, hook, key, with_keyset=True, allow_override=True)

    def _dispatch(self, kernel: Kernel, original: Function, /, *args: Any, **kwargs: Any) -> Any:
        return self.handle(kernel, original, args, kwargs) if self.is_active else original(*args, **kwargs)


class Replacements(Hooks):
    """Runs the kernels. Inside one, every other operator is aten's, so each kernel answers for itself alone."""

    def __init__(self, kernels: Sequence[Kernel], module: Any, device: str) -> None:
        super().__init__(kernels, module, device)
        self.functions = {kernel.name: load_kernel(kernel) for kernel in kernels}
        self.calls: Counter[str] = Counter()
        self._inside: tuple[Kernel, Any] | None = None

    def handle(self, kernel: Kernel, original: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        part = None if kernel.is_operator else args[0]
        if self._inside is not None:
            if self._inside[0] is kernel and self._inside[1] is part:
                raise TaskError(f"It calls {kernel.replaces}, which it replaces, so it would recurse for ever.")
            with self.active(False):
                return original(*args, **kwargs)
        self.calls[kernel.name] += 1
        self._inside = kernel, part
        try:
            return self.functions[kernel.name](*args, **kwargs)
        finally:
            self._inside = None


def _numbers_as_tensors(args: Sequence[Any], takes_tensor: Sequence[bool]) -> list[Any]:
    """The dispatcher hands Python the 2 of `x * 2` as a number, but takes only a tensor back."""
    other = next((arg for arg in args if isinstance(arg, torch.Tensor)), None)

    def tensor(number: Any) -> Any:
        if other is None:
            return torch.tensor(number)
        dtype = torch.result_type(other, number)
        # Beside a tensor with dimensions, a wide scalar keeps its digits and does not widen the result.
        is_wide = other.dim() and dtype == other.dtype and dtype.is_floating_point
        return torch.tensor(number, dtype=torch.float64 if is_wide else dtype)

    return [
        tensor(arg) if wanted and isinstance(arg, int | float | complex) else arg
        for arg, wanted in zip(args, takes_tensor, strict=False)
    ]
