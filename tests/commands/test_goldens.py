import textwrap

import pytest

from abreast.commands.goldens import plan_update
from abreast.schema.files import write_record
from abreast.schema.results import BenchmarkResult, Metric, Outcome, Results
from abreast.suite import listing
from tests.support import invoke, model, project

CONFIG = """\
suites = ["models", "abreast:smoke"]  # Ours first.

[targets.a]
engine = "iree"

[targets.b]
engine = "iree"
device = "cuda"
chip = "sm_80"
"""
COUNT = ["dispatch-count"]


def passed(stage="check", **figures):
    metrics = {
        name.replace("_", "-"): Metric(unit="", samples=[value], kind="exact") for name, value in figures.items()
    }
    return Outcome(status="passed", stage=stage, metrics=metrics)


def failed(stage, message="It broke."):
    return Outcome(status="failed", stage=stage, message=message)


def results(*seen):
    named = [(dict(zip(("model", "case", "target"), name.split("/"), strict=True)), head) for name, head in seen]
    found = [BenchmarkResult(id=f"{at}", head=head, **parts) for at, (parts, head) in enumerate(named)]
    return Results(tool="test", target="a", benchmarks=found)


@pytest.fixture
def updated(tmp_path):
    def update(toml, *seen, metrics=(), config=CONFIG):
        project(tmp_path, model("m", 'mlir = "m"\n' + textwrap.dedent(toml)), config=config)
        plan_update(tmp_path, [results(*seen)], metrics).write()
        assert plan_update(tmp_path, [results(*seen)], metrics).changes == []
        return (tmp_path / "models/m/model.toml").read_text().removeprefix('mlir = "m"\n')

    return update


def test_goldens_are_added_for_the_target_and_comments_stay(updated):
    text = updated(
        "# Why.\ntags = []  # None yet.\n", ("m/default/a", passed(dispatch_count=83, binary_size=900, latency=2))
    )
    assert text == (
        "# Why.\ntags = []  # None yet.\n\n[on.target.a]\ngolden = { dispatch-count = 83, binary-size = 900 }\n"
    )


@pytest.mark.parametrize(
    "toml",
    [
        "golden = { dispatch-count = 90 }  # Ratchet.\n",
        "golden.dispatch-count = 90  # Ratchet.\n",
        "[on.engine.iree.golden]\n# Ratchet.\ndispatch-count = 90\n",
        "on = { engine = { iree = { golden = { dispatch-count = 90 } } } }\n",
    ],
)
def test_a_golden_changes_where_it_stands_if_all_that_it_governs_agree(updated, toml):
    seen = [(f"m/default/{target}", passed(dispatch_count=83)) for target in "ab"]
    assert updated(toml, *seen, metrics=COUNT) == toml.replace("90", "83")


def test_a_golden_that_another_target_shares_is_overridden_and_not_changed(updated):
    text = updated("golden = { dispatch-count = 90 }\n", ("m/default/a", passed(dispatch_count=83)))
    assert text == "golden = { dispatch-count = 90 }\n\n[on.target.a]\ngolden = { dispatch-count = 83 }\n"


@pytest.mark.parametrize(
    "toml",
    [
        "[on.target.a.cases.x]\nseed = 1\n[cases.x]\n[on.target.b]\nseed = 2\n[cases.y]\n",
        "cases = { x = {}, y = {} }\non = { target = { b = { seed = 2 } } }\n",
        "on.target.a.cases.x.seed = 1\n[cases.x]\n[cases.y]\n",
        "on.target.a.cases.x.golden.binary-size = 1\n[cases.x]\n[cases.y]\n",
        "[on.target.a]\ncases.y.seed = 1\n[cases.x]\n[cases.y]\n",
    ],
)
def test_each_case_gets_its_own_golden_however_the_file_is_laid_out(updated, tmp_path, toml):
    updated(toml, ("m/x/a", passed(dispatch_count=1)), ("m/y/a", passed(dispatch_count=2)), metrics=COUNT)
    found = listing.benchmarks(tmp_path, [], ["m"], [])
    assert [one.options.golden.dispatch_count for one in found] == [1, 2, None, None]


CONDITIONS = ["", "on.engine.iree.", "on.device.cpu.", "on.engine.iree.device.cpu.", "on.target.a."]


