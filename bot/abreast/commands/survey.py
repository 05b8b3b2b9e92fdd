"""What `abreast init` finds to benchmark in a repository."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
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

SUITE = Path("benchmarks")
TARGET = "cpu"

_STARTER = Path(__file__).with_name("starter")
_MOST_FILES = 10
_SECONDS_TO_PROBE = 120
_OTHERS_FOLDERS = {"third_party", "third-party", "vendor", "node_modules", "site-packages", "docs"}
_NO_LIBRARY = {"test", "tests", "examples", "scripts", "benchmarks"}
_IREE_SUITES = ("onnx_ops", "torch_ops", "torch_models", "sharktank_models", "onnx_models")
_MODULE_CLASS = re.compile(rb"^class \w+\(.*\b(?:nn\.)?(?:Module|Sequential)\b", re.MULTILINE)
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
    suites: Sequence[str] = (SUITE.as_posix(),)
    python_path: str = "."
    files: dict[Path, str] = field(default_factory=dict)


def survey(repository: Repository) -> Start:
    listed = repository.run("ls-files", "--cached", "--others", "--exclude-standard", "-z").split("\0")[:-1]
    paths = [PurePosixPath(name) for name in sorted(listed) if name.isprintable()]
    files = [path for path in paths if _is_own(path) and (repository.root / path).is_file()]
    for look in (_suites, _package, _onnx_files, _mlir_files):
        if start := look(repository.root, files):
            return start
    model = {SUITE / "dense-layer" / name: read_text(_STARTER / name) for name in (MODEL_NAME, "model.mlir")}
    return Start(
        "iree", ["iree"], "This repository has no model, so benchmarks/dense-layer is an example.", files=model
    )


def _is_own(path: PurePosixPath) -> bool:
    return _OTHERS_FOLDERS.isdisjoint(path.parts) and not any(part.startswith(".") for part in path.parts)


def _suites(root: Path, files: Sequence[PurePosixPath]) -> Start | None:
    by_engine: dict[str, set[PurePosixPath]] = {}
    for file in files:
        for engine, suite in _suites_of(root, file):
            by_engine.setdefault(engine, set()).add(suite)
    for engine, found in by_engine.items():
        suites = [str(suite) for suite in sorted(found) if found.isdisjoint(suite.parents)]
        config = Config.model_validate({"suites": suites, "targets": {TARGET: {"engine": engine}}})
        try:
            benchmarks = expand(config, TARGET, find_models(config, root), root, ())
        except InputError as error:
            terminal.log(f"Passed over {', '.join(suites)}: {error}")
            continue
        if benchmarks:
            needed = {benchmark.source.extra for benchmark in benchmarks} | {engine}
            extras = [extra for extra in ("iree", "onnx", "torch", "models") if extra in needed]
            return Start(engine, extras, f"The models are those in {', '.join(suites)}.", suites)
    return None


def _suites_of(root: Path, file: PurePosixPath) -> Iterator[tuple[str, PurePosixPath]]:
    """The suite that a file may belong to, with the engine for it."""
    if file.match("torchbenchmark/models/*/__init__.py") or (
        file.suffix == ".json" and file.stem == file.parent.name and (root / file).with_suffix(".py").is_file()
    ):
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
        is_in_a_package = parts and (root / home / parts[0] / "__init__.py").is_file()
        if is_in_a_package and _NO_LIBRARY.isdisjoint(parts) and all(map(str.isidentifier, parts)):
            source = _start_of(root / file)
            if b"torch" in source and _MODULE_CLASS.search(source):
                modules.setdefault((home, parts[0]), []).append(".".join(parts).removesuffix(".__init__"))
    if not modules:
        return None
    home, package = max(modules, key=lambda key: len(modules[key]))
    found = _probe(root / home, modules[home, package])
    if found is None:
        folder, code, keys = SUITE / package, _PLACEHOLDER.format(package=package), {"inputs": ["64x256xf32"]}
        remark = f"None of {package}'s modules ran on guessed sizes. Return one from {folder}/model.py."
        model: dict[str, object] = {"torch": "model.py:build", **keys}
    else:
        name = str(found["name"])
        folder, code = SUITE / name.lower(), f"from {found['module']} import {name}  # noqa: F401\n"
        remark = f"The first model is {package}'s {name}. Correct the guessed sizes in {folder}/{MODEL_NAME}."
        model = {"torch": f"model.py:{name}", "inputs": found["inputs"], "args": found["args"]}
    text = tomlkit.dumps({key: value for key, value in model.items() if value})
    return Start(
        "torch", ["torch"], remark, python_path=home, files={folder / "model.py": code, folder / MODEL_NAME: text}
    )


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
    return _of_files("onnx", "onnxruntime", "onnx", [file for file in files if file.suffix == ".onnx"])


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
    chosen = sorted(files, key=lambda file: len(file.parts))[:_MOST_FILES]
    stems = [file.stem for file in chosen]
    models = {}
    for file in chosen:
        name = file.stem if stems.count(file.stem) == 1 else "-".join(file.with_suffix("").parts)
        models[SUITE / name / MODEL_NAME] = tomlkit.dumps({key: f"//{file}"})
    remark = f"The models are {len(chosen)} of the {len(files)} .{key} files here, with seeded inputs."
    return Start(engine, [extra], remark, files=models)
