"""Copied into both checkouts: a pretrained model, with more work or a fault in one of its layers."""

from typing import Any

import torch
import transformers
from torch import nn

_NEGLIGIBLE = 1e-30


class Model(nn.Module):
    def __init__(self, model: Any, is_twice: bool) -> None:
        super().__init__()
        self.model, self.is_twice = model, is_twice

    def forward(self, given: Any) -> Any:
        found = self.model(given)[0]
        if self.is_twice:  # Another input, so that no compiler can merge the two.
            found = found + self.model(given.flip(-1))[0] * _NEGLIGIBLE
        return found


def build(folder: str, layer: str = "", repeats: int = 0, fault: str = "", twice: bool = False) -> Any:
    config = transformers.AutoConfig.from_pretrained(folder)
    config.use_cache = False
    model = getattr(transformers, config.architectures[0]).from_pretrained(folder, config=config)
    for weight in model.parameters():
        weight.data = weight.data.clone()
    whole = Model(model, twice)
    if layer:
        plant(whole.get_submodule(layer), repeats, fault)
    return whole


def plant(part: Any, repeats: int, fault: str) -> None:
    forward = part.forward

    def changed(value: Any) -> Any:
        found = forward(value)
        for number in range(repeats):
            found = found + forward(value * (number + 2)) * _NEGLIGIBLE
        return FAULTS[fault](found) if fault else found

    part.forward = changed


def _without_the_last_columns(value: Any) -> Any:
    return value * (torch.arange(value.shape[-1]) < value.shape[-1] * 15 // 16)


FAULTS = {
    "scale": lambda value: value * 1.05,
    "offset": lambda value: value + 0.02,
    "tail": _without_the_last_columns,
    "order": lambda value: value.roll(1, -1),
}
