"""Which tensor is compared with which."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from abreast.worker.tensors import Role, Tensor

_LONGEST_NAME = 56  # The comment has room for 160 characters, and they must reach how far off the tensor is.


@dataclass(frozen=True)
class Pair:
    position: int  # Among the right tensors of its role.
    got: Tensor
    right: Tensor

    @property
    def title(self) -> str:
        return title(self.position, self.right if self.right.name else self.got)


@dataclass(frozen=True)
class Paired:
    pairs: list[Pair]
    lost: dict[int, Tensor]  # By position.
    added: dict[int, Tensor]


def paired(got: Sequence[Tensor], right: Sequence[Tensor]) -> Paired:
    """By name if both have names, and else by position."""
    by_name = any(tensor.name for tensor in got) and any(tensor.name for tensor in right)
    unclaimed = {key: position for position, key in enumerate(_keys(got, by_name))}
    pairs, lost = [], {}
    for position, key in enumerate(_keys(right, by_name)):
        if key in unclaimed:
            pairs.append(Pair(position, got[unclaimed.pop(key)], right[position]))
        else:
            lost[position] = right[position]
    added = {position: got[position] for position in unclaimed.values()}
    for position in lost.keys() & added.keys():  # A tuple may have become a named one, or the reverse.
        if not (lost[position].name and added[position].name):
            pairs.append(Pair(position, added.pop(position), lost.pop(position)))
    return Paired(pairs, lost, added)


def of_role(role: Role, tensors: Sequence[Tensor]) -> list[Tensor]:
    return [tensor for tensor in tensors if tensor.role == role]


def with_renamed(found: Paired) -> Paired:
    """A model's inner names are its own affair. Those left over are paired in order, if their shapes are alike."""
    if [tensor.shape for tensor in found.lost.values()] != [tensor.shape for tensor in found.added.values()]:
        return found
    renamed = zip(found.lost.items(), found.added.values(), strict=True)
    return Paired([*found.pairs, *(Pair(position, got, right) for (position, right), got in renamed)], {}, {})


def _keys(tensors: Sequence[Tensor], by_name: bool) -> list[tuple[str, int]]:
    seen: Counter[str] = Counter()
    keys = []
    for tensor in tensors:
        name = tensor.name if by_name else ""
        keys.append((name, seen[name]))
        seen[name] += 1
    return keys


def title(position: int, tensor: Tensor) -> str:
    name = tensor.name
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME // 2]}…{name[-_LONGEST_NAME // 2 :]}"
    if tensor.role == "gradient":
        return f"The gradient of {name}"
    if tensor.role != "output":
        return f"{tensor.role.capitalize()} {name} after the call"
    if name:
        return f"Output {position} ({name})"
    return f"Output {position}"


def place(flat: Any, shape: Sequence[int]) -> list[int]:
    return [int(index) for index in np.unravel_index(flat, tuple(shape))]
