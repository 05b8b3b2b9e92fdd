"""The files that command-line flags name. A step is shown only those that are found here, so a miss is never stale."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from abreast.schema.errors import InputError
from abreast.schema.files import read_text

_WORD = re.compile(r"[^=@,{}\s]+")
_TAKES_A_PATH = re.compile(r"path|file|dir|from")
_ABSOLUTE = re.compile(r"(?<![\w./])/[\w.]|^-\w/|file://")
_FLAG_FILE = "--flagfile="
_MOST_NESTED = 16


def expanded(flags: Sequence[str], folders: Sequence[Path], depth: int = 0) -> list[str]:
    """The flags, with the contents of each `@file` and `--flagfile=file` in its place."""
    found = []
    for flag in flags:
        file = None
        if flag.startswith(("@", _FLAG_FILE)):
            file = _find(flag.removeprefix("@").removeprefix(_FLAG_FILE), folders)
        if file is None or not file.is_file():
            found.append(flag)
        elif depth == _MOST_NESTED:
            raise InputError(f"{file.name}: files of flags include one another without end. Remove {flag}.")
        else:
            found += expanded(_flags_in(file, one_a_line=flag.startswith(_FLAG_FILE)), folders, depth + 1)
    return found


def _flags_in(file: Path, one_a_line: bool) -> list[str]:
    text = read_text(file)
    if one_a_line:
        lines = (line.strip() for line in text.splitlines())
        return [line for line in lines if line and not line.startswith(("#", "//"))]
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"{file.name}: it cannot be split into flags. {error}.") from None


def names_absolute_path(words: Sequence[str]) -> bool:
    """No staging can hide such a file from a step."""
    return any(_ABSOLUTE.search(word) for word in words)


def named_paths(flags: Sequence[str], folders: Sequence[Path]) -> dict[str, Path]:
    """Each word of the flags that names a file or folder, in the first of the folders that has it."""
    found: dict[str, Path] = {}

    def note(word: str, path: Path) -> str:
        found[word] = path
        return word

    with_paths(flags, folders, note)
    return found


def with_paths(flags: Sequence[str], folders: Sequence[Path], replace: Callable[[str, Path], str]) -> list[str]:
    """The flags, with what `replace` gives for each word that names a file or folder."""
    return [_with_paths(flag, folders, replace) for flag in flags]


def _with_paths(flag: str, folders: Sequence[Path], replace: Callable[[str, Path], str]) -> str:
    name, equals, value = flag.partition("=")
    if not equals and not flag.startswith("-"):  # It is the value of the flag before it.
        name, value = "", flag

    def path_of(word: str) -> Path | None:
        # A bare word such as "cuda" is a value, even if the checkout has a folder of that name.
        is_bare = "." not in word and "/" not in word
        return None if is_bare and not _TAKES_A_PATH.search(name) else _find(word, folders)

    def replaced(word: re.Match[str]) -> str:
        path = path_of(word[0])
        return replace(word[0], path) if path else word[0]

    if whole := path_of(value):
        return name + equals + replace(value, whole)
    return name + equals + _WORD.sub(replaced, value)


def _find(word: str, folders: Sequence[Path]) -> Path | None:
    if not word or word.startswith("/"):
        return None
    for folder in folders:
        if os.path.exists(folder / word):  # noqa: PTH110 - Unlike Path, this takes any text.
            return folder / word
    return None
