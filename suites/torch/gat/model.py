"""A graph attention network. The samples of a batch share one graph."""

import torch
from torch import nn

FEATURES, HEADS, WIDTH, CLASSES = 128, 8, 16, 40


class Attention(nn.Module):
    def __init__(self, before: int, heads: int, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(before, heads * width, bias=False)
        self.as_source = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, width)))
        self.as_target = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, width)))
        self.bias = nn.Parameter(torch.zeros(heads * width))

    def forward(self, nodes: torch.Tensor, source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        values = self.project(nodes).unflatten(-1, self.as_source.shape)
        sends, takes = (values * self.as_source).sum(-1), (values * self.as_target).sum(-1)
        scores = nn.functional.leaky_relu(sends.index_select(1, source) + takes.index_select(1, target), 0.2)
        # A softmax over each node's incoming edges.
        weights = (scores - scores.amax(1, keepdim=True).detach()).exp()
        weights = weights / torch.zeros_like(takes).index_add(1, target, weights).index_select(1, target)
        messages = values.index_select(1, source) * weights[..., None]
        return messages.new_zeros(values.shape).index_add(1, target, messages).flatten(2) + self.bias


class Gat(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.last = Attention(FEATURES, HEADS, WIDTH), Attention(HEADS * WIDTH, 1, CLASSES)

    def forward(self, nodes: torch.Tensor, edges: torch.Tensor) -> torch.Tensor:
        loops = torch.arange(nodes.shape[1], device=edges.device).expand(2, -1)
        source, target = torch.cat([edges, loops], dim=1)
        return self.last(nn.functional.elu(self.first(nodes, source, target)), source, target)