@pytest.mark.parametrize("count", range(1, 11))
def test_the_golden_that_changes_is_the_one_in_force(updated, tmp_path, count):
    places = [f"{condition}{case}" for condition in CONDITIONS for case in ("", "cases.x.")][:count]
    toml = "".join(f"{place}golden.dispatch-count = 90\n" for place in places) + "cases.x.seed = 1\n"
    updated(toml, ("m/x/a", passed(dispatch_count=83)), ("m/x/b", passed(dispatch_count=83)), metrics=COUNT)
    assert [one.options.golden.dispatch_count for one in listing.benchmarks(tmp_path, [], ["m"], [])] == [83, 83]


def test_latency_is_written_on_request_as_the_slowest_variants(updated):
    seen = [("m/default/a", passed(latency=value, dispatch_count=3)) for value in (1.0, 2.34567)]
    assert updated("", *seen, metrics=["latency"]).endswith("golden = { latency = 2.346 }\n")


def test_a_failure_becomes_an_xfail_with_its_error(updated):
    text = updated("", ("m/default/b", failed("compile", 'error: no "attention"\nhere')))
    assert text == '\n[on.target.b]\nxfail = { stage = "compile", reason = "error: no \\"attention\\" here" }\n'


XFAIL = 'xfail = { stage = "run", reason = "Ours." }\n'


def test_an_unexpected_pass_loses_its_xfail(updated):
    assert updated(f"\n[on.device.cuda]\n{XFAIL}", ("m/default/b", passed())) == ""
    assert updated(XFAIL, ("m/default/b", passed())) == f"{XFAIL}\n[on.target.b]\nxfail = false\n"
    assert updated(f"{XFAIL}[on.target.b]\n{XFAIL}", ("m/default/b", passed())).endswith("b]\nxfail = false\n")


@pytest.mark.parametrize(
    "outcomes", [[failed("run")], [passed("compile")], [failed("fetch")], [failed("check"), passed()]]
)
def test_an_xfail_stays_unless_the_results_show_a_better_one(updated, outcomes):
    assert updated(XFAIL, *(("m/default/b", outcome) for outcome in outcomes)) == XFAIL


def test_a_model_from_elsewhere_gets_its_goldens_in_the_config(updated, tmp_path):
    updated("", ("lstm/default/a", passed(dispatch_count=66)))
    wanted = CONFIG + "\n[models.lstm.on.target.a]\ngolden = { dispatch-count = 66 }\n"
    assert (tmp_path / "abreast.toml").read_text() == wanted


def test_a_golden_that_the_config_overrules_changes_there(updated, tmp_path):
    config = CONFIG + '\n[models."?".on.target.a]\ngolden = { dispatch-count = 9 }\n'
    own = "golden = { dispatch-count = 5 }\n"
    assert updated(own, ("m/default/a", passed(dispatch_count=7)), config=config) == own
    assert (tmp_path / "abreast.toml").read_text() == config.replace("9", "7")


def test_the_command_says_what_it_changes_and_keeps_windows_line_ends(tmp_path):
    project(tmp_path, model("m", ""), config=CONFIG)
    file = tmp_path / "models/m/model.toml"
    file.write_bytes(before := b'mlir = "m"\r\n')
    write_record(tmp_path / "r.json", results(("m/default/a", passed(dispatch_count=3)), ("gone/default/a", passed())))
    done = invoke("goldens", "update", "--dry-run", "r.json", cwd=tmp_path)
    assert (done.stdout, file.read_bytes()) == ("m/default/a: dispatch-count 3 (models/m/model.toml)\n", before)
    assert "gone/default/a: abreast.toml has no such benchmark" in done.stderr
    invoke("goldens", "update", "r.json", cwd=tmp_path)
    assert file.read_bytes() == before + b"\r\n[on.target.a]\r\ngolden = { dispatch-count = 3 }\r\n"


@pytest.mark.parametrize(("links", "file"), [(["m"], "common/real/model.toml"), (["m", "n"], "abreast.toml")])
def test_a_linked_models_golden_goes_beside_it_unless_another_name_shares_the_file(tmp_path, links, file):
    project(tmp_path, {"common/real/model.toml": 'mlir = "m"', "models/README": ""}, config=CONFIG)
    for name in links:
        (tmp_path / "models" / name).symlink_to("../common/real")
    update = plan_update(tmp_path, [results(("m/default/a", passed(dispatch_count=3)))])
    assert list(update.texts) == [tmp_path / file]
