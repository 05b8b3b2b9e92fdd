"""The base of every record, and turning parsed data into one with an error that a person can act on."""

import json
import re
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from abreast.schema.errors import InputError, suggestion

FORMAT = 1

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


R = TypeVar("R", bound=Record)


@cache
def _keys(kind: type[Record]) -> frozenset[str]:
    return frozenset(field.alias or name for name, field in kind.model_fields.items())


def parse(kind: type[R], data: object, origin: object) -> R:
    """The record in `data`, which came from `origin` (a file's path, usually)."""
    if isinstance(data, dict) and isinstance(version := data.get("format"), int) and version > FORMAT:
        raise InputError(f"{origin}: format {version} is newer than this abreast reads ({FORMAT}). Upgrade abreast.")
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
    place = f"[{_dotted(path)}]" if path else "the top level"
    if error["type"] == "unknown_key":
        return f'{place} has no key "{context["key"]}". {context["fix"]}'
    if error["type"] == "missing":
        return f'{place} lacks the key "{error["loc"][-1]}". Add it.'
    if error["type"] == "value_error":
        return f"{_dotted(path)}: {context['error']}" if path else str(context["error"])
    given = json.dumps(error["input"], default=str, ensure_ascii=False)
    problem = f"{_dotted(path) or 'the content'} cannot be {given if len(given) < 60 else given[:57] + '...'}."
    if error["type"] == "literal_error" and isinstance(error["input"], str):
        if choices := re.findall(r"'([^']*)'", context["expected"]):
            return f"{problem} {suggestion(error['input'], choices)}"
        return f"{problem} It must be {context['expected'].lower()}, with no quotes."
    wanted = re.sub(r"dictionary( or instance of \w+)?", "table", error["msg"])
    wanted = wanted.replace("Input should", "It must").replace("valid integer", "whole number").replace("valid ", "")
    return f"{problem} {wanted}."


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
