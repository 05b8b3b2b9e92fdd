"""Which of the inputs and of the model's own tensors are compared after a call."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from abreast.api.agreement.pairing import Pair, of_role, paired, title, with_renamed
from abreast.worker.tensors import Tensor


def pairs(got: Sequence[Tensor], right: Sequence[Tensor]) -> Iterator[Pair]:
    """Those that either call changed. A tensor that only one of the models has is that model's own affair."""
    yield from with_renamed(paired(of_role("input", got), of_role("input", right))).pairs
    yield from with_renamed(paired(of_role("argument", got), of_role("argument", right))).pairs
    ours, theirs = ({mask.name: mask for mask in of_role("changed", side)} for side in (got, right))
    buffers = with_renamed(paired(of_role("buffer", got), of_role("buffer", right)))
    for pair in (*buffers.pairs, *paired(of_role("attribute", got), of_role("attribute", right)).pairs):
        if masks := [mask for mask in (ours.get(pair.got.name), theirs.get(pair.right.name)) if mask]:
            yield _where_changed(pair, masks)


def lost_argument(got: Sequence[Tensor], right: Sequence[Tensor]) -> str | None:
    """A tensor that the call should have put into a container among its arguments. A trace shows no arguments."""
    own = of_role("argument", got)
    lost = with_renamed(paired(own, of_role("argument", right))).lost if own else {}
    return next((f"{title(position, tensor)} is missing." for position, tensor in lost.items()), None)


def _where_changed(pair: Pair, masks: Sequence[Tensor]) -> Pair:
    """The rest of a cache may never have been initialised, so it is taken as zeros on both sides."""
    got, right = pair.got, pair.right
    if not (got.data and right.data) or any(tensor.shape != right.shape for tensor in (got, *masks)):
        return pair
    changed = np.logical_or.reduce([mask.array() for mask in masks])

    def masked(tensor: Tensor) -> Tensor:
        values = tensor.array()
        return replace(tensor, data=Tensor.of(np.where(changed, values, np.zeros_like(values)), tensor.dtype).data)

    return Pair(pair.position, masked(got), masked(right))
