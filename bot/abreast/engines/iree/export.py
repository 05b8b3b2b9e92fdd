"""`abreast export`: any model as a folder of MLIR, weights, inputs and expected outputs."""

import shlex
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import tomlkit

from abreast import __version__, shipped, terminal
from abreast.api.benchmark import AnyBenchmark
from abreast.build.builder import StepBuilder
from abreast.cache import digests
from abreast.engines.iree.engine import Iree
from abreast.engines.iree.options import IreeOptions, IreeProgram
from abreast.engines.iree.worker.tool_flags import store
from abreast.run import driver
from abreast.run.checks.own import check_for
from abreast.run.checks.references import reference_calls
from abreast.run.preparation import lone_side
from abreast.run.trial import Call, Trial
from abreast.schema.errors import AbreastError, InputError, suggestion
from abreast.schema.files import write_atomic
from abreast.schema.settings.config import CONFIG_NAME, Config, Target, read_config
from abreast.schema.settings.model import MODEL_NAME, Conditions, EngineLayer
from abreast.sides.side import Side
from abreast.suite.expand import expand
from abreast.suite.find import find_models
from abreast.suite.layout import FoundModel
from abreast.worker import tensors

_TARGET = "export"
_MLIR = ("mlir", "modules")
_CARRIED = ("calls", "default-flags", "function", "tags", "rate", "tolerance", "timeout", "measure", "run-flags")


class ExportError(AbreastError):
    """The model itself failed."""

    exit_status = 1


def export(root: Path, name: str, out: Path, cases: Sequence[str] = (), settings: Sequence[str] = ()) -> None:
    """The folder appears whole, or not at all."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"--out: {out} is there already. Give a new folder, or remove that one.")
    config = read_config(root / CONFIG_NAME) if (root / CONFIG_NAME).exists() else Config()
    found = _find(name, config, root)
    config = config.model_copy(update={"targets": {_TARGET: Target(engine=Iree.name, models=[found.name])}})
    by_case = {benchmark.case: benchmark for benchmark in expand(config, _TARGET, [found], root, settings)}
    if not by_case:
        raise InputError(f"IREE cannot load {name}, so it has no MLIR. Choose a PyTorch, ONNX or MLIR model.")
    for case in cases:
        if case not in by_case:
            raise InputError(f'--case: {name} has no case "{case}". {suggestion(case, by_case)}')
    if any(by_case[case].options.generates for case in cases or by_case):
        raise InputError(
            f"{name} generates text, and a folder of MLIR cannot hold that loop. "
            'Export a copy of the model without task = "generate".'
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}.") as drafts:
        folder = _Folder(Path(drafts, "model"))
        with lone_side(root, config, Iree()) as side:
            for case in cases or by_case:
                with terminal.activity(f"Exporting {name}/{case}"):
                    folder.add(_import(by_case[case], side))
        words = [name, *(f"--case={case}" for case in cases), *(f"--set={setting}" for setting in settings)]
        folder.finish(found, f"abreast export {shlex.join(words)}")
        folder.path.replace(out)


def _find(name: str, config: Config, root: Path) -> FoundModel:
    """From the repository's suites or those that ship with abreast, less what it says of particular devices."""
    everything = Config(suites=[f"abreast:{suite.name}" for suite in shipped.folder("suites").glob("[!_]*/")])
    models = {model.name: model for suites in (everything, config) for model in find_models(suites, root)}
    if name not in models:
        raise InputError(f'There is no model "{name}". {suggestion(name, models)}')
    of_iree = models[name].model.on.engine.get(Iree.name, EngineLayer())
    anywhere = Conditions(engine={Iree.name: of_iree.model_copy(update={"device": {}})})
    return replace(models[name], model=models[name].model.model_copy(update={"on": anywhere}))


