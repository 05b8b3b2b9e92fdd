import pytest

from tests.support import DOUBLE, RIGHT, config, heads, model, run

pytestmark = [pytest.mark.engines, pytest.mark.slow]


def test_irees_worker_threads_are_timed_on_the_reserved_core(tmp_path):
    files = config("iree", 'run-flags = ["--device=local-task"]') | model("m", RIGHT, model_mlir=DOUBLE)
    assert heads(run(tmp_path, files))["m"].facts["ran on cores"].split()[0].isdigit()


def test_flags_in_irees_own_variable_reach_its_runtime(tmp_path):
    cases = "".join(
        f'[cases.{name}.env]\nIREE_PY_RUNTIME_FLAGS = "--{name}=1"\n'
        for name in ("nonsense", "task_topology_group_count")
    )
    results = run(tmp_path, model("m", RIGHT + cases, model_mlir=DOUBLE), engine="iree", mode="validate")
    wrong, right = heads(results).values()
    assert "IREE_PY_RUNTIME_FLAGS" in wrong.message
    assert right.status == "passed"
