"""The files of a failed benchmark, and the lines that repeat the failure with IREE's own tools."""

import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from abreast.api import Artifact, Failure
from abreast.engines.iree import compiling
from abreast.engines.iree.options import IreeBenchmark, IreeProgram
from abreast.engines.iree.worker.options import device_options, module_file, scalars
from abreast.worker import tensors

MAX_KEPT_BYTES = 512 << 20
"""A larger file stays where it is, and the line names it there."""


def lines(benchmark: IreeBenchmark, failure: Failure[IreeProgram], out: Path) -> list[str]:
    kit, program = _Kit(out), failure.program
    found = []
    for position, module in enumerate(program.modules):
        source, flags = kit.keep(module.file.path), compiling.flags_of(benchmark, program, module, kit.keep)
        found.append(shlex.join(["iree-compile", source, *flags, "-o", module_file(position)]))
    if failure.stage != "compile":
        found.append(shlex.join(["iree-run-module", *_run_flags(benchmark, failure, kit)]))
    return found


def _run_flags(benchmark: IreeBenchmark, failure: Failure[IreeProgram], kit: "_Kit") -> list[str]:
    program, signature = failure.program, failure.facts.get("signature", "")
    words = device_options(benchmark.device, benchmark.variant.threads, benchmark.options.run_flags).as_flags()
    for scope, archive in program.weights.items():
        prefix = f"{scope}=" if scope else ""
        words.append(f"--parameters={prefix}{kit.keep(archive.path)}")
    words += [f"--module={module_file(position)}" for position in range(len(program.modules))]
    if function := failure.facts.get("function", "").partition(".")[2] or benchmark.options.function:
        words.append(f"--function={function}")
    words += [f"--input={entry}" for entry in kit.entries(failure.inputs, "input", scalars(signature, "input"))]
    if "!util.list" not in signature:  # The tool cannot be told a list. It prints them.
        expected = kit.entries(failure.right_outputs, "expected", scalars(signature, "output"))
        words += [f"--expected_output={entry}" for entry in expected]
    return words


def store(tensor: tensors.Tensor, folder: Path, stem: str) -> str:
    """Write a raw file, and give the entry that names it, for model.toml and IREE's tools alike."""
    (folder / f"{stem}.bin").write_bytes(tensor.data)
    return f"{tensor.signature}=@{stem}.bin"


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

    def entries(self, values: Artifact | None, stem: str, numbers: Sequence[int]) -> list[object]:
        found: list[object] = []
        for position, tensor in enumerate(tensors.load(values.path) if values else []):
            if position in numbers:
                found.append(tensor.array().item() + 0)  # A bool becomes 0 or 1.
            else:
                found.append(store(tensor, self._folder, f"{stem}-{position}"))
        return found
