"""What history says of failures, removals and comparisons."""

import json
from datetime import date

import pytest

from abreast.git import Repository
from abreast.history.digest import digest
from abreast.history.reader import Reader
from abreast.history.summary import stored_run
from abreast.schema.results import Manifest, Outcome, SideFacts
from tests.history.making import XEON, abreast_of, counted, extend, results, run
from tests.report import scenes
from tests.support import write

CRASH = Outcome(status="failed", stage="run", message="it crashed")


def read(repo, store):
    return Reader(store, Repository(repo.root), {}).history()


def gaps(repo, store):
    return [(gap.kind, gap.benchmark.split("/")[0], gap.since, gap.until) for gap in read(repo, store).gaps]


def listed(commit, models, selected, globs=(), **more):
    """A run whose manifest says what its target selects."""
    ids = [f"{name}/default/cpu" for name in selected]
    manifest = Manifest(target="cpu", mode="measure", shard="1/2", models=list(globs), on_head=ids, own=[])
    return run(commit, models, manifest=manifest, **more)


def test_only_a_pass_or_a_listing_without_it_ends_a_failure(repo, store):
    line = extend(repo.root, 6)
    store.add([listed(line[0], {"a": 1.0, "b": CRASH, "c": CRASH}, "abc")])
    store.add([listed(line[1], {"a": 1.0}, "abc"), listed(line[2], {"a": 1.0}, "a", globs=["a"])])
    broken = results(line[3], {}).model_copy(update={"head": SideFacts(commit=line[3], error="setup failed")})
    store.add([stored_run(broken, line[3]), listed(line[4], {"a": 1.0, "b": 1.0}, "abc", machine=XEON)])
    assert gaps(repo, store) == [("failed", "b", 0, None), ("failed", "c", 0, None), ("failed", "", 3, 4)]
    assert [count[1:] for count in read(repo, store).pass_counts["cpu"]] == [(1, 3)] * 3 + [(0, 3), (1, 3)]

    store.add([listed(line[5], {"b": 1.0}, "ab")])
    assert gaps(repo, store) == [
        ("failed", "b", 0, 5),
        ("failed", "c", 0, 5),
        ("failed", "", 3, 4),
        ("retired", "c", 5, None),
    ]


def test_a_job_that_only_compiles_says_nothing_of_a_failure_at_a_later_stage(repo, store):
    line, compiled = extend(repo.root, 4), Outcome(status="passed", stage="compile")
    store.add([listed(line[0], {"a": 1.0, "b": 1.0}, "ab")])
    store.add([listed(line[2], {"a": CRASH, "b": Outcome(status="failed", stage="compile")}, "ab")])
    store.add([listed(commit, {"a": compiled, "b": compiled}, "ab", mode="compile") for commit in line[1::2]])

    assert [(gap.good, gap.since, gap.until) for gap in read(repo, store).gaps] == [(0, 2, None), (1, 2, 3)]


def test_a_drivers_figure_is_retired_only_by_a_run_of_its_driver(repo, store):
    line, passed = extend(repo.root, 3), Outcome(status="passed")
    first = listed(line[0], {"d": passed, "figure": 1.0}, "d")
    first.benchmarks["d/fft/cpu"] = first.benchmarks.pop("figure/default/cpu")
    store.add([first, listed(line[1], {"d": CRASH}, "d"), listed(line[2], {"d": passed}, "d")])
    assert gaps(repo, store) == [("failed", "d", 1, 2), ("retired", "d", 2, None)]


def test_a_target_that_the_config_has_dropped_is_retired(repo, store, history):
    store.add([run(extend(repo.root, 2)[0], {"a": 1.5, "b": CRASH})])
    write(repo.root, {"abreast.toml": '[targets.gpu]\nengine = "iree"\n'})
    assert [line.split()[2] for line in history("list").stdout.splitlines()[1:]] == ["retired"]


