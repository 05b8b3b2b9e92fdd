import pytest

from tests.support import config, heads, passed, run


@pytest.mark.slow
@pytest.mark.engines
def test_a_table_of_ones_own_is_timed_with_its_strides_and_fresh_inputs(tmp_path):
    table = """
        ["aten.view"]
        transposed = "([T([4, 8], f32, [1, 4]), [32]], {})"
        ["aten.mul_.Tensor"]
        grows = "([T([4], f32, range=(1, 2)), 1e30], {})"
        ["aten.mull"]
        typo = "([], {})"
    """
    found = heads(run(tmp_path, config("torch") | {"models/operators.toml": table}))
    assert "view size is not compatible" in found["aten.view/transposed"].message
    assert passed(found["aten.mul_.Tensor/grows"]).metrics["latency"].samples
    assert "has no operator aten.mull" in found["aten.mull/typo"].message


@pytest.mark.engines
@pytest.mark.slow
def test_every_shipped_operator_runs(tmp_path):
    found = heads(run(tmp_path, config("torch", suite="abreast:ops"), mode="validate"))
    assert len(found) > 100
    assert {name: outcome.message for name, outcome in found.items() if outcome.status != "passed"} == {}
