"""What `abreast init` finds to benchmark in a repository."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

import tomlkit

from abreast import terminal
from abreast.git import Repository
from abreast.schema.errors import InputError
from abreast.schema.files import MAX_TEXT_BYTES, read_text
from abreast.schema.settings.config import Config
from abreast.schema.settings.model import MODEL_NAME
from abreast.suite.expand import expand
from abreast.suite.find import find_models
from abreast.suite.layouts import backendbench

_SUITE = Path("benchmarks")
_TARGET = "cpu"
_STARTER = Path(__file__).with_name("starter")
_MOST_FILES = 10
_SECONDS_TO_PROBE = 120
_OTHERS_FOLDERS = {"third_party", "third-party", "vendor", "node_modules", "site-packages", "docs"}
_NO_LIBRARY = {"test", "tests", "examples", "scripts", "benchmarks", "__main__"}
_MODEL_FILES = ("model", "models", "modeling", "network", "networks")
_IREE_SUITES = ("onnx_ops", "torch_ops", "torch_models", "sharktank_models", "onnx_models")
_MODULE_CLASS = re.compile(rb"^class \w+\([^)]*(Module|Sequential|PreTrainedModel)\b", re.MULTILINE)
_PUBLIC_FUNCTION = re.compile(rb"\b(?:func|util)\.func (?:public )?@([\w.$-]+)")
_PLACEHOLDER = """import torch

import {package}  # noqa: F401


def build():
    # Return one of {package}'s modules here, and give its inputs in model.toml.
    return torch.nn.Linear(256, 128)
"""


@dataclass(frozen=True)
class Start:
    """A first target, and the files of its first models."""

    engine: str
    extras: Sequence[str]
    remark: str
    suites: Sequence[str] = ()
    python_path: str = "."
    files: dict[Path, str] = field(default_factory=dict)


def survey(repository: Repository) -> Start:
    root = repository.root
    paths = [PurePosixPath(name) for name in sorted(repository.seen_files()) if name.isprintable()]
    files = [path for path in paths if _is_own(path) and (root / path).is_file()]
    if start := _suites(root, files):
        return start
    # What else lies in a folder of that name is not abreast's to read.
    suite = _SUITE / "abreast" if (root / _SUITE).is_dir() else _SUITE
    start = _package(root, files) or _onnx_files(root, files) or _mlir_files(root, files) or _example()
    return replace(start, suites=[suite.as_posix()], files={suite / path: text for path, text in start.files.items()})


def _example() -> Start:
    model = {Path("dense-layer", name): read_text(_STARTER / name) for name in (MODEL_NAME, "model.mlir")}
    return Start("iree", ["iree"], "abreast found no model here, so dense-layer is an example.", files=model)


def _is_own(path: PurePosixPath) -> bool:
    return _OTHERS_FOLDERS.isdisjoint(path.parts) and not any(part.startswith(".") for part in path.parts)


def _suites(root: Path, files: Sequence[PurePosixPath]) -> Start | None:
    by_engine: dict[str, set[PurePosixPath]] = {}
    for file in files:
        for engine, suite in _suites_of(root, file):
            by_engine.setdefault(engine, set()).add(suite)
    for engine, found in by_engine.items():
        suites = [str(suite) for suite in sorted(found) if found.isdisjoint(suite.parents)]
        config = Config.model_validate({"suites": suites, "targets": {_TARGET: {"engine": engine}}})
        try:
            benchmarks = expand(config, _TARGET, find_models(config, root), root, ())
        except InputError as error:
            terminal.log(f"Passed over {', '.join(suites)}: {error}")
            continue
        if benchmarks:
            needed = {benchmark.source.extra for benchmark in benchmarks} | {engine}
            extras = [extra for extra in ("iree", "onnx", "torch", "models") if extra in needed]
            remark = f"Every pull request will validate the {len(benchmarks)} benchmarks in {', '.join(suites)}."
            return Start(engine, extras, f"{remark} To run fewer, set the target's models.", suites)
    return None


def _suites_of(root: Path, file: PurePosixPath) -> Iterator[tuple[str, PurePosixPath]]:
    """The suite that a file may belong to, with the engine for it."""
    is_backendbenchs = file.suffix == ".json" and file.parent.name and backendbench.file_of(root / file.parent)
    if is_backendbenchs or file.match("torchbenchmark/models/*/__init__.py"):
        yield "torch", file.parents[1]
    elif file.name == MODEL_NAME and len(file.parts) > 2:
        yield "iree", file.parents[1]
    elif file.suffix == ".json" or file.name == "run_module_io_flags.txt":
        named = [folder for folder in file.parents if folder.name in _IREE_SUITES]
        if named or file.name.startswith("run_module_io"):
            yield "iree", next(iter(named), file.parent.parent)


def _package(root: Path, files: Sequence[PurePosixPath]) -> Start | None:
    modules: dict[tuple[str, str], list[str]] = {}
    for file in files:
        home = file.parts[0] if file.parts[0] in ("src", "python") else "."
        parts = file.relative_to(home).with_suffix("").parts if file.suffix == ".py" else ()
        if parts and _is_library(root / home, parts):
            source = _start_of(root / file)
            if b"torch" in source and _MODULE_CLASS.search(source):
                modules.setdefault((home, parts[0]), []).append(".".join(parts).removesuffix(".__init__"))
    if not modules:
        return None
    home, package = max(modules, key=lambda key: len(modules[key]))
    found = _probe(root / home, modules[home, package])
    script = "benchmark.py" if package == "model" else "model.py"  # Its folder comes first on the import path.
    if found is None:
        folder, code = Path(package), _PLACEHOLDER.format(package=package)
        remark = f"None of {package}'s modules ran on guessed sizes. Return one from {folder}/{script}."
        model: dict[str, object] = {"torch": f"{script}:build", "inputs": ["64x256xf32"]}
    else:
        name = str(found["name"])
        folder, code = Path(name.lower()), f"from {found['module']} import {name}  # noqa: F401\n"
        remark = f"The first model is {package}'s {name}. Correct the guessed sizes in {folder}/{MODEL_NAME}."
        model = {"torch": f"{script}:{name}", "inputs": found["inputs"], "args": found["args"]}
    text = tomlkit.dumps({key: value for key, value in model.items() if value})
    return Start("torch", ["torch"], remark, python_path=home, files={folder / script: code, folder / MODEL_NAME: text})


def _is_library(home: Path, module: Sequence[str]) -> bool:
    """Importing a script would run it, so a file outside a package counts only if its name says that it has models."""
    if len(module) == 1:
        return module[0] in _MODEL_FILES
    is_in_a_package = (home / module[0] / "__init__.py").is_file()
    return is_in_a_package and _NO_LIBRARY.isdisjoint(module) and all(map(str.isidentifier, module))


def _probe(home: Path, modules: Sequence[str]) -> dict[str, object] | None:
    """The package's code runs in a process of its own."""
    command = [sys.executable, "-B", "-m", "abreast.commands.worker.first_model", os.fspath(home), *modules]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_SECONDS_TO_PROBE, check=False
        )
    except subprocess.TimeoutExpired:
        terminal.log(f"Trying the package's modules took over {_SECONDS_TO_PROBE} s.")
        return None
    if done.returncode:
        terminal.log(f"Trying the package's modules failed: {done.stderr.strip().rpartition(chr(10))[2]}")
        return None
    found: dict[str, object] = json.loads(done.stdout.strip().rpartition("\n")[2])
    return found


