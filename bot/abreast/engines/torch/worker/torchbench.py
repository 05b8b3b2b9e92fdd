"""A model of TorchBench, which brings its own inputs, loss and optimiser."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from torch.optim.optimizer import register_optimizer_step_pre_hook

from abreast.engines.torch.worker import tuning
from abreast.engines.torch.worker.sessions import Inference
from abreast.sources.torch.worker.values import from_torch, tensors_of
from abreast.sources.torchbench.worker.instance import not_implemented_as_a_skip
from abreast.worker import Tensor


class OwnTest(Inference):
    def _enter_mode(self) -> None:
        """A model that needs gradients to infer turns them on itself."""
        self._trains, self._stepped = self._model.mode == "training", dict[Any, Any]()
        if self._trains:
            register_optimizer_step_pre_hook(self._keep_gradients)
        else:
            super()._enter_mode()

    def _keep_gradients(self, optimiser: Any, *_call: Any) -> None:
        """A model may drop them after its step."""
        for group in optimiser.param_groups:
            self._stepped |= {weight: weight.grad for weight in group["params"] if weight.grad is not None}

    def _to_compile(self) -> Any:
        with not_implemented_as_a_skip():
            return self.module.instance[0].get_module()[0]

    def with_its_arguments(self, model: Callable[..., Any]) -> Callable[..., Any]:
        if model is not self.module:
            with not_implemented_as_a_skip():
                self.module.instance[0].set_module(model)
        return self._invoke

    def _invoke(self) -> Any:
        if not self._trains:
            return self.module()
        self._stepped = {}
        with tuning.autocast(self._model.precision, self.device, keep_casts=False):
            return self.module()

    def _eager(self) -> Any:
        return self._invoke

    def _gradients(self) -> dict[str, Any]:
        if not self._trains:
            return {}
        names = {weight: name for name, weight in self.module.named_parameters()}
        found = {weight: weight.grad for weight in names if weight.grad is not None} | self._stepped
        return {names.get(weight, f"weight {at}"): gradient for at, (weight, gradient) in enumerate(found.items())}

    def outputs(self) -> list[Tensor]:
        gradients = [replace(from_torch(value, name), role="gradient") for name, value in self._gradients().items()]
        return super().outputs() + gradients

    def _computed(self) -> list[Any]:
        return [*(leaf for _, leaf in tensors_of(self.result)), *self.module.parameters()]

    def _proof_of_mode(self) -> str:
        if self._trains:
            return f"its own train(), with gradients for {len(self._gradients())} tensors"
        return "its own eval()"
