"""The base of every record, and turning parsed data into one with an error that a person can act on."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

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
SideName = Literal["base", "head"]
Mode = Literal["compile", "validate", "measure"]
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
        if info.context and isinstance(data, dict) and not data.keys() <= _keys(cls):
            known = _keys(cls) | cls.further_keys()
            for key in map(str, data):
                if key not in known:
                    raise PydanticCustomError("unknown_key", "{key}", {"key": key[:100], "fix": suggestion(key, known)})
        return data

    @classmethod
    def further_keys(cls) -> frozenset[str]:
        """The keys that it takes besides its fields."""
        return frozenset()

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
        raise InputError(f"{origin}: {_explain(kind, error.errors(include_url=False), data)}") from None


# What a value must be, by the type of pydantic's error. The fields in braces come from the error's `ctx`.
_REQUIREMENTS = {
    **dict.fromkeys(["dict_type", "model_type", "model_attributes_type", "dataclass_type"], "be a table"),
    **dict.fromkeys(["list_type", "tuple_type", "set_type", "frozen_set_type"], "be a list"),
    **dict.fromkeys(["int_type", "int_parsing", "int_from_float"], "be a whole number"),
    **dict.fromkeys(["float_type", "float_parsing"], "be a number"),
    **dict.fromkeys(["bool_type", "bool_parsing"], "be true or false"),
    **dict.fromkeys(
        ["datetime_type", "datetime_parsing", "datetime_from_date_parsing", "timezone_aware"],
        'be a time with its zone, such as "2026-01-31T12:00:00Z"',
    ),
    "string_type": "be a string",
    "finite_number": "be a finite number",
    "greater_than": "be greater than {gt}",
    "greater_than_equal": "be at least {ge}",
    "less_than": "be less than {lt}",
    "less_than_equal": "be at most {le}",
    "too_short": "have a length of at least {min_length}",
    "too_long": "have a length of at most {max_length}",
    "string_too_short": "have a length of at least {min_length}",
    "string_too_long": "have a length of at most {max_length}",
    "string_pattern_mismatch": "match the pattern {pattern}",
    "literal_error": "be {expected}",
}


def _explain(kind: type[Record], errors: list[ErrorDetails], data: object) -> str:
    error = _most_telling(errors, data)
    path, context = _path(error, data), error.get("ctx", {})
    if error["type"] == "unknown_key":
        return f'{_table_name(path)} has no key "{context["key"]}". {context["fix"]}'
    if error["type"] == "missing":
        return f'{_table_name(path)} lacks the key "{error["loc"][-1]}". Add it.'
    if error["type"] == "value_error":
        if not path:
            return str(context["error"])
        return f"{_dotted(path)}: {context['error']}"
    fix = _fix(kind, path, error)
    if error["type"] == "literal_error" and _may_be_a_count(errors, path, data):
        fix = f"It must be a whole number, or {' or '.join(map(json.dumps, dict.fromkeys(_choices(kind, path))))}."
    return f"{_dotted(path) or 'the content'} cannot be {_glimpse(error['input'])}. {fix}"


def _may_be_a_count(errors: list[ErrorDetails], path: Sequence[str | int], data: object) -> bool:
    return any(error["type"] == "int_type" and _path(error, data) == path for error in errors[:20])


def _most_telling(errors: list[ErrorDetails], data: object) -> ErrorDetails:
    """A union fails once for each of its members. The member that got furthest is the one that was meant."""
    first = _path(errors[0], data)
    rivals = [error for error in errors[:20] if _path(error, data)[: len(first)] == first]
    return max(rivals, key=lambda error: (len(_path(error, data)), not error["type"].endswith("_type")))


def _fix(kind: type[Record], path: Sequence[str | int], error: ErrorDetails) -> str:
    given = error["input"]
    if error["type"] == "literal_error" and isinstance(given, str):
        choices = list(dict.fromkeys(_choices(kind, path)))
        if words := [choice for choice in choices if isinstance(choice, str)]:
            return suggestion(given, words)
        if choices:
            return f"It must be {' or '.join(map(json.dumps, choices))}, with no quotes."
    if requirement := _REQUIREMENTS.get(error["type"]):
        return f"It must {requirement.format_map(error.get('ctx', {}))}."
    return f"{error['msg']}."


def _choices(annotation: Any, path: Sequence[str | int]) -> Iterator[object]:
    """The values of each `Literal` that `path` leads to. pydantic's error has them only as a phrase."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        if not path:
            yield from arguments
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            if path and path[0] in (name, field.alias):
                yield from _choices(field.annotation, path[1:])
    elif origin in (list, tuple, dict, Sequence, Mapping):
        if path:
            for argument in arguments:
                yield from _choices(argument, path[1:])
    else:  # A union, or Annotated.
        for argument in arguments:
            yield from _choices(argument, path)


def _table_name(path: Sequence[str | int]) -> str:
    if not path:
        return "the top level"
    if all(isinstance(part, str) for part in path):
        return f"[{_dotted(path)}]"
    return _dotted(path)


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
        is_key = isinstance(data, dict) and part in data
        is_index = isinstance(data, list) and part in range(len(data))
        if is_key or is_index:
            path.append(part)
            data = data[part]
    return path


def _dotted(path: Sequence[str | int]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
