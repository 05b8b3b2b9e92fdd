"""Flux's transformer, with its double-stream and single-stream blocks."""

import torch
from diffusers import FluxTransformer2DModel
from torch import Tensor, nn

TOY = {
    "in_channels": 16,
    "num_layers": 1,
    "num_single_layers": 1,
    "attention_head_dim": 16,
    "num_attention_heads": 2,
    "joint_attention_dim": 32,
    "pooled_projection_dim": 32,
    "axes_dims_rope": (4, 6, 6),
}


class Step(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, patches: Tensor, states: Tensor, pooled: Tensor, time: Tensor, patch_places: Tensor, word_places: Tensor
    ) -> Tensor:
        return self.model(patches, states, pooled, timestep=time, img_ids=patch_places, txt_ids=word_places).sample


def transformer(
    side: int, words: int, pretrained: str | None = None, dtype: str = "float32"
) -> tuple[nn.Module, list[Tensor]]:
    """The image has `side` × `side` patches."""
    kind = getattr(torch, dtype)
    if pretrained:
        model = FluxTransformer2DModel.from_pretrained(pretrained, torch_dtype=kind)
    else:
        model = FluxTransformer2DModel(**TOY)
    along = torch.arange(side, dtype=torch.float32)
    return Step(model.to(kind)), [
        torch.randn(1, side * side, model.config.in_channels, dtype=kind),
        torch.randn(1, words, model.config.joint_attention_dim, dtype=kind),
        torch.randn(1, model.config.pooled_projection_dim, dtype=kind),
        torch.tensor([0.5]),
        torch.cartesian_prod(torch.zeros(1), along, along),
        torch.zeros(words, 3),
    ]
