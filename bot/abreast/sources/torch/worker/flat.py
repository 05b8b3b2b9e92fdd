"""A module whose outputs are one flat tuple, so that every engine orders them as the reference does."""

from typing import Any

import torch

from abreast.sources.torch.worker.values import leaves


class Flat(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, module: Any) -> None:
        super().__init__()
        self.module = module
        self.eval()

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        return tuple(leaf for _, leaf in leaves(self.module(*inputs)))
