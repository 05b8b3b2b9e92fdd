"""The JSON Schemas of abreast's files, with a sentence on each key from descriptions.toml."""

from functools import cache
from pathlib import Path
from typing import Any

from abreast.schema.files import read_toml
from abreast.schema.plan import Plan
from abreast.schema.records import Record
from abreast.schema.report import Report
from abreast.schema.results import Results
from abreast.schema.settings.config import Config
from abreast.schema.settings.model import Model

KINDS: dict[str, type[Record]] = {"config": Config, "model": Model, "plan": Plan, "results": Results, "report": Report}

# These take the keys of the tables that they extend.
_EXTENDS = {
    "Target": ["Work", "Tuning"],
    "Options": ["Tuning"],
    "Layer": ["Options"],
    "EngineLayer": ["Layer"],
    "Model": ["Layer"],
    "Tolerance": ["Limits"],
}


@cache
def descriptions() -> dict[str, dict[str, str]]:
    """By the name of a record's class, and then by key."""
    return read_toml(Path(__file__).with_name("descriptions.toml"))


def json_schema(kind: str) -> dict[str, Any]:
    schema = KINDS[kind].model_json_schema()
    for table in (schema, *schema.get("$defs", {}).values()):
        described = _described(table["title"])
        for key, facts in table.get("properties", {}).items():
            facts.pop("title", None)
            if key in described:
                facts["description"] = described[key]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _described(name: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for parent in _EXTENDS.get(name, []):
        found |= _described(parent)
    return found | descriptions().get(name, {})
