"""GraphSAGE with the mean as its aggregator. The samples of a batch share one graph."""

from itertools import pairwise

import torch
from torch import nn

WIDTHS = (128, 256, 256, 40)


class GraphSage(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.own = nn.ModuleList(nn.Linear(before, after, bias=False) for before, after in pairwise(WIDTHS))
        self.neighbours = nn.ModuleList(nn.Linear(before, after) for before, after in pairwise(WIDTHS))

    def forward(self, nodes: torch.Tensor, edges: torch.Tensor) -> torch.Tensor:
        source, target = edges
        degree = nodes.new_zeros(nodes.shape[1]).index_add(0, target, nodes.new_ones(len(target))).clamp(min=1)
        for depth, (own, neighbours) in enumerate(zip(self.own, self.neighbours, strict=True)):
            nodes = torch.relu(nodes) if depth else nodes
            total = torch.zeros_like(nodes).index_add(1, target, nodes.index_select(1, source))
            nodes = own(nodes) + neighbours(total / degree[:, None])
        return nodes
