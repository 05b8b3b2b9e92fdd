"""What the current folder and a folder given as an argument stand for."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from abreast.schema.config import CONFIG_NAME
from abreast.schema.errors import InputError


def root() -> Path:
    """The nearest folder that has the config, up to the repository's root. With none, the current one."""
    here = Path.cwd()
    ends = (up for up in (here, *here.parents) if (up / CONFIG_NAME).exists() or (up / ".git").exists())
    end = next(ends, here)
    return end if (end / CONFIG_NAME).exists() else here


def result_files(paths: Sequence[Path]) -> Iterator[Path]:
    """A folder stands for the JSON files in it."""
    for path in paths:
        found = sorted(path.glob("*.json")) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: it holds no .json file. Give results files, or a folder of them.")
        yield from found
