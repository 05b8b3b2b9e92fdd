"""The workflows that `abreast init` writes, run from a user's repository."""

import json

import pytest
import yaml

from tests.github.conformance import check_traffic
from tests.github.fake import STRANGER, zipped
from tests.github.world import World
from tests.support import Repo, abreast, invoke
from tests.workflows.act import HOME, NEEDS_ACT, Act

pytestmark = [pytest.mark.slow, NEEDS_ACT, pytest.mark.needs("github-openapi")]

PASSED, FAILED = "success", "failure"
CALLER, WHEEL = ".github/workflows/abreast.yml", "dist/tool-1-py3-none-any.whl"
BUILT = """
suites = ["benchmarks"]
wheels = { artifact = "dist", workflow = "abreast.yml" }
jobs.build = {}
targets.tool = { engine = "command", needs = ["build"] }
presets.default = []
"""
MODEL = "benchmarks/dense-layer/model"
# The same output through one more dispatch, which is a regression however noisy the machine is.
DETOUR = """
  %same = util.optimization_barrier %relu : tensor<64x128xf32>
  %again = arith.maximumf %same, %zeros : tensor<64x128xf32>
  return %again :"""
GPU = '\n[targets.gpu]\nengine = "iree"\nextras = ["iree"]\nruns-on = ["self-hosted", "trusted"]\n'


@pytest.fixture(scope="module")
def act(tmp_path_factory):
    return Act(tmp_path_factory.mktemp("act"))


@pytest.fixture
def world(act, tmp_path):
    made = World(Repo.create(tmp_path / "compiler"))
    invoke("init", cwd=made.repo.root)
    yield made
    check_traffic(made.github.traffic)


def read(world, name):
    return (world.repo.root / name).read_text()


def slower(world):
    return {f"{MODEL}.mlir": read(world, f"{MODEL}.mlir").replace("\n  return %relu :", DETOUR)}


def hasty(world):
    return {f"{MODEL}.toml": read(world, f"{MODEL}.toml") + "budget = 0.5\n"}


def with_own_jobs(world, **steps):
    """The caller, wired as docs/workflows.md shows."""
    flow = yaml.load(read(world, CALLER), yaml.BaseLoader)
    call = flow["jobs"]["abreast"]
    flow["jobs"]["choose"] = {"uses": call["uses"].replace("/_abreast.yml", "/_abreast-plan.yml")}
    for name in steps:
        condition = f"contains(fromJSON(needs.choose.outputs.jobs), '{name}')"
        flow["jobs"][name] = {"needs": "choose", "if": condition, "runs-on": "ubuntu-latest", "steps": steps[name]}
    call |= {"needs": ["choose", *steps], "if": "${{ !cancelled() }}", "with": {"needs": "${{ toJSON(needs) }}"}}
    return {CALLER: yaml.dump(flow)}


def wheel(size):
    """Of a tool that reports this size. The build job only uploads it."""
    figures = json.dumps([{"name": "code", "unit": "bytes", "value": size}])
    return zipped(
        {
            "tool.py": f"open('figures.json', 'w').write({figures!r})",
            "tool-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tool\nVersion: 1\n",
            "tool-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "tool-1.dist-info/RECORD": "",
        }
    )


def test_the_pull_request_that_adopts_abreast_unedited_gets_a_comment(act, world):
    world.repo.git("commit", "--quiet", "--allow-empty", "-m", "Begin")
    event = world.open({})
    world.repo.git("switch", "--quiet", "change")

    act.run(world, event).expect(plan=PASSED, cpu_validate=PASSED, gate=PASSED)
    assert "outputs match on 1 of 1" in world.comment


def test_a_label_starts_a_benchmark_that_stays_red_until_it_is_accepted_or_mended(act, world):
    world.merge(hasty(world))
    original = read(world, f"{MODEL}.mlir")
    world.open(slower(world))

    labelled = act.run(world, world.label("benchmarks:cpu"))
    labelled.expect(plan=PASSED, cpu=PASSED, gate=FAILED)
    assert "dispatch" in world.comment.lower()
    assert "check fails" in world.comment
    assert "benchmarks:cpu" in labelled.summaries["plan"]
    assert "dense-layer/default/cpu" in labelled.summaries["gate"]
    assert labelled.outputs["cache-scope"] == "pr-7"

    act.run(world, world.unlabel("benchmarks:cpu")).expect(plan=PASSED, gate=FAILED)
    assert "Withdrawing a request" in world.comment

    world.label("benchmarks:cpu")
    act.run(world, world.label("good first issue")).expect(plan=PASSED, gate=FAILED)
    assert "check fails" in world.comment

    act.run(world, world.edit("accept-regression: dense-*")).expect(plan=PASSED, gate=PASSED)
    assert "accepted" in world.comment

    first = world.github.comments[0]["id"]
    act.run(world, world.push({f"{MODEL}.mlir": original})).expect(plan=PASSED, cpu=PASSED, gate=PASSED)
    assert [comment["id"] for comment in world.github.comments] == [first]
    assert f"commit {world.pull['head']['sha'][:7]}" in world.comment
    assert "1 identical" in world.comment


