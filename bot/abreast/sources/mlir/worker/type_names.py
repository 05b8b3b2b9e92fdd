"""MLIR's types, as it prints them."""

import re

from abreast.worker.tensors import SPELLINGS

_TENSOR = re.compile(r"(?:tensor<)?((?:(?:\d+|\?)x)*)(complex<f\d+>|\w+)(?:>|,.*|)")
_TORCH_TENSOR = re.compile(r"!torch\.v?tensor<\[([\d,?]*)\],(complex<f\d+>|\w+)>")
_OTHER_NAMES = SPELLINGS | {
    "complex<f32>": "c64",
    "complex<f64>": "c128",
    "index": "i64",
    "!torch.int": "i64",
    "!torch.float": "f64",
    "!torch.bool": "i1",
}


def shape_and_dtype(written: str) -> tuple[tuple[int | str, ...], str]:
    """A dynamic dimension is "". The dtype is empty if the type is no number and no tensor of a known rank."""
    found = _TORCH_TENSOR.fullmatch(written) or _TENSOR.fullmatch(written)
    if found is None:
        return (), _OTHER_NAMES.get(written, "")
    shape = tuple("" if size == "?" else int(size) for size in re.findall(r"\d+|\?", found[1]))
    return shape, _OTHER_NAMES.get(found[2], found[2])
