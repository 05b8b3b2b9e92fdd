"""Reading the files that people save, whatever their editor did to them, and writing files whole or not at all."""

import json
import os
import re
import secrets
import tomllib
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from abreast.schema.errors import InputError, MachineError
from abreast.schema.records import Record

MAX_TEXT_BYTES = 4 << 20
MAX_JSON_BYTES = 256 << 20

# tomllib's time grows with the square of a key's parts, and it sets them no limit.
_ENDLESS_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){100}""")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_TOML_PLACE = re.compile(r"at line (\d+), column (\d+)\)$")


def has_byte_order_mark(content: bytes) -> bool:
    return json.detect_encoding(content) in ("utf-8-sig", "utf-16", "utf-32")


def decode(content: bytes, origin: object) -> str:
    """The text of UTF-8, UTF-16 or UTF-32, with no byte-order mark and with plain newlines."""
    text = _decode_verbatim(content, origin)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _decode_verbatim(content: bytes, origin: object) -> str:
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding).count("\n") + 1
        raise InputError(f"{origin}: line {line} is not valid {error.encoding.upper()}. Save it as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{origin}: it has NUL characters, which text does not. Save it as UTF-8.")
    return text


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
    if _ENDLESS_KEY.search(text):
        raise _too_deep(origin)
    try:
        return tomllib.loads(text)
    except ValueError as error:
        place = _TOML_PLACE.search(str(error))
        rest = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :] if place else ""
        raise InputError(f"{origin}: it is not valid TOML: {error}. {_correction(rest)}") from None
    except RecursionError:
        raise _too_deep(origin) from None


def parse_json(text: str, origin: object, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    if not text or text.isspace():
        raise InputError(f"{origin}: it is not valid JSON: the file is empty. Make it again.")
    try:
        data = json.loads(text, object_hook=object_hook)
        if _SURROGATE.search(text):
            _require_encodable(data, origin)
        return data
    except ValueError as error:
        rest = text[error.pos : error.pos + 40] if isinstance(error, json.JSONDecodeError) else ""
        is_closed = text[-100:].rstrip().endswith(("}", "]", "`"))
        fix = _correction(rest) if rest and is_closed else "If it was cut short, make it again."
        raise InputError(f"{origin}: it is not valid JSON: {error}. {fix}") from None
    except RecursionError:
        raise _too_deep(origin) from None
    except MemoryError:
        raise MachineError(f"{origin}: its values do not fit in this machine's memory. Split it.") from None


def _require_encodable(data: Any, origin: object) -> None:
    """`json` accepts half a surrogate pair, which can be neither printed nor stored."""
    try:
        json.dumps(data, ensure_ascii=False, default=str).encode()
    except UnicodeEncodeError as error:
        place = error.object[max(error.start - 30, 0) : error.start + 1]
        raise InputError(
            f"{origin}: {place!a} ends in half a surrogate pair, which is no character. Remove it."
        ) from None


def _too_deep(origin: object) -> InputError:
    return InputError(f"{origin}: its values are nested too deeply. Flatten them.")


def _correction(rest: str) -> str:
    """What stands where the syntax breaks. Text from a web page has spaces and quotes that only look plain."""
    if not rest[:1].isascii():
        return f"Replace the {unicodedata.name(rest[0], 'character').lower()} (U+{ord(rest[0]):04X}) there."
    word = rest[:20].partition("\n")[0].strip()
    return f"Correct the syntax at {word!r}." if word else "Correct the syntax there."


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path), path)


def read_json(path: Path, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    return parse_json(read_text(path, MAX_JSON_BYTES), path, object_hook)


def json_files(paths: Sequence[Path], nested: bool = False) -> Iterator[Path]:
    """A folder stands for the JSON files in it."""
    for path in paths:
        found = sorted(path.glob("**/*.json" if nested else "*.json")) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: it holds no .json file. Give results files, or a folder of them.")
        yield from found


def write_atomic(path: Path, content: str | bytes) -> None:
    """A reader sees the old file or the whole new one, even if this process is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def rewrite(path: Path, text: str) -> None:
    """Change a file that a person keeps. Its encoding, line ends and permissions stay, and so does a link to it."""
    before = path.read_bytes()
    if "\r\n" in _decode_verbatim(before, path):
        text = text.replace("\n", "\r\n")
    try:
        content = text.encode(json.detect_encoding(before))
    except UnicodeEncodeError as error:
        wrong = error.object[error.start : error.end]
        raise InputError(
            f"{path}: it is unchanged, since {wrong!a} cannot be written as text. Edit it by hand."
        ) from None
    mode = path.stat().st_mode
    write_atomic(path.resolve(), content)
    path.chmod(mode)


def write_record(path: Path, record: Record) -> None:
    write_atomic(path, record.model_dump_json() + "\n")
