"""Changing one value in valid JSON or JSON5 that a person wrote. Its comments and layout stay."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import json5

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[{}\[\],:]|[^\s{}\[\],:/]+)""", re.DOTALL
)
_INDENT = "  "


@dataclass
class _Node:
    """An object's member or a list's item, by its places in the text."""

    start: int  # Of its key, if it has one.
    value: int
    end: int
    name: str  # Its key or else its value, if that is a string.
    children: list["_Node"] = field(default_factory=list)
    comma: int | None = None

    def child(self, name: str) -> "_Node | None":
        return next((child for child in self.children if child.name == name), None)


def with_value(text: str, path: Sequence[str], value: object) -> str:
    """Objects that are missing on the way are added."""
    node = _parse(text)
    for depth, key in enumerate(path):
        child = node.child(key)
        if child is None:
            for inner in reversed(path[depth + 1 :]):
                value = {inner: value}
            return _append(text, node, f"{json.dumps(key)}: {json.dumps(value)}")
        node = child
    return text[: node.value] + json.dumps(value) + text[node.end :]


def with_item(text: str, key: str, item: str) -> str:
    """In the list under a key of the top level. A sorted list stays sorted."""
    node = _parse(text).child(key)
    if node is None:
        return with_item(with_value(text, [key], []), key, item)
    if node.child(item):
        return text
    later = next((child for child in node.children if child.name > item), None)
    if later is None:
        return _append(text, node, json.dumps(item))
    return f"{text[: later.start]}{json.dumps(item)},{_gap_before(text, later)}{text[later.start :]}"


def without_item(text: str, key: str, item: str) -> str:
    while (node := _parse(text).child(key)) and (child := node.child(item)):
        before, after = text[: child.start], text[child.end :]
        if child.comma is not None:
            after = text[child.end : child.comma] + text[child.comma + 1 :]
        elif node.children[1:]:
            comma = node.children[-2].comma
            assert comma is not None
            before = before[:comma] + before[comma + 1 :]
        after = after.lstrip(" \t")
        if after.startswith("\n") and before.rstrip(" \t").endswith("\n"):
            before = before.rstrip(" \t")[:-1]
        text = before + after
    return text


def _append(text: str, parent: _Node, written: str) -> str:
    close = parent.end - 1
    inside = text[:close].rstrip()
    if not parent.children:
        line = text[text.rfind("\n", 0, parent.value) + 1 :]
        margin = line[: len(line) - len(line.lstrip())]
        return f"{inside}\n{margin}{_INDENT}{written}\n{margin}{text[close:]}"
    last, gap = parent.children[-1], _gap_before(text, parent.children[-1])
    if "//" in inside[last.end :] and "\n" not in gap:
        gap = f"\n{_INDENT}"
    if last.comma is None:
        return f"{inside[: last.end]},{inside[last.end :]}{gap}{written}{text[len(inside) :]}"
    return f"{inside}{gap}{written},{text[len(inside) :]}"


def _gap_before(text: str, node: _Node) -> str:
    """What puts a sibling on a line of its own, if this node has one."""
    margin = text[text.rfind("\n", 0, node.start) + 1 : node.start]
    return " " if margin.strip() else f"\n{margin}"


def _parse(text: str) -> _Node:
    tokens = (token for token in _TOKEN.finditer(text) if token[1])
    return _node(next(tokens), tokens)


def _node(first: re.Match[str], tokens: Iterator[re.Match[str]]) -> _Node:
    node = _Node(first.start(), first.start(), first.end(), _string(first[0]))
    while first[0] in ("{", "[") and (token := next(tokens))[0] not in ("}", "]"):
        if token[0] == ",":
            node.children[-1].comma = token.start()
        elif first[0] == "[":
            node.children.append(_node(token, tokens))
        else:
            next(tokens)  # The colon.
            node.children.append(member := _node(next(tokens), tokens))
            member.start, member.name = token.start(), _string(token[0])
    if first[0] in ("{", "["):
        node.end = token.end()
    return node


def _string(token: str) -> str:
    if token[0] not in "\"'":
        return token
    return str(json5.loads(token)) if "\\" in token else token[1:-1]
