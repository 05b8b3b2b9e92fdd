"""The signature that IREE's compiler records for a function. This imports none of IREE."""

import re
from dataclasses import dataclass

from abreast.worker.tensors import SPELLINGS

_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_VALUE = re.compile(r"%([^%]*?): ([!\w.]+)(?:<([^%>]*)>)?")
_INTEGER_TYPE = re.compile(r"(?:^|x)([su]?i\d+)")
_DECLARATION = re.compile(rb'a?sync func @"?([^("\0]+)"?\([^\0]*')
_END_OF_AN_ASYNC_NAME = re.compile(rb"\$async\0")
_AUTOMATIC_NAME = re.compile(r"(?:in|out)put\d+")


@dataclass(frozen=True)
class Value:
    name: str
    """Empty unless the MLIR gives one."""
    kind: str
    """How its type begins, such as "tensor" or "f32"."""
    integer_type: str
    """Of a tensor of integers, such as "si8". Else empty."""

    @property
    def is_number(self) -> bool:
        return self.kind in SPELLINGS or self.kind == "index"


def entry_in(compiled: bytes, wanted: str | None) -> tuple[str, str]:
    """The function to call, and its signature if the compiled module holds one."""
    declared = _functions_in(compiled)
    if wanted is None:
        wanted = next(iter(declared)) if len(declared) == 1 else "main"
    elif wanted not in declared and wanted.partition(".")[2] in declared:  # It has its module's name before it.
        wanted = wanted.partition(".")[2]
    return wanted, declared.get(wanted, "")


def _functions_in(compiled: bytes) -> dict[str, str]:
    """Their signatures, by name. One from PyTorch or ONNX has none, and is known by its twin NAME$async."""
    functions = {}
    for ending in _END_OF_AN_ASYNC_NAME.finditer(compiled):
        start = compiled.rfind(b"\0", 0, ending.start()) + 1
        functions[compiled[start : ending.start()].decode(errors="replace")] = ""
    for declaration in _DECLARATION.finditer(compiled):
        functions[declaration[1].decode()] = declaration[0].decode(errors="replace")
    return functions


def inputs(signature: str) -> list[Value]:
    return _values(signature, 0)


def outputs(signature: str) -> list[Value]:
    return _values(signature, 2)


def _values(signature: str, part: int) -> list[Value]:
    values = []
    for name, kind, parameters in _VALUE.findall(_QUOTED.sub("", signature).partition(") -> (")[part]):
        integer_type = "".join(_INTEGER_TYPE.findall(parameters)[:1])
        values.append(Value("" if _AUTOMATIC_NAME.fullmatch(name) else name, kind, integer_type))
    return values
