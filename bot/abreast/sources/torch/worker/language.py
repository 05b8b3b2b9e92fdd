"""Calling a language model that takes and gives its key-value cache as those of transformers do."""

import inspect
from collections.abc import Callable
from typing import Any

import torch

from abreast.sources.torch.worker.inputs import Wrapper, unwrapped
from abreast.sources.torch.worker.tasks import Generates
from abreast.worker import TaskError
from abreast.worker.recipe import Examples

Step = tuple[Any, dict[str, Any]]
"""The next token's logits, and all that the following step needs."""

_CACHE_KEYWORDS = ("cache", "past_key_values", "cache_params")


class LanguageModel:
    def __init__(self, model: Any, run: Callable[..., Any] | None = None) -> None:
        """`run` stands in for the model's own call, as a compiled form of it does."""
        self._run, config = run or model, getattr(model, "config", None)
        taken = inspect.signature(model.forward).parameters
        self._cache_keyword = next((name for name in _CACHE_KEYWORDS if name in taken), "past_key_values")
        self._only_the_last = {"logits_to_keep": 1} if "logits_to_keep" in taken else {}
        self._use_cache = bool(getattr(config, "use_cache", True))
        self._first_token = None
        if getattr(config, "is_encoder_decoder", False):
            self._first_token = getattr(config, "decoder_start_token_id", None)
            if self._first_token is None:
                raise TaskError("The model's config has no decoder_start_token_id. Give it in `args`.")

    def without_a_cache(self, prompt: Any, tokens: Any) -> list[Any]:
        """The logits of every step from one pass over the whole text, which no fault of a cache can reach."""
        if self._first_token is None:
            result = self._run(torch.cat([prompt, tokens[:, :-1]], 1), use_cache=False)
        else:
            so_far = torch.cat([self._start(prompt), tokens[:, :-1]], 1)
            result = self._run(prompt, decoder_input_ids=so_far, use_cache=False)
        return list(_logits(result)[:, -tokens.shape[1] :].unbind(1))

    def prefill(self, prompt: Any, cache: Any = None) -> Step:
        """With no `cache`, the model makes its own."""
        keywords = self._keywords(cache)
        if self._first_token is None:
            return self._step(self._run(prompt, **keywords), prompt, {})
        start = self._start(prompt)
        result = self._run(prompt, decoder_input_ids=start, **keywords)
        encoded = result[-1] if isinstance(result, tuple) else result.encoder_last_hidden_state
        return self._step(result, start, {"encoded": encoded})

    def decode(self, token: Any, state: dict[str, Any]) -> Step:
        if "text" in state:
            token = torch.cat([state["text"], token], 1)
        keywords = self._keywords(state.get("cache"))
        if self._first_token is None:
            return self._step(self._run(token, **keywords), token, {})
        result = self._run(encoder_outputs=(state["encoded"],), decoder_input_ids=token, **keywords)
        return self._step(result, token, {"encoded": state["encoded"]})

    def _keywords(self, cache: Any) -> dict[str, Any]:
        return {self._cache_keyword: cache, "use_cache": self._use_cache, **self._only_the_last}

    def _start(self, prompt: Any) -> Any:
        return torch.full((prompt.shape[0], 1), self._first_token, device=prompt.device)

    def _step(self, result: Any, text: Any, kept: dict[str, Any]) -> Step:
        """A model that gives no cache gets the whole text again, as it does from `generate` of transformers."""
        logits = _logits(result)[:, -1]
        gives_more = not isinstance(result, torch.Tensor) and len(result) > 1
        if self._use_cache and gives_more and result[1] is not None:
            return logits, {"cache": result[1], **kept}
        return logits, {"text": text, **kept}

    def greedy_tokens(self, prompt: Any, count: int) -> Any:
        logits, state = self.prefill(prompt)
        tokens = [logits.argmax(-1, keepdim=True)]
        while len(tokens) < count:
            logits, state = self.decode(tokens[-1], state)
            tokens.append(logits.argmax(-1, keepdim=True))
        return torch.cat(tokens, 1)


def _logits(result: Any) -> Any:
    logits = result if isinstance(result, torch.Tensor) else result[0]
    if not isinstance(logits, torch.Tensor) or logits.dim() != 3:
        raise TaskError("To generate, a model must return its logits first, as batch × tokens × vocabulary.")
    return logits


class Generator(Wrapper):
    """As a module it is the reference. An engine takes its steps from `LanguageModel`."""

    def forward(self, prompt: Any, tokens: Any) -> dict[str, Any]:
        return {"logits": LanguageModel(self.model).without_a_cache(prompt, tokens)}


def build(recipe: Generates, module: Any, examples: Examples | None) -> tuple[Generator, Examples | None]:
    """Its one example input is the prompt."""
    model = unwrapped(module)
    if hasattr(model, "can_generate") and not model.can_generate():
        raise TaskError(f'{type(model).__name__} has no head for text. Remove task = "generate", or use another model.')
    if recipe.prompt is None and recipe.prompt_length is None:
        if examples:
            _, prompt = examples[0]
            examples = [("prompt", prompt)]
        return Generator(model).eval(), examples
    if (taken := getattr(model, "main_input_name", "input_ids")) != "input_ids":
        raise TaskError(f"The model takes {taken}, and no text. Remove `prompt` and `prompt-length`.")
    return Generator(model).eval(), [("prompt", _prompt(recipe, model))]


def _prompt(recipe: Generates, model: Any) -> Any:
    if recipe.prompt is not None:
        from tokenizers import Tokenizer

        assert recipe.tokenizer is not None
        return torch.tensor([Tokenizer.from_file(str(recipe.tokenizer.path)).encode(recipe.prompt).ids])
    table = next((part for part in model.modules() if isinstance(part, torch.nn.Embedding)), None)
    words = getattr(getattr(model, "config", None), "vocab_size", None) or getattr(table, "num_embeddings", None)
    if words is None:
        raise TaskError('The size of the vocabulary is unknown. Give the prompt as in `inputs = ["1x32xi64=0..999"]`.')
    return torch.randint(words, (1, recipe.prompt_length), generator=torch.Generator().manual_seed(recipe.seed))


def refuse_a_text_too_long(model: Any, prompt: Any, new_tokens: int) -> None:
    config = getattr(model, "config", None)
    length, most = prompt.shape[1] + new_tokens - 1, getattr(config, "max_position_embeddings", None)
    if getattr(config, "is_encoder_decoder", False):
        length, most = new_tokens, getattr(config, "max_target_positions", most)
    if most and length > most:
        raise TaskError(f"The text has {length} tokens, and the model {most} positions. Shorten it, or `new-tokens`.")
