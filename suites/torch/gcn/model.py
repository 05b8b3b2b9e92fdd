"""A graph convolutional network. The samples of a batch share one graph."""

from itertools import pairwise

import torch
from torch import nn

WIDTHS = (128, 256, 256, 40)


class Gcn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(before, after, bias=False) for before, after in pairwise(WIDTHS))
        self.biases = nn.ParameterList(torch.zeros(width) for width in WIDTHS[1:])

    def forward(self, nodes: torch.Tensor, edges: torch.Tensor) -> torch.Tensor:
        source, target = edges
        # Each node is its own neighbour too.
        scale = nodes.new_ones(nodes.shape[1]).index_add(0, target, nodes.new_ones(len(target))).rsqrt()[:, None]
        for depth, (layer, bias) in enumerate(zip(self.layers, self.biases, strict=True)):
            sent = layer(torch.relu(nodes) if depth else nodes) * scale
            nodes = sent.index_add(1, target, sent.index_select(1, source)) * scale + bias
        return nodes
