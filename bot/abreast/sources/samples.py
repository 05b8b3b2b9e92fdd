"""The same tiny models in each source, with inputs and expected outputs that were worked out apart from any engine."""

import json
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from abreast.worker.tensors import DTYPES

_VALUES = (1, 2, 3, 4, 5, 6)
_BOOLEANS = (1, 0, 0, 1, 1, 0)
_ONNX_TYPES = DTYPES | {"f32": "float", "f64": "double"}
# It runs in a process of its own, as all of abreast's uses of an ML package do.
_SAVE_ONNX = "import onnx, sys; onnx.save(onnx.parser.parse_model(sys.argv[1]), sys.argv[2])"


@dataclass(frozen=True)
class Sample:
    """A model's folder. `keys` are lines of its model.toml, and `files` lie beside that."""

    keys: tuple[str, ...]
    files: dict[str, str]

    def with_key(self, line: str) -> "Sample":
        return Sample((*self.keys, line), self.files)

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "model.toml").write_text("\n".join(self.keys))
        for name, text in self.files.items():
            if name.endswith(".onnx"):
                _save_onnx(text, folder / name)
            else:
                (folder / name).write_text(text)


def _save_onnx(text: str, file: Path) -> None:
    done = subprocess.run([sys.executable, "-c", _SAVE_ONNX, text, file], capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"The contract could not write an ONNX model. Install abreast[onnx].\n{done.stderr}")


class Samples(ABC):
    @abstractmethod
    def right(self, factor: int = 2) -> Sample:
        """Another factor gives another model, whose files have the same names and sizes."""

    @abstractmethod
    def broken(self) -> Sample:
        """One that no engine can run."""


class TensorSamples(Samples):
    """Of a source whose models have outputs. Every tensor is 2x3, so that a transposed one shows."""

    def right(self, factor: int = 2) -> Sample:
        return _expecting(self.scale(factor), [_tensor("f32", _VALUES)], [_tensor("f32", _times(factor))])

    def wrong(self) -> Sample:
        """The last value of its last output is not the expected one."""
        inputs = [_tensor("f32", _times(3)), _tensor("f32", _VALUES)]
        expected = [_tensor("f32", _times(4)), _tensor("f32", (*_times(2)[:-1], 0))]
        return _expecting(self.add_and_subtract(), inputs, expected)

    def several(self) -> Sample:
        inputs = [_tensor("f32", _times(3)), _tensor("f32", _VALUES)]
        return _expecting(self.add_and_subtract(), inputs, [_tensor("f32", _times(4)), _tensor("f32", _times(2))])

    def of_dtypes(self, dtypes: Sequence[str]) -> Sample:
        inputs, expected = [], []
        for dtype in dtypes:
            if dtype == "i1":
                inputs.append(_tensor(dtype, _BOOLEANS))
                expected.append(_tensor(dtype, [1 - value for value in _BOOLEANS]))
            else:
                inputs.append(_tensor(dtype, _VALUES))
                expected.append(_tensor(dtype, _times(2)))
        return _expecting(self.double_each(dtypes), inputs, expected)

    def of_products(self, size: int, depth: int, expected: int) -> Sample:
        """Every value that it computes is 1, exactly so in any precision. `size` is a power of two."""
        shape = f"{size}x{size}xf32"
        return _expecting(self.multiply(size, depth), [f"{shape}=1", f"{shape}={1 / size}"], [f"{shape}={expected}"])

    @abstractmethod
    def multiply(self, size: int, depth: int) -> Sample:
        """x, w → x @ w @ w …, with so many products of square matrices."""

    @abstractmethod
    def scale(self, factor: int) -> Sample:
        """x → factor * x, in place if the source can say so."""

    @abstractmethod
    def add_and_subtract(self) -> Sample:
        """y, x → y + x, y - x. The names are not in alphabetical order, so that sorting them shows."""

    @abstractmethod
    def double_each(self, dtypes: Sequence[str]) -> Sample:
        """It doubles an input of each dtype, and negates a boolean one."""


def _times(factor: int) -> list[int]:
    return [factor * value for value in _VALUES]


def _tensor(dtype: str, values: Sequence[int]) -> str:
    return f"2x3x{dtype}={','.join(map(str, values))}"


def _expecting(sample: Sample, inputs: list[str], expected: list[str]) -> Sample:
    return sample.with_key(f"inputs = {json.dumps(inputs)}").with_key(f"expected = {json.dumps(expected)}")