def test_the_repositorys_own_jobs_obey_ci_exactly_and_a_label_does_not_wash_their_failure_out(act, world):
    caller = with_own_jobs(world, lint=[{"run": "true"}], test=[{"run": "false"}], docs=[{"run": "true"}])
    world.merge(caller | {"abreast.toml": read(world, "abreast.toml") + "[jobs.lint]\n[jobs.test]\n[jobs.docs]\n"})
    assert "calls abreast as it should" in abreast("doctor", cwd=world.repo.root).stdout

    opened = world.open({"a.c": ""}, body="Tidy.\n\nci-exactly: lint,\ntest\n\nSigned-off-by: A <a@example.com>")
    first = act.run(world, opened)
    first.expect(plan=PASSED, lint=PASSED, test=FAILED, gate=FAILED)
    assert "docs does not run: ci-exactly on line 3" in first.summaries["plan"]

    second = act.run(world, world.label("bug"))
    second.expect(plan=PASSED, gate=FAILED)
    assert "the job test (failure)" in second.log


def test_base_is_not_built_twice_and_the_comment_names_the_ancestor_whose_wheels_stand_in(act, world, tmp_path):
    checkout = {"uses": act.pins["checkout"], "with": {"ref": "${{ needs.choose.outputs.head }}"}}
    upload = {"uses": act.pins["upload-artifact"], "with": {"name": "dist", "path": "dist"}}
    model = 'command = ["python", "-m", "tool"]\nresults = "figures.json"\nbudget = 0.5'
    files = {"abreast.toml": BUILT, "benchmarks/tool/model.toml": model, WHEEL: wheel(1000)}
    merged = world.merge(with_own_jobs(world, build=[checkout, upload]) | files)
    act.run(world, merged).expect(plan=PASSED, build=PASSED, gate=PASSED)
    world.merge({"never-built.c": ""})

    lasting = tmp_path / "runner"
    outcome = act.run(world, world.open({WHEEL: wheel(2000)}, body="benchmarks: tool"), lasting=lasting)
    outcome.expect(plan=PASSED, build=PASSED, tool=PASSED, gate=FAILED)
    assert "100.0%↑" in world.comment
    assert f"those of {merged.commit[:7]}, 1 commit earlier" in world.comment

    # The same runner, which could delete nothing, now gets a target with no wheels.
    without = {"abreast.toml": BUILT.replace("wheels =", "# wheels =").replace(', needs = ["build"]', "")}
    act.run(world, world.push(without), lasting=lasting)
    newest = max(lasting.glob("temp/*/results.json"), key=lambda file: file.stat().st_mtime_ns)
    assert list(lasting.glob("temp/*/head-wheels/*.whl"))
    assert json.loads(newest.read_text())["head"]["environment"] == "current Python"


def test_a_fork_is_routed_by_base_and_its_follow_up_waits_until_a_maintainer_approves_less(act, world):
    world.merge({"abreast.toml": read(world, "abreast.toml") + GPU})
    greedy = {"abreast.toml": read(world, "abreast.toml").replace('"trusted"', '"release-signer"')}
    event = world.open(greedy, body="ci-exactly: gpu", fork=True)

    outcome = act.run(world, event)
    outcome.expect(plan=PASSED, gpu_validate=PASSED, gate=FAILED)
    assert [leg["runs-on"] for leg in json.loads(outcome.outputs["matrix"])["include"]] == [["self-hosted", "trusted"]]
    assert "dense-layer/default/gpu" in outcome.summaries["gate"]
    assert world.github.comments == []

    act.run(world, world.finished(event), "abreast-comment.yml").expect(comment=PASSED)
    assert "outputs match on 1 of 1" in world.comment
    assert "comes from a fork" in world.comment
    assert "waiting for a maintainer" in world.comment

    labelled = world.label("accept-change")
    act.run(world, labelled).expect(plan=PASSED, gate=PASSED)
    act.run(world, world.finished(labelled), "abreast-comment.yml").expect(comment=PASSED)
    assert "check passes" in world.comment


def test_a_dispatch_times_a_pull_requests_named_head_and_comments_on_it(act, world):
    world.merge(hasty(world))
    world.open(slower(world))
    event = world.dispatch(targets="cpu", models="dense-*", pull_request="7", head=world.pull["head"]["sha"])

    outcome = act.run(world, event)
    outcome.expect(plan=PASSED, cpu=PASSED, gate=FAILED)
    assert outcome.outputs["cache-scope"] == "pr-7"
    assert "dense-layer/default/cpu" in world.comment


def test_a_merge_is_timed_for_history_and_comments_nowhere(act, world):
    world.merge(hasty(world))

    outcome = act.run(world, world.merge({"a.c": ""}))
    outcome.expect(plan=PASSED, cpu=PASSED, gate=PASSED)
    assert outcome.outputs["cache-scope"] == ""
    assert "| latency | – |" not in outcome.summaries["gate"]
    assert world.github.comments == []


