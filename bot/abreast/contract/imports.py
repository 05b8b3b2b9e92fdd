"""What an engine's code imports."""

import ast
import importlib.util
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from abreast import sources
from abreast.api import Engine

_ML_PACKAGES = {"iree", "jax", "onnx", "onnxruntime", "tensorflow", "torch", "transformers"}
_LIST_MODULES = "import sys; from abreast.api import registry; registry.engine(sys.argv[1]); print(*sys.modules)"


def ml_packages_loaded_by(engine: Engine[Any, Any]) -> list[str]:
    """Those that a fresh Python holds once it has loaded the engine."""
    command = [sys.executable, "-c", _LIST_MODULES, engine.name]
    loaded = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.split()
    own = {needed.module for needed in engine.requires} - {"numpy"}
    return sorted((_ML_PACKAGES | own).intersection(loaded))


def imports_that_no_side_has(engine: Engine[Any, Any]) -> list[str]:
    """Each import in its worker code of a part of abreast or of the plug-in that is not copied, with its place."""
    copied = ("abreast.worker", *sources.WORKERS, *engine.workers)
    roots = {module.partition(".")[0] for module in copied}
    found = []
    for worker in engine.workers:
        for file, package in _files_of(worker):
            for line, name in _imports(file, package):
                if name.partition(".")[0] in roots and not _is_within(name, copied):
                    found.append(f"{file}:{line} imports {name}")
    return found


def _is_within(name: str, packages: Sequence[str]) -> bool:
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def _files_of(module: str) -> Iterator[tuple[Path, str]]:
    """Each with the package that its relative imports start from."""
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin, f'`workers` names "{module}", and there is no such module. Correct it.'
    origin = Path(spec.origin)
    if spec.submodule_search_locations is None:
        yield origin, spec.parent or ""
        return
    for file in sorted(origin.parent.rglob("*.py")):
        yield file, ".".join([module, *file.parent.relative_to(origin.parent).parts])


def _imports(file: Path, package: str) -> Iterator[tuple[int, str]]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield node.lineno, alias.name
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield node.lineno, f"{module}.{alias.name}"
