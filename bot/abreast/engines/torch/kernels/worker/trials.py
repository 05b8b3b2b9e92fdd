"""One kernel against the operator or submodule that it replaces, on given calls."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

from abreast.engines.torch.kernels.worker.tasks import KernelLimits
from abreast.engines.torch.worker.hooks import Function, Replacements, load_kernel
from abreast.engines.torch.worker.recorder import copy_of, signature, tensors_in
from abreast.engines.torch.worker.tasks import Kernel
from abreast.sources.torch.worker.inputs import Call
from abreast.sources.torch.worker.values import aten_operator, from_torch
from abreast.worker import TaskError, Tensor, magnitudes

_BATCH_SECONDS = 0.002
_ROUNDS_SECONDS = 0.3
_FEWEST_ROUNDS = 3


@dataclass(frozen=True)
class Case:
    phase: str  # "forward", "backward", or "" for inputs that no model gave.
    call: Call


@dataclass(frozen=True)
class _Seen:
    """What a call returned and what its tensors held afterwards, as plain bytes."""

    outputs: list[Tensor | None]
    arguments: list[Tensor]

    @property
    def named(self) -> dict[str, Tensor | None]:
        outputs = {f"Output {at}": value for at, value in enumerate(self.outputs)}
        return outputs | {f"After it, input {at}": value for at, value in enumerate(self.arguments)}


def check(kernel: Kernel, cases: Sequence[Case], device: str, limits: KernelLimits) -> None:
    """Raises TaskError with what is wrong, and in which pass."""
    problems: dict[str, str] = {}
    for case in cases:
        if case.phase not in problems and (problem := _problem(kernel, case.call, device, limits)):
            problems[case.phase] = f"{problem} The call: {signature(case.call).replace(' ', '')}."
    if list(problems) == ["backward"] and any(case.phase == "forward" for case in cases):
        raise TaskError(f"It fails only in the backward pass. {problems['backward']}")
    if problems:
        raise TaskError(next(iter(problems.values())))


def speedup(kernel: Kernel, cases: Sequence[Case], device: str) -> float:
    """The geometric mean, over the calls, of the original's time ÷ the kernel's."""
    function, ratios = load_kernel(kernel), []
    for case in cases:
        sides = [Replay(_original(kernel, case.call), [case.call], device), Replay(function, [case.call], device)]
        before, after = (partial(seconds, side, side.restore) for side in sides)
        ratios.append(ratio(before, after, _ROUNDS_SECONDS / len(cases)))
    return statistics.geometric_mean(ratios)


class Replay:
    """Calls a function on its own copies of some calls' tensors."""

    def __init__(self, function: Function, calls: Sequence[Call], device: str) -> None:
        self._function, self._calls, self._device = function, [copy_of(call) for call in calls], device
        self._tensors = [
            (own, own._version, given) for own, given in zip(*map(tensors_in, (self._calls, calls)), strict=True)
        ]

    def __call__(self) -> None:
        for args, kwargs in self._calls:
            self._function(*args, **kwargs)
        if self._device != "cpu":
            torch.cuda.synchronize()

    @property
    def changed(self) -> list[tuple[Any, Any]]:
        """The tensors that calls write to, each with the one that it is a copy of."""
        return [(own, given) for own, version, given in self._tensors if own._version != version]

    def restore(self) -> None:
        for own, given in self.changed:
            own.untyped_storage().copy_(given.untyped_storage())
        if self._device != "cpu":  # Else the copy would land in the next timed call.
            torch.cuda.synchronize()


def seconds(call: Callable[[], None], restore: Callable[[], None], calls: int) -> float:
    spent = 0.0
    for _ in range(calls):
        restore()
        began = time.perf_counter()
        call()
        spent += time.perf_counter() - began
    return spent


def ratio(first: Callable[[int], float], second: Callable[[int], float], budget: float = _ROUNDS_SECONDS) -> float:
    """The median of first ÷ second over rounds in which they take turns. Each gives the seconds for so many calls."""
    first(1), second(1)
    calls = max(1, round(_BATCH_SECONDS / max(first(1), second(1))))
    ratios: list[float] = []
    end = time.perf_counter() + budget
    while len(ratios) < _FEWEST_ROUNDS or time.perf_counter() < end:
        a, b, c, d = first(calls), second(calls), second(calls), first(calls)
        ratios.append((a + d) / (b + c))
    return statistics.median(ratios)


def _original(kernel: Kernel, call: Call) -> Function:
    function: Function = aten_operator(kernel.replaces) if kernel.is_operator else type(call[0][0]).forward
    return function


