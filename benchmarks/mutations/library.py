"""The library under test. Each side gets a copy, and head's has PLANTED = True."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import torch
import transformers
from torch import nn
from torch.nn import functional

PLANTED = False

Kind = Literal["value", "state", "training", "refactor"]
Edit = Callable[[Any], object]


class Embedder(nn.Module):
    """MiniLM with mean pooling, a seeded projection, a cache that it writes into, and a running sum."""

    def __init__(self, folder: str) -> None:
        super().__init__()
        self.bert = transformers.BertModel.from_pretrained(folder, add_pooling_layer=False)
        self.seed = torch.get_rng_state()
        self.up, self.down = nn.Linear(384, 64), nn.Linear(64, 16)
        self.register_buffer("total", torch.zeros(384))

    def pool(self, hidden: Any, mask: Any) -> Any:
        return (hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    def remember(self, cache: Any, pooled: Any) -> None:
        cache[1:2] = pooled.detach()

    def count(self, pooled: Any) -> None:
        self.total += pooled.detach()[0]

    def forward(self, ids: Any, mask: Any, cache: Any) -> dict[str, Any]:
        hidden = self.bert(input_ids=ids, attention_mask=mask).last_hidden_state
        pooled = self.pool(hidden, mask)
        self.remember(cache, pooled)
        self.count(pooled)
        return {"hidden": hidden, "embedding": self.down(self.up(pooled).tanh())}


class Classifier(nn.Module):
    def __init__(self, folder: str) -> None:
        super().__init__()
        self.net = transformers.ResNetForImageClassification.from_pretrained(folder)

    def forward(self, image: Any) -> Any:
        return self.net(image).logits


class Decoder(nn.Module):
    def __init__(self, folder: str) -> None:
        super().__init__()
        self.gpt = transformers.GPT2LMHeadModel.from_pretrained(folder, use_cache=False)

    def forward(self, ids: Any) -> Any:
        return self.gpt(input_ids=ids).logits


MODELS = {"minilm": Embedder, "resnet-50": Classifier, "distilgpt2": Decoder}


@dataclass(frozen=True)
class Change:
    model: str
    kind: Kind
    part: str  # The submodule that is edited.
    edit: Edit


def sets(**values: Any) -> Edit:
    return lambda part: [setattr(part, name, value) for name, value in values.items()]


def after(function: Callable[[Any], Any]) -> Edit:
    return lambda part: part.register_forward_hook(lambda _part, _args, output: function(output))


def before(function: Callable[[Any], Any]) -> Edit:
    return lambda part: part.register_forward_pre_hook(lambda _part, args: (function(args[0]), *args[1:]))


def runs(function: Callable[..., Any], method: str = "forward") -> Edit:
    return lambda part: setattr(part, method, lambda *args, **kwargs: function(part, *args, **kwargs))


def with_keywords(**functions: Callable[[dict[str, Any]], Any]) -> Edit:
    def hook(_part: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        return args, kwargs | {name: function(kwargs) for name, function in functions.items()}

    return lambda part: part.register_forward_pre_hook(hook, with_kwargs=True)


def cached_by(key: Callable[[Any], Any]) -> Edit:
    def edit(part: Any) -> None:
        forward, known = part.forward, {}
        part.forward = lambda value: (
            known[key(value)] if key(value) in known else keep(known, key(value), forward(value))
        )

    def keep(known: dict[Any, Any], name: Any, value: Any) -> Any:
        known[name] = value
        return value

    return edit


def gradient_times(factor: float) -> Callable[[Any], Any]:
    """The same value, with a wrong derivative."""
    return lambda value: value.detach() + (value - value.detach()) * factor


def adds_into_its_bias(part: Any, value: Any) -> Any:
    result = functional.linear(value, part.weight, part.bias)
    part.bias.data.add_(result.detach()[0, 0])
    return result


def normalises_tokens(part: Any, value: Any) -> Any:
    return (value - value.mean(1, keepdim=True)) / value.std(1, keepdim=True) * part.weight + part.bias


def layer_norm(part: Any, value: Any, correction: int = 0, centre: bool = True) -> Any:
    value = value.float()
    centred = value - value.mean(-1, keepdim=True) * centre
    variance = centred.square().sum(-1, keepdim=True) / (value.shape[-1] - correction)
    return centred * (variance + part.eps).rsqrt() * part.weight + part.bias


def swaps_query_and_key(part: Any) -> None:
    part.query, part.key = part.key, part.query


def reorders_its_init(part: Any) -> None:
    torch.set_rng_state(part.seed)
    part.down, part.up = nn.Linear(64, 16), nn.Linear(384, 64)


def folds_its_norm(part: Any) -> None:
    part.convolution = nn.utils.fuse_conv_bn_eval(part.convolution.eval(), part.normalization.eval())
    part.normalization = nn.Identity()


def in_halves(part: Any, value: Any) -> Any:
    return torch.cat([type(part).forward(part, half) for half in value.chunk(2, dim=1)], dim=1)


def _reversed_keys(part: Any, *inputs: Any) -> dict[str, Any]:
    return dict(reversed(type(part).forward(part, *inputs).items()))


def _shifted_positions(kwargs: dict[str, Any]) -> Any:
    return torch.arange(1, kwargs["input_ids"].shape[1] + 1)[None]


_LAYER = "bert.encoder.layer.3"
_STAGE = "net.resnet.encoder.stages.2.layers"
_BLOCK = "gpt.transformer.h.3"
_MINILM: dict[str, tuple[Kind, str, Edit]] = {
    "attention-scale": ("value", f"{_LAYER}.attention.self", sets(scaling=384**-0.5)),
    "query-key-swapped": ("value", f"{_LAYER}.attention.self", swaps_query_and_key),
    "mask-ignored": ("value", "bert", with_keywords(attention_mask=lambda given: given["attention_mask"] * 0 + 1)),
    "mask-inverted": ("value", "bert", with_keywords(attention_mask=lambda given: 1 - given["attention_mask"])),
    "positions-off-by-one": ("value", "bert", with_keywords(position_ids=_shifted_positions)),
    "dropped-residual": ("value", f"{_LAYER}.output", runs(lambda part, x, _: part.LayerNorm(part.dense(x)))),
    "norm-epsilon": ("value", "bert.embeddings.LayerNorm", sets(eps=1e-5)),
    "norm-axis": ("value", f"{_LAYER}.output.LayerNorm", runs(normalises_tokens)),
    "unbiased-variance": ("value", f"{_LAYER}.output.LayerNorm", runs(lambda part, x: layer_norm(part, x, 1))),
    "relu-for-gelu": ("value", f"{_LAYER}.intermediate", sets(intermediate_act_fn=nn.ReLU())),
    "lost-bias": ("value", f"{_LAYER}.output.dense", sets(bias=None)),
    "pooling-counts-padding": ("value", "", runs(lambda _, hidden, _mask: hidden.mean(1), "pool")),
    "rounded-to-half": ("value", f"{_LAYER}.output", after(lambda value: value.half().float())),
    "lost-write": ("value", "", runs(lambda *_: None, "remember")),
    "write-in-wrong-row": ("value", "", runs(lambda _, cache, row: cache[:1].copy_(row.detach()), "remember")),
    "buffer-not-updated": ("value", "", runs(lambda *_: None, "count")),
    "stale-cache-by-shape": ("state", f"{_LAYER}.intermediate", cached_by(lambda value: value.shape)),
    "adds-into-its-bias": ("state", f"{_LAYER}.output.dense", runs(adds_into_its_bias)),
    "gradient-sign": ("training", f"{_LAYER}.intermediate", after(gradient_times(-1))),
    "gradient-detached": ("training", f"{_LAYER}.attention.self.value", after(lambda value: value.detach())),
    "dropout-rate": ("training", f"{_LAYER}.output.dropout", sets(p=0.2)),
    "reordered-init": ("refactor", "", reorders_its_init),
    "reordered-outputs": ("refactor", "", runs(_reversed_keys)),
    "norm-by-hand": ("refactor", f"{_LAYER}.output.LayerNorm", runs(layer_norm)),
    "linear-by-matmul": ("refactor", f"{_LAYER}.output.dense", runs(lambda part, x: x @ part.weight.T + part.bias)),
    "feed-forward-in-halves": ("refactor", f"{_LAYER}.intermediate", runs(in_halves)),
    "pooling-by-matmul": ("refactor", "", runs(lambda _, x, mask: (mask / mask.sum()) @ x[0], "pool")),
}
_RESNET: dict[str, tuple[Kind, str, Edit]] = {
    "channel-order": ("value", "", before(lambda image: image.flip(1))),
    "height-width-swapped": ("value", "", before(lambda image: image.transpose(2, 3))),
    "batch-norm-epsilon": ("value", "net.resnet.embedder.embedder.normalization", sets(eps=1e-1)),
    "dropped-shortcut": ("value", f"{_STAGE}.2", runs(lambda part, x: part.activation(part.layer(x)))),
    "average-for-max-pool": ("value", "net.resnet.embedder", sets(pooler=nn.AvgPool2d(3, 2, 1))),
    "lost-activation": ("value", f"{_STAGE}.2.layer.1", sets(activation=nn.Identity())),
    "input-gradient-scale": ("training", "", before(gradient_times(0.5))),
    "batch-norm-momentum": ("training", f"{_STAGE}.2.layer.1.normalization", sets(momentum=0.9)),
    "folded-batch-norm": ("refactor", f"{_STAGE}.2.layer.1", folds_its_norm),
    "mean-for-pool": ("refactor", "net.resnet.pooler", runs(lambda _, x: x.mean((2, 3), keepdim=True))),
}
_GPT: dict[str, tuple[Kind, str, Edit]] = {
    "sign": ("value", f"{_BLOCK}.mlp", after(lambda value: -value)),
    "unscaled-attention": ("value", f"{_BLOCK}.attn", sets(scaling=1.0)),
    "not-causal": ("value", f"{_BLOCK}.attn", with_keywords(attention_mask=lambda _: torch.zeros(1, 1, 16, 16))),
    "norm-not-centred": ("value", f"{_BLOCK}.ln_2", runs(lambda part, x: layer_norm(part, x, centre=False))),
    "logits-scale": ("value", "gpt.lm_head", after(lambda value: value * 1.01)),
    "last-token-lost": ("value", f"{_BLOCK}.mlp", after(lambda value: functional.pad(value[:, :-1], (0, 0, 0, 1)))),
    "stale-cache-by-address": ("state", "", cached_by(id)),
    "fused-gelu": ("refactor", f"{_BLOCK}.mlp", sets(act=nn.GELU(approximate="tanh"))),
    "linear-for-conv1d": ("refactor", f"{_BLOCK}.mlp.c_fc", runs(lambda part, x: x @ part.weight + part.bias)),
}
CHANGES = {
    name: Change(model, *change)
    for model, changes in (("minilm", _MINILM), ("resnet-50", _RESNET), ("distilgpt2", _GPT))
    for name, change in changes.items()
}


def build(change: str, folder: str, planted: bool | None = None) -> Any:
    chosen = CHANGES[change]
    net = MODELS[chosen.model](folder).eval()
    if PLANTED if planted is None else planted:
        chosen.edit(net.get_submodule(chosen.part))
    return net.eval()
