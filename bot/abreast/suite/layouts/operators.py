"""`operators.toml`: many operator benchmarks in one table, of operator → case → arguments."""

import re
from pathlib import Path

from abreast.schema.errors import InputError
from abreast.schema.files import read_toml
from abreast.schema.records import parse
from abreast.schema.settings.model import Model
from abreast.sources.torch.argument_strings import parse_arguments

TABLE_NAME = "operators.toml"

_OPERATOR = re.compile(r"aten\.\w+(\.\w+)?")
_OF_EVERY_MODEL = ("format", "origin", "license")


def full_name(operator: str) -> str:
    """With its overload, as PyTorch prints it: "aten.relu" is "aten.relu.default"."""
    return operator if operator.count(".") > 1 else f"{operator}.default"


def models_in(folder: Path) -> list[tuple[str, Path, Model]]:
    if not (folder / TABLE_NAME).exists():
        return []
    return [(name, folder, model) for name, model in _read(folder / TABLE_NAME)]


def _read(file: Path) -> list[tuple[str, Model]]:
    table = read_toml(file)
    shared = {key: table.pop(key) for key in _OF_EVERY_MODEL if key in table}
    parse(Model, shared, file)
    if not table:
        raise InputError(f'{file}: it lists no operator. Add a table such as ["aten.mm"], or remove the file.')
    models = []
    for name, cases in table.items():
        if not _OPERATOR.fullmatch(name) or not isinstance(cases, dict) or not cases:
            raise InputError(f'{file}: "{name}" is no operator with cases. Write ["aten.add.Tensor"], with its quotes.')
        for case, text in cases.items():
            if not isinstance(text, str):
                raise InputError(f'{file}: ["{name}"] {case} is not a string. Put the arguments in quotes.')
            parse_arguments(text, f'{file}: ["{name}"] {case}')
        own = {"operator": full_name(name), "cases": {case: {"arguments": text} for case, text in cases.items()}}
        models.append((name.removesuffix(".default"), parse(Model, {**shared, **own, "tags": ["operator"]}, file)))
    return models
