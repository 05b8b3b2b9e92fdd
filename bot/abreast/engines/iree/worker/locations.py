"""The locations in MLIR that say which layer and which node an operation came from. This imports none of IREE."""

import re
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

_NAMED = re.compile(r'"node:([^"/]*)/([^"]*)"')
_LINE = re.compile(r'":(\d+):\d+')


def name(layer: str, node: str) -> str:
    """It has no character that MLIR would escape."""
    return f"node:{quote(layer, safe='')}/{quote(node, safe='')}"


def key(layer: str, node: str) -> str:
    return f"{layer}/{node}"


def named_in(text: str) -> tuple[str, str] | None:
    """The first layer and node in a location's text."""
    found = _NAMED.search(text)
    return (unquote(found[1]), unquote(found[2])) if found else None


def line_in(text: str) -> str:
    found = _LINE.search(text)
    return f"line {found[1]}" if found else ""


def nodes_by_layer(text: str) -> Counter[str]:
    return Counter(unquote(layer) for layer, _ in set(_NAMED.findall(text)))


def write(operation: Any, mlir: Path) -> None:
    with mlir.open("wb") as file:
        operation.print(file=file, binary=True, enable_debug_info=True)
