"""IREE's tests as models, and what a target's `iree-config`, `chip` and `sku` make of them."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from abreast.api.benchmark import ROOT, AnyBenchmark
from abreast.engines.iree.options import IreeOptions
from abreast.engines.iree.suites import configs, json_edit, onnx_models, operators, sharktank, tool_flags, torch_models
from abreast.engines.iree.suites.configs import IreeConfig
from abreast.engines.iree.suites.tests import Hardware, Test, names
from abreast.schema.errors import InputError, suggestion
from abreast.schema.files import MAX_TEXT_BYTES
from abreast.schema.records import Device, parse
from abreast.schema.settings.model import Model
from abreast.suite import layers
from abreast.suite.layers import Table
from abreast.suite.layout import ForTarget, FoundModel, Layout


class IreeLayout(Layout):
    target_keys = ("iree-config", "sku")

    def models(self, folders: Sequence[tuple[Path, Path]]) -> list[FoundModel]:
        distinct: dict[object, Test] = {}
        for suite, folder in folders:
            for test in _tests_in(suite, folder):
                is_listed = isinstance(test, onnx_models.OnnxModel)  # Several configs list the same one.
                distinct.setdefault(test.id if is_listed else test.file, test)
        tests = list(distinct.values())
        return [
            FoundModel(name, test.file.parent, _model(test, [test.options(Hardware())]), test.suite, test)
            for name, test in zip(names(tests), tests, strict=True)
        ]

    def for_target(self, models: Sequence[FoundModel], target: Table, device: Device, root: Path) -> ForTarget:
        hardware = Hardware(device, target.get("chip"), target.get("sku"))
        tests = {found.name: found.native for found in models if isinstance(found.native, Test)}
        _check_sku(hardware.sku, list(tests.values()))
        config, name, implied = None, "", {}
        if written := target.get("iree-config"):
            file = root / written.removeprefix(ROOT)
            config, name = configs.read_config(file), file.name
            _check_config(config, name, list(tests.values()), device)
            implied = _implied(config, file, device)
        tolerances = [{"tolerance": tool_flags.TOLERANCE}]
        tolerances += [{"tolerance": table["tolerance"]} for table in (implied, target) if "tolerance" in table]

        def model_of(test: Test) -> Model | None:
            if not test.suits(hardware) or (config and not _is_of(config, test)):
                return None
            own = test.options(hardware)
            tables = [*tolerances, own]
            if test.id is None and device == "cpu" and "threads" not in target:
                tables.append(_threads(own.get("run-flags", [])))
            if not (own.get("measure", True) or "expected" in own or "onnx" in own or "check" in target):
                tables.append({"check": "base"})  # Nothing else could tell a wrong output.
            if config and isinstance(test, operators.OperatorTest):
                tables.append(config.of_operator(test, name))
            elif config and test.id:
                tables.append(config.of_model(test.id, name))
            return _model(test, tables)

        return ForTarget(implied, {name: model_of(test) for name, test in tests.items()})

    def rewritten(
        self, found: FoundModel, benchmark: AnyBenchmark, key: tuple[str, ...], value: Any, read: Callable[[Path], str]
    ) -> tuple[Path, str] | None:
        test, settings = found.native, benchmark.settings
        assert isinstance(test, Test) and isinstance(settings, IreeOptions)
        hardware = Hardware(benchmark.device, benchmark.options.chip, settings.sku)
        if key[0] == "golden" and (place := test.place_of_golden(key[1], hardware)):
            return test.file, json_edit.with_value(read(test.file), place, value)
        if test.id is None or settings.iree_config is None:
            return None
        file, text = benchmark.path(settings.iree_config), None
        stage = value["stage"] if isinstance(value, dict) else None
        if isinstance(test, operators.OperatorTest) and key == ("xfail",):
            text = configs.with_operators_failure(read(file), test, stage)
        elif key == ("xfail",):
            text = configs.with_models_failure(read(file), test.id, stage)
        elif isinstance(test, operators.OperatorTest) and key == ("golden", "latency"):
            text = json_edit.with_value(read(file), ("golden_times_ms", test.id), value)
        return (file, text) if text else None


def _tests_in(suite: Path, folder: Path) -> Iterator[Test]:
    if own := [*operators.tests_in(suite, folder), *sharktank.tests_in(suite, folder)]:
        yield from own
        return
    for file in sorted(folder.glob("[!.]*.json")):
        if not file.is_file() or file.stat().st_size > MAX_TEXT_BYTES:
            continue
        # Any other JSON is none of abreast's business, even if it is broken. The NULs are those of UTF-16.
        content = file.read_bytes().replace(b"\0", b"")
        if onnx_models.MARK in content:
            yield from onnx_models.tests_in(suite, file)
        elif torch_models.MARK in content and (test := torch_models.test_in(suite, file)):
            yield test


def _model(test: Test, tables: Sequence[Table]) -> Model:
    table = layers.merge(tables)
    return parse(Model, table | {"tags": [test.kind, *table.get("tags", [])]}, test.file)


def _is_of(config: IreeConfig, test: Test) -> bool:
    """A config is either for the zoo or for operators. The other tests have flags of their own."""
    return isinstance(test, onnx_models.OnnxModel if config.tests_and_expected_outcomes else operators.OperatorTest)


def _implied(config: IreeConfig, file: Path, device: Device) -> Table:
    table = {"compile-flags": config.iree_compile_flags, "default-flags": False}
    table |= tool_flags.options_of(config.iree_run_module_flags, file)
    if device == "cpu":
        table |= _threads(config.iree_run_module_flags)
    return table


def _threads(run_flags: Sequence[str]) -> Table:
    return {"threads": "all"} if tool_flags.uses_all_cores(run_flags) else {}


def _check_config(config: IreeConfig, name: str, tests: Sequence[Test], device: Device) -> None:
    wanted = tool_flags.device_of(config.iree_compile_flags)
    if wanted and wanted != device:
        raise InputError(f'has the device {device}, but {name} compiles for {wanted}. Set device = "{wanted}".')
    known = {test.id for test in tests} | {configs.DEFAULT}
    for test, outcome in config.tests_and_expected_outcomes.items():
        if test not in known and outcome != "skip":
            raise InputError(f'{name} lists "{test}", which no suite has. Add the folder of {name} to `suites`.')


def _check_sku(sku: str | None, tests: Sequence[Test]) -> None:
    """A misspelt one would leave every golden out."""
    known = {own for test in tests if isinstance(test, sharktank.Benchmark) for own in test.skus}
    if sku and known and sku not in known:
        raise InputError(f'has the sku "{sku}", for which no benchmark has a golden. {suggestion(sku, known)}')
