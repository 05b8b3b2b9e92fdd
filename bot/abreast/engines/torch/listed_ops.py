"""The operators that a model's file lists, beside the ones that run."""

import json
from pathlib import Path

import tomlkit

from abreast.schema.errors import InputError
from abreast.schema.files import read_json, read_text, rewrite
from abreast.schema.settings.model import MODEL_NAME, Ops
from abreast.suite.layouts import backendbench
from abreast.suite.layouts.operators import full_name

PASSES = ("forward", "backward")


def differences(listed: Ops, traced: Ops) -> list[str]:
    lines = []
    for name in PASSES:
        said, seen = set(map(full_name, getattr(listed, name))), set(getattr(traced, name))
        lines += [f"{name}: {operator} runs, but is not listed" for operator in sorted(seen - said)]
        lines += [f"{name}: {operator} is listed, but does not run" for operator in sorted(said - seen)]
    return lines


def file_of(folder: Path) -> Path:
    file = backendbench.file_of(folder) or folder / MODEL_NAME
    if not file.exists():
        raise InputError(f"{folder}: an operator of a table has no file of its own to list operators in.")
    return file


def write(file: Path, ops: Ops) -> None:
    """All else in the file stays, and in TOML so do its comments."""
    if file.suffix == ".json":
        rewrite(file, json.dumps(read_json(file) | {"ops": ops.model_dump()}, indent=2, ensure_ascii=False) + "\n")
        return
    document = tomlkit.parse(read_text(file))
    table = document.setdefault("ops", tomlkit.table())
    for name in PASSES:
        table[name] = tomlkit.item(getattr(ops, name)).multiline(not isinstance(table, tomlkit.items.InlineTable))
    rewrite(file, tomlkit.dumps(document))
