"""BackendBench's model folders: `Name/Name.py` defines the class `Name`, and `Name/Name.json` its cases."""

from pathlib import Path
from typing import Any

from abreast.schema.errors import InputError
from abreast.schema.files import read_json
from abreast.schema.records import parse
from abreast.schema.settings.model import Model
from abreast.sources.torch.argument_strings import parse_arguments


def file_of(folder: Path) -> Path | None:
    """The JSON file, if this is such a folder. A `model.toml` beside it takes its place."""
    file = folder / f"{folder.name}.json"
    is_one = file.is_file() and file.with_suffix(".py").is_file() and not (folder / "model.toml").exists()
    return file if is_one else None


def models_in(folder: Path) -> list[tuple[str, Path, Model]]:
    file = file_of(folder)
    if file is None:
        return []
    return [(file.stem, folder, _read(file))]


def _read(file: Path) -> Model:
    data = read_json(file)
    tests = _table(data, file, "model_tests")
    if not tests:
        raise InputError(f'{file}: it has no "model_tests". Add a case: a name, and its arguments as a string.')
    for case, text in tests.items():
        if not isinstance(text, str):
            raise InputError(f"{file}: model_tests.{case} is not a string. Put the arguments in quotes.")
        parse_arguments(text, f"{file}: model_tests.{case}")
    model = {
        "torch": f"{file.stem}.py:{file.stem}",
        "args": _table(data, file, "model_config", "init_args"),
        "ops": _table(data, file, "ops") or None,
        "origin": _table(data, file, "metadata").get("description"),
        "cases": {case: {"arguments": text} for case, text in tests.items()},
    }
    return parse(Model, model, file)


def _table(data: Any, file: Path, *keys: str) -> dict[str, Any]:
    for depth in range(len(keys) + 1):
        if not isinstance(data, dict):
            raise InputError(f"{file}: {'.'.join(keys[:depth]) or 'the content'} must be an object. Correct it.")
        if depth < len(keys):
            data = data.get(keys[depth], {})
    return dict(data)
