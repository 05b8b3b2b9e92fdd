"""A job that only validates looks at base once head has failed, and no sooner."""

import json

import pytest

from abreast.actions.leg import has_failures
from abreast.compare.judge import judge
from tests.support import RESULTS, by_name, command_model, config, run, torch_model


def causes(results):
    return {row.benchmark.partition("/")[0]: row.causes for row in judge([results]).rows if row.causes}


def test_base_runs_only_what_failed_on_head_and_head_does_not_run_again(tmp_path):
    def logged(name, script, toml=""):
        return command_model(name, f"echo $ABREAST_SIDE {name} >> '{tmp_path}/runs'; {script}", toml)

    both = logged("fine", "true") | logged("shared", "false")
    both |= logged("xfailed", "false", 'xfail = { stage = "run", reason = "later" }')
    head = both | logged("broken", "false") | logged("new", "false")
    results = run(tmp_path, head, both | logged("broken", "true"), mode="validate")
    assert has_failures(results)

    assert causes(results) == {"broken": ["failure"], "new": ["failure"], "shared": ["shared-failure"]}
    assert sorted((tmp_path / "runs").read_text().splitlines()) == [
        *(f"base {name}" for name in ("broken", "shared")),
        *(f"head {name}" for name in ("broken", "fine", "new", "shared", "xfailed")),
    ]


def test_a_failure_that_a_driver_reports_is_looked_up_on_base_too(tmp_path):
    listed = [{"name": "good", "real_time": 1, "time_unit": "ms"}, {"name": "bad", "error_occurred": True}]
    files = command_model("a", f"echo '{json.dumps({'context': {}, 'benchmarks': listed})}' > out.json", RESULTS)
    results = run(tmp_path, files, files, mode="validate")
    assert has_failures(results)
    assert causes(results) == {"a": ["shared-failure"]}


@pytest.mark.slow
@pytest.mark.parametrize("fails", [False, True])
def test_a_base_that_cannot_be_set_up_matters_only_if_head_fails_and_then_excuses_nothing(tmp_path, fails):
    base = config(top='setup = "false"') | command_model("a", "false")
    results = run(tmp_path, command_model("a", f"exit {fails:d}") | command_model("b"), base, mode="validate")
    assert has_failures(results) == fails
    assert (judge([results]).passed, results.base.error, by_name(results)["a"].base) == (not fails, None, None)
    assert any("Base could not be set up" in note for note in results.notes) == fails


@pytest.mark.slow
@pytest.mark.engines
def test_a_models_failure_is_shared_at_whichever_stage_base_has_it(tmp_path):
    late = "self.calls = getattr(self, 'calls', 0) + 1\nassert self.calls < 3\nreturn x"
    both = torch_model("fine") | torch_model("shared", "raise ValueError('no')")
    both |= torch_model("late", late, 'inputs = ["4xf32"]\ngolden = { latency = 1e6 }')
    head = both | torch_model("broken", "raise ValueError('no')")
    results = run(tmp_path, head, both | torch_model("broken"), engine="torch", mode="validate")
    found = by_name(results)
    assert causes(results) == {"broken": ["failure"], "late": ["shared-failure"], "shared": ["shared-failure"]}
    assert (found["late"].base.stage, found["fine"].base.stage) == ("measure", "check")
