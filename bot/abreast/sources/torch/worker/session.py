"""An eager module with its inputs, and all that a call gives and changes. The PyTorch engine builds on it."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from abreast.sources.torch.worker import state
from abreast.sources.torch.worker.inputs import unwrapped
from abreast.sources.torch.worker.state import Slot, Snapshot
from abreast.sources.torch.worker.values import from_torch, outputs_of, seed_everything, to_torch
from abreast.worker import Session, Tensor


class ModuleSession(Session):
    def __init__(self, module: Any, given: Sequence[Tensor], seed: int, device: str = "cpu") -> None:
        self.module, self.device = module, device
        self._given, self._seed = given, seed
        self.inputs = self.placed(given)
        self._input_slots = [Slot(str(at), {at: value}, at) for at, value in enumerate(self.inputs)]
        self._fed = Snapshot(self._input_slots)
        self._loaded = Snapshot(state.slots_of(unwrapped(module)))
        self.result: Any = None
        self.reseed()

    def placed(self, given: Sequence[Tensor]) -> list[Any]:
        """The inputs on the device, in the layout that the model is to get."""
        return [to_torch(tensor).to(self.device) for tensor in given]

    def reseed(self, offset: int = 0) -> None:
        seed_everything(self._seed + offset)
        self._seeded = self._generators()

    def call(self) -> None:
        with torch.no_grad():
            self.result = self.module(*self.inputs)

    def finish(self) -> None:
        if self.device != "cpu":
            torch.cuda.synchronize()

    def outputs(self) -> list[Tensor]:
        return outputs_of(self.result)

    def feed(self, inputs: Sequence[Tensor]) -> None:
        """Into the same memory, so that a result which is cached by an input's address is found out."""
        self._fed.put_back()
        for value, new in zip(self.inputs, self.placed(inputs), strict=True):
            state.overwrite(value, state.memory_of(new))
        self._fed = Snapshot(self._input_slots)
        self.reseed(int(list(inputs) != list(self._given)))

    def written(self) -> list[Tensor]:
        return [from_torch(value) for value in self.inputs] if self._fed.changed() else []

    def buffers(self) -> list[Tensor]:
        found = []
        for slot in self._loaded.slots:
            if not slot.is_buffer:
                continue
            if state.is_dense(slot.value) and self._loaded.has_changed(slot):
                found.append(replace(from_torch(slot.value, slot.name), role="buffer"))
            else:
                found.append(Tensor("f32", (0,), b"", slot.name, "buffer"))
        return found

    def has_drawn(self) -> bool:
        return self._generators() != self._seeded

    def _generators(self) -> list[Any]:
        _, key, position, *_ = np.random.get_state()
        return [torch_generators(self.device), random.getstate(), np.asarray(key).tobytes(), position]

    def restore(self) -> None:
        """Put the inputs and the buffers back."""
        self._fed.put_back()
        self._loaded.put_back()
        self.finish()

    def restorer(self) -> Callable[[], None] | None:
        self.restore()
        self.call()
        inputs = self._fed.changed()
        steps = [self._fed.restorer(inputs)]
        held = self._changed_by_every_call(steps[0])
        if not inputs and not held:
            return None
        steps += [self._loaded.restorer(held), self.finish]

        def restore() -> None:
            for step in steps:
                step()

        return restore

    def _changed_by_every_call(self, restore_inputs: Callable[[], None]) -> list[Slot]:
        """A table that only the first call fills stays filled, as it does in use. A second call tells them apart."""
        changed = self._loaded.changed()
        if not changed:
            return []
        after_first = Snapshot(changed)
        written = [slot for slot in changed if not self._loaded.is_replaced(slot)]
        restore_inputs()
        self._loaded.restorer(written)()
        self.call()
        again = [slot for slot in written if self._loaded.has_changed(slot)]
        again += [slot for slot in changed if slot not in written and after_first.has_changed(slot)]
        after_first.restorer([slot for slot in changed if slot not in again])()
        return again


def torch_generators(device: str) -> list[bytes]:
    states = [torch.get_rng_state()]
    if device != "cpu":
        states.append(torch.cuda.get_rng_state())
    return [found.numpy().tobytes() for found in states]
