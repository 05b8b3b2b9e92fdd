"""The graphs to export for a model: its one call or, for a language model, those that `GraphSession` describes."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from abreast.sources.torch.worker import trees
from abreast.sources.torch.worker.flat import Flat
from abreast.sources.torch.worker.inputs import Wrapper
from abreast.sources.torch.worker.language import Generator, LanguageModel
from abreast.worker import generation

MAIN = "main"


@dataclass(frozen=True)
class Graph:
    module: Any
    inputs: tuple[Any, ...]
    growing: Sequence[Sequence[int]] = ()  # For each input: its dimensions that differ from call to call.
    names: list[str] = field(default_factory=list)  # Of the model's outputs. An export fills it.

    def flat(self) -> Flat:
        return Flat(self.module, self.names)

    def dynamic_shapes(self) -> Any:
        dynamic = tuple(dict.fromkeys(dims, torch.export.Dim.DYNAMIC) or None for dims in self.growing)
        return (dynamic,) if any(dynamic) else None


def graphs_of(module: Any, inputs: tuple[Any, ...]) -> dict[str, Graph]:
    if not isinstance(module, Generator):
        return {MAIN: Graph(module, inputs)}
    prompt, tokens = inputs
    steps, token = LanguageModel(module.model), tokens[:, :1].clone()
    with torch.no_grad():
        empty = _cache_to_start_with(steps, prompt)
        _, state = steps.prefill(prompt, copy.deepcopy(empty))
        before = _tensors(state)
        contents = [tensor.clone() for tensor in before]
        _, state = steps.decode(token, state)
    # The example is the state after a step, since an export takes a size of 1 to be constant.
    rebuild, after = trees.template(state, "state", []), _tensors(state)
    changed = [at for at, new in enumerate(after) if new is not before[at] or not torch.equal(new, contents[at])]
    order = [*changed, *(at for at in range(len(after)) if at not in changed)]
    growing = [[dim for dim, size in enumerate(after[at].shape) if size != before[at].shape[dim]] for at in order]
    example = (token, *(after[at].clone() for at in order))
    return {
        "prefill": Graph(_Prefill(module.model, empty, order), (prompt,)),
        "decode": Graph(_Decode(module.model, rebuild, order, changed), example, [[], *growing]),
    }


def output_names(graphs: dict[str, Graph], inputs: tuple[Any, ...]) -> list[str]:
    """After their export."""
    return graphs[MAIN].names if MAIN in graphs else generation.output_names(inputs[1].shape[1])


def _cache_to_start_with(steps: LanguageModel, prompt: Any) -> Any:
    """A sliding window counts its tokens in Python, which an export would freeze. The mask alone has its effect."""
    cache = steps.prefill(prompt)[1].get("cache")
    return type(cache)() if any(getattr(cache, "is_sliding", ())) else None


def _tensors(state: dict[str, Any]) -> list[Any]:
    found: list[tuple[str, Any]] = []
    trees.template(state, "state", found)
    return [tensor for _, tensor in found]


class _Prefill(Wrapper):
    def __init__(self, model: Any, empty: Any, order: Sequence[int]) -> None:
        super().__init__(model)
        self._empty, self._order = empty, order

    def forward(self, prompt: Any) -> tuple[Any, ...]:
        logits, state = LanguageModel(self.model).prefill(prompt, copy.deepcopy(self._empty))
        found = _tensors(state)
        return logits, *(found[at] for at in self._order)


class _Decode(Wrapper):
    def __init__(self, model: Any, rebuild: trees.Rebuild, order: Sequence[int], changed: Sequence[int]) -> None:
        super().__init__(model)
        self._rebuild, self._order, self._changed = rebuild, order, changed

    def forward(self, token: Any, *given: Any) -> tuple[Any, ...]:
        by_position = dict(zip(self._order, given, strict=True))
        state = self._rebuild(iter([by_position[at] for at in range(len(given))]))
        logits, state = LanguageModel(self.model).decode(token, state)
        found = _tensors(state)
        return logits, *(found[at] for at in self._changed)
