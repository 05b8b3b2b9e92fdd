"""An eager module with its inputs, and all that a call gives and changes. The PyTorch engine builds on it."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import torch

from abreast.sources.torch.worker import state
from abreast.sources.torch.worker.inputs import Adapter, Call, unwrapped
from abreast.sources.torch.worker.language import Generator
from abreast.sources.torch.worker.state import Slot, Snapshot
from abreast.sources.torch.worker.trees import is_container
from abreast.sources.torch.worker.values import from_torch, outputs_of, seed_everything, tensors_of, to_torch
from abreast.worker import Session, Tensor
from abreast.worker.tensors import Role

_BYTES_OF_UNCHANGED_TENSORS = 32 << 20  # They are kept in case the other side changes one.


class ModuleSession(Session):
    def __init__(self, module: Any, given: Sequence[Tensor], seed: int, device: str = "cpu") -> None:
        self.module, self.device = module, device
        self._given, self._seed = given, seed
        self.inputs = self.placed(given)
        self._input_slots = [Slot(str(at), {at: value}, at) for at, value in enumerate(self.inputs)]
        self._fed = Snapshot(self._input_slots)
        self._loaded = Snapshot(state.slots_of(unwrapped(module)))
        self._last_arguments: Call = (), {}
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
            self.result = self.with_its_arguments(unwrapped(self.module))(*self.inputs)

    def with_its_arguments(self, model: Callable[..., Any]) -> Callable[..., Any]:
        """The user's module, or a compiled form of it, as a function of the inputs alone."""
        if isinstance(self.module, Generator):
            return cast(Callable[..., Any], self.module)
        if not isinstance(self.module, Adapter):
            return model
        arrange = self.module.arrange

        def call(*inputs: Any) -> Any:
            args, kwargs = self._last_arguments = arrange(iter(inputs))
            return model(*args, **kwargs)

        return call

    def finish(self) -> None:
        if self.device != "cpu":
            torch.cuda.synchronize()

    def returned(self) -> Any:
        return self.result

    def outputs(self) -> list[Tensor]:
        return outputs_of(self.returned())

    def feed(self, inputs: Sequence[Tensor]) -> None:
        """Into the same memory, so that a result which is cached by an input's address is found out."""
        self._fed.put_back()
        for value, new in zip(self.inputs, self.placed(inputs), strict=True):
            state.overwrite(value, state.memory_of(new))
        self._fed = Snapshot(self._input_slots)
        self.reseed(int(list(inputs) != list(self._given)))

    def written(self) -> list[Tensor]:
        return [from_torch(value) for value in self.inputs] if self._fed.changed() else []

    def state(self) -> list[Tensor]:
        found = [replace(from_torch(leaf, name), role="argument") for name, leaf in self._in_containers()]
        known, room = {slot.name: slot for slot in self._loaded.slots}, _BYTES_OF_UNCHANGED_TENSORS
        for slot in state.slots_of(unwrapped(self.module)):
            if not state.is_dense(slot.value):
                continue
            role: Role = "buffer" if slot.is_buffer else "attribute"
            loaded = known.get(slot.name)
            if loaded is None or self._loaded.has_changed(loaded):
                where = _differs(slot.value, loaded and self._loaded.before(loaded))
                found.append(replace(from_torch(where, slot.name), role="changed"))
            elif (room := room - slot.value.nbytes) < 0:
                found.append(Tensor("f32", tuple(slot.value.shape), b"", slot.name, role))
                continue
            found.append(replace(from_torch(slot.value, slot.name), role=role))
        return found

    def _in_containers(self) -> list[tuple[str, Any]]:
        args, kwargs = self._last_arguments
        given = {**{str(position): value for position, value in enumerate(args)}, **kwargs}
        if all(isinstance(value, torch.Tensor) or not is_container(value) for value in given.values()):
            return []
        return tensors_of(given)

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


def _differs(value: Any, before: Any) -> Any:
    if before is None or (before.shape, before.dtype) != (value.shape, value.dtype):
        return torch.tensor(True)
    return (value != before) & ~(value.isnan() & before.isnan())


def torch_generators(device: str) -> list[bytes]:
    states = [torch.get_rng_state()]
    if device != "cpu":
        states.append(torch.cuda.get_rng_state())
    return [found.numpy().tobytes() for found in states]
