"""Where the files that come with abreast lie: inside an installed wheel, or in the source tree of an editable one."""

from pathlib import Path
from typing import Literal, get_args

Folder = Literal["suites", "workflows", "reusable"]
FOLDERS: tuple[Folder, ...] = get_args(Folder)


def folder(name: Folder) -> Path:
    """`workflows` holds the callers, and `reusable` what they call."""
    return _place(name, ".github/workflows" if name == "reusable" else name)


def constraints() -> Path:
    return _place("constraints.txt", "constraints.txt")


def _place(in_the_wheel: str, in_the_source: str) -> Path:
    package = Path(__file__).resolve().parent
    return package / "data" / in_the_wheel if (package / "data").is_dir() else package.parents[1] / in_the_source
