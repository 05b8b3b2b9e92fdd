"""Whether a change to a model's own definition is why its outputs differ from base's.

No file's name says whether it matters. So base's definition is run on head's code: if that gives base's outputs,
then the rest of the change has done nothing to them.
"""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from abreast.api import Artifact
from abreast.api.benchmark import ROOT, AnyBenchmark
from abreast.build.sandbox import stage
from abreast.cache import trees
from abreast.git import Repository
from abreast.run.stages import DEFINING_KEYS
from abreast.run.trial import Trial
from abreast.schema.settings.model import Module


def has_changed(head: Trial, base: Trial) -> bool:
    return head.model is not None and base.model is not None and head.model.definition != base.model.definition


def is_another_model(head: Trial, base: Trial) -> bool:
    """Whether it has other data files, or gives other shapes. No mere change of an interface does that."""
    return _data_files(head) != _data_files(base) or (base.ok and _shapes(head) != _shapes(base))


def _shapes(trial: Trial) -> list[str]:
    return [tensor.signature for tensor in trial.outputs.calls[0].results()] if trial.outputs else []


def _data_files(trial: Trial) -> list[str]:
    assert trial.model is not None
    return sorted(file.digest for name, file in trial.model.files.items() if _is_data(name, file.path, trial))


def _is_data(name: str, path: Path, trial: Trial) -> bool:
    return not name.endswith(".py") and not _is_generated(path, trial)


def _is_generated(path: Path, trial: Trial) -> bool:
    """What `setup` has made is a product of the code under test, wherever it lies."""
    checkout = trial.side.checkout
    if not (trial.side.has_own_environment and checkout.commit and path.is_relative_to(checkout.path)):
        return False
    tracked = Repository(checkout.path).ask("ls-files", "--recurse-submodules", "--", str(path))
    return not tracked


def bases_model_on_head(head: Trial, base: Trial) -> AnyBenchmark:
    """Head's benchmark, but with base's folder, files and defining keys."""
    old, new = base.benchmark, head.benchmark
    keys = {key: getattr(old.options, key) for key in (*DEFINING_KEYS, "inputs", "expected", "batched")}
    keys |= {key: _in_base(keys[key], base) for key in keys.keys() - {"torch", "args", "prompt"}}
    options = new.options.model_copy(update=keys | {"depends": None})
    folder, suite = old.folder, old.suite
    if folder.is_relative_to(old.root):
        place = Path(tempfile.mkdtemp(dir=head.side.home))
        _overlay(_own_files(base), new.root, place)
        folder = suite = place / folder.relative_to(old.root)
    return replace(new, source=old.source, folder=folder, suite=suite, options=options)


def _in_base(value: Any, base: Trial) -> Any:
    """A key's value, with each data file that it names as a path into base, where any data beside it lies too."""
    if isinstance(value, list):
        return [_in_base(item, base) for item in value]
    if isinstance(value, dict):
        return {name: _in_base(item, base) for name, item in value.items()}
    if isinstance(value, Module):
        return value.model_copy(update={"mlir": _in_base(value.mlir, base)})
    assert base.model is not None
    if isinstance(value, str) and "://" not in value and (value.startswith(ROOT) or value in base.model.files):
        path = base.benchmark.path(value)
        if path.exists() and _is_data(value, path, base):
            return str(path)
    return value


def _own_files(trial: Trial) -> dict[Path, Artifact]:
    """By their paths in the checkout. Python that lies outside the suite is the library under test."""
    assert trial.model is not None
    benchmark = trial.benchmark
    named = {file.path for name, file in trial.model.files.items() if not name.startswith(ROOT)}
    generated = {path for path in named if _is_generated(path, trial)}
    paths = {path for path in named if path.suffix != ".py" or path.is_relative_to(benchmark.suite)}
    paths.update(benchmark.folder.iterdir())
    inside = [path for path in paths - generated if path.is_relative_to(benchmark.root) and path.exists()]
    return {path.relative_to(benchmark.root): trees.artifact(path) for path in inside if paths.isdisjoint(path.parents)}


def _overlay(files: Mapping[Path, Artifact], under: Path, place: Path) -> None:
    """The files, and around them links to all else in `under`, so that a path such as ../../lib leads to head's."""
    stage({str(name): file for name, file in files.items()}, place)
    for folder in {parent for name in files for parent in name.parents}:
        for entry in (under / folder).glob("*"):
            if not os.path.lexists(place / folder / entry.name):
                (place / folder / entry.name).symlink_to(entry)