def _onnx_files(root: Path, files: Sequence[PurePosixPath]) -> Start | None:
    found = [file for file in files if file.suffix == ".onnx"]
    present = [file for file in found if not _start_of(root / file).startswith(b"version https://git-lfs")]
    return _of_files("onnx", "onnxruntime", "onnx", present)


def _mlir_files(root: Path, files: Sequence[PurePosixPath]) -> Start | None:
    programs = [file for file in files if file.suffix == ".mlir" and _is_a_program(_start_of(root / file))]
    return _of_files("mlir", "iree", "iree", programs)


def _is_a_program(mlir: bytes) -> bool:
    """A compiler's repository is full of tests of single passes, which lit runs."""
    functions = _PUBLIC_FUNCTION.findall(mlir)
    return b"// RUN:" not in mlir and (len(functions) == 1 or b"main" in functions)


def _start_of(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(MAX_TEXT_BYTES)


def _of_files(key: str, engine: str, extra: str, files: Sequence[PurePosixPath]) -> Start | None:
    if not files:
        return None
    outside_tests = [file for file in files if {"test", "tests"}.isdisjoint(file.parts)]
    chosen = sorted(outside_tests or files, key=lambda file: len(file.parts))[:_MOST_FILES]
    stems = [file.stem for file in chosen]
    models = {}
    for file in chosen:
        name = file.stem if stems.count(file.stem) == 1 else "-".join(file.with_suffix("").parts)
        models[Path(name, MODEL_NAME)] = tomlkit.dumps({key: f"//{file}"})
    remark = f"The models are {len(chosen)} of the {len(files)} .{key} files here, with seeded inputs."
    return Start(engine, [extra], remark, files=models)
