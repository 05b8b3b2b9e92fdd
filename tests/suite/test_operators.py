import pytest

from abreast import shipped
from abreast.schema.errors import InputError
from abreast.suite.layouts.operators import models_in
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
