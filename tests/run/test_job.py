"""One run over many small models, each with a fate of its own."""

import json

import pytest

from abreast.compare.judge import judge
from abreast.report.render import render
from abreast.schema.results import read_results
from abreast.sides import machine
from tests.support import UNTIMED, by_name, heads, run, torch_model, verdicts

pytestmark = pytest.mark.engines

SEES_RESULTS = """
    import shutil
    shutil.copy({results!r}, {copy!r})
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


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("job")


@pytest.fixture(scope="module")
def results(home):
    shared = torch_model("in-place", COUNTS_ON_FRESH_INPUTS, 'inputs = ["4xf32=1"]')
    shared |= torch_model("untimed", toml=UNTIMED)
    shared |= torch_model("skipped", "raise SystemExit", 'inputs = ["4xf32"]\nskip = "too big for now"')
    shared |= torch_model("wrong", "import library\nreturn library.double(x)")
    shared |= torch_model("noisy", "print('{\"error\": 1}')\nreturn x", UNTIMED)

    base = shared | {"library.py": "def double(x): return x * 2"}
    base |= torch_model("mended", "raise ValueError('broken on base')")
    for name in ("crash", "killed", "exit", "worn", "gone", "reshaped", "rewritten"):
        base |= torch_model(name)

    head = shared | {"library.py": "def double(x):\n    y = x * 2\n    y[2] += 5\n    return y"}
    head |= torch_model("crash", "print('last words')\nos.kill(os.getpid(), signal.SIGSEGV)")
    head |= torch_model("killed", "os.kill(os.getpid(), signal.SIGKILL)")
    head |= torch_model("exit", "os._exit(7)")
    head |= torch_model("hang", "time.sleep(600)", 'inputs = ["4xf32"]\ntimeout = 3')
    head |= torch_model("worn", FAILS_WHEN_TIMED)
    head |= torch_model("mended")
    head |= torch_model("reshaped", toml='inputs = ["8xf32"]')
    head |= torch_model("rewritten", "return x * 3")
    head |= torch_model("nan", "return x / 0 * 0")
    head |= torch_model("z-new", SEES_RESULTS.format(copy=str(home / "seen.json"), results=str(home / "results.json")))
    return run(home, head, base, engine="torch")


def test_a_wrong_head_fails_with_its_largest_error_and_is_not_timed(results):
    head = heads(results)["wrong"]
    assert (head.status, head.stage, head.metrics) == ("failed", "check", {})
    assert "largest error 5 at [2]" in head.message
    assert "largest error 5 at" in render(judge([results]), "full")


@pytest.mark.parametrize(
    ("name", "stage", "message"),
    [
        ("crash", "run", "crashed (SIGSEGV)"),
        ("killed", "run", "memory ran out"),
        ("exit", "run", "exited with status 7"),
        ("hang", "run", "did not end in 3 s"),
        ("nan", "check", "4 NaN of 4"),
        ("worn", "measure", "worn out"),
    ],
)
def test_a_worker_that_goes_wrong_fails_its_own_benchmark_at_its_stage(results, name, stage, message):
    head = heads(results)[name]
    assert (head.status, head.stage) == ("failed", stage)
    assert message in head.message
    assert "latency" not in head.metrics


def test_a_crash_comes_with_the_end_of_its_log(results):
    assert "last words" in heads(results)["crash"].log


def test_what_a_model_prints_does_not_reach_the_protocol(results):
    assert heads(results)["noisy"].status == "passed"


def test_finished_results_are_on_disk_while_others_still_run(home, results):
    seen = json.loads((home / "seen.json").read_text())
    assert "z-new/default/cpu" in seen["pending"]
    assert {"crash", "in-place"} <= {result["model"] for result in seen["benchmarks"]}
    assert read_results(home / "results.json") == results
    assert results.pending == []


def test_a_broken_base_leaves_head_validated_and_timed(results):
    mended = by_name(results)["mended"]
    assert (mended.base.status, mended.head.status, mended.head.checked.against) == ("failed", "passed", "runs")
    assert mended.head.metrics["latency"].samples


def test_new_and_removed_models_are_named(results):
    assert verdicts(results, "latency")["z-new"] == "new"
    assert verdicts(results, "outputs")["gone"] == "missing"


def test_inputs_of_another_shape_are_incomparable(results):
    assert verdicts(results, "latency")["reshaped"] == "incomparable"


def test_outputs_may_change_with_the_models_own_files_and_it_is_still_timed(results):
    head = heads(results)["rewritten"]
    assert (head.status, head.checked.compared) == ("passed", 0)
    assert "largest error" in head.checked.changed
    assert head.metrics["latency"].samples


def test_inputs_that_a_call_changes_are_put_back(results):
    assert heads(results)["in-place"].stage == "measure"
    assert heads(results)["in-place"].status == "passed"


def test_skipped_and_untimed_models_say_so(results):
    assert (heads(results)["skipped"].status, heads(results)["skipped"].message) == ("skipped", "too big for now")
    assert (heads(results)["untimed"].checked.compared, heads(results)["untimed"].metrics) == (1, {})


def test_results_say_what_produced_them(results):
    head = heads(results)["mended"]
    assert results.head.packages["torch"].startswith("2.")
    assert results.machine.cpu
    assert len(head.files["model.py"]) == 64


@pytest.mark.slow
def test_trouble_with_one_model_or_with_base_stops_nothing_else(tmp_path):
    head = torch_model("m", toml=UNTIMED)
    head |= torch_model("crowd", toml=f'inputs = ["4xf32"]\ninstances = {len(machine.cores()) + 1}')
    head |= {"models/folder/model.toml": 'torch = "pkg:build"', "models/folder/pkg/__init__.py": ""}
    base = {"abreast.toml": 'suites = [{ git = "./gone.git", rev = "main" }]\n[targets.cpu]\nengine = "torch"'}
    results = run(tmp_path, head, base, engine="torch")
    found = by_name(results)
    assert {name: result.head.status for name, result in found.items()} == {
        "crowd": "skipped",
        "folder": "failed",
        "m": "passed",
    }
    assert "gone.git" in results.base.error