class OnnxSamples(TensorSamples):
    def multiply(self, size: int, depth: int) -> Sample:
        kind, body = f"float[{size},{size}]", " ".join(f"x{at + 1} = MatMul(x{at}, w)" for at in range(depth))
        return self._graph(f"{kind} x0, {kind} w", f"{kind} y", f"{body} y = Identity(x{depth})")

    def scale(self, factor: int) -> Sample:
        body = f"k = Constant <value = float {{{factor}}}> () y = Mul(x, k)"
        return self._graph("float[2,3] x", "float[2,3] y", body)

    def add_and_subtract(self) -> Sample:
        body = "total = Add(y, x) rest = Sub(y, x)"
        return self._graph("float[2,3] y, float[2,3] x", "float[2,3] total, float[2,3] rest", body)

    def double_each(self, dtypes: Sequence[str]) -> Sample:
        inputs, outputs, nodes = [], [], []
        for dtype in dtypes:
            inputs.append(f"{_ONNX_TYPES[dtype]}[2,3] x_{dtype}")
            outputs.append(f"{_ONNX_TYPES[dtype]}[2,3] y_{dtype}")
            if dtype == "i1":
                nodes.append("y_i1 = Not(x_i1)")
            else:
                nodes.append(f"y_{dtype} = Add(x_{dtype}, x_{dtype})")
        return self._graph(", ".join(inputs), ", ".join(outputs), " ".join(nodes))

    def broken(self) -> Sample:
        return self._graph("float[2,3] x", "float[2,3] y", "y = NoSuchOperator(x)")

    def _graph(self, inputs: str, outputs: str, body: str) -> Sample:
        text = f'<ir_version: 8, opset_import: ["" : 17]> main ({inputs}) => ({outputs}) {{ {body} }}'
        return Sample(('onnx = "model.onnx"',), {"model.onnx": text})


class TorchSamples(TensorSamples):
    def multiply(self, size: int, depth: int) -> Sample:
        return self._module("x, w", "return x" + " @ w" * depth)

    def scale(self, factor: int) -> Sample:
        return self._module("x", f"return x.mul_({factor}).clone()")

    def add_and_subtract(self) -> Sample:
        return self._module("y, x", "return y + x, y - x")

    def double_each(self, dtypes: Sequence[str]) -> Sample:
        results = []
        for dtype in dtypes:
            if dtype == "i1":
                results.append("torch.logical_not(i1)")
            else:
                results.append(f"{dtype} + {dtype}")
        return self._module(", ".join(dtypes), f"return {', '.join(results)}")

    def broken(self) -> Sample:
        return self._module("x", "raise ValueError('It is meant to fail.')").with_key('inputs = ["2x3xf32"]')

    def _module(self, arguments: str, body: str) -> Sample:
        code = f"import torch\nclass Net(torch.nn.Module):\n    def forward(self, {arguments}):\n        {body}\n"
        return Sample(('torch = "model.py:Net"', "depends = []"), {"model.py": code})


class MlirSamples(TensorSamples):
    _F32 = "tensor<2x3xf32>"

    def multiply(self, size: int, depth: int) -> Sample:
        kind = f"tensor<{size}x{size}xf32>"
        lines = [
            f"func.func @main(%x0: {kind}, %w: {kind}) -> {kind} {{",
            f"%zero = arith.constant dense<0.0> : {kind}",
        ]
        for at in range(depth):
            lines.append(f"%x{at + 1} = linalg.matmul ins(%x{at}, %w : {kind}, {kind}) outs(%zero : {kind}) -> {kind}")
        return Sample(('mlir = "model.mlir"',), {"model.mlir": "\n".join([*lines, f"return %x{depth} : {kind}", "}"])})

    def scale(self, factor: int) -> Sample:
        body = [f"%k = arith.constant dense<{factor}.0> : {self._F32}", f"%r0 = arith.mulf %x0, %k : {self._F32}"]
        return self._function(["f32"], body)

    def add_and_subtract(self) -> Sample:
        body = [f"%r0 = arith.addf %x0, %x1 : {self._F32}", f"%r1 = arith.subf %x0, %x1 : {self._F32}"]
        return self._function(["f32", "f32"], body)

    def double_each(self, dtypes: Sequence[str]) -> Sample:
        body = ["%true = arith.constant dense<true> : tensor<2x3xi1>"]
        for at, dtype in enumerate(dtypes):
            if dtype == "i1":
                operation = f"arith.xori %x{at}, %true"
            elif dtype.startswith("i"):
                operation = f"arith.addi %x{at}, %x{at}"
            else:
                operation = f"arith.addf %x{at}, %x{at}"
            body.append(f"%r{at} = {operation} : tensor<2x3x{dtype}>")
        return self._function(dtypes, body)

    def broken(self) -> Sample:
        return self._function(["f32"], [f"%r0 = arith.no_such_operator %x0 : {self._F32}"])

    def _function(self, dtypes: Sequence[str], body: Sequence[str]) -> Sample:
        """It has an argument %xN and a result %rN for each dtype."""
        types = [f"tensor<2x3x{dtype}>" for dtype in dtypes]
        arguments = ", ".join(f"%x{at}: {kind}" for at, kind in enumerate(types))
        results = ", ".join(f"%r{at}" for at in range(len(types)))
        returned = ", ".join(types)
        lines = [f"func.func @main({arguments}) -> ({returned}) {{", *body, f"return {results} : {returned}", "}"]
        return Sample(('mlir = "model.mlir"',), {"model.mlir": "\n".join(lines)})


class CommandSamples(Samples):
    def right(self, factor: int = 2) -> Sample:
        return Sample((f'command = ["echo", "{factor}"]',), {})

    def broken(self) -> Sample:
        return Sample(('command = ["false"]',), {})


SAMPLES: dict[str, Samples] = {
    "onnx": OnnxSamples(),
    "torch": TorchSamples(),
    "mlir": MlirSamples(),
    "command": CommandSamples(),
}
"""By the source's key in model.toml."""
