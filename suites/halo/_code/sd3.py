"""Stable Diffusion 3's multimodal diffusion transformer."""

import torch
from diffusers import SD3Transformer2DModel
from torch import Tensor, nn

TOY = {
    "sample_size": 8,
    "in_channels": 4,
    "out_channels": 4,
    "num_layers": 2,
    "attention_head_dim": 16,
    "num_attention_heads": 2,
    "joint_attention_dim": 32,
    "caption_projection_dim": 32,
    "pooled_projection_dim": 32,
    "pos_embed_max_size": 8,
}


class Step(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, latents: Tensor, states: Tensor, pooled: Tensor, time: Tensor) -> Tensor:
        return self.model(latents, encoder_hidden_states=states, pooled_projections=pooled, timestep=time).sample


def mmdit(words: int, pretrained: str | None = None, dtype: str = "float32") -> tuple[nn.Module, list[Tensor]]:
    kind = getattr(torch, dtype)
    if pretrained:
        model = SD3Transformer2DModel.from_pretrained(pretrained, torch_dtype=kind)
    else:
        model = SD3Transformer2DModel(**TOY)
    config = model.config
    return Step(model.to(kind)), [
        torch.randn(1, config.in_channels, config.sample_size, config.sample_size, dtype=kind),
        torch.randn(1, words, config.joint_attention_dim, dtype=kind),
        torch.randn(1, config.pooled_projection_dim, dtype=kind),
        torch.tensor([500.0]),
    ]
