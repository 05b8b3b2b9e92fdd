"""`onnx_ops` and `torch_ops`: a folder for each test, with its MLIR and a file that says how to run it."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from abreast.api import flags
from abreast.engines.iree.suites import tool_flags
from abreast.engines.iree.suites.tests import Hardware, Test, Upstream, path_in
from abreast.schema.errors import InputError
from abreast.schema.files import read_json
from abreast.schema.records import parse
from abreast.suite import layers
from abreast.suite.layers import Table
from abreast.suite.values.formulas import FORMULAS, Formulas

_FLAG_FILE = "run_module_io_flags.txt"


class _Output(Upstream):
    url: str | None = None
    value: str | None = None  # A path.


class _TorchFile(Formulas, Upstream):
    function_name: str = "main"
    file_name: str = "test.mlir"
    vmfb_name: str = "out.vmfb"
    mode: Literal["compare", "benchmark"] = "compare"
    rtol: float = 1e-5
    atol: float = 1e-8
    equal_nan: bool = False
    expected_output: list[_Output] | None = None


@dataclass(frozen=True)
class OperatorTest(Test):
    table: Table

    running: ClassVar[list[str]]
    """The stages at which iree-run-module would fail."""

    @property
    @abstractmethod
    def id(self) -> str: ...

    def options(self, hardware: Hardware) -> Table:
        return self.table


class OnnxOperator(OperatorTest):
    kind = "onnx_ops"
    running: ClassVar = ["run", "check"]

    @property
    def id(self) -> str:
        folder = self.file.parent
        start = next((parent for parent in folder.parents if parent.name == self.kind), None)
        return folder.relative_to(start).as_posix() if start else "/".join(self.path[1:] or self.path)


class TorchOperator(OperatorTest):
    kind = "torch_ops"
    running: ClassVar = ["run"]  # Its outputs are compared afterwards.

    @property
    def id(self) -> str:
        return "/".join(self.file.parts[-3:-1])


def tests_in(suite: Path, folder: Path) -> Iterator[Test]:
    if (file := folder / _FLAG_FILE).is_file():
        yield OnnxOperator(suite, file, path_in(suite, folder), _of_onnx(file))
    if (file := folder / FORMULAS).is_file():
        yield TorchOperator(suite, file, path_in(suite, folder), _of_torch(file))


def _of_onnx(file: Path) -> Table:
    sources = sorted(path.name for path in file.parent.glob("[!.]*") if path.suffix in (".mlir", ".mlirbc"))
    if len(sources) != 1:
        raise InputError(f"{file}: its folder has {len(sources)} files of MLIR. Give it exactly one.")
    given = tool_flags.options_of(flags.expanded([f"--flagfile={file.name}"], [file.parent]), file)
    return layers.merge([{"mlir": sources[0], "inputs": [], "measure": False}, given])


def _of_torch(file: Path) -> Table:
    test = parse(_TorchFile, read_json(file), file)
    table: Table = {"mlir": test.file_name, "function": test.function_name, "inputs": FORMULAS}
    limits = {"atol": test.atol, "rtol": test.rtol}
    table["tolerance"] = {"dtypes": dict.fromkeys(("f16", "bf16", "f32", "f64"), limits)}
    if test.mode == "benchmark":
        return table
    expected = [output.url or output.value for output in test.expected_output or []]
    if not expected or not all(expected):
        raise InputError(f'{file}: its mode is "compare". Give each of its "expected_output" a "url" or a "value".')
    return table | {"expected": expected, "measure": False}