def test_a_lost_shard_fails_the_gate_and_is_named_beside_the_results_that_came(act, world):
    twin = {f"benchmarks/twin/model.{kind}": read(world, f"{MODEL}.{kind}") for kind in ("toml", "mlir")}
    world.merge(twin | {"abreast.toml": read(world, "abreast.toml").replace("when =", "shards = 2\nwhen =")})

    outcome = act.run(world, world.open({"a.c": ""}), lost="cpu validate 2of2")
    outcome.expect(plan=PASSED, cpu_validate_1of2=PASSED, cpu_validate_2of2=FAILED, gate=FAILED)
    assert outcome.results["progress"] == PASSED
    assert "shard 2/2" in world.comment
    assert "outputs match on 1 of 1" in world.comment
    assert "final=1" in world.comment


def test_a_typo_fails_the_gate_and_the_author_reads_the_fix_on_the_pull_request(act, world):
    world.merge({})

    outcome = act.run(world, world.open({"a.c": ""}, body="benchmarks: cup\n::add-mask::cpu\n$(false) `false`"))
    outcome.expect(plan=FAILED, gate=FAILED)
    assert 'Did you mean "cpu"?' in world.comment
    assert 'Did you mean "cpu"?' in outcome.summaries["plan"]


def test_a_pull_request_can_add_a_plug_in_with_its_target(act, world, tmp_path):
    engine = "from abreast.engines.command.engine import Command\nclass Mine(Command):\n    name = 'mine'\n"
    files = {
        "mine.py": engine,
        "mine-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: mine\nVersion: 1\n",
        "mine-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "mine-1.dist-info/entry_points.txt": "[abreast.engines]\nmine = mine:Mine\n",
        "mine-1.dist-info/RECORD": "",
    }
    plugin = tmp_path / "mine-1-py3-none-any.whl"
    plugin.write_bytes(zipped(files))
    world.merge({"abreast.toml": 'suites = ["benchmarks"]\n'})
    change = {
        CALLER: f"{read(world, CALLER)}    with:\n      plugins: mine @ {plugin.as_uri()}, click>=8,<99\n",
        "abreast.toml": 'suites = ["benchmarks"]\ntargets.mine = { engine = "mine", when = "always" }\n',
        "benchmarks/nothing/model.toml": 'command = ["true"]\n',
    }
    event = world.open(change)
    world.repo.git("switch", "--quiet", "change")

    act.run(world, event).expect(plan=PASSED, mine_validate=PASSED, gate=PASSED)


def test_callers_of_another_place_work_and_an_upgrade_moves_them_into_the_repository(act, tmp_path):
    world = World(Repo.create(tmp_path / "compiler"))
    invoke("init", "--from", HOME, cwd=world.repo.root)
    plain = read(world, CALLER)
    world.merge({"abreast.toml": "", CALLER: f"{plain}    with:\n      source: {act.wheel.as_uri()}\n"})
    act.run(world, world.merge({"a.c": ""})).expect(plan=PASSED, gate=PASSED)

    world.merge({CALLER: plain})
    invoke("init", "--upgrade", cwd=world.repo.root)
    act.run(world, world.merge({})).expect(plan=PASSED, gate=PASSED)


def test_a_maintainer_commands_a_forks_pull_request_and_a_stranger_or_a_later_push_gets_nothing(act, world):
    def say(text, **who):
        act.run(world, world.say(text, **who), "abreast-commands.yml").expect(obey=PASSED)

    unwatched = {CALLER: f"{read(world, CALLER)}    with:\n      progress: false\n"}  # act would wait out its pauses.
    world.merge(hasty(world) | unwatched | {"abreast.toml": read(world, "abreast.toml").replace("when =", "# when =")})
    event = world.open(slower(world), fork=True)
    act.run(world, event).expect(plan=PASSED, gate=PASSED)
    say("/abreast run cpu `touch pwned`; $(touch pwned)", by=STRANGER)
    assert "write access" in world.reply
    say("/abreast help")
    assert "`cpu`" in world.reply and world.github.reruns == []

    say("/abreast run cpu")
    act.run(world, world.finished(event, "in_progress"), "abreast-status.yml").expect(status=PASSED)
    assert world.github.statuses[-1]["state"] == "pending"
    say("/abreast explain dense-*")
    say("/abreast rerun")
    act.run(world, event).expect(plan=PASSED, cpu=PASSED, cpu_attempt_2=PASSED, cpu_attempt_3=PASSED, gate=FAILED)
    say("/abreast accept dense-* It is meant.")
    accepted = act.run(world, event)
    accepted.expect(plan=PASSED, gate=PASSED)
    assert "3 attempts" in accepted.summaries["gate"] and "It is meant." in accepted.summaries["gate"]

    late, started = world.say("/abreast accept *"), len(world.github.reruns)
    world.github.end_run(world.push({"a.c": "Unread."}).run["id"])
    act.run(world, late, "abreast-commands.yml").expect(obey=PASSED)
    assert "pushed after this command" in world.reply and len(world.github.reruns) == started
