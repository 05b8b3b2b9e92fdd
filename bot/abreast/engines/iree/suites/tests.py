"""What all of IREE's tests have in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pydantic import ConfigDict

from abreast.api import flags
from abreast.schema.errors import InputError, suggestion
from abreast.schema.records import Device, Record
from abreast.suite.layers import Table

EXTERNAL_FILES = "test_suite_files"


class Upstream(Record):
    """One of IREE's files. Its keys are in snake case, and an unknown one is an error."""

    model_config = ConfigDict(alias_generator=None, allow_inf_nan=False)


@dataclass(frozen=True)
class Hardware:
    """What a target says of its machine."""

    device: Device | None = None
    chip: str | None = None
    sku: str | None = None


@dataclass(frozen=True)
class Test(ABC):
    suite: Path
    file: Path  # That describes it.
    path: tuple[str, ...]  # Its name is as much of the end of this as makes it unique.

    kind: ClassVar[str]
    """Its tag, which is the name of its folder in iree-test-suites."""

    @property
    def id(self) -> str | None:
        """How a config names it, if one can."""
        return None

    @abstractmethod
    def options(self, hardware: Hardware) -> Table:
        """As a model.toml beside its file would have them."""

    def suits(self, hardware: Hardware) -> bool:
        return True

    def place_of_golden(self, metric: str, hardware: Hardware) -> tuple[str, ...] | None:
        """The keys that lead to it in the test's file."""
        return None


def names(tests: Sequence[Test]) -> list[str]:
    """A name cannot hold a slash, so its parts have dots between them."""
    endings = Counter(test.path[start:] for test in tests for start in range(len(test.path)))
    found = []
    for test in tests:
        unique = [test.path[start:] for start in range(len(test.path)) if endings[test.path[start:]] == 1]
        found.append(".".join(unique[-1] if unique else test.path))
    return found


def path_in(suite: Path, place: Path) -> tuple[str, ...]:
    """A folder that a link leads to may lie outside its suite."""
    return place.relative_to(suite.parent).parts if place.is_relative_to(suite) else place.parts[1:]


def goldens(values: dict[str, Any], factor: float | None = None) -> Table:
    """By metric, with the factor by which latency may exceed its golden."""
    golden = {metric: value for metric, value in values.items() if value is not None}
    if factor is not None and "latency" in golden:
        golden["latency-tolerance"] = round(factor - 1, 12)
    return {"golden": golden} if golden else {}


def external_file(name: str, file: Path) -> str:
    """The way from a test's file to one in the nearest `test_suite_files`."""
    way, folder = _external_folder(file)
    if folder is None or not (folder / name).is_file():
        fix = suggestion(name, [path.name for path in folder.iterdir()]) if folder else "Add that folder."
        raise InputError(f'{file}: there is no "{name}" in a folder {EXTERNAL_FILES} above it. {fix}')
    return f"{way}/{name}"


def with_external_files(compile_flags: Sequence[str], file: Path) -> list[str]:
    """IREE's tests compile in that folder."""
    way, folder = _external_folder(file)
    return flags.with_paths(compile_flags, [folder] if folder else [], lambda word, _path: f"{way}/{word}")


def _external_folder(file: Path) -> tuple[str, Path | None]:
    for height, parent in enumerate(file.parents):
        if (parent / EXTERNAL_FILES).is_dir():
            return "../" * height + EXTERNAL_FILES, parent / EXTERNAL_FILES
    return "", None
