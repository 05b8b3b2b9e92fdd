"""The loop of a language model: a prefill, and then one decode step for each further token. Every engine uses it."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Generic, Literal, TypeVar

from abreast.worker.interface import Session
from abreast.worker.tensors import Tensor

Logits = TypeVar("Logits")
Cache = TypeVar("Cache")

Phase = Literal["prefill", "decode"]
"""The part of a generation that a call is to make. An exported model has a graph of each name."""


class Generation(Generic[Logits, Cache]):
    """One prompt's generation. With a `phase`, a call makes only that part of it."""

    def __init__(
        self,
        prefill: Callable[[], tuple[Logits, Cache]],
        decode: Callable[[int, Cache], tuple[Logits, Cache]],
        new_tokens: int,
        phase: Phase | None,
        copied: Callable[[Cache], Cache] = lambda cache: cache,
    ) -> None:
        """`decode` is told which new token to take. Both functions return once the device has finished.

        An engine whose steps write into the cache gives `copied`.
        """
        self._prefill, self._decode, self._copied = prefill, decode, copied
        self._steps, self._phase = range(new_tokens - 1), phase
        self._after_the_prompt: tuple[Logits, Cache] | None = None
        self._cache: list[Cache] = []  # It holds one if decoding can begin.
        self._logits: list[Logits] = []

    def call(self) -> None:
        if self._phase != "decode":
            self._logits, self._cache = [], []
            logits, cache = self._prefill()
            self._logits, self._cache = [logits], [cache]
            del cache  # It would outlive the step that replaces it.
        elif not self._cache:
            self.rewind()
        if self._phase != "prefill":
            self._finish()

    def _finish(self) -> None:
        cache = self._cache.pop()
        for step in self._steps:
            logits, cache = self._decode(step, cache)
            self._logits.append(logits)

    def rewind(self) -> None:
        """Back to the end of the prompt. Timing does this between the calls of the phase `decode`."""
        self._after_the_prompt = self._after_the_prompt or self._prefill()
        logits, cache = self._after_the_prompt
        self._logits, self._cache = [logits], [self._copied(cache)]

    def logits(self) -> list[Logits]:
        """Those of every step. A call that stopped after its prefill is first carried on to the end."""
        if self._cache:
            self._finish()
        return self._logits


def output_names(new_tokens: int) -> list[str]:
    return [f"logits.{step}" for step in range(new_tokens)]


class GraphSession(Session):
    """A model that was exported as two graphs. Its cache stays on the device from one step to the next.

    The prefill takes the prompt, and gives the logits and then every tensor of the cache. A decode step takes a token
    and those tensors. It gives the logits and the leading tensors, which are the ones that it changes.
    """

    def __init__(self, inputs: Sequence[Tensor], phase: Phase | None) -> None:
        self._phase = phase
        self.feed(inputs)

    @abstractmethod
    def upload(self, tensor: Tensor) -> Any: ...

    @abstractmethod
    def download(self, value: Any) -> Tensor: ...

    @abstractmethod
    def run(self, graph: Phase, given: Sequence[Any]) -> list[Any]:
        """It returns once the device has finished."""

    def feed(self, inputs: Sequence[Tensor]) -> None:
        prompt, new = self.upload(inputs[0]), inputs[1].array()
        tokens = [self.upload(Tensor.of(new[:, at : at + 1])) for at in range(new.shape[1])]

        def prefill() -> tuple[Any, list[Any]]:
            logits, *cache = self.run("prefill", [prompt])
            return logits, cache

        def decode(step: int, cache: list[Any]) -> tuple[Any, list[Any]]:
            logits, *changed = self.run("decode", [tokens[step], *cache])
            return logits, changed + cache[len(changed) :]

        self._generation = Generation(prefill, decode, len(tokens), self._phase)

    def call(self) -> None:
        self._generation.call()

    def outputs(self) -> list[Tensor]:
        logits = self._generation.logits()
        names = output_names(len(logits))
        return [replace(self.download(value), name=name) for value, name in zip(logits, names, strict=True)]

    def restorer(self) -> Callable[[], None] | None:
        return self._rewind if self._phase == "decode" else None

    def _rewind(self) -> None:
        self._generation.rewind()
