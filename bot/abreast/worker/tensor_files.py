"""One tensor as a file that other tools read: numpy's format, or raw bytes for a type that numpy lacks."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from abreast.worker import narrow
from abreast.worker.tensors import TEXT, Tensor


def name_for(stem: str, tensor: Tensor) -> str:
    return f"{stem}.bin" if tensor.dtype in narrow.DTYPES else f"{stem}.npy"


def write(tensor: Tensor, folder: Path, stem: str) -> str:
    """Gives the file's name."""
    file = folder / name_for(stem, tensor)
    if file.suffix == ".bin":
        file.write_bytes(tensor.data)
    else:
        np.save(file, tensor.array().astype(str) if tensor.dtype == TEXT else tensor.array())
    return file.name


def read(file: Path, like: Tensor) -> Tensor:
    """Raw bytes have the dtype and the shape of `like`."""
    if file.suffix == ".bin":
        return replace(like, data=file.read_bytes())
    return Tensor.of(np.load(file), name=like.name)
