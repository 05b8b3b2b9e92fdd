"""Llama's two phases. Each gives the next word's logits, and the keys and values that it adds to the cache."""

import torch
from torch import Tensor, nn
from transformers import DynamicCache, LlamaConfig, LlamaForCausalLM

TOY = {
    "vocab_size": 256,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.1,  # With the default, attention is so flat that a wrong mask would pass.
}


class Phase(nn.Module):
    def __init__(self, pretrained: str | None, dtype: str) -> None:
        super().__init__()
        kind = getattr(torch, dtype)
        if pretrained:
            self.model = LlamaForCausalLM.from_pretrained(pretrained, dtype=kind)
        else:
            self.model = LlamaForCausalLM(LlamaConfig(**TOY)).to(kind)

    def forward(self, ids: Tensor, keys: Tensor | None = None, values: Tensor | None = None) -> dict[str, Tensor]:
        """Keys and values are layers × batch × heads × words × width."""
        cache = DynamicCache()
        for layer in range(0 if keys is None else len(keys)):
            cache.update(keys[layer], values[layer], layer)
        logits = self.model(input_ids=ids, past_key_values=cache, use_cache=True, logits_to_keep=1).logits
        return {
            "logits": logits,
            "keys": torch.stack([layer.keys[:, :, -ids.shape[1] :] for layer in cache.layers]),
            "values": torch.stack([layer.values[:, :, -ids.shape[1] :] for layer in cache.layers]),
        }


def prefill(words: int, pretrained: str | None = None, dtype: str = "float32") -> tuple[nn.Module, list[Tensor]]:
    phase = Phase(pretrained, dtype)
    return phase, [torch.randint(phase.model.config.vocab_size, (1, words))]


def decode(words: int, pretrained: str | None = None, dtype: str = "float32") -> tuple[nn.Module, list[Tensor]]:
    """One more word, after a cache of `words`."""
    phase = Phase(pretrained, dtype)
    config = phase.model.config
    shape = (config.num_hidden_layers, 1, config.num_key_value_heads, words, config.head_dim)
    cached = [torch.randn(shape, dtype=phase.model.dtype) for _ in ("keys", "values")]
    return phase, [torch.randint(config.vocab_size, (1, 1)), *cached]
