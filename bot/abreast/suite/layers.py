"""Layering options: tables merge, flags append, and anything else replaces."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, reduce
from typing import Any

from abreast.api.benchmark import ROOT
from abreast.schema import plugins
from abreast.schema.errors import InputError
from abreast.schema.names import is_text
from abreast.schema.records import Record, parse
from abreast.schema.settings.config import Target
from abreast.schema.settings.model import Layer, Model, Options, Tuning, is_table_of_values

Table = dict[str, Any]

_VALUES = ("inputs", "expected")


def merge(layers: Iterable[Mapping[str, Any]], nested: bool = False) -> Table:
    merged: Table = {}
    for layer in layers:
        for key, value in layer.items():
            if _holds_flags(key) and isinstance(value, list) and not nested:
                merged[key] = [*merged.get(key, []), *value]
            elif _is_another_download(merged.get(key), value):
                merged[key] = value
            elif key in _VALUES and not nested:
                merged[key] = _merge_values(merged.get(key), value)
            elif key == "tolerance" and not nested:
                merged[key] = _merge_tolerances(merged.get(key, {}), value)
            elif isinstance(value, dict) and isinstance(merged.get(key), dict):
                merged[key] = merge([merged[key], value], nested=True)
            else:
                merged[key] = value
    return merged


def _merge_values(weaker: Any, stronger: Any) -> Any:
    """Tables of values merge by name, and an entry is replaced whole. A download never mixes with such a table."""
    are_tables = isinstance(weaker, dict) and isinstance(stronger, dict)
    if are_tables and is_table_of_values(weaker) == is_table_of_values(stronger):
        return weaker | stronger
    return stronger


def _merge_tolerances(weaker: Table, stronger: Table) -> Table:
    """A limit for all types overrules a weaker layer's for one type."""
    if "dtypes" in weaker:
        by_type = weaker["dtypes"].items()
        kept = {dtype: {key: value for key, value in own.items() if key not in stronger} for dtype, own in by_type}
        weaker = weaker | {"dtypes": kept}
    return merge([weaker, stronger], nested=True)


def _is_another_download(weaker: Any, stronger: Any) -> bool:
    """One with no digest must not take over the weaker one's."""
    if not (isinstance(weaker, dict) and isinstance(stronger, dict)):
        return False
    return {"url", "sha256"} <= weaker.keys() and "url" in stronger and "sha256" not in stronger


def _holds_flags(key: str) -> bool:
    return key.endswith("-flags")


def only(kind: type[Record], record: Record) -> Table:
    """What the record sets, of the keys that `kind` and the engines have."""
    table = record.model_dump(
        mode="json", exclude_unset=True, include={*kind.model_fields, *(record.model_extra or {})}
    )
    if isinstance(table.get("min-effect"), float | int):
        table["min-effect"] = {"latency": table["min-effect"]}
    return table


def from_config(table: Table) -> Table:
    """Paths in abreast.toml start at the checkout's root."""
    rooted = dict(table)
    for key in table.keys() & _engine_paths():
        path = table[key]
        if isinstance(path, str) and "//" not in path and not path.startswith("/"):
            rooted[key] = ROOT + path
    return rooted


@cache
def _engine_paths() -> set[str]:
    keys: set[str] = set()
    for name in plugins.names():
        keys.update(plugins.engine(name).Options.paths)
    return keys


def of_target(target: Target, named_variant: str | None) -> Table:
    parts = [target] if named_variant is None else [target, target.variants[named_variant]]
    return merge(from_config(only(Tuning, part)) for part in parts)


def conditions(engine: str, device: str, chip: str | None, target: str) -> list[tuple[str, ...]]:
    """The tables of a model's file that apply to a target, weakest first."""
    on_engine = ("on", "engine", engine)
    on_chip = [("on", "chip", chip)] if chip else []
    return [(), on_engine, ("on", "device", device), (*on_engine, "device", device), *on_chip, ("on", "target", target)]


def applying(model: Model, tables: Sequence[tuple[str, ...]]) -> list[Layer]:
    """Those of the `conditions` that the model has."""
    layers = [reduce(_part, keys, model) for keys in tables]
    return [layer for layer in layers if layer is not None]


def _part(table: Any, key: str) -> Any:
    if table is None:
        return None
    if isinstance(table, dict):
        return table.get(key)
    return getattr(table, key)


def of_case(layers: Sequence[Layer], case: str) -> list[Table]:
    tables = []
    for layer in layers:
        tables.append(only(Options, layer))
        if case in layer.cases:
            tables.append(only(Options, layer.cases[case]))
    return tables


def of_settings(settings: Sequence[str]) -> Table:
    """`--set KEY=VALUE`, where a value is TOML or else plain text."""
    return merge(from_config(only(Options, parse(Options, _setting(text), f"--set {text}"))) for text in settings)


def _setting(text: str) -> Table:
    key, equals, value = text.partition("=")
    if not is_text(text):
        raise InputError(f"--set {text!a}: it is not valid UTF-8. Type it again.")
    if not equals:
        raise InputError(f"--set {text}: it has no value. Write KEY=VALUE, as in --set threads=2.")
    try:
        parsed = tomllib.loads(f"value = {value}")["value"]
    except (ValueError, RecursionError):
        parsed = value
    *tables, last = key.strip().split(".")
    if tables == ["env"] and not isinstance(parsed, str):
        parsed = value
    if _holds_flags(last) and not tables and isinstance(parsed, str):
        parsed = [parsed]
    table = {last: parsed}
    for name in reversed(tables):
        table = {name: table}
    return table
