"""The files of a failed benchmark, and the lines that repeat the failure with IREE's own tools."""

import shlex
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from abreast.api import Failure
from abreast.engines.iree import compiling
from abreast.engines.iree.options import IreeBenchmark, IreeProgram
from abreast.engines.iree.worker import signature
from abreast.engines.iree.worker.options import device_options, module_file
from abreast.worker import tensors

_FOR_THE_TOOLS = {"c64": "cf64", "c128": "cf128"}

MAX_KEPT_BYTES = 512 << 20
"""A larger file stays where it is, and the line names it there."""


def lines(benchmark: IreeBenchmark, failure: Failure[IreeProgram], out: Path) -> list[str]:
    kit, program = _Kit(out), failure.program
    found = []
    for position, module in enumerate(program.modules):
        source, flags = kit.keep(module.file.path), compiling.flags_of(benchmark, program, module, kit.keep)
        found.append(shlex.join(["iree-compile", source, *flags, "-o", module_file(position)]))
    if "assertions" in failure.facts:
        found.append("# iree-run-module skips check.expect_*. iree-check-module, from a build of IREE, runs them.")
    if failure.stage != "compile":
        found.append(shlex.join(["iree-run-module", *_run_flags(benchmark, failure, kit)]))
    return found


def _run_flags(benchmark: IreeBenchmark, failure: Failure[IreeProgram], kit: "_Kit") -> list[str]:
    program, declared = failure.program, failure.facts.get("signature", "")
    words = device_options(benchmark.device, benchmark.variant.threads, benchmark.options.run_flags).as_flags()
    for scope, archive in program.weights.items():
        prefix = f"{scope}=" if scope else ""
        words.append(f"--parameters={prefix}{kit.keep(archive.path)}")
    words += [f"--module={module_file(position)}" for position in range(len(program.modules))]
    if function := failure.facts.get("function", "").partition(".")[2] or benchmark.options.function:
        words.append(f"--function={function}")
    if failure.inputs:
        inputs = kit.entries(tensors.load(failure.inputs.path), "input", signature.inputs(declared))
        words += [f"--input={entry}" for entry in inputs]
    if failure.right_outputs and "!util.list" not in declared:  # The tool cannot be told a list. It prints them.
        results = signature.outputs(declared)
        names = program.output_names or [result.name for result in results]
        expected = kit.entries(in_order(tensors.load(failure.right_outputs.path), names), "expected", results)
        words += [f"--expected_output={entry}" for entry in expected]
    return words


def in_order(right: Sequence[tensors.Tensor], names: Sequence[str]) -> list[tensors.Tensor]:
    """A table of expected outputs has any order, and the tools go by position."""
    by_name = {tensor.name: tensor for tensor in right}
    if len(by_name) == len(right) and sorted(by_name) == sorted(names):
        return [by_name[name] for name in names]
    return list(right)


def store(tensor: tensors.Tensor, folder: Path, stem: str, integer_type: str = "") -> str:
    """Write a raw file, and give the entry that names it, for model.toml and IREE's tools alike."""
    (folder / f"{stem}.bin").write_bytes(tensor.data)
    spelling = _FOR_THE_TOOLS.get(tensor.dtype, tensor.dtype)
    if integer_type.lstrip("su") == spelling.lstrip("u"):  # The tools tell si8, ui8 and i8 apart.
        spelling = integer_type
    return f"{replace(tensor, dtype=spelling).signature}=@{stem}.bin"


class _Kit:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._kept: dict[Path, str] = {}

    def keep(self, file: Path) -> str:
        if not file.is_file() or file.stat().st_size > MAX_KEPT_BYTES:
            return str(file)
        if file not in self._kept:
            is_taken = file.name in self._kept.values()
            self._kept[file] = f"{len(self._kept)}-{file.name}" if is_taken else file.name
            shutil.copyfile(file, self._folder / self._kept[file])
        return self._kept[file]

    def entries(self, values: Sequence[tensors.Tensor], stem: str, declared: Sequence[signature.Value]) -> list[object]:
        numbers = [at for at, value in enumerate(declared) if value.is_number]
        integer_types = {at: value.integer_type for at, value in enumerate(declared)}
        found: list[object] = []
        for position, tensor in enumerate(values):
            if position in numbers and not tensor.shape and tensor.dtype != tensors.TEXT:
                found.append(tensor.array().item() + 0)  # A bool becomes 0 or 1.
            else:
                found.append(store(tensor, self._folder, f"{stem}-{position}", integer_types.get(position, "")))
        return found
