"""CLIP's text encoder."""

import torch
from torch import nn
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTextModelWithProjection

TOY = {
    "vocab_size": 256,
    "hidden_size": 32,
    "projection_dim": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "max_position_embeddings": 16,
    "bos_token_id": 0,
    "eos_token_id": 2,
}


def load(pretrained: str | None, dtype: str, projected: bool = False) -> nn.Module:
    kind = CLIPTextModelWithProjection if projected else CLIPTextModel
    return (kind.from_pretrained(pretrained) if pretrained else kind(CLIPTextConfig(**TOY))).to(getattr(torch, dtype))


def tokens(model: nn.Module, prompts: int) -> torch.Tensor:
    """The last word of the vocabulary ends each prompt."""
    ids = torch.randint(3, model.config.vocab_size - 1, (prompts, model.config.max_position_embeddings))
    ids[:, -3:] = model.config.vocab_size - 1
    return ids


class TextEncoder(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor) -> dict[str, torch.Tensor]:
        encoded = self.model(input_ids=ids)
        return {"states": encoded.last_hidden_state, "pooled": encoded.pooler_output}


def text_encoder(pretrained: str | None = None, dtype: str = "float32") -> tuple[nn.Module, list[torch.Tensor]]:
    model = load(pretrained, dtype)
    return TextEncoder(model), [tokens(model, 1)]
