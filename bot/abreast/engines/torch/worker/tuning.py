"""Precision and memory format, and proof that they took effect."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

from abreast.engines.torch.worker.recorder import Watch, computes, tensors_in

AUTOCAST = {"bf16": torch.bfloat16, "fp16": torch.float16}

_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def autocast(precision: str, device: str, keep_casts: bool) -> AbstractContextManager[Any]:
    if precision not in AUTOCAST:
        return nullcontext()
    context: AbstractContextManager[Any] = torch.autocast(device, AUTOCAST[precision], cache_enabled=keep_casts)
    return context


def narrow_recurrent_inputs(module: Any, precision: str) -> None:
    """An LSTM chooses oneDNN by its input's dtype, before autocast. On a CPU without the narrow type, that fails."""

    def narrow(_part: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
        return (args[0].to(AUTOCAST[precision]), *args[1:]) if args else args

    for part in module.modules():
        if isinstance(part, torch.nn.LSTM):
            part.register_forward_pre_hook(narrow)


def quantised(module: Any) -> tuple[Any, int]:
    """int8 weights, and activations quantised on each call, which needs no data to calibrate on.

    It also gives the percentage of the weights that it has quantised.
    """
    layers = {torch.nn.Linear, torch.nn.LSTM, torch.nn.GRU}
    before = _weights(module)
    with warnings.catch_warnings(action="ignore"):  # torch.ao is deprecated, and its successor is not in torch.
        # The holder lets a model that is itself one such layer be replaced.
        module = torch.ao.quantization.quantize_dynamic(torch.nn.Sequential(module), layers, torch.qint8, inplace=True)
    return module[0], round(100 * (before - _weights(module)) / max(before, 1))


def _weights(module: Any) -> int:
    """A quantised layer has no parameters. One that two layers share counts for both."""
    found = module.named_parameters(remove_duplicate=False)
    return sum(weight.numel() for _, weight in found if not torch.nn.parameter.is_lazy(weight))


def to_channels_last(values: Sequence[Any]) -> None:
    for value in values:
        if value.dim() in _CHANNELS_LAST:
            value.data = value.data.to(memory_format=_CHANNELS_LAST[value.dim()])


def count_operators(run: Callable[[], object], precision: str) -> dict[str, int]:
    """How many of the operators that `run` calls show each option: "all", "precision" and "channels-last"."""
    counts = {"all": 0, "precision": 0, "channels-last": 0}

    def count(operator: Any, result: Any) -> None:
        if computes(operator) and operator is not torch.ops.aten._to_copy.default:
            made = tensors_in(result)
            is_narrow = any(leaf.dtype == AUTOCAST.get(precision) for leaf in made)
            counts["all"] += 1
            counts["precision"] += "quantized" in operator.name() if precision == "int8" else is_narrow
            counts["channels-last"] += any(map(_is_channels_last, made))

    with Watch(count):
        run()
    return counts


def _is_channels_last(value: Any) -> bool:
    form = _CHANNELS_LAST.get(value.dim())
    return form is not None and value.is_contiguous(memory_format=form) and not value.is_contiguous()