class _Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._cases: dict[str, dict[str, Any]] = {}
        self._copies: dict[str, str] = {}  # Cases often share their weights.
        path.mkdir()

    def add(self, trial: Trial) -> None:
        benchmark, imported = trial.benchmark, trial.imported
        assert imported and imported.inputs and isinstance(imported.program, IreeProgram)
        stem = "" if benchmark.case == "default" else f"{quote(benchmark.case, safe='')}-"
        table = self._program(imported.program, benchmark, stem)
        table["inputs"] = self._store(tensors.load(imported.inputs.path), f"{stem}input")
        right = []
        if trial.right:
            right = _in_order(trial.right.results(), imported.program.output_names or ())
            table["expected"] = self._store(right, f"{stem}expected")
            if benchmark.source.key in _MLIR and all(tensor.name for tensor in right):  # Its results keep their names.
                table["expected"] = dict(zip([tensor.name for tensor in right], table["expected"], strict=True))
        self._cases[benchmark.case] = table | _options(benchmark, right)

    def _store(self, values: Sequence[tensors.Tensor], stem: str) -> list[str]:
        return [store(tensor, self.path, f"{stem}-{position}") for position, tensor in enumerate(values)]

    def _program(self, program: IreeProgram, benchmark: AnyBenchmark, stem: str) -> dict[str, Any]:
        table: dict[str, Any] = {}
        if benchmark.options.modules:
            table["modules"] = [
                {"name": module.name, "mlir": self._copy(module.file.path, stem), "compile-flags": list(module.flags)}
                for module in program.modules
            ]
        else:
            table["mlir"] = self._copy(program.modules[0].file.path, stem)
        if program.tuning_spec:
            table["tuning-spec"] = self._copy(program.tuning_spec.path, stem)
        if program.weights:
            table["weights"] = {}
        for scope, files in program.weights.items():
            copies = [self._copy(file.path, stem) for file in files]
            table["weights"][scope] = copies if copies[1:] else copies[0]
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


def _options(benchmark: AnyBenchmark, right: Sequence[tensors.Tensor]) -> dict[str, Any]:
    """Those that hold on any device."""
    assert isinstance(benchmark.settings, IreeOptions)
    table = {key: value for key, value in benchmark.options.written().items() if key in _CARRIED}
    defaults = benchmark.engine.configure(replace(benchmark, settings=IreeOptions())).compile_flags
    if flags := [flag for flag in benchmark.settings.compile_flags if flag not in defaults]:
        table["compile-flags"] = flags
    if by_output := table.get("tolerance", {}).get("outputs"):  # A raw file has no name.
        places = {tensor.name: str(position) for position, tensor in enumerate(right)}
        table["tolerance"]["outputs"] = {places.get(name, name): limits for name, limits in by_output.items()}
    return table


def _import(benchmark: AnyBenchmark, side: Side) -> Trial:
    """With the right outputs, if anything but IREE itself can tell them."""
    name = f"{benchmark.model}/{benchmark.case}"
    imported = driver.advance(driver.begin(benchmark, side), "import")

    def find_right_outputs(builder: StepBuilder) -> Trial:
        assert imported.model and imported.imported and imported.imported.inputs
        inputs, expected = imported.imported.inputs, imported.imported.expected
        if check_for(benchmark, has_base=False) == "reference":
            return replace(imported, right=reference_calls(imported.model.program, [inputs], builder)[0])
        return replace(imported, right=Call(inputs, expected.path) if expected else None)

    trial = driver.attempt(imported, "check", find_right_outputs)
    if trial.failure:
        raise ExportError(f"{name} could not be exported: {trial.failure}\n{trial.failure.log}".strip())
    if trial.end:
        raise ExportError(f"{name} could not be exported: It is skipped: {trial.end}")
    if trial.right is None:
        terminal.log(f"{name} has no reference, so its folder has no expected outputs.")
    return trial


def _in_order(right: Sequence[tensors.Tensor], names: Sequence[str]) -> list[tensors.Tensor]:
    """A table of expected outputs has any order, and the tools go by position."""
    by_name = {tensor.name: tensor for tensor in right}
    if len(by_name) == len(right) and sorted(by_name) == sorted(names):
        return [by_name[name] for name in names]
    return list(right)
