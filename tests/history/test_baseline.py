import random

import pytest

from abreast.compare.judge import judge
from abreast.git import Repository
from abreast.history.baseline import with_base_from_history
from abreast.report.render import render
from abreast.schema.results import Manifest, Outcome
from abreast.schema.settings.config import Config
from abreast.schema.settings.expectations import Xfail
from tests.history.making import XEON, counted, extend, results, run, timed

HEAD = "f" * 40
BROKEN = Outcome(status="failed", stage="compile", message="no lowering", metrics={"latency": timed(0.0)})


@pytest.fixture
def line(repo):
    return extend(repo.root, 24)


@pytest.fixture
def fill(store):
    def add(commits, noise=0.002, **models):
        chance = random.Random(1)
        for commit in commits:
            store.add([run(commit, {name: level * chance.gauss(1, noise) for name, level in models.items()})])

    return add


@pytest.fixture
def based(repo, store):
    def look_up(base, figures, aliases=None, head=None, **more):
        head = results(HEAD, figures, **(head or {}))
        return with_base_from_history(head, Repository(repo.root), base, Config(aliases=aliases or {}), **more)

    return look_up


def rows(found, metric="latency"):
    return {row.model: row for row in judge([found]).rows if row.metric == metric}


def verdicts(found, metric="latency"):
    return {model: row.verdict for model, row in rows(found, metric).items()}


def test_the_base_is_never_the_pull_requests_previous_push(repo, store, line, fill, based):
    fill(line, a=100)
    repo.git("switch", "--quiet", "--create", "topic")
    store.add([run(repo.commit({}), {"a": 300.0})])
    row = rows(based(line[-1], {"a": 300.0}))["a"]
    assert (row.verdict, row.change) == ("regressed", pytest.approx(2, abs=0.02))


def test_main_speeding_up_after_the_branch_was_cut_is_no_regression(line, fill, based):
    fill(line[:12], a=100)
    fill(line[12:], a=50)
    assert verdicts(based(line[11], {"a": 100.0})) == {"a": "unchanged"}


def test_each_benchmark_takes_its_own_nearest_ancestor_and_the_comment_names_it(line, fill, based):
    fill(line[:10], a=100, b=10)
    fill(line[10:20], a=100)
    found = based(line[-1], {"a": 150.0, "b": 20.0, "fresh": 1.0})
    assert {model: (row.verdict, row.base_commit) for model, row in rows(found).items()} == {
        "a": ("regressed", line[19]),
        "b": ("regressed", line[9]),
        "fresh": ("new", None),
    }
    comment = render(judge([found]), "comment")
    assert line[19][:7] in comment and line[9][:7] in comment


def test_a_base_from_another_cpu_is_shown_with_no_verdict(store, line, based):
    store.add([run(line[-1], {"a": 100.0}, machine=XEON)])
    row = rows(based(line[-1], {"a": 300.0}))["a"]
    assert (row.verdict, row.base, row.head, row.change) == ("incomparable", 100, 300, None)
    assert "Xeon" in row.message and "Zen" in row.message


def test_an_older_run_on_the_same_hardware_beats_a_nearer_one_on_another(store, line, fill, based):
    fill(line[:10], a=100)
    store.add([run(commit, {"a": 10.0}, machine=XEON) for commit in line[10:]])
    row = rows(based(line[-1], {"a": 100.0}))["a"]
    assert (row.verdict, row.base_commit) == ("unchanged", line[9])


def test_a_renamed_benchmark_is_missing_and_new_until_it_has_an_alias(line, fill, based):
    fill(line, old=100)
    assert verdicts(based(line[-1], {"new": 150.0})) == {"old": "missing", "new": "new"}
    for aliases in ({"old": "new"}, {"old/default/cpu": "new/default/cpu"}):
        assert verdicts(based(line[-1], {"new": 150.0}, aliases)) == {"new": "regressed"}


def test_an_alias_also_carries_history_to_a_renamed_target(line, fill, based):
    fill(line, a=100)
    found = based(line[-1], {"a": 150.0}, {"a/default/cpu": "a/default/zen"}, head={"target": "zen"})
    assert verdicts(found) == {"a": "regressed"}


def test_what_another_shard_or_a_narrower_request_leaves_out_is_not_missing(line, fill, based):
    fill(line, a=1, b=1, gone=1)
    assert list(verdicts(based(line[-1], {"a": 1.0}, models=["a"]))) == ["a"]
    first = based(line[-1], {"a": 1.0}, head={"shard": "1/2"}, elsewhere=["b/default/cpu"])
    second = based(line[-1], {"b": 1.0}, head={"shard": "2/2"}, elsewhere=["a/default/cpu"])
    assert [[one.model for one in found.benchmarks] for found in (first, second)] == [["a", "gone"], ["b"]]


