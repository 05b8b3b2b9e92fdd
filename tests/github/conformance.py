"""Checking the fake's traffic against GitHub's own OpenAPI description.

A request must be valid as it stands. An answer may leave fields out, but each one that it has must be GitHub's.
"""

import json
import re
from functools import cache

from openapi_schema_validator import OAS30Validator

from tests.tools import DESCRIPTION

# Each kind of exchange is checked once, however many tests have it.
_problems_by_kind = {}


def check_traffic(traffic):
    """Where the description is not installed, one test says so, and the others go without this check."""
    if not DESCRIPTION.exists():
        return
    found = set()
    for call in traffic:
        kind = (call.verb, call.template or call.path, call.status, bool(call.token), bool(call.injected), _shape(call))
        if kind not in _problems_by_kind:
            _problems_by_kind[kind] = problems(call)
        found.update(_problems_by_kind[kind])
    assert not found, "\n".join(sorted(found))


def problems(call):
    if call.path.startswith("/blobs/"):
        return ["the token was sent to the artifact store"] if call.token else []
    if call.path == "/identity":
        return []
    if call.template is None:
        return [] if call.injected or call.status in (401, 403) else [f"the fake lacks {call.verb} {call.path}"]
    operation = _operation(call.template, call.verb)
    found = list(_in_request(call, operation))
    if call.version != "2022-11-28":
        found.append("it names no version of the API")
    if call.status < 400:
        found += _in_answer(call, operation)
    return [f"{call.verb} {call.template}: {problem}" for problem in found]


def _shape(call):
    """The same for exchanges that differ only in their numbers and commits, of which one is checked."""
    return re.sub(r"[0-9a-f]{40}|\d+", "0", repr([call.query, call.body, call.template and call.answer]))


def _in_request(call, operation):
    known = {
        each["name"]: each["schema"]
        for each in map(_resolved, operation.get("parameters", []))
        if each["in"] == "query"
    }
    for name, text in call.query.items():
        if name not in known:
            yield f"there is no parameter {name}"
        else:
            yield from _errors(known[name], int(text) if known[name].get("type") == "integer" else text, partial=False)
    if call.body is not None:
        yield from _errors(operation["requestBody"]["content"]["application/json"]["schema"], call.body, partial=False)


def _in_answer(call, operation):
    response = operation["responses"].get(str(call.status))
    if response is None:
        yield f"it never answers {call.status}"
    elif call.answer is not None:
        yield from _errors(_resolved(response)["content"]["application/json"]["schema"], call.answer, partial=True)


def _errors(schema, value, partial):
    return [error.message[:200] for error in OAS30Validator(_cut_to(schema, [value], partial)).iter_errors(value)]


def _cut_to(schema, values, partial):
    """The schema with its references resolved as deep as the values go, and closed to other fields."""
    schema = {key: each for key, each in _resolved(schema).items() if key != "discriminator"}
    for part in map(_resolved, schema.pop("allOf", [])):  # Closed one by one, each would refuse the others' fields.
        both = {"properties": schema.get("properties", {}) | part.get("properties", {})}
        schema = part | schema | both | {"required": schema.get("required", []) + part.get("required", [])}
    for key in schema.keys() & {"oneOf", "anyOf"}:
        schema["anyOf"] = [_cut_to(each, values, partial) for each in schema.pop(key)]
    if "items" in schema:
        items = [item for value in values if isinstance(value, list) for item in value]
        schema["items"] = _cut_to(schema["items"], items, partial) if items else {}
    if "properties" in schema:
        tables = [value for value in values if isinstance(value, dict)]
        schema["additionalProperties"] = False
        schema["properties"] = {
            name: _cut_to(each, inner, partial)
            for name, each in schema["properties"].items()
            if (inner := [table[name] for table in tables if name in table])
        }
    if schema.get("nullable") and "enum" in schema:
        schema["enum"] = [*schema["enum"], None]
    if partial:
        schema.pop("required", None)
    return schema


def _operation(template, verb):
    return _description()["paths"][template][verb.lower()]


def _resolved(node):
    while "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        node = _description()["components"][kind][name]
    return node


@cache
def _description():
    return json.loads(DESCRIPTION.read_bytes())
