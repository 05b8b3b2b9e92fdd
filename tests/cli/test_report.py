import json

import pytest

from abreast.schema.files import write_record
from abreast.schema.records import MAX_ROWS
from tests.compare.builders import leg, plan, results, timed
from tests.formats.samples import custom, save
from tests.support import abreast, invoke


def test_a_regression_fails_only_under_check_and_the_comment_is_utf8_in_any_locale(tmp_path):
    write_record(tmp_path / "r.json", results(timed("m", 10, 12)))

    shown = abreast("report", tmp_path / "r.json", env={"PYTHONIOENCODING": "ascii"})
    checked = invoke("report", tmp_path / "r.json", "--check", "--format", "json", status=1)

    assert "Regressed Latencies 🚩" in shown.stdout
    assert json.loads(checked.stdout)["rows"][1]["verdict"] == "regressed"
    assert checked.stderr == "Regressed: m/default/cpu (latency +19.9%)\n"


def test_a_plan_alone_reports_what_is_missing(tmp_path):
    write_record(tmp_path / "plan.json", plan(leg("cuda")))

    assert (
        "| cuda | Sent no results |" in invoke("report", "--plan", tmp_path / "plan.json", "--check", status=1).stdout
    )


def test_a_file_that_was_cut_short_gives_one_message_and_status_2(tmp_path):
    (tmp_path / "r.json").write_text('{"format": 1, "tool"')

    [message] = invoke("report", "r.json", cwd=tmp_path, status=2).stderr.splitlines()

    assert message.startswith("r.json: it is not valid JSON")


def test_compare_takes_a_direction_a_threshold_and_the_configs_aliases(tmp_path):
    base, head = save(tmp_path, custom(("old", 100, "%")), "a.json"), save(tmp_path, custom(("new", 97, "%")), "b.json")
    (tmp_path / "abreast.toml").write_text('aliases = { old = "new" }')
    flags = ["--config", tmp_path / "abreast.toml", "--better", "higher", "--min-effect", "0.02", "--check"]

    shown = invoke("compare", base, head, *flags, status=1).stdout

    assert "| new | value | 97 % (vs. 100 %) | 3.0%↓ |" in shown
    assert "a threshold of 2%" in shown


def test_a_head_that_collected_nothing_fails_until_that_is_accepted(tmp_path):
    def write(name, *tests):
        benchmarks = [{"name": test, "fullname": test, "stats": {"mean": 0.01, "rounds": 5}} for test in tests]
        (tmp_path / name).write_text(json.dumps({"machine_info": {}, "commit_info": {}, "benchmarks": benchmarks}))
        return tmp_path / name

    base, fewer, empty = write("base.json", "parse", "dump"), write("fewer.json", "parse"), write("empty.json")

    assert "no benchmark ran" in invoke("compare", base, empty, "--check", "--accept-change", "*", status=1).stderr
    refused = invoke("compare", base, fewer, "--check", status=1)
    assert refused.stderr == "Missing from head: dump\n"
    assert "`--accept-change 'dump'`" in refused.stdout
    assert invoke("compare", base, fewer, "--check", "--accept-change", "dump").returncode == 0


@pytest.mark.parametrize("where", ["pending", "own", "on-base"])
def test_benchmarks_that_are_only_named_count_towards_the_limit_on_rows(tmp_path, where):
    names = [f"m{index}/d/t" for index in range(MAX_ROWS + 1)]
    manifest = {"target": "t", "mode": "measure", "shard": "1/1", "on-head": [], "own": []}
    content = {"format": 2, "tool": "abreast", "target": "t", "benchmarks": [], "manifest": manifest}
    (content if where == "pending" else manifest)[where] = names
    (tmp_path / "results.json").write_text(json.dumps(content))

    assert "over the limit" in invoke("report", tmp_path / "results.json", status=2).stderr
