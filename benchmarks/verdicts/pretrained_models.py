"""Copied into both checkouts: pretrained models, and real work to plant beside them."""

from typing import Any

import transformers
from torch import nn

WIDTH = 256


class Ballast(nn.Module):
    """So many layers on 64 rows. They share a weight, so that a model's weights keep their place in the caches."""

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.layers, self.linear = layers, nn.Linear(WIDTH, WIDTH)

    def forward(self, rows: Any) -> Any:
        for _ in range(self.layers):
            rows = (self.linear(rows) * 2).relu()
        return rows


class WithBallast(nn.Module):
    def __init__(self, model: Any, layers: int) -> None:
        super().__init__()
        self.model, self.ballast = model, Ballast(layers)

    def forward(self, given: Any, rows: Any) -> dict[str, Any]:
        """The ballast has an output of its own, so that no compiler can drop it."""
        outputs = {"model": self.model(given)[0]}
        if self.ballast.layers:
            outputs["ballast"] = self.ballast(rows)
        return outputs


def build(folder: str, layers: int) -> Any:
    config = transformers.AutoConfig.from_pretrained(folder)
    config.use_cache = False
    model = getattr(transformers, config.architectures[0]).from_pretrained(folder, config=config)
    for weight in model.parameters():  # As abreast does for a `huggingface` model, which else maps its file.
        weight.data = weight.data.clone()
    return WithBallast(model, layers)
