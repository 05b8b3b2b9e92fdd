"""Where the suites and caller workflows that come with abreast lie."""

from pathlib import Path
from typing import Literal


def folder(name: Literal["suites", "workflows"]) -> Path:
    """The folder inside an installed wheel, or in the source tree under an editable install."""
    package = Path(__file__).resolve().parent
    in_wheel = package / "data" / name
    return in_wheel if in_wheel.is_dir() else package.parents[1] / name
