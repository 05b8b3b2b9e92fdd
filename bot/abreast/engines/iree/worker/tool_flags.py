"""Weights and inputs as IREE's own tools take them. This imports none of IREE."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from abreast.engines.iree.worker import signature
from abreast.worker import Artifact
from abreast.worker.tensors import TEXT, Tensor

_FOR_THE_TOOLS = {"c64": "cf64", "c128": "cf128"}


def of_weights(weights: Mapping[str, Sequence[Artifact]], place: Callable[[Path], str] = str) -> list[str]:
    """By scope. `place` says what to write for each file."""
    flags = []
    for scope, archives in weights.items():
        prefix = f"--parameters={scope}=" if scope else "--parameters="
        flags += [prefix + place(archive.path) for archive in archives]
    return flags


def of_inputs(inputs: Sequence[Tensor], declaration: str, folder: Path) -> list[str]:
    """It writes their files into the folder, where the tool must then run."""
    declared = dict(enumerate(signature.inputs(declaration)))
    flags = []
    for position, tensor in enumerate(inputs):
        value = declared.get(position)
        if value and value.is_number and not tensor.shape and tensor.dtype != TEXT:
            flags.append(f"--input={tensor.array().item() + 0}")  # A bool becomes 0 or 1.
        else:
            flags.append(f"--input={store(tensor, folder, f'input-{position}', value.integer_type if value else '')}")
    return flags


def store(tensor: Tensor, folder: Path, stem: str, integer_type: str = "") -> str:
    """Write a raw file, and give the entry that names it, for model.toml and IREE's tools alike."""
    (folder / f"{stem}.bin").write_bytes(tensor.data)
    spelling = _FOR_THE_TOOLS.get(tensor.dtype, tensor.dtype)
    if integer_type.lstrip("su") == spelling.lstrip("u"):  # The tools tell si8, ui8 and i8 apart.
        spelling = integer_type
    return f"{replace(tensor, dtype=spelling).signature}=@{stem}.bin"
