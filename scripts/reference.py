"""python -m scripts.reference [FOLDER]: writes the manual's reference and the JSON Schemas, by default into docs/."""

import inspect
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import yaml

from abreast import cli
from abreast.plan.commands import USAGE
from abreast.plan.directives import KEYS
from abreast.schema import plugins
from abreast.schema.json_schema import descriptions, json_schema

ROOT = Path(__file__).parents[1]
_NOTICE = "<!-- `make reference` writes this page from the code. -->"
_TYPES = {"string": "text", "integer": "whole number", "number": "number", "boolean": "true or false"}
_TAKES = {"job": "NAME, …", "target": "NAME, …", "environment": "NAME", "glob": "GLOB, …", "reason": "REASON"}

# The heading of each table of keys, by its class.
_CONFIG = {
    "Config": "Top level",
    "Target": "Targets",
    "Work": "Jobs",
    "Rule": "Rules",
    "GatePolicy": "Gate",
    "HistorySettings": "History",
    "GitSuite": "A suite from git",
    "Wheels": "Wheels",
    "Container": "Container",
}
_MODEL = {
    "Options": "A model or a case",
    "Model": "Only at the top level",
    "Layer": "Cases",
    "Conditions": "Conditions",
    "Tuning": "Options",
    "Limits": "Tolerance",
    "Tolerance": "Tolerances of some outputs",
    "Xfail": "Xfail",
    "Golden": "Golden",
    "Download": "A download",
    "Module": "An entry of modules",
    "FunctionCall": "An entry of calls",
    "Rate": "Rate",
    "Ops": "Ops",
}
_REPORT = {"Report": "A report", "Row": "A row", "Shard": "A shard", "Obligation": "An obligation"}
_PLAN = {"Plan": "A plan", "Leg": "A matrix job"}


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(' '.join(cell.split()).replace('|', '/') for cell in cells)} |"

    return "\n".join([line(headings), f"|{'---|' * len(headings)}", *map(line, rows)])


def prose(text: str) -> str:
    return text.replace("*", r"\*").replace("<", "&lt;")


def kind_of(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        kinds = [kind_of(choice) for choice in schema["anyOf"] if choice.get("type") != "null"]
        return ", or ".join(dict.fromkeys(kinds))
    if choices := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        return ", ".join(f"`{json.dumps(choice).strip(chr(34))}`" for choice in choices)
    if schema.get("type") == "array":
        items = schema.get("items", {})
        return f"list of {kind_of(items)}" if "enum" in items and len(items["enum"]) > 6 else "list"
    return _TYPES.get(schema.get("type", ""), "table")


def default_of(schema: dict[str, Any]) -> str:
    default = next((choice["default"] for choice in (schema, *schema.get("anyOf", [])) if "default" in choice), None)
    return "" if default in (None, [], "") or isinstance(default, dict) else f"`{json.dumps(default)}`"


def keys(kind: str, headings: dict[str, str], with_defaults: bool = True) -> Iterator[str]:
    schema = json_schema(kind)
    tables = {schema["title"]: schema, **json_schema("config")["$defs"], **schema["$defs"]}
    for name, heading in headings.items():
        own, rows = tables[name], []
        for key, text in descriptions()[name].items():
            facts = own["properties"][key]
            default = "required" if key in own.get("required", []) else default_of(facts)
            rows.append([f"`{key}`", kind_of(facts), *[default] * with_defaults, prose(text)])
        yield f"## {heading}\n\n{table(['Key', 'Value', *['Default'] * with_defaults, 'Meaning'], rows)}"


def commands(command: click.Command, parent: click.Context | None = None) -> Iterator[str]:
    context = click.Context(command, parent, info_name=command.name)
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            inner = command.get_command(context, name)
            if inner and not inner.hidden:
                inner.name = name
                yield from commands(inner, context)
        if not command.invoke_without_command:
            return
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    options = filter(None, (one.get_help_record(context) for one in command.params if isinstance(one, click.Option)))
    rows = [[f"`{names}`", prose(text)] for names, text in options]
    parts = [f"## {context.command_path}", f"```text\n{usage}\n```", prose(inspect.cleandoc(command.help or ""))]
    yield "\n\n".join(parts + [table(["Option", "Meaning"], rows)] * bool(rows))


def directives() -> Iterator[str]:
    lines = [[f"`{key}: {_TAKES[takes]}`", prose(descriptions()["directives"][key])] for key, takes in KEYS.items()]
    yield f"## In a description\n\n{table(['Directive', 'Meaning'], lines)}"
    lines = [[f"`{f'/abreast {verb} {takes}'.strip()}`", does] for verb, (takes, does) in USAGE.items()]
    yield f"## In a comment\n\n{table(['Command', 'Meaning'], lines)}"


def workflows() -> Iterator[str]:
    for name in ("abreast", "plan", "bisect", "commands"):
        call = yaml.load((ROOT / f".github/workflows/{name}.yml").read_text(), yaml.BaseLoader)["on"]["workflow_call"]
        rows = []
        for part in ("inputs", "secrets", "outputs"):
            for key, facts in call.get(part, {}).items():
                default = f"`{facts['default']}`" if facts.get("default") else ""
                if name == "abreast" or key not in ("runs-on", "plugins", "source"):
                    rows.append([f"`{key}`", part.removesuffix("s"), default, prose(facts["description"])])
        yield f"## {name}.yml\n\n{table(['Name', 'Kind', 'Default', 'Meaning'], rows)}"


def files() -> Iterator[tuple[str, str]]:
    pages = {
        "config": (
            "abreast.toml",
            "A target also takes `needs` and `paths`, as a job does, and all the [options](model.md#options).",
            keys("config", _CONFIG),
        ),
        "model": (
            "model.toml",
            "A model, a case and a condition take the first table's keys and the [options](#options). "
            "So does `[models.GLOB]` in `abreast.toml`.",
            keys("model", _MODEL),
        ),
        "directives": (
            "Directives and comments",
            "[Ask for benchmarks](../directives.md) explains them.",
            directives(),
        ),
        "commands": ("Command line", "Results go to stdout, and progress and logs to stderr.", commands(cli.abreast)),
        "workflows": (
            "Workflows",
            "Every reusable workflow takes the inputs `runs-on`, `plugins` and `source`. "
            "In your repository their files begin with `_abreast`.",
            workflows(),
        ),
        "json": (
            "JSON",
            "These are the stable keys of `abreast report --format json` and of `abreast plan`. "
            "`abreast schema` prints all the keys, and those of a results file.",
            [*keys("report", _REPORT, with_defaults=False), *keys("plan", _PLAN, with_defaults=False)],
        ),
    }
    for name, (title, opening, sections) in pages.items():
        yield f"reference/{name}.md", "\n\n".join([f"# {title}", _NOTICE, opening, *sections])
    for kind in ("config", "model"):
        yield f"schemas/{kind}.json", json.dumps(json_schema(kind), ensure_ascii=False)


def main(folder: Path) -> None:
    for name in filter(plugins.is_outside, plugins.names()):
        del plugins._entry_points()[name]  # Another package's keys are no part of this manual.
    for name, text in files():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "docs")
