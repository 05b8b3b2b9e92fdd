"""Argument strings such as "([T([2, 128], f32)], {'dim': 0})", read as syntax and never run. Pure.

The result is the JSON of `abreast.worker.arguments`.
"""

import ast
import math
import warnings
from typing import Any

from abreast.schema.errors import InputError, suggestion
from abreast.schema.sizes import MAX_DIMENSIONS, MAX_ELEMENTS
from abreast.worker.arguments import Spec, Template
from abreast.worker.tensors import DTYPES, bounds

MAX_LENGTH = 100_000
MAX_DEPTH = 20

_DTYPES = {name: name for name in DTYPES} | {"u8": "ui8", "b8": "i1"}
_TORCH_NAMES = DTYPES | {"u8": "uint8", "b8": "bool"}
_LARGEST_INTEGER = 1 << 63
_EXAMPLE = "Write it like ([T([2, 128], f32)], {'dim': 0})."


class _Refused(Exception):
    pass


def parse_arguments(text: str, place: object) -> Template:
    try:
        return _call(_syntax(text))
    except _Refused as error:
        raise InputError(f"{place}: {error}") from None


def _syntax(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise _Refused(f"it is longer than the limit of {MAX_LENGTH} characters. Shorten it.")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError) as error:
        raise _Refused(f"it cannot be read: {getattr(error, 'msg', error)}. {_EXAMPLE}") from None
    except (RecursionError, MemoryError):
        raise _Refused("its values are nested too deeply. Flatten them.") from None


def _call(node: ast.expr) -> Template:
    match node:
        case ast.Tuple([ast.List(args) | ast.Tuple(args), ast.Dict(keys, values)]):
            names = [key.value if isinstance(key, ast.Constant) else None for key in keys]
            if not all(isinstance(name, str) and name.isidentifier() for name in names):
                raise _Refused(f"each keyword must be a name in quotes. {_EXAMPLE}")
            return [[_value(arg) for arg in args], dict(zip(names, map(_value, values), strict=True))]
    raise _Refused(f"it must be a pair of a list and a dict. {_EXAMPLE}")


def _value(node: ast.expr, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise _Refused(f"its values are nested more than {MAX_DEPTH} deep. Flatten them.")
    match node:
        case ast.Constant(None | bool() | str() as constant):
            return constant
        case ast.List(items):
            return [_value(item, depth + 1) for item in items]
        case ast.Tuple(items):
            return {"tuple": [_value(item, depth + 1) for item in items]}
        case ast.Attribute(ast.Name("torch"), name):
            return {"torch": name}
        case ast.Name(name) if name in _TORCH_NAMES:
            return {"torch": _TORCH_NAMES[name]}
        case ast.Call(ast.Name("T"), args, keywords):
            return {"tensor": _tensor(args, keywords)}
    number = _number(node)
    return number if math.isfinite(number) else {"float": str(number)}


def _number(node: ast.expr) -> float:
    sign = 1
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        sign, node = -1, node.operand
    match node:
        case ast.Constant(int() as whole) if not isinstance(whole, bool) and whole <= _LARGEST_INTEGER:
            return sign * whole
        case ast.Constant(float() as real):
            return sign * real
        case ast.Name("inf" | "nan" as name):
            return sign * float(name)
    raise _Refused(
        f"column {node.col_offset + 1} holds what is not allowed. "
        "Use numbers, strings, lists, None, True, False, inf, torch.NAME and T(shape, dtype)."
    )


def _tensor(args: list[ast.expr], keywords: list[ast.keyword]) -> Spec:
    given = dict(zip(("shape", "dtype", "stride"), args, strict=False))
    given |= {str(keyword.arg): keyword.value for keyword in keywords}
    known = {"shape", "dtype"} <= given.keys() <= {"shape", "dtype", "stride", "range"}
    if not known or len(given) != len(args) + len(keywords):
        raise _Refused("T takes a shape and a dtype, and may take strides and range=(low, high). Correct it.")
    shape, dtype = _sizes(given["shape"]), _dtype(given["dtype"])
    strides = None if _is_none(given.get("stride")) else _sizes(given["stride"])
    if strides is not None and len(strides) != len(shape):
        raise _Refused(f"the shape {shape} has {len(strides)} strides. Give one for each dimension.")
    reach = sum(size * stride for size, stride in zip(shape, strides or [], strict=False))
    if max(math.prod(max(size, 1) for size in shape), reach) > MAX_ELEMENTS:
        raise _Refused(f"a tensor has more than {MAX_ELEMENTS} elements. Make it smaller.")
    span = None if _is_none(given.get("range")) else _span(given["range"], dtype)
    return {"dtype": dtype, "shape": shape, "strides": strides, "span": span}


def _is_none(node: ast.expr | None) -> bool:
    return node is None or (isinstance(node, ast.Constant) and node.value is None)


def _sizes(node: ast.expr) -> list[int]:
    if isinstance(node, ast.List | ast.Tuple) and len(node.elts) <= MAX_DIMENSIONS:
        sizes = [_number(item) for item in node.elts]
        if all(isinstance(size, int) and size >= 0 for size in sizes):
            return [int(size) for size in sizes]
    raise _Refused(f"a shape or its strides must be a list of up to {MAX_DIMENSIONS} whole numbers, such as [2, 128].")


def _dtype(node: ast.expr) -> str:
    name = ""
    if isinstance(node, ast.Name):
        name = node.id
    elif isinstance(node, ast.Attribute):
        name = node.attr
    name = next((ours for ours, theirs in DTYPES.items() if theirs == name), name)
    if name not in _DTYPES:
        raise _Refused(f'there is no dtype "{name[:40]}". {suggestion(name, _DTYPES)}')
    return _DTYPES[name]


def _span(node: ast.expr, dtype: str) -> list[float]:
    ends = [_number(item) for item in node.elts] if isinstance(node, ast.List | ast.Tuple) else []
    is_whole = dtype[0] not in "iu" or all(isinstance(end, int) for end in ends)
    if len(ends) != 2 or not is_whole or not -_LARGEST_INTEGER < ends[0] < ends[1] < _LARGEST_INTEGER:
        raise _Refused("range must be two numbers of the tensor's kind, the lower first, such as range=(0, 256).")
    if dtype[0] in "iu":
        least, most = bounds(dtype)
        if ends[0] < least or ends[1] > most + 1:
            raise _Refused(f"{dtype} holds {least} to {most}. Narrow the range, or choose a wider dtype.")
    return ends
