"""A job says what it owes before it works, and that it has finished only after all else."""

import json

import pytest

from abreast.actions.leg import has_failures
from abreast.compare.judge import judge
from abreast.run import measuring
from abreast.run.job import run_target
from abreast.run.manifest import manifest_of
from abreast.run.request import RunRequest
from abreast.run.selection import choose
from abreast.schema.results import read_results, tally_of
from abreast.sides.checkout import Checkout
from tests.support import (
    DOUBLE,
    RESULTS,
    RIGHT,
    by_name,
    command_model,
    config,
    invoke,
    model,
    project,
    run,
    with_files_of_at_most,
    write,
    writes,
)

QUIET = "measure = false\n"


def arguments(home, head, base=None):
    """Those of `abreast run` for these files."""
    args = ["run", "--target", "cpu", "--out", home / "results.json", "--head", write(home / "head", config() | head)]
    if base:
        args += ["--base", write(home / "base", config() | base)]
    return args


def test_the_manifest_is_there_before_any_work_and_the_tally_only_after_it(tmp_path):
    peeks = command_model("a", f"cp '{tmp_path}/results.json' '{tmp_path}/early.json'")
    head = peeks | command_model("b", toml=QUIET) | command_model("c", toml='skip = "later"')
    results = run(tmp_path, head, command_model("b", toml=QUIET) | command_model("old", toml='tags = ["x"]'))

    early, manifest = read_results(tmp_path / "early.json"), results.manifest
    assert (early.format, early.manifest, early.tally) == (2, manifest, None)
    assert manifest.on_head == manifest.own == ["a/default/cpu", "b/default/cpu", "c/default/cpu"]
    assert (manifest.on_base, manifest.timed) == (["b/default/cpu", "old/default/cpu"], ["a/default/cpu"])
    assert results.tally == tally_of(results)
    assert by_name(results)["old"].base.options["tags"] == ["x"]


def test_shards_agree_on_both_sides_and_only_the_first_has_rows_for_what_is_gone(tmp_path):
    head = command_model("a") | command_model("b")
    base = head | command_model("c")
    first, second = (run(tmp_path, head, base, mode="validate", shard=shard) for shard in ("1/2", "2/2"))
    assert (first.manifest.on_head, first.manifest.on_base) == (second.manifest.on_head, second.manifest.on_base)
    assert first.manifest.own + second.manifest.own == first.manifest.on_head
    assert (list(by_name(first)), list(by_name(second))) == (["a", "c"], ["b"])


def test_what_a_narrower_request_leaves_out_is_not_gone(tmp_path):
    tagged = 'tags = ["x"]'
    base = (
        command_model("a", toml=tagged)
        | command_model("untagged", toml=tagged)
        | command_model("gone", toml=tagged)
        | command_model("other")
    )
    results = run(
        tmp_path, command_model("a", toml=tagged) | command_model("untagged"), base, mode="validate", models=["tag:x"]
    )
    assert results.manifest.on_base == ["a/default/cpu", "gone/default/cpu"]


def test_a_mistyped_glob_that_selects_nothing_fails_the_check(repo):
    repo.commit(config() | command_model("m") | command_model("n"))
    write(repo.root, config(keys='models = ["typo-*"]'))
    done = invoke("try", "--check", "--out", repo.root.parent, cwd=repo.root, status=1)
    results = read_results(repo.root.parent / "cpu-measure.json")
    assert "typo-*" in done.stdout
    assert (results.manifest.unmatched, results.tally) == (["typo-*"], tally_of(results))


def test_an_alias_joins_only_two_that_have_no_namesake(tmp_path):
    aliases = config(keys='[aliases]\nold = "new"\nstays = "fresh"\nmerged = "both"\n')
    head = aliases | command_model("new") | command_model("stays") | command_model("fresh") | command_model("both")
    results = run(
        tmp_path,
        head,
        command_model("old") | command_model("stays") | command_model("merged") | command_model("both"),
        mode="validate",
    )
    assert [name.partition("/")[0] for name in results.manifest.on_base] == ["both", "new", "stays", "merged"]


