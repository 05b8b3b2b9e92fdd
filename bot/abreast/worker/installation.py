"""Tasks that tell what a side's Python has installed, and that run the programs which install it."""

import importlib.util
import pkgutil
import platform
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from abreast.worker import process_facts
from abreast.worker.interface import Context, Task


@dataclass(frozen=True)
class Installation:
    version: str
    prefix: str
    is_virtual: bool
    path: list[str]  # sys.path, less the standard library.
    mapped: list[str]  # What editable installs make importable with no entry in sys.path.
    packages: dict[str, str]
    local: list[str]  # The packages that were installed from a folder or a file, and not from an index.
    startup: list[str]  # The files that Python imports before any of ours, such as sitecustomize.


@dataclass(frozen=True)
class Describe(Task[Installation]):
    def run(self, context: Context) -> Installation:
        entries = [entry for folder in reversed(sys.path) for entry in Path(folder).glob("*.dist-info")]
        packages = dict(map(_name_and_version, entries))
        return Installation(
            version=platform.python_version(),
            prefix=sys.prefix,
            is_virtual=sys.prefix != sys.base_prefix,
            path=[entry for entry in sys.path if not process_facts.is_standard(entry)],
            mapped=list(process_facts.editable_modules().values()),
            packages=packages,
            local=[_name_and_version(entry)[0] for entry in entries if (entry / "direct_url.json").exists()],
            startup=process_facts.imported_modules(),
        )


def _name_and_version(metadata: Path) -> tuple[str, str]:
    name, _, version = metadata.stem.lower().replace("_", "-").rpartition("-")
    return name, version


@dataclass(frozen=True)
class Locate(Task[str | None]):
    """The file that an import of the module would load."""

    module: str

    def run(self, context: Context) -> str | None:
        try:
            found = importlib.util.find_spec(self.module)
        except ModuleNotFoundError:
            return None
        # A mere folder of that name, in the checkout for instance, has no origin.
        return found.origin if found else None


@dataclass(frozen=True)
class ReplacesDependency(Task[bool]):
    """Whether these entries of sys.path hold a module that an installed package depends on."""

    entries: tuple[str, ...]

    def run(self, context: Context) -> bool:
        offered = {module.name for module in pkgutil.iter_modules(self.entries)}
        sys.path[:] = [entry for entry in sys.path if entry not in self.entries]
        replaced = [name for name in offered if name in sys.modules or importlib.util.find_spec(name)]
        if not replaced:
            return False

        from importlib import metadata

        providers = metadata.packages_distributions()
        names = {_project(project) for name in replaced for project in providers.get(name, [name])}
        return any(_project(needed) in names for found in metadata.distributions() for needed in found.requires or [])


def _project(requirement: str) -> str:
    name = re.split(r"[^\w.-]", requirement, maxsplit=1)[0]
    return re.sub(r"[._-]+", "-", name).lower()


@dataclass(frozen=True)
class RunProgram(Task[int]):
    """Gives the exit status."""

    command: tuple[str, ...]
    variables: dict[str, str]

    def run(self, context: Context) -> int:
        return subprocess.run(self.command, env=self.variables, check=False).returncode
