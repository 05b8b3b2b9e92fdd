"""One run over many small models, each with a fate of its own."""

import json

import pytest

from abreast.compare.judge import judge
from abreast.compare.stats.paired import REPORT_RISK
from abreast.report.render import render
from abreast.schema.results import read_results
from tests.run.checkouts import model, run, verdicts

pytestmark = pytest.mark.engines

SEES_RESULTS = """
    import json, pathlib
    pathlib.Path({copy!r}).write_text(pathlib.Path({results!r}).read_text())
    return x
"""
FAILS_WHEN_TIMED = """
    self.calls = getattr(self, "calls", 0) + 1
    assert self.calls < 3, "worn out"
    return x
"""
COUNTS_ON_FRESH_INPUTS = """
    assert x.sum() == 4, "the last call's input came back"
    return x.add_(1) * 1
"""
RARELY_SLOW = """
    self.calls = getattr(self, "calls", 0) + 1
    time.sleep(0.03 if self.calls % 5 == 0 else 0.001)
    return x
"""


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    home = tmp_path_factory.mktemp("job")
    shared = model("in-place", COUNTS_ON_FRESH_INPUTS, 'inputs = ["4xf32=1"]')
    shared |= model("untimed", toml='inputs = ["4xf32"]\nmeasure = false')
    shared |= model("skipped", "raise SystemExit", 'inputs = ["4xf32"]\nskip = "too big for now"')
    shared |= model("wrong", "import library\nreturn library.double(x)")
    shared |= model("noisy", "print('{\"error\": 1}')\nreturn x", 'inputs = ["4xf32"]\nmeasure = false')
    patient = 'inputs = ["4xf32"]\nbudget = 15'
    base = shared | {"library.py": "def double(x): return x * 2"}
    base |= model("slower", "time.sleep(0.001)\nreturn x", patient) | model(
        "faster", "time.sleep(0.008)\nreturn x", patient
    )
    base |= model("rarely-slow", "time.sleep(0.001)\nreturn x", patient)
    base |= model("crash") | model("killed") | model("hang") | model("exit") | model("worn") | model("gone")
    base |= model("mended", "raise ValueError('broken on base')") | model("reshaped") | model("rewritten")
    head = shared | {"library.py": "def double(x):\n    y = x * 2\n    y[2] += 5\n    return y"}
    head |= model("slower", "time.sleep(0.008)\nreturn x", patient) | model(
        "faster", "time.sleep(0.001)\nreturn x", patient
    )
    head |= model("rarely-slow", RARELY_SLOW, patient)
    head |= model("crash", "print('last words')\nos.kill(os.getpid(), signal.SIGSEGV)")
    head |= model("killed", "os.kill(os.getpid(), signal.SIGKILL)") | model("exit", "os._exit(7)")
    head |= model("hang", "time.sleep(600)", 'inputs = ["4xf32"]\ntimeout = 1') | model("worn", FAILS_WHEN_TIMED)
    head |= model("mended") | model("reshaped", toml='inputs = ["8xf32"]') | model("rewritten", "return x * 3")
    head |= model("nan", "return x / 0 * 0")
    head |= model("z-new", SEES_RESULTS.format(copy=str(home / "seen.json"), results=str(home / "results.json")))
    return (home, *run(home, head, base))


def test_slowdowns_and_speedups_are_measured_even_when_they_are_waits_or_rare(scene):
    found = verdicts(scene[2], "latency")
    assert [found[name] for name in ("slower", "faster", "rarely-slow")] == ["regressed", "improved", "regressed"]


def test_each_sample_is_a_process_and_both_sides_did_the_same_batches(scene):
    base, head = (side.metrics["latency"] for side in (scene[1]["slower"].base, scene[1]["slower"].head))
    assert len(base.samples) == len(head.samples) == len(head.batches) >= 6
    assert len(head.samples) % 2 == 0
    assert [one.calls for one in base.batches] == [one.calls for one in head.batches]
    first = head.batches[0]
    assert head.samples[0] == pytest.approx((sum(first.wall) - sum(first.queued)) / sum(first.calls) / 1e6)
    assert min(head.samples) > 7


def test_the_rows_together_risk_no_more_than_a_report_may(scene):
    metrics = [metric for one in scene[1].values() if one.head for metric in one.head.metrics.values()]
    assert 0 < sum(metric.risk or 0 for metric in metrics) <= REPORT_RISK


def test_a_wrong_head_fails_with_its_largest_error_and_is_not_timed(scene):
    head = scene[1]["wrong"].head
    assert (head.status, head.stage, head.metrics) == ("failed", "check", {})
    assert "largest error 5 at [2]" in head.message
    assert "largest error 5 at" in render(judge([scene[2]]), "full")


@pytest.mark.parametrize(
    ("name", "stage", "message"),
    [
        ("crash", "run", "crashed (SIGSEGV)"),
        ("killed", "run", "memory ran out"),
        ("exit", "run", "exited with status 7"),
        ("hang", "run", "did not end in 1 s"),
        ("nan", "check", "4 NaN of 4"),
        ("worn", "measure", "worn out"),
    ],
)
def test_a_worker_that_goes_wrong_fails_its_own_benchmark_at_its_stage(scene, name, stage, message):
    head = scene[1][name].head
    assert (head.status, head.stage) == ("failed", stage)
    assert message in head.message
    assert "latency" not in head.metrics


def test_a_crash_comes_with_the_end_of_its_log(scene):
    assert "last words" in scene[1]["crash"].head.log


def test_what_a_model_prints_does_not_reach_the_protocol(scene):
    assert scene[1]["noisy"].head.status == "passed"


def test_finished_results_are_on_disk_while_others_still_run(scene):
    seen = json.loads((scene[0] / "seen.json").read_text())
    assert "z-new/default/cpu" in seen["pending"]
    assert {"crash", "slower"} <= {one["model"] for one in seen["benchmarks"]}
    assert read_results(scene[0] / "results.json") == scene[2]
    assert scene[2].pending == []


def test_a_broken_base_leaves_head_validated_and_timed(scene):
    one = scene[1]["mended"]
    assert (one.base.status, one.head.status, one.head.checked.against) == ("failed", "passed", "runs")
    assert one.head.metrics["latency"].samples


def test_new_and_removed_models_are_named(scene):
    assert verdicts(scene[2], "latency")["z-new"] == "new"
    assert verdicts(scene[2], "outputs")["gone"] == "missing"


def test_inputs_of_another_shape_are_incomparable(scene):
    assert verdicts(scene[2], "latency")["reshaped"] == "incomparable"


def test_outputs_may_change_with_the_models_own_files_and_it_is_still_timed(scene):
    head = scene[1]["rewritten"].head
    assert (head.status, head.checked.compared) == ("passed", 0)
    assert "largest error" in head.checked.changed
    assert head.metrics["latency"].samples


def test_inputs_that_a_call_changes_are_put_back(scene):
    assert scene[1]["in-place"].head.stage == "measure"
    assert scene[1]["in-place"].head.status == "passed"


def test_skipped_and_untimed_models_say_so(scene):
    assert (scene[1]["skipped"].head.status, scene[1]["skipped"].head.message) == ("skipped", "too big for now")
    assert (scene[1]["untimed"].head.checked.compared, scene[1]["untimed"].head.metrics) == (1, {})


def test_results_say_what_produced_them(scene):
    results, head = scene[2], scene[1]["slower"].head
    assert results.head.packages["torch"].startswith("2.")
    assert results.machine.cpu
    assert len(head.files["model.py"]) == 64
    assert head.metrics["throughput"].samples[0] == pytest.approx(1000 / head.metrics["latency"].samples[0])
