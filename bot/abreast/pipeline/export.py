"""`abreast export`: any model as a folder of MLIR, weights, inputs and expected outputs."""

import shlex
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import quote

import tomlkit

from abreast import __version__, cache, shipped, terminal
from abreast.cache import digests
from abreast.run.attempt import Attempt, wire
from abreast.run.build import take_step
from abreast.run.side import Side
from abreast.run.validate import check_for
from abreast.run.workers import WorkerError
from abreast.schema.config import CONFIG_NAME, Config, Target, read_config
from abreast.schema.errors import AbreastError, InputError, MachineError, suggestion
from abreast.sides.checkout import Checkout
from abreast.sides.environment import SetupError
from abreast.suite import values
from abreast.suite.expand import expand
from abreast.suite.find import MODEL_NAME, FoundModel, find_models
from abreast.worker import tensors, weights
from abreast.worker.sources import MLIR_FILE

_TARGET = "export"
_CARRIED = ("function", "tags", "rate", "tolerance", "timeout", "measure", "run-flags")


class ExportError(AbreastError):
    """The model itself failed."""

    exit_status = 1


def export(root: Path, name: str, out: Path, cases: Sequence[str] = (), settings: Sequence[str] = ()) -> None:
    """The folder appears whole, or not at all."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"--out: {out} is there already. Give a new folder, or remove that one.")
    config = read_config(root / CONFIG_NAME) if (root / CONFIG_NAME).exists() else Config()
    found = _find(name, config, root)
    config = config.model_copy(update={"targets": {_TARGET: Target(engine="iree", models=[found.name])}})
    by_case = {one.case: one for one in expand(config, _TARGET, [found], root, settings)}
    if not by_case:
        raise InputError(f"IREE cannot load {name}, so it has no MLIR. Choose a PyTorch, ONNX or MLIR model.")
    for case in (case for case in cases if case not in by_case):
        raise InputError(f'--case: {name} has no case "{case}". {suggestion(case, by_case)}')
    out.parent.mkdir(parents=True, exist_ok=True)
    with cache.scratch() as home, tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}.") as drafts:
        folder = _Folder(Path(drafts, "model"))
        with closing(_side(config, root, home)) as side:
            for case in cases or by_case:
                with terminal.activity(f"Exporting {name}/{case}"):
                    folder.add(Attempt(by_case[case], side))
        words = [name, *(f"--case={case}" for case in cases), *(f"--set={setting}" for setting in settings)]
        folder.finish(found, f"abreast export {shlex.join(words)}")
        folder.path.replace(out)


def _find(name: str, config: Config, root: Path) -> FoundModel:
    """Among the repository's suites, and then among those that ship with abreast."""
    everything = Config(suites=[f"abreast:{suite.name}" for suite in shipped.folder("suites").glob("[!_]*/")])
    models = {one.name: one for suites in (everything, config) for one in find_models(suites, root)}
    if name not in models:
        raise InputError(f'There is no model "{name}". {suggestion(name, models)}')
    return models[name]


def _side(config: Config, root: Path, home: Path) -> Side:
    try:
        return Side("head", Checkout.at(root), config.setup, config.python_path, home)
    except SetupError as error:
        raise MachineError(f"The environment could not be made: {error}") from None


class _Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._cases: dict[str, dict[str, Any]] = {}
        self._copies: dict[str, str] = {}  # Cases often share their weights.
        path.mkdir()

    def add(self, attempt: Attempt) -> None:
        right = _import(attempt)
        benchmark, options = attempt.benchmark, wire(attempt.fetched.options)
        stem = "" if benchmark.case == "default" else f"{quote(benchmark.case, safe='')}-"
        archives, table = weights.archives(attempt.products["weights"].path), {}
        if "program" in attempt.products:
            table["mlir"] = self._copy(attempt.products["program"].path / MLIR_FILE, stem)
        else:
            archives |= {scope: Path(file) for scope, file in options["weights"].items()}
            parts = [part | {"mlir": self._copy(Path(part["mlir"]), stem)} for part in options["modules"] or []]
            table |= {"modules": parts} if parts else {"mlir": self._copy(Path(options["mlir"]), stem)}
        if archives:
            table["weights"] = {scope: self._copy(file, stem) for scope, file in archives.items()}
        for key, word, given in (
            ("inputs", "input", tensors.load(attempt.products["inputs"].path)),
            ("expected", "expected", right),
        ):
            if given is not None:
                table[key] = [values.store(one, self.path, f"{stem}{word}-{at}") for at, one in enumerate(given)]
        table |= {key: value for key, value in benchmark.options.written().items() if key in _CARRIED}
        if by_output := table.get("tolerance", {}).get("outputs"):  # A raw file has no name.
            places = {one.name: str(at) for at, one in enumerate(right or [])}
            table["tolerance"]["outputs"] = {places.get(name, name): limits for name, limits in by_output.items()}
        self._cases[benchmark.case] = table

    def finish(self, found: FoundModel, command: str) -> None:
        notes = {
            "origin": found.model.origin,
            "licence": found.model.licence,
            "compile-flags": found.model.compile_flags,
        }
        body = self._cases["default"] if list(self._cases) == ["default"] else {"cases": self._cases}
        text = tomlkit.dumps({key: note for key, note in notes.items() if note} | body)
        (self.path / MODEL_NAME).write_text(
            f"# Made by abreast {__version__}: {' '.join(command.split())}\n{text}", "utf-8"
        )

    def _copy(self, file: Path, stem: str) -> str:
        digest, name = digests.of_file(file), stem + file.name
        if digest not in self._copies:
            self._copies[digest] = f"{len(self._copies)}-{name}" if (self.path / name).exists() else name
            shutil.copyfile(file, self.path / self._copies[digest])
        return self._copies[digest]


def _import(attempt: Attempt) -> list[tensors.Tensor] | None:
    """Gives the right outputs, if anything but IREE itself can tell them."""
    take_step(attempt, "fetch")
    take_step(attempt, "import")
    against, right = check_for(attempt.benchmark, has_base=False), attempt.products.get("expected")
    if attempt.ok and against == "reference":
        with attempt.at("check"):
            return tensors.load(attempt.make("reference", ["inputs"]).folder.path / tensors.FILE)
    name = f"{attempt.benchmark.model}/{attempt.benchmark.case}"
    if not attempt.ok:
        failure = attempt.failure or WorkerError(f"It is skipped: {attempt.benchmark.options.skip}")
        raise ExportError(f"{name} could not be exported: {failure}\n{failure.log}".strip())
    if right is None:
        terminal.log(f"{name} has no reference, so its folder has no expected outputs.")
    return right and tensors.load(right.path)
