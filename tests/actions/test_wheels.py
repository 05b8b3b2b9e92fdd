import os
import zlib
from unittest import mock

import pytest

from abreast.actions import collect, matrix_job
from abreast.actions.dispatch import config_at, outputs
from abreast.actions.wheels import fetch_wheels, with_wheels
from abreast.git import Repository
from abreast.schema.errors import InputError
from abreast.schema.files import write_record
from abreast.schema.plan import read_plan
from abreast.schema.results import read_results
from abreast.schema.settings.config import Wheels
from tests.compare.builders import results, timed
from tests.github.fake import zipped
from tests.support import Repo, write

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


def fetch_for_leg(flow, event, name="cpu"):
    plan, client = flow.plan(event), flow.github.client()
    Repository(flow.repo.root).copy_to(flow.folder / "head", plan.checkout)
    write_record(flow.folder / "job/plan.json", with_wheels(client, plan, config_at(client, plan.checkout)))
    matrix_job.fetch(client, name, flow.folder / "job")
    return {path.parent.name: path.read_text() for path in flow.folder.glob("job/*/*.whl")}


def test_a_dispatch_takes_an_earlier_runs_wheels_builds_none_and_is_not_trusted(flow):
    base = built(flow, flow.merge({"abreast.toml": CONFIG + 'needs = ["build"]\n[jobs.build]'}).commit)
    flow.merge({"a.c": ""})
    earlier = flow.open({"b.c": ""})
    built(flow, "earlier", run=earlier.run)
    event = flow.dispatch(targets="cpu", wheels_run=earlier.run["html_url"])
    assert fetch_for_leg(flow, event) == {"head-wheels": "earlier", "base-wheels": base}
    plan = read_plan(flow.folder / "job/plan.json")
    assert (plan.jobs, outputs(plan)["trusted"]) == ([], False)
    assert f"wheels of run {earlier.run['id']}" in plan.warnings[0]

    forks = flow.github.add_run("pull_request", base, repository="stranger/compiler")
    assert "is a fork's" in flow.plan(flow.dispatch(targets="cpu", wheels_run=str(forks["id"]))).error
    assert "no run here" in flow.plan(flow.dispatch(targets="cpu", wheels_run="1")).error


def test_a_plan_of_256_jobs_with_wheels_fits_in_the_tokens_hour(flow):
    built(flow, flow.merge({"abreast.toml": CONFIG + "shards = 256"}).commit)
    event = flow.open({"a.c": ""}, labels=["benchmarks:cpu"])
    built(flow, "head", run=event.run)
    client = flow.github.client()
    plan = flow.plan(event)
    write_record(flow.folder / "plan.json", with_wheels(client, plan, config_at(client, plan.checkout)))
    before = len(flow.github.traffic)
    matrix_job.fetch(client, plan.legs[0].id, flow.folder)
    for_a_job = sum(call.template is not None for call in flow.github.traffic[before:])
    for leg in outputs(plan)["matrix"]["include"]:
        flow.github.set_job(event.run["id"], leg["id"], "completed", "success")
        flow.upload(event, f"results-{leg['key']}", {"results.json": "{}"})
    with flow.step(event) as context:
        collect.collect(*context)
    for_progress = 30 * 3  # It reads three pages of jobs, at most thirty times an hour.
    assert sum(call.template is not None for call in flow.github.traffic) + 255 * for_a_job + for_progress < 1000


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
    fetch_for_leg(flow, event, "cpu validate")
    plan = read_plan(flow.folder / "job/plan.json")
    (leg,) = plan.legs
    Repository(flow.repo.root).copy_to(flow.folder / "base", plan.base)
    del plan.wheels["cpu"]["head"]  # They are not real.
    write_record(flow.folder / "job/plan.json", plan)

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
    def crash(request, _plan, leg):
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


def test_wheels_that_an_earlier_job_has_left_are_not_used(flow):
    config = 'suites = ["models"]\n[targets.cpu]\nengine = "command"\nwhen = "always"'
    flow.merge({"abreast.toml": config, "models/a/model.toml": 'command = ["true"]'})
    fetch_for_leg(flow, flow.open({"a.c": ""}), "cpu validate")
    write(flow.folder / "job", {f"head-wheels/{WHEEL}": "Another commit's."})
    assert matrix_job.run("cpu validate", flow.folder, flow.folder / "job")
    assert read_results(flow.folder / "job/results.json").head.environment == "current Python"
