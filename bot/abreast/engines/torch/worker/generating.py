"""A language model in PyTorch."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from abreast.engines.torch.worker.sessions import Inference
from abreast.sources.torch.worker.inputs import unwrapped
from abreast.sources.torch.worker.language import LanguageModel, Step
from abreast.worker import Tensor
from abreast.worker.generation import Generation


class Generating(Inference):
    def with_its_arguments(self, model: Callable[..., Any]) -> Callable[..., Any]:
        self._steps = LanguageModel(unwrapped(self.module), model)
        self._begin()
        return self._generate

    def _eager(self) -> Any:
        return self.with_its_arguments(unwrapped(self.module))

    def _begin(self) -> None:
        prompt, tokens = self.inputs
        self._tokens = [token.clone() for token in tokens.split(1, dim=1)]
        prefill = partial(self._waited, self._steps.prefill, prompt)
        self._generation = Generation(prefill, self._decode, len(self._tokens), self._model.phase, copy.deepcopy)

    def _decode(self, step: int, state: dict[str, Any]) -> Step:
        return self._waited(self._steps.decode, self._tokens[step], state)

    def _waited(self, step: Callable[..., Step], *arguments: Any) -> Step:
        found = step(*arguments)
        self.finish()  # In use, the next step has to wait for this one's token.
        return found

    def _generate(self, *_inputs: Any) -> Any:
        self._generation.call()

    def feed(self, inputs: Sequence[Tensor]) -> None:
        super().feed(inputs)
        self._begin()

    def returned(self) -> Any:
        with self._with_kernels():
            return {"logits": self._generation.logits()}

    def restorer(self) -> Callable[[], None] | None:
        restore = super().restorer()
        if self._model.phase != "decode":
            return restore

        def rewind() -> None:
            if restore:
                restore()
            self._generation.rewind()
            self.finish()

        return rewind
