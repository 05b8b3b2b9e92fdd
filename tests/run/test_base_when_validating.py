"""A job that only validates looks at base once head has failed, and no sooner."""

import json

import pytest

from abreast.compare.judge import judge
from tests.run import checkouts, torch_scenes
from tests.run.drivers import CONFIG, RESULTS, by_name, driver, run
from tests.run.test_kernels import net
from tests.run.torch_scenes import config, kernel

VALIDATE = ("--mode", "validate")


def causes(results):
    return {row.benchmark.partition("/")[0]: row.causes for row in judge([results]).rows if row.causes}


def test_base_runs_only_what_failed_on_head_and_head_does_not_run_again(tmp_path):
    def logged(name, script, toml=""):
        return driver(name, f"echo $ABREAST_SIDE {name} >> '{tmp_path}/runs'; {script}", toml)

    both = logged("fine", "true") | logged("shared", "false")
    both |= logged("xfailed", "false", 'xfail = { stage = "run", reason = "later" }')
    head = both | logged("broken", "false") | logged("new", "false")
    results = run(tmp_path, head, both | logged("broken", "true"), *VALIDATE, status=1)

    assert causes(results) == {"broken": ["failure"], "new": ["failure"], "shared": ["shared-failure"]}
    assert sorted((tmp_path / "runs").read_text().splitlines()) == [
        *(f"base {name}" for name in ("broken", "shared")),
        *(f"head {name}" for name in ("broken", "fine", "new", "shared", "xfailed")),
    ]


def test_a_failure_that_a_driver_reports_is_looked_up_on_base_too(tmp_path):
    listed = [{"name": "good", "real_time": 1, "time_unit": "ms"}, {"name": "bad", "error_occurred": True}]
    files = driver("a", f"echo '{json.dumps({'context': {}, 'benchmarks': listed})}' > out.json", RESULTS)
    assert causes(run(tmp_path, files, files, *VALIDATE, status=1)) == {"a": ["shared-failure"]}


@pytest.mark.parametrize("fails", [False, True])
def test_a_base_that_cannot_be_set_up_matters_only_if_head_fails_and_then_excuses_nothing(tmp_path, fails):
    base = {"abreast.toml": f'setup = "false"\n{CONFIG}'} | driver("a", "false")
    results = run(tmp_path, driver("a", f"exit {fails:d}") | driver("b"), base, *VALIDATE, status=int(fails))
    assert (judge([results]).passed, results.base.error, by_name(results)["a"].base) == (not fails, None, None)
    assert any("Base could not be set up" in note for note in results.notes) == fails


@pytest.mark.engines
def test_a_models_failure_is_shared_at_whichever_stage_base_has_it(tmp_path):
    late = "self.calls = getattr(self, 'calls', 0) + 1\nassert self.calls < 3\nreturn x"
    both = checkouts.model("fine") | checkouts.model("shared", "raise ValueError('no')")
    both |= checkouts.model("late", late, 'inputs = ["4xf32"]\ngolden = { latency = 1e6 }')
    head = both | checkouts.model("broken", "raise ValueError('no')")
    found, results = checkouts.run(tmp_path, head, both | checkouts.model("broken"), mode="validate")
    assert causes(results) == {"broken": ["failure"], "late": ["shared-failure"], "shared": ["shared-failure"]}
    assert (found["late"].base.stage, found["fine"].base) == ("measure", None)


@pytest.mark.engines
def test_a_kernel_that_is_wrong_on_base_too_says_so_and_one_that_head_lacks_is_gone(tmp_path):
    right, wrong = "return args[0].clamp(min=0)", "return args[0].clamp(min=1)"
    both = config('kernels = "kernels"') | net("a", "torch.relu(x)") | kernel("relu", right, "_1")
    both |= kernel("relu", wrong, "_2")
    base = both | kernel("relu", right, "_3") | kernel("neg", "return 0 - args[0]")
    results = torch_scenes.run(tmp_path, both | kernel("relu", wrong, "_3"), base)
    assert {finding.name: (finding.status, finding.fails_on_base) for finding in results.kernels} == {
        "relu": ("passed", False),
        "relu.2": ("failed", True),
        "relu.3": ("failed", False),
    }
    assert results.manifest.on_base == ["a/default/t", "kernel:neg/default/t"]
    assert causes(results) == {"kernel:neg": ["removed"]}
