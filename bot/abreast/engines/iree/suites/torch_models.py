"""`torch_models`: a JSON file for each test, which names the files of its modules."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from abreast.engines.iree.suites import tool_flags
from abreast.engines.iree.suites.tests import Hardware, Test, Upstream, goldens, path_in, with_external_files
from abreast.schema.errors import InputError
from abreast.schema.files import read_json
from abreast.schema.records import parse
from abreast.suite import layers
from abreast.suite.layers import Table

MARK = b'"markers"'
"""Every test has this key, and no module does."""


class _Module(Upstream):
    mlir: str
    compiler_flags: list[str] = []


class _Weights(Upstream):
    type: Literal["url", "random"]
    scope: str
    url: str | None = None
    module: str | None = None
    seed: int | None = None


class _Value(Upstream):
    value: str | None = None
    url: str | None = None

    @property
    def flag(self) -> str:
        return "=".join(filter(None, [self.value, self.url and f"@{self.url}"]))


class _Statistics(Upstream):
    type: Literal["compstat"]
    markers: list[str]
    module: str
    golden_dispatch_count: int | None = None
    golden_binary_size: int | None = None


class _Run(Upstream):
    type: Literal["quality", "benchmark", "compstat"]
    markers: list[str]
    modules: Annotated[list[str], Field(min_length=1)]
    run_args: list[str] = []
    weights: list[_Weights] = []
    inputs: list[_Value] = []
    expected_outputs: list[_Value] = []
    outputs: list[_Value] = []
    golden_time_ms: float | None = None
    tolerance_factor: Annotated[float, Field(ge=1)] = 1.1


_GOLDENS = {
    "compstat": {"dispatch-count": "golden_dispatch_count", "binary-size": "golden_binary_size"},
    "benchmark": {"latency": "golden_time_ms"},
}


@dataclass(frozen=True)
class TorchModel(Test):
    test: _Statistics | _Run
    modules: list[_Module]

    kind = "torch_models"

    def suits(self, hardware: Hardware) -> bool:
        compile_flags = [flag for module in self.modules for flag in module.compiler_flags]
        chip = tool_flags.value_of(compile_flags, "iree-rocm-target", "iree-hip-target", "iree-cuda-target")
        is_for_another_chip = chip and hardware.chip and chip != hardware.chip
        # One that names no device then fails on the CPU, and is not passed over everywhere.
        device = tool_flags.device_of(["--iree-hal-target-device=local", *compile_flags])
        return device == hardware.device and not is_for_another_chip

    def options(self, hardware: Hardware) -> Table:
        modules = [(module.mlir, with_external_files(module.compiler_flags, self.file)) for module in self.modules]
        table = linked(modules) | {"tags": [*self.test.markers, self.test.type]}
        wanted = {metric: getattr(self.test, key) for metric, key in _GOLDENS.get(self.test.type, {}).items()}
        if isinstance(self.test, _Statistics):
            return table | goldens(wanted) | {"compile-only": True}
        return layers.merge([table, goldens(wanted, self.test.tolerance_factor), _running(self.test, self.file)])

    def place_of_golden(self, metric: str, hardware: Hardware) -> tuple[str, ...] | None:
        key = _GOLDENS.get(self.test.type, {}).get(metric)
        return (key,) if key else None


def linked(modules: list[tuple[str, list[str]]]) -> Table:
    """Each is its MLIR and all of its flags."""
    if len(modules) == 1:
        return {"mlir": modules[0][0], "compile-flags": modules[0][1], "default-flags": False}
    named = [{"name": f"module{at}", "mlir": mlir, "compile-flags": flags} for at, (mlir, flags) in enumerate(modules)]
    return {"modules": named, "default-flags": False}


def _running(test: _Run, file: Path) -> Table:
    flags = [f"--input={value.flag}" for value in test.inputs]
    flags += [f"--expected_output={value.flag}" for value in test.expected_outputs]
    table: Table = {"inputs": [], "weights": {}, "measure": test.type == "benchmark"}
    for weights in test.weights:
        if weights.type == "random":  # abreast seeds each scope that has no file.
            table["seed"] = weights.seed or 0
        elif weights.url is None:
            raise InputError(f'{file}: the weights of the scope "{weights.scope}" lack the key "url". Add it.')
        else:
            table["weights"].setdefault(weights.scope, []).append(weights.url)
    return table | tool_flags.options_of([*flags, *test.run_args], file)


def test_in(suite: Path, file: Path) -> Test | None:
    data: Any = read_json(file)
    if not (isinstance(data, dict) and "markers" in data and ("module" in data or "modules" in data)):
        return None
    test = parse(_Statistics, data, file) if data.get("type") == "compstat" else parse(_Run, data, file)
    names = [test.module] if isinstance(test, _Statistics) else test.modules
    return TorchModel(suite, file, path_in(suite, file.with_suffix("")), test, [_module(name, file) for name in names])


def _module(name: str, test: Path) -> _Module:
    """Its name is its path from the root of the tests, which is some folder above this one."""
    for parent in test.parents:
        if (file := parent / f"{name}.json").is_file():
            return parse(_Module, read_json(file), file)
    raise InputError(f'{test}: no folder above it has the module "{name}.json". Correct the name.')
