import importlib.util
import pkgutil
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from abreast.worker import Context, Evidence, Loader, Session, TaskError, Tensor, process_facts

_Stamps = dict[str, tuple[int, int, int]]


@dataclass(frozen=True)
class LoadCommand(Loader):
    command: tuple[str, ...]
    results: str | None
    variables: dict[str, str]

    def load(self, context: Context) -> Session:
        own = {"ABREAST_SIDE": context.side, "ABREAST_INSTANCE": str(context.instance)}
        given = process_facts.given_variables()
        # The process's own values hold those of `env`, with the libraries of `allocator` and `openmp` added.
        joined = {name: given[name] for name in ("LD_PRELOAD", "LD_LIBRARY_PATH") if name in given}
        return _Run(self, given | own | self.variables | joined)


class _Run(Session):
    def __init__(self, loader: LoadCommand, variables: dict[str, str]) -> None:
        self._loader, self._variables = loader, variables
        self._before = self._stamps()

    def call(self) -> None:
        command = self._loader.command
        # A shell says what is wrong with a command that cannot start, in the words that people know.
        status = subprocess.call(["sh", "-c", 'exec "$@"', "sh", *command], env=self._variables)
        if status:
            ended = f"ended with status {status}" if status > 0 else f"got signal {-status}"
            raise TaskError(f"The command {ended}.", [shlex.join(command)])

    def outputs(self) -> list[Tensor]:
        return []

    def evidence(self) -> Evidence:
        fresh = [file for file, stamp in self._stamps().items() if self._before.get(file) != stamp]
        return Evidence(files=fresh, modules=_importable_files())

    def _stamps(self) -> _Stamps:
        """The files that match, each with what changes when it is written."""
        glob = self._loader.results
        if glob is None:
            return {}
        try:
            found = {str(file): file.stat() for file in Path().glob(glob) if file.is_file()}
        except (ValueError, IndexError):
            raise TaskError(f'results = "{glob}" is no glob of files. Write it like out/**/metrics-*.json.') from None
        return {file: (facts.st_ino, facts.st_ctime_ns, facts.st_size) for file, facts in found.items()}


def _importable_files() -> list[str]:
    """Where a Python with the command's variables would find each module that is not an installed copy."""
    entries = [entry for entry in sys.path if not process_facts.is_standard(entry) and "-packages" not in entry]
    names = {module.name for module in pkgutil.iter_modules(entries)}
    names.update(name for name in process_facts.editable_modules() if "." not in name)
    specs = map(importlib.util.find_spec, names - sys.modules.keys())
    return [spec.origin for spec in specs if spec and spec.origin]
