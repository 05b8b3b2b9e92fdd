import json

import pytest

from abreast.compare.judge import judge
from abreast.schema.results import read_results, tally_of
from tests.support import RESULTS, command_model, invoke, writes

CONFIG = 'suites = ["models"]\n[targets.tool]\nengine = "command"\nbase = "history"\nbudget = 0.1\n'
MODEL = 'command = ["cp", "size.json", "figures.json"]\nresults = "figures.json"\n'


def sized(value):
    return {"size.json": json.dumps([{"name": "code", "unit": "bytes", "value": value}])}


def test_a_target_takes_its_base_from_what_an_earlier_run_stored(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("ABREAST_HISTORY", str(tmp_path / "history"))
    files = {"abreast.toml": CONFIG, ".gitignore": "figures.json", "models/a/model.toml": MODEL}
    base = repo.commit(files | sized(1000))
    invoke("run", "--target", "tool", "--out", tmp_path / "base.json", cwd=repo.root)
    invoke("history", "add", tmp_path / "base.json", cwd=repo.root)
    repo.commit(sized(2000))

    done = invoke("try", "--base", base, "--check", "--out", tmp_path / "out", cwd=repo.root, status=1)

    assert "100.0%↑" in done.stdout
    assert read_results(tmp_path / "out/tool-measure.json").base.origin == "history"


@pytest.fixture
def against_history(repo, tmp_path, monkeypatch):
    """Store a run of the first files, and then run the last with the middle ones as base."""
    monkeypatch.setenv("ABREAST_HISTORY", str(tmp_path / "history"))

    def run(stored, base, head, *args, status=0):
        repo.commit({"abreast.toml": CONFIG, ".gitignore": "out.json", **stored})
        failures = any(text == "false" for text in stored.values())
        invoke("run", "--target", "tool", "--out", tmp_path / "old.json", cwd=repo.root, status=int(failures))
        invoke("history", "add", tmp_path / "old.json", cwd=repo.root)
        repo.commit(base)
        repo.git("worktree", "add", "--quiet", "--detach", str(tmp_path / "base"))
        repo.commit(head)
        paths = ["--base", tmp_path / "base", "--out", tmp_path / "new.json"]
        invoke("run", "--target", "tool", *paths, *args, cwd=repo.root, status=status)
        assert not (tmp_path / "base/out.json").exists()
        results = read_results(tmp_path / "new.json")
        assert results.tally == tally_of(results)
        return results

    return run


def removed(results):
    return [result.id for result in results.benchmarks if result.head is None]


def test_what_head_removed_comes_from_bases_checkout_and_a_dropped_key_from_history(against_history):
    stored = command_model("a", writes(x=1, y=1), RESULTS) | command_model("long-gone", writes(z=1), RESULTS)
    base = dict.fromkeys(command_model("long-gone")) | command_model("recent")
    head = dict.fromkeys(command_model("recent")) | command_model("a", writes(x=1), RESULTS)
    assert removed(against_history(stored, base, head)) == ["recent/default/tool", "a/y/tool"]


def test_the_shard_that_runs_a_driver_tells_of_the_key_that_it_dropped(against_history):
    stored = command_model("a", writes(x=1), RESULTS) | command_model("b", writes(x=1, y=1), RESULTS)
    results = against_history(stored, {}, command_model("b", writes(x=1), RESULTS), "--shard", "2/2")
    assert removed(results) == ["b/y/tool"]


def test_validating_takes_a_base_from_history_only_where_head_failed(against_history):
    stored = command_model("fine", writes(x=1), RESULTS) | command_model("shared", "false")
    results = against_history(stored, {}, {}, "--mode", "validate", status=1)
    assert [result.model for result in results.benchmarks if result.base] == ["shared"]
    assert judge([results]).passed
