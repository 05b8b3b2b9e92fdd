"""`sharktank_models`: `quality_tests/MODEL/PART_BACKEND.json`, and benchmarks that use those tests' modules."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from abreast.engines.iree.suites import tool_flags
from abreast.engines.iree.suites.tests import Hardware, Test, Upstream, external_file, goldens, path_in
from abreast.engines.iree.suites.torch_models import linked
from abreast.schema.errors import InputError, suggestion
from abreast.schema.files import read_json
from abreast.schema.records import parse
from abreast.suite import layers
from abreast.suite.layers import Table

_QUALITY, _BENCHMARKS = "quality_tests", "benchmarks"
_BACKENDS = ("cpu", "rocm")
_GOLDENS = {"latency": "golden_time_ms", "dispatch-count": "golden_dispatch", "binary-size": "golden_size"}


class _Value(Upstream):
    source: str
    value: str | None = None

    @property
    def flag(self) -> str:
        return f"{self.value}=@{self.source}" if self.value else f"@{self.source}"


class _QualityFile(Upstream):
    mlir: str
    compiler_flags: list[str] = []
    tuner_file: dict[str, str] = {}  # By SKU.
    real_weights: str | None = None
    custom_real_weights_group: str | None = None
    pipeline_mlir: str | None = None
    pipeline_compiler_flags: list[str] = []
    add_pipeline_module: bool = False
    device: str | None = None
    run_function: str | None = None
    inputs: list[_Value] = []
    outputs: list[_Value] = []
    threshold_args: list[str] = []
    compile_only: bool = False
    run_test_expecting_to_fail: bool = False
    compile_chip_expecting_to_fail: list[str] = []


class _BenchmarkFile(Upstream):
    device: str | None = None
    function_run: str | None = None
    inputs: list[str] = []
    benchmark_flags: list[str] = []
    benchmark_repetitions: int | None = None
    benchmark_min_warmup_time: float | None = None
    real_weights_file_name: str | None = None
    specific_chip_to_ignore: list[str] = []
    golden_time_ms: dict[str, float] = {}  # These four are by SKU.
    golden_time_tolerance_multiplier: dict[str, Annotated[float, Field(ge=1)]] = {}
    golden_dispatch: dict[str, int] = {}
    golden_size: dict[str, int] = {}
    modules: list[str] = []  # Each is MODEL_PART.
    compilation_required: bool = False
    mlir_file_name: str | None = None
    compile_flags: list[str] = []
    compiled_file_name: str | None = None


@dataclass(frozen=True)
class _Sharktank(Test):
    kind = "sharktank_models"

    def suits(self, hardware: Hardware) -> bool:
        return hardware.device == _backend(self.file)

    def _flags(self, given: list[str], hardware: Hardware) -> list[str]:
        if hardware.device != "rocm":
            return given
        if hardware.chip is None:
            raise InputError(f'lacks the key "chip", which {self.file.name} needs. Add it, as in chip = "gfx942".')
        return [*given, f"--iree-rocm-target={hardware.chip}"]

    def _module(self, test: _QualityFile, hardware: Hardware) -> tuple[str, list[str]]:
        flags = list(test.compiler_flags)
        if name := test.tuner_file.get(hardware.sku or ""):
            flags.append(f"--iree-codegen-transform-dialect-library={external_file(name, self.file)}")
        return test.mlir, self._flags(flags, hardware)

    def _running(self, device: str | None, function: str | None, flags: list[str], tests: list[_QualityFile]) -> Table:
        given = [f"--{name}={value}" for name, value in (("device", device), ("function", function)) if value]
        files = list(dict.fromkeys(test.real_weights for test in tests if test.real_weights))
        table: Table = {"inputs": [], "weights": {"model": files} if files else {}}
        return table | tool_flags.options_of([*given, *flags], self.file)


@dataclass(frozen=True)
class Quality(_Sharktank):
    test: _QualityFile

    def options(self, hardware: Hardware) -> Table:
        test = self.test
        modules = [self._module(test, hardware)]
        only_compiles = test.compile_only or test.run_test_expecting_to_fail  # IREE never runs the second kind.
        if test.pipeline_mlir:
            pipeline = test.pipeline_mlir, self._flags(test.pipeline_compiler_flags, hardware)
            modules.insert(len(modules) if test.add_pipeline_module else 0, pipeline)  # The last has the function.
        flags = [f"--input={value.flag}" for value in test.inputs]
        flags += [f"--expected_output={value.flag}" for value in test.outputs]
        table = {"tags": ["quality"], "measure": False, "compile-only": only_compiles}
        running = self._running(test.device, test.run_function, [*flags, *test.threshold_args], [test])
        skips = _skips(test.compile_chip_expecting_to_fail, "compile_chip_expecting_to_fail")
        return layers.merge([linked(modules), table, running, skips])


@dataclass(frozen=True)
class Benchmark(_Sharktank):
    test: _BenchmarkFile
    parts: list[_QualityFile]

    def options(self, hardware: Hardware) -> Table:
        test, sku = self.test, hardware.sku or ""
        modules = [self._module(part, hardware) for part in self.parts]
        if test.mlir_file_name:
            modules.append((external_file(test.mlir_file_name, self.file), self._flags(test.compile_flags, hardware)))
        flags = [*(f"--input={value}" for value in test.inputs), *test.benchmark_flags]
        wanted = {metric: getattr(test, key).get(sku) for metric, key in _GOLDENS.items()}
        never_compiled = [chip for part in self.parts for chip in part.compile_chip_expecting_to_fail]
        return layers.merge(
            [
                linked(modules) | {"tags": ["benchmark"]},
                self._running(test.device, test.function_run, flags, self.parts),
                goldens(wanted, test.golden_time_tolerance_multiplier.get(sku)),
                _skips(never_compiled, "compile_chip_expecting_to_fail"),
                _skips(test.specific_chip_to_ignore, "specific_chip_to_ignore"),
            ]
        )

    @property
    def skus(self) -> set[str]:
        return {sku for key in _GOLDENS.values() for sku in getattr(self.test, key)}

    def place_of_golden(self, metric: str, hardware: Hardware) -> tuple[str, ...] | None:
        return (_GOLDENS[metric], hardware.sku) if metric in _GOLDENS and hardware.sku else None


def _skips(chips: list[str], key: str) -> Table:
    return {"on": {"chip": {chip: {"skip": f"{key} has {chip}"} for chip in chips}}}


def tests_in(suite: Path, folder: Path) -> Iterator[Test]:
    quality = folder.parent.parent / _QUALITY
    if folder.parent.name not in (_QUALITY, _BENCHMARKS) or not any(quality.glob("*/*_*.json")):
        return
    for file in sorted(folder.glob("[!.]*.json")):
        if _backend(file) not in _BACKENDS:
            raise InputError(f"{file}: its name says no backend. End it with _cpu.json or _rocm.json.")
        path = path_in(suite, file.with_suffix(""))
        if folder.parent == quality:
            yield Quality(suite, file, path, _read_quality(file))
            continue
        test = parse(_BenchmarkFile, read_json(file), file)
        parts = [_quality_test(name, quality, file) for name in test.modules or [_part(file)]]
        yield Benchmark(suite, file, path, test, parts)


def _quality_test(name: str, quality: Path, benchmark: Path) -> _QualityFile:
    files = {_part(file): file for file in quality.glob(f"*/*_{_backend(benchmark)}.json")}
    if name not in files:
        raise InputError(f'{benchmark}: no quality test gives the module "{name}". {suggestion(name, files)}')
    return _read_quality(files[name])


def _read_quality(file: Path) -> _QualityFile:
    return parse(_QualityFile, read_json(file), file)


def _part(file: Path) -> str:
    return f"{file.parent.name}_{file.stem.rpartition('_')[0]}"


def _backend(file: Path) -> str:
    return file.stem.rpartition("_")[2]