def test_a_renamed_target_is_compared_with_its_old_self(tmp_path):
    base = (
        {"abreast.toml": 'suites = ["models"]\n[targets.x86]\nengine = "command"'}
        | command_model("a", writes(x=1), RESULTS)
        | command_model("gone")
    )
    head = config(keys='[aliases]\n"*/*/x86" = "*/*/cpu"') | command_model("a", writes(x=2), RESULTS)
    results = run(tmp_path, head, base)
    assert results.manifest.on_base == ["a/default/cpu", "gone/default/cpu"]
    assert [row.benchmark for row in judge([results]).rows if row.verdict == "regressed"] == ["a/x/cpu"]


@pytest.mark.parametrize("mode", ["validate", "measure"])
def test_a_base_that_cannot_be_listed_says_why(tmp_path, mode):
    results = run(tmp_path, command_model("a"), {"models/a/model.toml": "comand = []"}, mode=mode)
    assert 'Did you mean "command"?' in results.base.error
    assert not has_failures(results)
    assert by_name(results)["a"].head.status == "passed"


def test_a_key_that_heads_driver_drops_is_a_row_with_base_alone(tmp_path):
    results = run(tmp_path, command_model("a", writes(x=1), RESULTS), command_model("a", writes(x=1, y=1), RESULTS))
    dropped = by_name(results)["a/y"]
    assert (dropped.head, dropped.base.status) == (None, "passed")
    assert not judge([results]).passed


def test_a_job_whose_disk_fills_among_a_drivers_rows_does_not_pass(tmp_path):
    same = {f"b{at}": 1 for at in range(99)}
    head, base = (command_model("a", writes(**same, last=last), RESULTS) for last in (3, 1))
    assert with_files_of_at_most(32 << 10, *arguments(tmp_path, head, base)).returncode == 3
    results = read_results(tmp_path / "results.json")
    assert results.tally is None
    invoke("report", tmp_path / "results.json", "--check", status=1)


@pytest.mark.parametrize("disk_is_full", [False, True])
def test_an_earlier_jobs_results_do_not_pass_for_a_job_that_never_began(tmp_path, disk_is_full):
    assert judge([run(tmp_path, command_model("a"), mode="validate")]).passed
    if disk_is_full:
        assert with_files_of_at_most(100, *arguments(tmp_path, command_model("a", "false"))).returncode == 3
        assert not (tmp_path / "results.json").exists()
    else:
        invoke(*arguments(tmp_path, command_model("a", toml="no such key")), status=2)
        assert not judge([read_results(tmp_path / "results.json")]).passed


def test_a_job_that_stops_while_its_base_is_added_has_no_tally(tmp_path):
    def add_base(_results):
        raise KeyboardInterrupt

    head = Checkout(write(tmp_path, config() | command_model("a")))
    with pytest.raises(KeyboardInterrupt):
        run_target(RunRequest("cpu", head, tmp_path / "out.json", mode="validate"), add_base=add_base)
    results = read_results(tmp_path / "out.json")
    assert results.tally is None


@pytest.mark.slow
@pytest.mark.engines
def test_a_job_that_stops_in_an_extra_round_of_timing_does_not_pass(tmp_path, monkeypatch):
    class Doubtful(measuring.Measurement):
        is_undecided = True
        seconds = 0  # So its whole budget is left over for another round.

        def take(self, extra_seconds=None):
            if extra_seconds is not None:
                raise KeyboardInterrupt
            super().take(extra_seconds)

    monkeypatch.setattr(measuring, "Measurement", Doubtful)
    head = Checkout(project(tmp_path, model("a", RIGHT + "budget = 0.01", model_mlir=DOUBLE)))
    with pytest.raises(KeyboardInterrupt):
        run_target(RunRequest("cpu", head, tmp_path / "out.json"))
    results = read_results(tmp_path / "out.json")
    assert results.benchmarks[0].head.metrics["latency"].samples
    assert not judge([results]).passed


@pytest.mark.parametrize("mode", ["validate", "measure"])
def test_a_latency_golden_is_timed_even_where_nothing_else_is(tmp_path, mode):
    head = command_model("golden", toml=QUIET + "golden = { latency = 1e-7 }") | command_model("plain", toml=QUIET)
    results = run(tmp_path, head, mode=mode)
    assert results.manifest.timed == ["golden/default/cpu"]
    assert [row.model for row in judge([results]).rows if "golden" in row.causes] == ["golden"]


