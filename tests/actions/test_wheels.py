import os
import shutil
import zlib
from unittest import mock

import pytest

from abreast.actions import matrix_job
from abreast.actions.wheels import fetch_wheels
from abreast.git import Repository
from abreast.schema.errors import InputError
from abreast.schema.files import write_record
from abreast.schema.results import read_results
from abreast.schema.settings.config import Wheels
from tests.compare.builders import results, timed
from tests.github.fake import zipped
from tests.support import Repo

SOURCE = Wheels(artifact="dist", workflow="build.yml")
WHEEL = "tool-1-py3-none-any.whl"
CONFIG = """
suites = ["models"]
wheels = { artifact = "dist", workflow = "build.yml" }

[targets.cpu]
engine = "iree"
"""


def built(flow, commit, event="push", run=None):
    run = run or flow.github.add_run(event, commit, workflow="build.yml")
    flow.github.add_artifact(run["id"], "dist", zipped({f"../linux/{WHEEL}": commit, "build.log": ""}))
    return commit


def fetch(flow, commit, source=SOURCE, root=None):
    with mock.patch.dict(os.environ, flow.github.env):
        note = fetch_wheels(source, Repository(root or flow.repo.root), commit, flow.folder / "wheels")
    assert [path.name for path in (flow.folder / "wheels").iterdir()] == [WHEEL]
    return (flow.folder / "wheels" / WHEEL).read_text(), note


def test_a_commits_own_wheels_need_no_note(flow):
    built(flow, flow.repo.commit({}))
    commit = built(flow, flow.repo.commit({}))
    assert fetch(flow, commit) == (commit, None)


@pytest.mark.parametrize("shallow", [False, True])
def test_the_nearest_merged_ancestor_stands_in_and_is_named(flow, shallow):
    nearest = built(flow, flow.repo.commit({}))
    built(flow, flow.repo.commit({}), event="workflow_dispatch")
    flow.open({"a.c": ""})
    built(flow, flow.pull["head"]["sha"])
    flow.repo.git("merge", "--quiet", "--ff-only", commit := built(flow, flow.pull["merge_commit_sha"], "pull_request"))
    Repo(flow.folder).git("clone", "--quiet", *["--depth=1"] * shallow, flow.repo.root.as_uri(), "clone")
    content, note = fetch(flow, commit, root=flow.folder / "clone")
    assert content == nearest
    assert f"{nearest[:7]}, 2 commits earlier" in note


def test_having_no_wheels_is_an_error_that_names_the_keys(flow):
    commit = built(flow, flow.repo.commit({}))
    with pytest.raises(InputError, match='no workflow "biuld'):
        fetch(flow, commit, Wheels(artifact="dist", workflow="biuld.yml"))
    with pytest.raises(InputError, match='or the 1 before it has the artifact "wheels"'):
        fetch(flow, commit, Wheels(artifact="wheels", workflow="build.yml"))


def fetch_for_leg(flow, event):
    Repository(flow.repo.root).copy_to(flow.folder / "head", flow.plan(event).origin.checkout)
    matrix_job.fetch(flow.github.client(), event.run["id"], "cpu", flow.folder, flow.folder / "job")
    return {path.parent.name: path.read_text() for path in flow.folder.glob("job/*/*.whl")}


def test_a_label_takes_heads_wheels_from_the_run_that_built_them_and_bases_from_its_merge(flow):
    base = built(flow, flow.merge({"abreast.toml": CONFIG}).commit)
    pushed = flow.open({"a.c": ""})
    flow.plan(pushed)
    built(flow, "head", run=pushed.run)
    assert fetch_for_leg(flow, flow.label("benchmarks:cpu")) == {"head-wheels": "head", "base-wheels": base}


def test_head_never_runs_on_an_ancestors_wheels_and_the_comment_gets_the_reason(flow):
    built(flow, flow.merge({"abreast.toml": CONFIG}).commit)
    with pytest.raises(InputError):
        fetch_for_leg(flow, flow.open({"a.c": ""}, labels=["benchmarks:cpu"]))
    assert 'no artifact "dist"' in read_results(flow.folder / "job/results.json").head.error


def test_a_base_without_wheels_leaves_head_to_run(flow):
    event = flow.open({"abreast.toml": CONFIG}, labels=["benchmarks:cpu"])
    built(flow, "head", run=event.run)
    assert fetch_for_leg(flow, event) == {"head-wheels": "head"}
    assert "build.yml" in (flow.folder / "job/base-wheels/note.txt").read_text()


def test_validating_fetches_bases_wheels_and_speaks_of_them_only_if_base_is_needed(flow):
    config = CONFIG.replace("iree", "command") + 'when = "always"\n'
    flow.merge({"abreast.toml": config, "models/a/model.toml": 'command = ["true"]'})
    event = flow.open({"a.c": ""})
    built(flow, "head", run=event.run)
    plan = flow.plan(event)
    (leg,) = plan.legs
    for side, commit in (("head", plan.origin.checkout), ("base", plan.base)):
        Repository(flow.repo.root).copy_to(flow.folder / side, commit)
    matrix_job.fetch(flow.github.client(), event.run["id"], leg.id, flow.folder, flow.folder / "job")
    shutil.rmtree(flow.folder / "job/head-wheels")  # They are not real.

    for command, needs_base in (("true", False), ("false", True)):
        (flow.folder / "head/models/a/model.toml").write_text(f'command = ["{command}"]')
        assert matrix_job.run(leg.id, flow.folder, flow.folder / "job") != needs_base
        assert any("build.yml" in note for note in read_results(flow.folder / "job/results.json").notes) == needs_base


def test_a_wrong_model_file_reaches_the_comment_through_the_results(flow):
    event = flow.open({"abreast.toml": CONFIG, "models/a/model.toml": 'mlri = "a"'}, labels=["benchmarks:cpu"])
    built(flow, "head", run=event.run)
    fetch_for_leg(flow, event)
    with pytest.raises(InputError):
        matrix_job.run("cpu", flow.folder, flow.folder / "job")
    assert 'Did you mean "mlir"?' in read_results(flow.folder / "job/results.json").head.error


def test_a_crash_after_the_last_benchmark_is_in_the_results(flow, monkeypatch):
    def crash(request, _plan):
        write_record(request.out, results(timed("a", 10, 10)))
        raise MemoryError

    write_record(flow.folder / "plan.json", flow.plan(flow.open({"a.c": ""}, labels=["benchmarks:cpu"])))
    monkeypatch.setattr("abreast.actions.leg.run_leg", crash)
    with pytest.raises(MemoryError):
        matrix_job.run("cpu", flow.folder, flow.folder)
    left = read_results(flow.folder / "results.json")
    assert "MemoryError" in left.head.error and len(left.benchmarks) == 1


def test_an_artifact_that_is_damaged_part_of_the_way_leaves_no_wheel(flow):
    commit = flow.repo.commit({})
    packed = zipped({WHEEL: "sound", "other-1-py3-none-any.whl": "x" * 999})
    checksum = zlib.crc32(b"x" * 999).to_bytes(4, "little")
    run = flow.github.add_run("push", commit, workflow="build.yml")
    flow.github.add_artifact(run["id"], "dist", packed.replace(checksum, bytes(4)))
    with pytest.raises(InputError, match="not a sound zip file"):
        fetch(flow, commit)
    assert list(flow.folder.rglob("*.whl")) == []
