import csv
import io
import json

import pytest

from abreast.git import Repository
from abreast.history.commits import web_address
from abreast.history.summary import stored_run
from abreast.schema.files import write_record
from abreast.schema.results import Outcome
from tests.history.making import XEON, counted, extend, results, run, timed
from tests.support import write


def exported(history, *args):
    return json.loads(history("export", "--format", "json", *args).stdout)["rows"]


def test_a_folder_of_results_is_pushed_once_and_listed(repo, remote, history, tmp_path):
    (commit,) = extend(repo.root, 1)
    for target in ("cpu", "gpu"):
        write_record(tmp_path / "out" / target / "results.json", results(commit, {"a": 1.5}, target=target))
    assert "Stored 2 of 2 in origin/abreast-data" in history("add", "--push", tmp_path / "out").stdout
    assert "Already there: 2" in history("add", "--push", tmp_path / "out").stdout
    listed = history("list", "--target", "gpu").stdout.splitlines()
    assert listed[1].split() == ["a/default/gpu", "latency", "1.50", "ms", commit[:7], "1", "Zen", "(8", "cores)"]


def test_nothing_is_pushed_unless_asked(history):
    assert "--push" in history("add", "results.json", status=2).stderr


def test_a_bad_file_is_named_and_the_others_are_stored(repo, store, history, tmp_path):
    (commit,) = extend(repo.root, 1)
    write_record(tmp_path / "out/good.json", results(commit, {"a": 1.0, "b": float("nan")}))
    write(tmp_path / "out", {"cut.json": '{"format": 1,'})
    said = history("add", tmp_path / "out", status=2).stderr
    assert "cut.json: it is not valid JSON" in said and "Stored 1 of 2" in said
    assert "b/default/cpu has no number for latency" in said
    assert [row["benchmark"] for row in exported(history)] == ["a/default/cpu"]


def test_a_runners_own_failure_is_not_stored_to_excuse_a_later_one(repo, store, history, tmp_path):
    (commit,) = extend(repo.root, 1)
    lost = Outcome(status="failed", stage="fetch", machine_fault=True)
    found = results(commit, {"a": 1.0, "b": lost})
    write_record(tmp_path / "out.json", found)
    assert "b/default/cpu could not run on its runner" in history("add", tmp_path / "out.json").stderr
    assert list(stored_run(found, commit).benchmarks) == ["a/default/cpu"]


def test_another_tools_file_needs_its_commit_and_may_name_its_hardware(repo, store, history, tmp_path):
    (commit,) = extend(repo.root, 1)
    file = write(tmp_path, {"h.json": json.dumps([{"name": "parse", "unit": "ops/s", "value": 300}])}) / "h.json"
    assert "Give --commit" in history("add", file, status=2).stderr
    history("add", file, "--commit", "HEAD", "--hardware", "m2 mini")
    (row,) = exported(history)
    assert (row["commit"], row["benchmark"], row["hardware"], row["value"]) == (commit, "parse", "m2 mini", 300)


def test_torchbench_results_are_not_filed_under_pytorchs_commit(repo, store, history, tmp_path):
    (commit,) = extend(repo.root, 1)
    content = {"name": "cpu", "environ": {"pytorch_git_version": "de" * 20}, "metrics": {"bert_latency": 3}}
    file = write(tmp_path, {"metrics.json": json.dumps(content)}) / "metrics.json"
    assert "Give --commit" in history("add", file, status=2).stderr
    history("add", file, "--commit", "HEAD")
    assert [row["commit"] for row in exported(history)] == [commit]


def test_results_are_never_filed_under_another_commit(repo, store, history, tmp_path):
    first, _ = extend(repo.root, 2)
    write_record(tmp_path / "r.json", results(first, {"a": 1.0}))
    assert f"measured at {first[:7]}" in history("add", tmp_path / "r.json", "--commit", "HEAD", status=2).stderr


def test_commits_are_in_gits_order_whatever_the_clocks_say(repo, store, history):
    line = extend(repo.root, 4, hours_apart=-24)
    store.add([run(line[at], {"a": float(at)}) for at in (2, 0, 3, 1)])
    assert [row["value"] for row in exported(history)] == [0, 1, 2, 3]
    assert [row["value"] for row in exported(history, "--ref", "HEAD~2")] == [0, 1]
    assert "Left out the runs of 2 commits" in history("list", "--ref", "HEAD~2").stderr


