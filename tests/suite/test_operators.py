import pytest

from abreast import shipped
from abreast.schema.errors import InputError
from abreast.suite.layouts.operators import models_in
from tests.run.torch_scenes import config, heads, passed, run
from tests.support import write


def test_the_shipped_table_has_forty_operators_over_dtypes_formats_and_in_place_forms():
    models = {name: model for name, _, model in models_in(shipped.folder("suites") / "ops")}
    in_place = {name for name in models if name.split(".")[1].endswith("_")}
    assert len({name.split(".")[1] for name in models.keys() - in_place}) >= 40
    assert {"aten.relu_", "aten.add_.Tensor"} <= in_place
    assert all(any("bf16" in case.arguments for case in model.cases.values()) for model in models.values())
    assert "convnet-f32-channels-last" in models["aten.convolution"].cases
    assert all(model.origin and model.license for model in models.values())


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('[aten.mm]\na = "([], {})"', '"aten" is no operator with cases'),
        ('["aten.mm"]', '"aten.mm" is no operator with cases'),
        ('["aten.mm"]\na = 3', "a is not a string"),
        ('["aten.mm"]\na = "T([2], f32)"', "a: it must be a pair"),
        ("", "it lists no operator"),
        ("format = 9", "Upgrade abreast"),
    ],
)
def test_a_wrong_table_is_named_with_its_key(tmp_path, table, message):
    with pytest.raises(InputError, match=f"operators.toml: .*{message}"):
        models_in(write(tmp_path, {"operators.toml": table}))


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
    found = heads(run(tmp_path, config("budget = 0.1") | {"models/operators.toml": table}, mode="measure"))
    assert "view size is not compatible" in found["aten.view/transposed"].message
    assert passed(found["aten.mul_.Tensor/grows"]).metrics["latency"].samples
    assert "has no operator aten.mull" in found["aten.mull/typo"].message


@pytest.mark.engines
@pytest.mark.slow
def test_every_shipped_operator_runs(tmp_path):
    found = heads(run(tmp_path, config("", "abreast:ops")))
    assert len(found) > 100
    assert {name: outcome.message for name, outcome in found.items() if outcome.status != "passed"} == {}


@pytest.mark.engines
@pytest.mark.slow
def test_the_torch_suite_infers_and_trains_in_bf16_near_fp32(tmp_path):
    results = run(tmp_path, config('mode = ["inference", "training"]\nprecision = "bf16"', "abreast:torch"))
    assert len(results.benchmarks) == 2 * 7
    for one in results.benchmarks:
        assert passed(one.head).checked.against == "reference"
        assert (one.head.checked.compared > 1) == (one.variant["mode"] == "training")