@pytest.mark.slow
@pytest.mark.engines
def test_validating_holds_an_iree_model_to_its_latency_golden_and_compiling_does_not(tmp_path):
    project(tmp_path, model("a", RIGHT + "budget = 0.01\ngolden = { latency = 1e-7 }", model_mlir=DOUBLE))
    for mode, status in (("validate", 1), ("compile", 0)):
        invoke("run", "--target", "cpu", "--mode", mode, "--out", "out.json", cwd=tmp_path)
        done = invoke("report", "out.json", "--check", cwd=tmp_path, status=status)
        assert ("golden" in done.stderr) == (mode == "validate")


def test_a_target_with_always_time_is_timed_when_it_is_only_validated(tmp_path):
    head = config(keys="always-time = true") | command_model("a") | command_model("b", toml=QUIET)
    results = run(tmp_path, head, head, mode="validate")
    found = by_name(results)
    assert (list(found["a"].head.metrics), found["a"].base, found["b"].head.metrics) == (["latency"], None, {})
    assert judge([results]).passed


def loosened(home, before, after):
    sides = {}
    for name, toml in (("base", before), ("head", after)):
        sides[name] = Checkout(write(home / name, config("iree") | model("a", f'onnx = "a.onnx"\n{toml}', a_onnx="")))
    request = RunRequest("cpu", out=home / "results.json", mode="validate", **sides)
    return manifest_of(request, choose(request)).loosened["a/default/cpu"]


def test_all_that_head_expects_less_is_known_from_the_files_alone(tmp_path):
    before = """
        expected = ["1xf32=1"]
        tolerance = { atol = 0.1, rtol = 0.1 }
        golden = { dispatch-count = 3, latency = 1.0 }
        min-effect = { latency = 0.01, binary-size = 0.5 }
    """
    after = """
        check = "runs"
        measure = false
        xfail = { stage = "run", reason = "later" }
        tolerance = { atol = 0.2, rtol = 0.01 }
        golden = { dispatch-count = 4 }
        min-effect = { binary-size = 0.4 }
    """
    assert loosened(tmp_path, before, after) == [
        "new xfail at run: later",
        "it is no longer timed (measure = false)",
        "its expected outputs are dropped",
        "outputs are no longer compared (check was expected)",
        "atol 0.1 → 0.2",
        "golden dispatch-count 3 → 4",
        "golden latency 1 → unset",
        "min-effect of latency 1% → 2% (base's is applied)",
    ]


def test_a_loosening_that_both_the_files_and_the_outcomes_show_is_listed_once(tmp_path):
    base = command_model("skipped") | command_model("untimed")
    head = command_model("skipped", toml='skip = "later"') | command_model("untimed", toml=QUIET)
    report = judge([run(tmp_path, head, base)])
    assert {row.model: row.loosened for row in report.rows if row.loosened} == {
        "skipped": ["newly skipped: later"],
        "untimed": ["it is no longer timed (measure = false)"],
    }


def test_a_removed_target_fails_the_check_until_it_is_accepted_or_renamed(repo):
    extra = '[targets.old]\nengine = "command"\n'
    quiet = config(keys=QUIET)["abreast.toml"]
    repo.commit({"abreast.toml": quiet + extra, **command_model("a")})
    write(repo.root, {"abreast.toml": quiet})
    report = json.loads(invoke("try", "--check", "--format", "json", cwd=repo.root, status=1).stdout)
    assert "old" in report["reasons"][0]["text"]
    invoke("try", "--check", "--accept-change", "old", cwd=repo.root)
    write(repo.root, {"abreast.toml": quiet + '[aliases]\n"*/*/old" = "*/*/cpu"'})
    invoke("try", "--check", cwd=repo.root, status=1)  # Base has that one too.
    renamed = quiet + extra.replace("old", "new") + '[aliases]\n"*/*/old" = "*/*/new"'
    write(repo.root, {"abreast.toml": renamed})
    invoke("try", "--check", "--target", "cpu", cwd=repo.root)