def _problem(kernel: Kernel, call: Call, device: str, limits: KernelLimits) -> str | None:
    # Other values of the same shapes catch a kernel that remembers its answers.
    calls = [call, _with_other_values(call)]
    original = _original(kernel, call)
    right = [_observe(original, arguments) for arguments in calls]
    unsteady = _unsteady(kernel, _observe(original, call), right[0], limits)
    hooks = Replacements([kernel], None if kernel.is_operator else call[0][0], device)
    hooks.install()
    try:
        replaced = original if kernel.is_operator else lambda part, *args, **kwargs: part(*args, **kwargs)
        got = [_observe(hooks.active()(replaced), arguments) for arguments in calls]
    except TaskError as error:
        return str(error)
    except Exception as error:  # noqa: BLE001 - A kernel can raise anything.
        return f"It raises {type(error).__name__}: {str(error).partition(chr(10))[0].rstrip('.')}."
    finally:
        hooks.remove()
    for arguments, own, wanted in zip(calls, got, right, strict=True):
        given = [from_torch(value.to_dense()) for value in tensors_in(arguments)]
        for at, (before, after, allowed) in enumerate(zip(given, own.arguments, wanted.arguments, strict=True)):
            if after != before and allowed == before and not _writes(kernel):
                return f"It changes its input {at}, which {kernel.replaces} leaves alone."
        if problem := _difference(own, wanted, limits, unsteady):
            is_constant = got[0].outputs == got[1].outputs and right[0].outputs != right[1].outputs
            return "It returns a constant: other inputs give the same output." if is_constant else problem
    return None


def _writes(kernel: Kernel) -> bool:
    return kernel.is_operator and bool(aten_operator(kernel.replaces)._schema.is_mutable)


def _with_other_values(call: Call) -> Call:
    """Scaling keeps a value in the operator's domain, which new random ones might leave."""
    other = copy_of(call)
    for at, value in enumerate(tensors_in(other)):
        if value.is_floating_point() and value.layout == torch.strided:
            value.new_empty(0).set_(value.untyped_storage()).mul_(0.75 - at % 4 / 8)
    return other


def _observe(function: Function, call: Call) -> _Seen:
    args, kwargs = own = copy_of(call)
    returned = tree_leaves(function(*args, **kwargs))
    outputs = [None if leaf is None else from_torch(torch.as_tensor(leaf).to_dense()) for leaf in returned]
    return _Seen(outputs, [from_torch(value.to_dense()) for value in tensors_in(own)])


def _unsteady(kernel: Kernel, again: _Seen, first: _Seen, limits: KernelLimits) -> set[str]:
    """The values on which the original disagrees with itself. Sums in another order, as on a GPU, still agree."""
    if "empty" in kernel.replaces:
        return set(first.named)
    return {name for name, value in first.named.items() if _mismatch(again.named.get(name), value, limits, False)}


def _difference(got: _Seen, right: _Seen, limits: KernelLimits, unsteady: set[str]) -> str | None:
    if len(got.outputs) != len(right.outputs):
        return f"It returns {len(got.outputs)} values, not {len(right.outputs)}."
    for name, wanted in right.named.items():
        if wrong := _mismatch(got.named[name], wanted, limits, shapes_only=name in unsteady):
            return f"{name} {wrong}."
    return None


def _mismatch(own: Tensor | None, wanted: Tensor | None, limits: KernelLimits, shapes_only: bool) -> str | None:
    if wanted is None or own == wanted:
        return None
    if own is None or own.signature != wanted.signature:
        return f"is {own and own.signature}, not {wanted.signature}"
    wrong = None if shapes_only else _wrong_values(own, wanted, limits)
    return wrong and f"has {wrong}"


def _wrong_values(got: Tensor, right: Tensor, limits: KernelLimits) -> str | None:
    """numpy does the sums, so no kernel can."""
    own, wanted = (tensor.array().astype(np.result_type(tensor.array(), np.float64)) for tensor in (got, right))
    scale, default = magnitudes.scale(np.abs(wanted[np.isfinite(wanted)])), magnitudes.RTOL.get(right.dtype, 0)
    # Gradients are tiny, so a fixed atol would pass any answer in the backward pass.
    atol = default * scale if limits.atol is None else limits.atol * min(1, scale)
    rtol = default if limits.rtol is None else limits.rtol
    if not default:  # Integers must be equal.
        atol = rtol = 0
    beyond = ~np.isclose(own, wanted, rtol, atol, equal_nan=True)
    if not beyond.any():
        return None
    with np.errstate(invalid="ignore"):
        worst = np.where(beyond, np.nan_to_num(np.abs(own - wanted), nan=np.inf), -1).argmax()
    return f"{beyond.sum()} of {beyond.size} values wrong, such as {own.flat[worst]:.4g} for {wanted.flat[worst]:.4g}"