def test_names_stay_text_in_csv_and_in_tables(repo, store, history):
    store.add([run(*extend(repo.root, 1), {'=cmd,"x"\n::error::\x1b[2J': -1.0})])
    (row,) = csv.DictReader(io.StringIO(history("export").stdout))
    assert row["benchmark"].startswith("'=cmd,") and row["value"] == "-1.0"
    listed = history("list").stdout
    assert len(listed.splitlines()) == 2 and "\x1b" not in listed


def test_an_alias_joins_a_series_and_units_convert_but_hardware_and_other_units_stay_apart(repo, store, history):
    line = extend(repo.root, 4)
    write(repo.root, {"abreast.toml": '[aliases]\nold = "new"\n'})
    store.add(
        [run(line[0], {"old": {"latency": timed(990.0, "ns")}}), run(line[1], {"new": {"latency": timed(1.1, "us")}})]
    )
    store.add([run(line[2], {"new": 5.0}, machine=XEON), run(line[3], {"new": {"latency": timed(7.0, "cycles")}})])
    tables = [table.splitlines() for table in history("show", "--model", "new").stdout.split("\n\n")]
    assert [[" ".join(row.split()[2:4]) for row in table[2:]] for table in tables] == [
        ["5.00 ms"],
        ["990.00 ns", "1.10 µs"],
        ["7 cycles"],
    ]


def test_runs_of_one_commit_make_one_point(repo, store, history):
    (commit,) = extend(repo.root, 1)
    store.add([run(commit, {"a": value}) for value in (1.0, 90.0, 2.0)])
    assert "2.00 ms" in history("list").stdout
    assert len(exported(history)) == 3


def test_changes_know_which_way_is_better_and_span_unmeasured_commits(repo, store, history):
    line = extend(repo.root, 21)
    for at, commit in enumerate(line):
        level = 100.0 if at < 10 else 300.0
        metrics = {"time": timed(level, "ns/op"), "speed": timed(level, "ops/s", better="higher")}
        store.add([run(commit, {"a": metrics | {"echo": timed(level, follows="time")}})] if at != 10 else [])
    rows = json.loads(history("changes", "--format", "json").stdout)["rows"]
    assert {row["metric"]: (row["verdict"], row["change"], row["good"], row["bad"]) for row in rows} == {
        "time": ("regressed", 2, line[9], line[11]),
        "speed": ("improved", 2, line[9], line[11]),
    }
    assert f"{line[9][:7]}..{line[11][:7]}  a/default/cpu  time    200.0%↑ regressed" in history("changes").stdout


def test_a_failure_is_listed_from_its_first_commit_and_its_time_of_zero_is_no_improvement(repo, store, history):
    line = extend(repo.root, 3)
    broken = Outcome(status="failed", stage="run", message="it crashed", metrics={"dispatch-count": counted(0)})
    store.add([run(line[0], {"a": {"dispatch-count": counted(9)}, "deleted": broken})])
    store.add([run(commit, {"a": broken}) for commit in line[1:]])
    assert history("list").stdout.splitlines()[2:] == [
        f"a/default/cpu on Zen (8 cores) has failed since {line[1][:7]}: it crashed"
    ]
    assert "No step or drift" in history("changes").stdout


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--model", "lstn"], 'Did you mean "lstm"?'),
        (["--metric", "latncy"], 'Did you mean "latency"?'),
        (["--target", "cpus"], 'Did you mean "cpu"?'),
        (["--ref", "nope"], '"nope" is not a commit'),
        (["--folder", "elsewhere"], "elsewhere has no run at HEAD"),
    ],
)
def test_a_selection_of_nothing_says_why(repo, store, history, args, said):
    store.add([run(*extend(repo.root, 1), {"lstm": 1.0})])
    assert said in history("show", *args, status=2).stderr


@pytest.mark.parametrize("setting", ['branch = "--upload-pack=x"', 'branch = "a..b"', 'dashboard-url = "javascript:1"'])
def test_a_wrong_history_setting_is_refused(repo, store, history, setting):
    write(repo.root, {"abreast.toml": f"[history]\n{setting}\n"})
    assert f"abreast.toml: history.{setting.split()[0]}:" in history("list", status=2).stderr


@pytest.mark.parametrize(
    ("remote", "address"),
    [
        ("https://user:secret@example.com/org/name.git", "https://example.com/org/name"),
        ("git@example.com:org/name.git", "https://example.com/org/name"),
        ("ssh://git@example.com:2222/org/name", "https://example.com/org/name"),
        ("/srv/git/name.git", None),
    ],
)
def test_links_to_commits_never_hold_the_remotes_credentials(repo, remote, address):
    repo.git("remote", "add", "origin", remote)
    assert web_address(Repository(repo.root)) == address
