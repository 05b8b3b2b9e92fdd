"""Reading the files that people save, whatever their editor did to them, and writing files whole or not at all."""

import codecs
import json
import os
import secrets
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from abreast.schema.errors import InputError
from abreast.schema.records import Record

MAX_TEXT_BYTES = 4 << 20
MAX_JSON_BYTES = 256 << 20

# UTF-32's marks begin with UTF-16's, so they come first.
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]


def decode(content: bytes, origin: object) -> str:
    """The text, with no byte-order mark and with plain newlines."""
    encoding = next((name for mark, name in _MARKS if content.startswith(mark)), "utf-8-sig")
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{origin}: line {line} is not valid {error.encoding.upper()}. Save it as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{origin}: it has NUL bytes, as UTF-16 with no byte-order mark does. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    try:
        with path.open("rb") as file:
            # A pipe has no size, so the read is bounded too.
            size = os.fstat(file.fileno()).st_size
            content = b"" if size > limit else file.read((size or limit) + 1)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a readable file.") from None
    if max(size, len(content)) > limit:
        raise InputError(f"{path}: it is larger than the limit of {limit >> 20} MiB. Split it.")
    return decode(content, path)


def parse_toml(text: str, origin: object) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"{origin}: it is not valid TOML: {error}. Correct the syntax there.") from None
    except RecursionError:
        raise InputError(f"{origin}: its values are nested too deeply. Flatten them.") from None


def parse_json(text: str, origin: object, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    try:
        return json.loads(text, object_hook=object_hook)
    except ValueError as error:
        raise InputError(f"{origin}: it is not valid JSON: {error}. If it was cut short, make it again.") from None
    except RecursionError:
        raise InputError(f"{origin}: its values are nested too deeply to be results or a plan.") from None


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path), path)


def read_json(path: Path, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    return parse_json(read_text(path, MAX_JSON_BYTES), path, object_hook)


def write_atomic(path: Path, content: str | bytes) -> None:
    """A reader sees the old file or the whole new one, even if this process is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_record(path: Path, record: Record) -> None:
    write_atomic(path, record.model_dump_json() + "\n")
