"""`abreast export`: any model as a folder of MLIR, weights, inputs and expected outputs."""

import shlex
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import tomlkit

from abreast import __version__, cache, shipped, terminal
from abreast.cache import digests
from abreast.run.attempt import Attempt, wire
from abreast.run.build import take_step, weight_files
from abreast.run.side import Side
from abreast.run.validate import check_for
from abreast.run.workers import WorkerError
from abreast.schema.config import CONFIG_NAME, Config, Target, read_config
from abreast.schema.errors import AbreastError, InputError, MachineError, suggestion
from abreast.schema.files import write_atomic
from abreast.schema.model import Conditions, EngineLayer
from abreast.sides.checkout import Checkout
from abreast.sides.environment import SetupError
from abreast.suite import values
from abreast.suite.benchmark import Benchmark
from abreast.suite.expand import expand
from abreast.suite.find import MODEL_NAME, FoundModel, find_models
from abreast.suite.iree_flags import compile_flags
from abreast.worker import tensors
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
    """From the repository's suites or those that ship with abreast, less what it says of particular devices."""
    everything = Config(suites=[f"abreast:{suite.name}" for suite in shipped.folder("suites").glob("[!_]*/")])
    models = {one.name: one for suites in (everything, config) for one in find_models(suites, root)}
    if name not in models:
        raise InputError(f'There is no model "{name}". {suggestion(name, models)}')
    of_iree = models[name].model.on.engine.get("iree", EngineLayer())
    anywhere = Conditions(engine={"iree": of_iree.model_copy(update={"device": {}})})
    return replace(models[name], model=models[name].model.model_copy(update={"on": anywhere}))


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
        right, benchmark = _import(attempt), attempt.benchmark
        stem = "" if benchmark.case == "default" else f"{quote(benchmark.case, safe='')}-"
        table, inputs = self._program(attempt, stem), tensors.load(attempt.products["inputs"].path)
        table["inputs"] = [values.store(one, self.path, f"{stem}input-{at}") for at, one in enumerate(inputs)]
        if right is not None:
            table["expected"] = [values.store(one, self.path, f"{stem}expected-{at}") for at, one in enumerate(right)]
        self._cases[benchmark.case] = table | _options(benchmark, right or [])

    def _program(self, attempt: Attempt, stem: str) -> dict[str, Any]:
        options, archives = wire(attempt.fetched.options), weight_files(attempt)
        imported = attempt.products.get("program")
        files = {
            "mlir": imported.path / MLIR_FILE if imported else options["mlir"],
            "tuning-spec": options["tuning-spec"],
        }
        table: dict[str, Any] = {key: self._copy(Path(file), stem) for key, file in files.items() if file}
        if options["modules"]:
            table["modules"] = [part | {"mlir": self._copy(Path(part["mlir"]), stem)} for part in options["modules"]]
        if archives:
            table["weights"] = {scope: self._copy(file, stem) for scope, file in archives.items()}
        return table

    def finish(self, found: FoundModel, command: str) -> None:
        notes = {"origin": found.model.origin, "license": found.model.license}
        body = self._cases["default"] if list(self._cases) == ["default"] else {"cases": self._cases}
        text = tomlkit.dumps({key: note for key, note in notes.items() if note} | body)
        write_atomic(self.path / MODEL_NAME, f"# Made by abreast {__version__}: {' '.join(command.split())}\n{text}")

    def _copy(self, file: Path, stem: str) -> str:
        digest, name = digests.of_file(file), stem + file.name
        if digest not in self._copies:
            self._copies[digest] = f"{len(self._copies)}-{name}" if (self.path / name).exists() else name
            shutil.copyfile(file, self.path / self._copies[digest])
        return self._copies[digest]


def _options(benchmark: Benchmark, right: Sequence[tensors.Tensor]) -> dict[str, Any]:
    """Those that hold on any device."""
    table = {key: value for key, value in benchmark.options.written().items() if key in _CARRIED}
    bare = replace(benchmark, options=benchmark.options.model_copy(update={"compile_flags": []}))
    if flags := [flag for flag in benchmark.options.compile_flags if flag not in compile_flags(bare)]:
        table["compile-flags"] = flags
    if by_output := table.get("tolerance", {}).get("outputs"):  # A raw file has no name.
        places = {one.name: str(at) for at, one in enumerate(right)}
        table["tolerance"]["outputs"] = {places.get(name, name): limits for name, limits in by_output.items()}
    return table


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
    return tensors.load(right.path) if right else None