def test_a_finding_keeps_its_cause_and_names_the_versions_that_changed_with_it(repo, store, history):
    line = extend(repo.root, 3)
    for at, commit in enumerate(line):
        made = run(commit, {"a": {"dispatch-count": counted(5 + at // 2)}})
        machine = made.machine.model_copy(update={"driver": f"58{at // 2}"})
        changes = {"packages": {"iree": str(at), "six": "1"}, "tool": f"abreast 0.{at // 2}", "machine": machine}
        store.add([made.model_copy(update=changes)])
    [row] = json.loads(history("changes", "--format", "json").stdout)["rows"]
    assert row["versions"] == ["abreast 0.0 → 0.1", "the GPU's driver 580 → 581", "iree 1 → 2"]

    slower = scenes.run(scenes.measured(0, 0.1).model_copy(update={"explanation": scenes.slowdown()}))
    [stored] = stored_run(slower, line[0]).benchmarks.values()
    assert stored.cause.startswith("86% of it: layer.7.mlp")


def compared(history, *commits):
    return json.loads(history("compare", *commits, "--format", "json").stdout)


def test_two_commits_are_compared_over_the_benchmarks_that_both_have(repo, store, history):
    line = extend(repo.root, 3)
    store.add([run(line[0], {"a": 1.0, "b": 1.0, "c": 1.0, "d": CRASH, "gone": CRASH})])
    store.add([run(line[1], {"a": 8.0, "b": 0.5, "c": CRASH, "d": 9.0, "new": 9.0})])
    found = compared(history, f"{line[0]}..HEAD")
    assert (found["change"], found["interval"]) == (pytest.approx(1), None)
    assert [(row["benchmark"][0], row["share"]) for row in found["rows"]] == [
        ("a", pytest.approx(8**0.5 - 1)),
        ("b", pytest.approx(0.5**0.5 - 1)),
    ]
    assert [gap["benchmark"][0] for key in ("began-failing", "stopped-failing") for gap in found[key]] == ["c", "d"]
    assert compared(history, line[1], line[0])["change"] == pytest.approx(-0.5)
    assert compared(history, line[1], line[2])["rows"] == []

    repo.git("switch", "--quiet", "--create", "release", line[0])
    repo.git("commit", "--quiet", "--allow-empty", "-m", "Branch")
    store.add([run(repo.git("rev-parse", "HEAD"), {"a": 2.0})])
    assert compared(history, "release", "main")["change"] == pytest.approx(3)


def test_a_slower_machine_is_no_change_where_paired_runs_span_the_commits(repo, store, history):
    line = extend(repo.root, 21)
    for at in range(1, 21):
        level = 10.0 if at < 10 else 13.0
        store.add([abreast_of(line[at], line[at - 1], [level] * 3, [level * 0.999, level, level * 1.001])])
    found = compared(history, line[2], line[20])
    assert -0.01 < found["interval"][0] < 0 < found["interval"][1] < 0.01


def test_the_digest_has_new_open_and_mended_regressions(repo, store):
    line = extend(repo.root, 4, hours_apart=24 * 10)
    models = {"new": [1, 1, 1, 2], "open": [1, 2, 2, 2], "mended": [1, 2, 2, 1], "past": [1, 2, 1, 1]}
    for at, commit in enumerate(line):
        store.add([run(commit, {name: {"dispatch-count": counted(own[at])} for name, own in models.items()})])
    found = read(repo, store)
    sections = digest(found, date.fromisoformat(found.commits[-1].date)).split("### ")[1:]
    assert [[row.split("/")[0] for row in section.splitlines() if row] for section in sections] == [
        ["New (1)", "- new"],
        ["Still open (1)", "- open"],
        ["Mended (1)", "- mended"],
    ]


def test_a_second_reading_goes_on_from_a_checkpoint_unless_an_older_run_has_come(repo, store, monkeypatch):
    def files_read():
        names, runs = [], store.runs
        with monkeypatch.context() as patch:
            patch.setattr(store, "runs", lambda files: runs(names.extend(files) or files))
            found = read(repo, store)
        return len(names), [series.values.tolist() for series in found.series], found.gaps

    line = extend(repo.root, 120)
    store.add([run(commit, {"a": CRASH if at == 3 else at + 1.0}) for at, commit in enumerate(line)])
    count, *whole = files_read()
    assert count == 120 and files_read() == (50, *whole)

    store.add([run(line[5], {"b": 7.0})])
    assert files_read()[:2] == (121, [*whole[0], [7]])


def test_other_inputs_are_no_change(repo, store, history):
    line = extend(repo.root, 2)
    for commit, size in zip(line, (1, 8), strict=True):
        outcome = Outcome(status="passed", metrics={"latency": counted(size)}, facts={"inputs": f"{size}x3xf32"})
        store.add([run(commit, {"a": outcome})])
    assert read(repo, store).changes() == compared(history, *line)["rows"] == []
