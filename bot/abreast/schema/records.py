"""The base of every record, and turning parsed data into one with an error that a person can act on."""

import json
import re
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    FailFast,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from abreast.schema.errors import InputError, suggestion

MAX_ROWS = 200_000
MAX_DEPTH = 32

Stage = Literal["fetch", "import", "compile", "run", "check", "measure"]
Mode = Literal["compile", "validate", "measure"]
Engine = Literal["iree", "onnxruntime", "torch", "command"]
Device = Literal["cpu", "rocm", "cuda", "vulkan"]


class Record(BaseModel):
    """Something that abreast stores. Keys are kebab-case in files and snake_case in Python."""

    model_config = ConfigDict(
        alias_generator=lambda name: name.replace("_", "-"),
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
        defer_build=True,
        ser_json_inf_nan="strings",
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any, info: ValidationInfo) -> Any:
        if info.context and isinstance(data, dict) and not data.keys() <= (known := _keys(cls)):
            key = next(str(key) for key in data if key not in known)
            raise PydanticCustomError("unknown_key", "{key}", {"key": key[:100], "fix": suggestion(key, known)})
        return data

    def written(self) -> dict[str, Any]:
        """Only the keys that were set, as they stand in a file."""
        return self.model_dump(mode="json", exclude_unset=True)


class Settings(Record):
    """Something that people write. A value of the wrong type is refused, not converted."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)


def _within_the_rows(rows: object) -> object:
    if isinstance(rows, list) and len(rows) > MAX_ROWS:
        raise ValueError(f"it has {len(rows)} rows, over the limit of {MAX_ROWS}. Split the file.")
    return rows


R = TypeVar("R", bound=Record)
Rows = Annotated[list[R], FailFast(), BeforeValidator(_within_the_rows)]
"""A file's benchmarks. Reading stops at the first wrong one, since an error for each could fill the memory."""

Ids = Annotated[list[str], FailFast(), BeforeValidator(_within_the_rows)]
"""Benchmarks by name. Each may become a row."""


def no_deeper_than(levels: int) -> AfterValidator:
    """For a table that may hold anything. pydantic reads a deeper one than it can write."""

    def check(table: dict[str, Any]) -> dict[str, Any]:
        level: list[Any] = [table]
        for _ in range(levels):
            inner = (item for each in level for item in (each.values() if isinstance(each, dict) else each))
            if not (level := [item for item in inner if isinstance(item, dict | list)]):
                return table
        raise ValueError(f"its values are nested more than {levels} deep. Flatten them.")

    return AfterValidator(check)


@cache
def _keys(kind: type[Record]) -> frozenset[str]:
    return frozenset(field.alias or name for name, field in kind.model_fields.items())


@cache
def _newest_format(kind: type[Record]) -> int:
    field = kind.model_fields.get("format")
    return max(get_args(field.annotation)) if field else 1


def parse(kind: type[R], data: object, origin: object) -> R:
    """The record in `data`, which came from `origin` (a file's path, usually)."""
    newest = _newest_format(kind)
    if isinstance(data, dict) and isinstance(version := data.get("format"), int) and version > newest:
        raise InputError(f"{origin}: format {version} is newer than this abreast reads ({newest}). Upgrade abreast.")
    try:
        return kind.model_validate(data, context={"origin": origin})
    except ValidationError as error:
        raise InputError(f"{origin}: {_explain(error.errors(include_url=False), data)}") from None


def _explain(errors: list[ErrorDetails], data: object) -> str:
    # A union fails once for each of its members. The member that got furthest is the one that was meant.
    first = _path(errors[0], data)
    rivals = [error for error in errors[:20] if _path(error, data)[: len(first)] == first]
    error = max(rivals, key=lambda error: (len(_path(error, data)), not error["type"].endswith("_type")))
    path, context = _path(error, data), error.get("ctx", {})
    is_table = all(isinstance(part, str) for part in path)
    place = "the top level" if not path else f"[{_dotted(path)}]" if is_table else _dotted(path)
    if error["type"] == "unknown_key":
        return f'{place} has no key "{context["key"]}". {context["fix"]}'
    if error["type"] == "missing":
        return f'{place} lacks the key "{error["loc"][-1]}". Add it.'
    if error["type"] == "value_error":
        return f"{_dotted(path)}: {context['error']}" if path else str(context["error"])
    problem = f"{_dotted(path) or 'the content'} cannot be {_glimpse(error['input'])}."
    if error["type"] == "literal_error" and isinstance(error["input"], str):
        if choices := re.findall(r"'([^']*)'", context["expected"]):
            return f"{problem} {suggestion(error['input'], choices)}"
        return f"{problem} It must be {context['expected'].lower()}, with no quotes."
    wanted = re.sub(r"dictionary( or instance of \w+)?", "table", error["msg"].partition(", unable to")[0])
    wanted = wanted.replace("Input should", "It must").replace("valid integer", "whole number").replace("valid ", "")
    return f"{problem} {wanted}."


def _glimpse(value: object) -> str:
    """How the value begins. The rest, which may be huge or deep, is never visited."""
    shown = ""
    for piece in json.JSONEncoder(default=str, ensure_ascii=False).iterencode(value):
        if len(shown := shown + piece) >= 60:
            return f"{shown[:57]}..."
    return shown


def _path(error: ErrorDetails, data: Any) -> list[str | int]:
    """The error's location, less the names that pydantic gives to a union's members."""
    path: list[str | int] = []
    for part in error["loc"]:
        if part in (data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ()):
            path.append(part)
            data = data[part]
    return path


def _dotted(path: Sequence[str | int]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
