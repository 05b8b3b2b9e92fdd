"""The tensors that a call may change, by whatever route, and how to put them back."""

import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch


@dataclass(frozen=True, eq=False)
class Slot:
    """A place that holds a tensor. A call may write into the tensor, or put another one there."""

    name: str
    table: MutableMapping[Any, Any]
    key: Any
    is_buffer: bool = False

    @property
    def value(self) -> Any:
        return self.table.get(self.key)


def slots_of(module: Any) -> Iterator[Slot]:
    """Its buffers, and the tensors that it keeps as plain attributes."""
    for prefix, part in module.named_modules():
        if isinstance(part, torch.jit.ScriptModule):  # Its tables are not Python's.
            for key, value in part.named_buffers(recurse=False):
                yield Slot(f"{prefix}.{key}".lstrip("."), {key: value}, key, is_buffer=True)
            continue
        for key in part._buffers:
            yield Slot(f"{prefix}.{key}".lstrip("."), part._buffers, key, is_buffer=True)
        for key, value in vars(part).items():
            if isinstance(value, torch.Tensor):
                yield Slot(f"{prefix}.{key}".lstrip("."), vars(part), key)


def is_dense(value: Any) -> bool:
    if type(value) not in (torch.Tensor, torch.nn.Parameter):
        return False
    return value.layout == torch.strided and not (value.is_quantized or value.is_meta or value.is_nested)


def memory_of(value: Any) -> Any:
    """All the bytes under a tensor. Looking at these finds the writes that PyTorch's version counter does not see."""
    return torch.empty(0, dtype=torch.uint8, device=value.device).set_(value.untyped_storage())


def _bytes_of(value: Any) -> Any:
    """`Tensor.numpy` would forbid resizing the tensor for good, and quantisation's observers resize theirs."""
    return np.from_dlpack(memory_of(value).cpu())


def overwrite(value: Any, memory: Any) -> None:
    memory_of(value)[: len(memory)].copy_(memory)
    if not value.is_inference():
        torch.autograd.graph.increment_version(value)


@dataclass(frozen=True)
class _Saved:
    value: Any
    alias: Any = None  # It keeps the memory, shape and strides that the value had.
    offset: int = 0
    size: int = 0
    checksum: int = 0


class Snapshot:
    """The contents go into a file, so that they add nothing to the peak memory of a model that changes none."""

    def __init__(self, slots: Iterable[Slot]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - It lasts as long as this does.
        self._saved = {slot: self._save(slot.value) for slot in slots}

    def _save(self, value: Any) -> _Saved:
        if not is_dense(value):
            return _Saved(value)
        memory, offset = _bytes_of(value), self._file.tell()
        self._file.write(memory)
        return _Saved(value, value.data, offset, len(memory), zlib.crc32(memory))

    @property
    def slots(self) -> list[Slot]:
        return list(self._saved)

    def is_replaced(self, slot: Slot) -> bool:
        return slot.value is not self._saved[slot].value

    def has_changed(self, slot: Slot) -> bool:
        saved = self._saved[slot]
        if self.is_replaced(slot) or saved.alias is None:
            return self.is_replaced(slot)
        if _layout(saved.value) != _layout(saved.alias):
            return True
        return zlib.crc32(_bytes_of(saved.value)) != saved.checksum

    def before(self, slot: Slot) -> Any:
        """The tensor as it was saved, or None if it had none."""
        saved = self._saved[slot]
        if saved.alias is None:
            return None
        layout = saved.alias.storage_offset(), saved.alias.shape, saved.alias.stride()
        return saved.alias.new_empty(0).set_(self._load(saved).untyped_storage(), *layout)

    def changed(self) -> list[Slot]:
        return [slot for slot in self._saved if self.has_changed(slot)]

    def restorer(self, slots: Sequence[Slot]) -> Callable[[], None]:
        contents = [(slot, self._saved[slot], self._load(self._saved[slot])) for slot in slots]

        def restore() -> None:
            for slot, saved, memory in contents:
                slot.table[slot.key] = saved.value
                if memory is not None:
                    if _layout(saved.value) != _layout(saved.alias):
                        saved.value.data = saved.alias
                    overwrite(saved.value, memory)

        return restore

    def put_back(self) -> None:
        self.restorer(self.changed())()

    def _load(self, saved: _Saved) -> Any:
        if saved.alias is None:
            return None
        memory = torch.empty(saved.size, dtype=torch.uint8)
        self._file.seek(saved.offset)
        self._file.readinto(memory.numpy())
        return memory.to(saved.alias.device)


def _layout(value: Any) -> tuple[Any, ...]:
    return value.data_ptr(), value.shape, value.stride(), value.dtype
