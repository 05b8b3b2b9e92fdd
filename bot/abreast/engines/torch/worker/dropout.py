"""Turning dropout off, for a check between two runs that cannot draw the same masks."""

from collections.abc import Callable
from typing import Any

import torch

from abreast.sources.torch.worker.session import torch_generators


def turn_off(module: Any, call: Callable[[], object], device: str) -> None:
    """Each submodule that itself draws random numbers is told that it is not training. Names play no part."""
    quiet: set[Any] = set()
    # A layer that was dropped whole in one call shows its own draws only in the next.
    while drawing := _drawing(module, call, device) - quiet:
        quiet |= drawing
        for part in drawing:
            if isinstance(part, torch.nn.RNNBase):  # cuDNN has no backward pass outside training.
                part.dropout = 0.0
            else:
                part.training = False


def _drawing(module: Any, call: Callable[[], object], device: str) -> set[Any]:
    found: set[Any] = set()
    running: list[Any] = []
    last = torch_generators(device)

    def look() -> None:
        nonlocal last
        now = torch_generators(device)
        if now != last and running:
            found.add(running[-1])
        last = now

    def enter(part: Any, _args: Any) -> None:
        look()
        running.append(part)

    def leave(*_call: Any) -> None:
        look()
        running.pop()

    hooks = []
    for part in module.modules():
        if not isinstance(part, torch.jit.ScriptModule):
            hooks += [part.register_forward_pre_hook(enter), part.register_forward_hook(leave)]
    call()
    for hook in hooks:
        hook.remove()
    return found