def test_a_series_is_judged_by_its_own_noise_so_only_the_counter_alerts(store, line, based):
    chance = random.Random(2)
    for commit in line:
        metrics = {"latency": timed(100 * chance.lognormvariate(0, 0.15)), "dispatch-count": counted(100)}
        store.add([run(commit, {"noisy": metrics, "steady": 100 * chance.gauss(1, 0.005)})])
    found = based(line[-1], {"noisy": {"latency": timed(112.0), "dispatch-count": counted(106)}, "steady": 112.0})
    assert verdicts(found) == {"noisy": "inconclusive", "steady": "regressed"}
    assert verdicts(found, "dispatch-count") == {"noisy": "regressed"}


def test_units_that_convert_are_compared_and_others_are_not(store, line, based):
    for at, commit in enumerate(line):
        time = timed(990.0, "ns") if at % 2 else timed(0.99, "us")
        store.add([run(commit, {"a": {"latency": time}, "b": {"latency": timed(5.0, "cycles")}})])
    found = rows(based(line[-1], {"a": {"latency": timed(1.1, "µs")}, "b": 5.0}))
    assert (found["a"].verdict, found["a"].change) == ("regressed", pytest.approx(1 / 9))
    assert found["b"].verdict == "incomparable"


def test_zero_and_nan_in_history_touch_only_their_own_rows(store, line, based):
    def counts(**values):
        return {name: {"dispatch-count": counted(value)} for name, value in values.items()}

    store.add([run(line[-2], counts(nan=3)), run(line[-1], counts(zero=0, rise=0, nan=float("nan"), bad=1))])
    found = rows(based(line[-1], counts(zero=0, rise=5, nan=3, bad=float("nan"))), "dispatch-count")
    assert {model: (row.verdict, row.change) for model, row in found.items()} == {
        "zero": ("unchanged", 0),
        "rise": ("regressed", None),
        "nan": ("unchanged", 0),
        "bad": ("invalid", None),
    }


def test_a_failed_run_is_never_a_base_for_timing_but_shares_its_failure(store, line, fill, based):
    fill(line[:-1], a=100)
    store.add([run(line[-1], {"a": BROKEN})])
    row = rows(based(line[-1], {"a": 100.0}))["a"]
    assert (row.verdict, row.base_commit) == ("unchanged", line[-2])
    assert rows(based(line[-1], {"a": BROKEN}), "outputs")["a"].causes == ["shared-failure"]
    assert rows(based(line[-2], {"a": BROKEN}), "outputs")["a"].causes == ["failure"]


def test_a_later_run_that_only_compiled_does_not_hide_mains_failure(store, line, based):
    wrong, compiled = Outcome(status="failed", stage="check"), Outcome(status="passed", stage="compile")
    manifest = Manifest(target="cpu", mode="compile", shard="1/1", on_head=["a/default/cpu"], own=["a/default/cpu"])
    store.add([run(line[-2], {"a": wrong}), run(line[-1], {"a": compiled}, mode="compile", manifest=manifest)])
    assert rows(based(line[-1], {"a": wrong}), "outputs")["a"].causes == ["shared-failure"]


def test_a_failure_that_main_expected_excuses_none_that_head_does_not(store, line, based):
    store.add([run(line[-1], {"a": BROKEN.model_copy(update={"xfail": Xfail(stage="compile", reason="later")})})])
    assert rows(based(line[-1], {"a": BROKEN}), "outputs")["a"].causes == ["failure"]


def test_a_run_that_only_validated_does_not_hide_the_timings_before_it(store, line, fill, based):
    fill(line[:-1], a=100)
    store.add([run(line[-1], {"a": {"dispatch-count": counted(4)}})])
    assert verdicts(based(line[-1], {"a": 150.0})) == {"a": "regressed"}


def test_other_input_shapes_are_incomparable(store, line, based):
    def with_inputs(shapes):
        return {"a": Outcome(status="passed", metrics={"latency": timed(1.0)}, facts={"inputs": shapes})}

    store.add([run(line[-1], with_inputs("1x8xf32"))])
    row = rows(based(line[-1], with_inputs("4x8xf32")))["a"]
    assert row.verdict == "incomparable" and "1x8xf32" in row.message


def test_with_no_history_head_stands_and_a_note_says_why(line, based):
    found = based(line[-1], {"a": 1.0})
    assert verdicts(found) == {"a": "new"}
    assert f"has no run of cpu at {line[-1][:7]}" in found.notes[0]


def test_an_unreachable_history_is_an_error_of_base_and_loses_no_result(repo, line, tmp_path):
    repo.git("remote", "add", "origin", str(tmp_path / "nowhere"))
    found = with_base_from_history(results(HEAD, {"a": 1.0}), Repository(repo.root), line[-1], Config())
    assert "History is unreadable" in found.base.error
    assert rows(found)["a"].head == 1


def test_a_pull_request_cannot_loosen_its_own_minimum_effect(store, line, fill, based):
    fill(line, a=100)
    found = based(line[-1], {"a": {"latency": timed(130.0, min_effect=0.5)}})
    assert verdicts(found) == {"a": "regressed"}
    assert rows(found, "outputs")["a"].loosened == ["min-effect of latency 2% → 50% (base's is applied)"]
    store.add([run(line[-1], {"a": {"latency": timed(100.0, min_effect=0.5)}})])
    assert verdicts(based(line[-1], {"a": 130.0})) == {"a": "unchanged"}
