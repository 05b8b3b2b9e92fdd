"""A folder of replacement kernels in BackendBench's layout: `<op>/<op>_implementation*.py`."""

import re
from dataclasses import dataclass
from pathlib import Path

from abreast.api.benchmark import ROOT, AnyBenchmark
from abreast.schema.errors import InputError
from abreast.suite.layouts.operators import full_name

KERNEL_FILES = "*_implementation*.py"
NO_KERNELS = ".abreast-no-kernels"
"""Marks base's folder when git ignores the kernels. Base then has no version of them, and runs with aten's."""

_LAYOUT = "Lay a kernel out as mm/mm_implementation.py, which defines mm_kernel_impl."


@dataclass(frozen=True)
class KernelFile:
    name: str
    replaces: str  # "aten.add.Tensor", or the name of a module's class.
    file: Path


def kernels_of(benchmark: AnyBenchmark, written: str | None) -> list[KernelFile]:
    """`written` is the folder, as the benchmark's options give it."""
    if written is None:
        return []
    return kernels_in(benchmark.path(written).resolve(), f'kernels = "{written.removeprefix(ROOT)}"')


def kernels_in(folder: Path, place: str) -> list[KernelFile]:
    if not folder.is_dir():
        raise InputError(f"{place}: there is no such folder. Give a path from the repository's root.")
    kernels: list[KernelFile] = []
    for file in sorted([*folder.glob(f"*/{KERNEL_FILES}"), *folder.glob(KERNEL_FILES)]):
        own = file.parent.name
        if file.parent == folder or not file.name.startswith(f"{own}_implementation") or not own.isidentifier():
            raise InputError(f"{place}: {file.relative_to(folder)} is not named after its folder. {_LAYOUT}")
        replaces = _replaced_by(own)
        is_first = all(other.replaces != replaces for other in kernels)
        version = re.sub(r"\W", "_", file.stem.removeprefix(f"{own}_implementation").lstrip("_"))
        if version and not is_first:
            own += f".{version}"
        kernels.append(KernelFile(own, replaces, file))
    for file in sorted(folder.glob("[!._]*/*.py")):
        if not (file.with_name("__init__.py").exists() or any(kernel.file.parent == file.parent for kernel in kernels)):
            raise InputError(
                f"{place}: {file.relative_to(folder)} is not named as a kernel, so nothing would test it. {_LAYOUT} "
                "Give a folder of shared code an __init__.py."
            )
    if not kernels and not (folder / NO_KERNELS).exists():
        raise InputError(f"{place}: the folder holds no kernel. {_LAYOUT}")
    return kernels


def _replaced_by(folder: str) -> str:
    """A class has a capital and no operator does. Two underscores stand for the dot: `add___Tensor` is add_.Tensor."""
    if folder.lstrip("_")[:1].isupper():
        return folder
    split = re.fullmatch(r"(_*[^_].*)__([^_].*)", folder)
    if split:
        return full_name(f"aten.{split[1]}.{split[2]}")
    return full_name(f"aten.{folder}")
