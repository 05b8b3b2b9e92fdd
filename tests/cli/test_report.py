import json

from abreast.schema.files import write_record
from tests.compare.builders import leg, plan, results, timed
from tests.formats.samples import custom, save
from tests.support import abreast


def test_a_regression_fails_only_under_check_and_the_comment_is_utf8_in_any_locale(tmp_path):
    write_record(tmp_path / "r.json", results(timed("m", 10, 12)))

    shown = abreast("report", tmp_path / "r.json", env={"PYTHONIOENCODING": "ascii"})
    checked = abreast("report", tmp_path / "r.json", "--check", "--format", "json", status=1)

    assert "Regressed Latencies 🚩" in shown.stdout
    assert json.loads(checked.stdout)["rows"][1]["verdict"] == "regressed"
    assert checked.stderr == "Regressed: m/default/cpu (latency)\n"


def test_a_plan_alone_reports_what_is_missing(tmp_path):
    write_record(tmp_path / "plan.json", plan(leg("cuda")))

    assert (
        "| cuda | Sent no results |" in abreast("report", "--plan", tmp_path / "plan.json", "--check", status=1).stdout
    )


def test_a_file_that_was_cut_short_gives_one_message_and_status_2(tmp_path):
    (tmp_path / "r.json").write_text('{"format": 1, "tool"')

    [message] = abreast("report", "r.json", cwd=tmp_path, status=2).stderr.splitlines()

    assert message.startswith("r.json: it is not valid JSON")


def test_compare_takes_a_direction_a_threshold_and_the_configs_aliases(tmp_path):
    base, head = save(tmp_path, custom(("old", 100, "%")), "a.json"), save(tmp_path, custom(("new", 97, "%")), "b.json")
    (tmp_path / "abreast.toml").write_text('aliases = { old = "new" }')
    flags = ["--config", tmp_path / "abreast.toml", "--better", "higher", "--min-effect", "0.02", "--check"]

    shown = abreast("compare", base, head, *flags, status=1).stdout

    assert "| new | value | 97 % (vs. 100 %) | 3.0%↓ |" in shown
    assert "a threshold of 2%" in shown
