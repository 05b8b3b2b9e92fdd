"""Inputs at another batch size, for every engine."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from abreast.api import InputError
from abreast.api.benchmark import AnyBenchmark
from abreast.schema.errors import suggestion
from abreast.schema.settings.model import MODEL_NAME, blamed_on
from abreast.schema.sizes import MAX_ELEMENTS
from abreast.worker import Tensor
from abreast.worker.declared import input_name


def at_batch_size(
    benchmark: AnyBenchmark, inputs: Sequence[Tensor], expected: Sequence[Tensor]
) -> tuple[list[Tensor], list[Tensor]]:
    """The samples of the inputs and of the expected outputs, repeated or cut to the variant's batch size."""
    size = benchmark.variant.batch_size
    assert size is not None
    with blamed_on("batched", benchmark.folder, benchmark.root):
        batched = _positions(benchmark.options.batched, inputs)
    if not batched or not all(position < len(inputs) and any(inputs[position].shape[:1]) for position in batched):
        raise InputError(
            f"{benchmark.folder / MODEL_NAME}: batch-size needs inputs that start with a batch dimension. "
            "List their names or positions in `batched`, or leave the model out of this target."
        )
    new_inputs, new_expected = list(inputs), list(expected)
    for position in batched:
        new_inputs[position] = _resized(inputs[position], size, vary=not expected)
    for position, tensor in enumerate(expected):
        if tensor.shape[:1] == inputs[batched[0]].shape[:1]:
            new_expected[position] = _resized(tensor, size, vary=False)
    return new_inputs, new_expected


def _positions(batched: Sequence[int | str] | None, inputs: Sequence[Tensor]) -> list[int]:
    """A sequence's name stands for all its tensors."""
    if batched is None:
        first = next((tensor.shape[:1] for tensor in inputs if tensor.shape), None)
        return [position for position, tensor in enumerate(inputs) if tensor.shape[:1] == first]
    positions = []
    for word in batched:
        if isinstance(word, int):
            positions.append(word)
            continue
        named = [position for position, tensor in enumerate(inputs) if word in (tensor.name, input_name(tensor))]
        if not named:
            names = {input_name(tensor) for tensor in inputs if tensor.name}
            fix = suggestion(word, names) if names else "Write `inputs` as a table, or give positions."
            raise InputError(f'there is no input "{word}". {fix}')
        positions += named
    return positions


def _resized(tensor: Tensor, size: int, vary: bool) -> Tensor:
    """With equal samples, code that mixed them up would pass. So each repeat is rotated, which keeps values valid."""
    samples = tensor.array()
    if math.prod(tensor.shape[1:]) * size > MAX_ELEMENTS:
        raise InputError(f"batch-size = {size} makes an input of more than {MAX_ELEMENTS} elements. Lower it.")
    turns = range(-(-size // len(samples)))
    repeats = [np.roll(samples, turn, axis=-1) if vary and samples.ndim > 1 else samples for turn in turns]
    resized = Tensor.of(np.concatenate(repeats)[:size], tensor.dtype)
    return replace(tensor, shape=resized.shape, data=resized.data)
