"""Files that a release wrote or read. The samples are never edited: a new format gets a folder of its own."""

import json
import tomllib
from pathlib import Path

import jsonschema
import pytest

from abreast.schema.plan import read_plan
from abreast.schema.results import read_results
from abreast.schema.settings.config import read_config
from abreast.schema.settings.model import read_model
from abreast.suite.layouts import operators
from tests.support import invoke

FROZEN = Path(__file__).with_name("formats-frozen") / "1"
SECOND = FROZEN.with_name("2")  # Only plans and results have this format.
KINDS = {
    "config": ("abreast.toml", read_config),
    "model": ("model.toml", read_model),
    "plan": ("plan.json", read_plan),
    "results": ("results.json", read_results),
}


def content(path):
    return (json if path.suffix == ".json" else tomllib).loads(path.read_text())


@pytest.mark.parametrize(("name", "read"), KINDS.values())
def test_format_1_opens_whole(name, read):
    for path in [FROZEN / name, *FROZEN.glob(name.replace(".", "-*."))]:
        assert read(path).written() == content(path)


def test_a_format_1_table_of_operators_still_gives_its_models():
    ((name, _, model),) = operators.models_in(FROZEN)
    assert (name, model.operator, list(model.cases)) == ("aten.add.Tensor", "aten.add.Tensor", ["small"])


def test_format_1_results_still_give_their_verdicts():
    report = json.loads(
        invoke("report", FROZEN / "results.json", "--plan", FROZEN / "plan.json", "--format", "json").stdout
    )
    latencies = {row["model"]: row["verdict"] for row in report["rows"] if row["metric"] == "latency"}
    assert latencies == {"mlp-onnx": "regressed", "softmax-mlir": "identical"}


@pytest.mark.parametrize("kind", KINDS)
def test_the_json_schema_takes_the_sample_and_refuses_an_unknown_key(kind):
    schema, sample = json.loads(invoke("schema", kind).stdout), content(FROZEN / KINDS[kind][0])
    jsonschema.validate(sample, schema)
    with pytest.raises(jsonschema.ValidationError, match="unheard-of"):
        jsonschema.validate(sample | {"unheard-of": 1}, schema)


@pytest.mark.parametrize("kind", ["plan", "results"])
def test_format_2_opens_whole_and_fits_the_json_schema(kind):
    name, read = KINDS[kind]
    sample = content(SECOND / name)
    assert (sample["format"], read(SECOND / name).written()) == (2, sample)
    jsonschema.validate(sample, json.loads(invoke("schema", kind).stdout))


def test_format_2_results_still_pass_by_a_maintainers_approval():
    """A fork skips a job, deletes a target and a model, and widens a tolerance."""
    done = invoke("report", SECOND / "results.json", "--plan", SECOND / "plan.json", "--format", "json", "--check")
    ledger = json.loads(done.stdout)["ledger"]
    assert {(it["subject"], it["claim"]) for it in ledger if it["by"] == "maintainer (accept-change)"} == {
        ("old", "kept"),
        ("convnet/default/cpu", "kept"),
        ("the job lint", "not-reduced"),
        ("the models of cpu outside mlp-onnx, softmax-mlir", "not-reduced"),
        ("mlp-onnx/default/cpu", "not-reduced"),
    }


def test_the_manifest_of_format_2_still_shows_what_head_lacks():
    report = json.loads(invoke("report", SECOND / "results.json", "--format", "json").stdout)
    assert [reason["text"] for reason in report["reasons"]] == ["Missing from head: convnet/default/cpu"]
