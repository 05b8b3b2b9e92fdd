"""The compile step, with each file that its flags name."""

import mmap
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from abreast.api import Artifact, MlirModule, Needs, Step, flags
from abreast.cache import trees
from abreast.engines.iree.options import IreeBenchmark, IreeProgram
from abreast.engines.iree.worker.tasks import Unit
from abreast.worker import Task

Reply = TypeVar("Reply")

_TUNING_SPEC = "--iree-codegen-tuning-spec-path="
COMPILER = Needs(optional=("iree.compiler",), variables=("IREE_*", "LLVM_*"))  # A side may have only the program.


def step(
    benchmark: IreeBenchmark, program: IreeProgram, task: Callable[[tuple[Unit, ...]], Task[Reply]]
) -> Step[Task[Reply]]:
    """The compiler sees copies of what it was told of. Where that cannot be all it reads, it runs in place."""
    if not _is_self_contained(benchmark, program):
        units = [
            Unit(str(module.file.path), tuple(flags_of(benchmark, program, module, str))) for module in program.modules
        ]
        return Step(task(tuple(units)), COMPILER)

    staged: dict[str, Artifact] = {}

    def stage(path: Path) -> str:
        name = f"{len(staged)}/{path.name or 'folder'}"
        staged[name] = trees.artifact(path)
        return f"../{name}"

    units = []
    for module in program.modules:
        source = f"{len(staged)}/{module.file.path.name}"
        staged[source] = module.file
        units.append(Unit(source, tuple(flags_of(benchmark, program, module, stage))))
    return Step(task(tuple(units)), COMPILER, staged, cacheable=True)


def flags_of(
    benchmark: IreeBenchmark, program: IreeProgram, module: MlirModule, place: Callable[[Path], str]
) -> list[str]:
    """`place` says what to write for each file that they name."""
    folders = _folders(benchmark, program, module)
    given = flags.expanded([*benchmark.settings.compile_flags, *module.flags], folders)
    found = flags.with_paths(given, folders, lambda _word, path: place(path.resolve()))
    if program.tuning_spec:
        found.append(_TUNING_SPEC + place(program.tuning_spec.path))
    return found


def _folders(benchmark: IreeBenchmark, program: IreeProgram, module: MlirModule) -> list[Path]:
    """Where a path in a flag may start."""
    if program.origin:
        return [benchmark.root, benchmark.folder]
    return [benchmark.root, module.file.path.parent, benchmark.folder]


def _is_self_contained(benchmark: IreeBenchmark, program: IreeProgram) -> bool:
    read = [program.tuning_spec.path] if program.tuning_spec else []
    for module in program.modules:
        folders = _folders(benchmark, program, module)
        given = flags.expanded([*benchmark.settings.compile_flags, *module.flags], folders)
        if flags.names_absolute_path(given):
            return False
        read += flags.named_paths(given, folders).values()
        if not program.origin:
            read.append(module.file.path)
    return not any(_links_objects(file) for file in read)


def _links_objects(file: Path) -> bool:
    """MLIR can name object files, by any path."""
    if not file.is_file() or not file.stat().st_size:
        return False
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(b"executable.object") >= 0
