"""Inputs from an argument string, and inputs at another batch size. Both hold for every engine."""

from collections.abc import Mapping, Sequence

import numpy as np

from abreast.schema.errors import InputError
from abreast.suite.argument_strings import parse_arguments
from abreast.suite.benchmark import Benchmark
from abreast.suite.find import MODEL_NAME
from abreast.suite.sizes import MAX_ELEMENTS
from abreast.worker.arguments import Template
from abreast.worker.tensors import Tensor


def template_of(benchmark: Benchmark) -> Template | None:
    text, place = benchmark.options.arguments, f"{benchmark.folder / MODEL_NAME}: arguments"
    if text is not None and benchmark.source not in ("torch", "operator"):
        raise InputError(f"{place}: only a `torch` model or an `operator` takes them. Use `inputs`.")
    if text is None and benchmark.source == "operator":
        raise InputError(f'{place}: an operator needs them. Add arguments = "([T([2, 3], f32)], {{}})".')
    return None if text is None else parse_arguments(text, place)


def at_batch_size(benchmark: Benchmark, given: Mapping[str, Sequence[Tensor]]) -> dict[str, list[Tensor]]:
    """The samples of "inputs", and of "expected" if it is there, repeated or cut to the variant's batch size."""
    inputs, expected = given["inputs"], given.get("expected", [])
    size, places = benchmark.variant.batch_size, benchmark.options.batched
    assert size is not None
    origin = benchmark.folder / MODEL_NAME
    if places is None:
        first = next((tensor.shape[:1] for tensor in inputs if tensor.shape), None)
        places = [at for at, tensor in enumerate(inputs) if tensor.shape[:1] == first]
    if not places or not all(at < len(inputs) and inputs[at].shape and inputs[at].shape[0] for at in places):
        raise InputError(
            f"{origin}: batch-size needs inputs that start with a batch dimension. "
            "List their positions in `batched`, or leave the model out of this target."
        )
    before = inputs[places[0]].shape[:1]
    resized = {
        "inputs": [_resized(one, size, vary=not expected) if at in places else one for at, one in enumerate(inputs)],
        "expected": [_resized(one, size, vary=False) if one.shape[:1] == before else one for one in expected],
    }
    return {key: resized[key] for key in given}


def _resized(tensor: Tensor, size: int, vary: bool) -> Tensor:
    """With equal samples, code that mixed them up would pass. So each repeat is rotated, which keeps values valid."""
    samples = tensor.array()
    if samples[0].size * size > MAX_ELEMENTS:
        raise InputError(f"batch-size = {size} makes an input of more than {MAX_ELEMENTS} elements. Lower it.")
    turns = range(-(-size // len(samples)))
    repeats = [np.roll(samples, turn, axis=-1) if vary and samples.ndim > 1 else samples for turn in turns]
    return Tensor.of(np.concatenate(repeats)[:size], tensor.dtype, tensor.name)
