"""Changing one value in a TOML file that a person wrote. Its comments and layout stay."""

import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import tomlkit


def value_at(table: Any, path: Sequence[str]) -> Any:
    """None if there is none."""
    for key in path:
        table = table.get(key) if isinstance(table, Mapping) else None
    return table


def with_value(text: str, table: Sequence[str], key: Sequence[str], value: Any) -> str:
    """Set a dotted `key` in a table. A new table goes at the file's end, and what is new inside one is inline."""
    path = [*table, *key]
    if table and value_at(tomllib.loads(text), [*table, key[0]]) is None:
        header = ".".join(tomlkit.key(part).as_string() for part in table)
        longer = f"{text.rstrip()}\n\n[{header}]\n{tomlkit.dumps({key[0]: _inline(key[1:], value)})}"
        with suppress(tomllib.TOMLDecodeError):  # The table is there already.
            if value_at(tomllib.loads(longer), path) == value:
                return longer
    document = tomlkit.parse(text)
    depth = next(depth for depth in reversed(range(len(path))) if isinstance(value_at(document, path[:depth]), Mapping))
    parent, name = value_at(document, path[:depth]), path[depth]
    if isinstance(value, Mapping) and isinstance(parent.get(name), Mapping):
        parent[name].update(value)
    elif isinstance(parent, tomlkit.items.InlineTable) and name not in parent:
        # tomlkit spaces an inline table badly when it grows.
        grown = {**parent.unwrap(), name: _inline(path[depth + 1 :], value)}
        value_at(document, path[: depth - 1])[path[depth - 1]] = _inline([], grown)
    else:
        parent[name] = _inline(path[depth + 1 :], value)
    return tomlkit.dumps(document)


def without(text: str, path: Sequence[str]) -> str:
    """Remove a key, and the tables under `on` that this leaves with no key and no comment."""
    document = tomlkit.parse(text)
    del value_at(document, path[:-1])[path[-1]]
    kept_depth = path.index("on") if "on" in path else len(path)
    for depth in range(len(path) - 1, kept_depth, -1):
        table = value_at(document, path[:depth])
        if not isinstance(table, tomlkit.items.Table) or table or "#" in table.as_string() + table.trivia.comment:
            break
        del value_at(document, path[: depth - 1])[path[depth - 1]]
    return tomlkit.dumps(document).rstrip() + "\n"


def _inline(path: Sequence[str], value: Any) -> Any:
    if path:
        return _inline([], {path[0]: _inline(path[1:], value)})
    if not isinstance(value, Mapping):
        return value
    pairs = [tomlkit.dumps({name: _inline([], item)}).strip() for name, item in value.items()]
    return tomlkit.value(f"{{ {', '.join(pairs)} }}")
