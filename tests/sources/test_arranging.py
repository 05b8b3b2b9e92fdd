"""Inputs by name and `dims`, against what a model declares."""

import numpy as np
import pytest

from abreast.api import Needs
from abreast.schema.errors import InputError
from abreast.sources import arranging
from abreast.suite import values
from abreast.worker.declared import Declared
from tests.support import IREE_AND_ORT, benchmark, saved

TEXT_MODEL = [
    Declared("ids", dtype="i64", shape=("batch", "sequence")),
    Declared("bias", dtype="f32", shape=(2,), is_optional=True),
    Declared("mask", dtype="i1", shape=("batch", "")),
]
IDS, MASK = np.zeros((1, 2), np.int64), np.ones((1, 3), bool)


@pytest.fixture
def shapes(tmp_path):
    def of(toml, declared=TEXT_MODEL, shared="", **files):
        one = benchmark(tmp_path, f'onnx = "m.onnx"\n{toml}', IREE_AND_ORT + shared, "ort", **files)
        if one.options.inputs is None:
            return [wanted.shape for wanted in arranging.example_inputs(one, declared, Needs()).work.inputs]
        arranged = arranging.arrange(one, declared, values.tensors("inputs", one))
        return [f"{tensor.name} {tensor.signature}" for tensor in arranged]

    return of


def test_a_dynamic_dimension_is_one_unless_dims_names_it_or_its_place(shapes):
    assert shapes("") == [(1, 1), (2,), (1, 1)]
    assert shapes('dims = { batch = 4, "mask[1]" = 0, "ids[1]" = 5 }') == [(4, 5), (2,), (4, 0)]


def test_what_a_table_leaves_out_is_seeded_at_the_sizes_of_the_rest_unless_it_is_optional(shapes):
    assert shapes('inputs = { mask = "3x2xi1" }\ndims.sequence = 7') == ["ids 3x7xi64", "mask 3x2xi1"]


def test_a_short_list_passes_over_an_optional_input(shapes):
    assert shapes('inputs = ["1x2xi64", "1x3xi1"]') == ["ids 1x2xi64", "mask 1x3xi1"]


@pytest.mark.parametrize(
    ("written", "content"),
    [
        ('"x.npz"', saved(np.savez, mask=MASK, ids=IDS)),
        ('"x.npz"', saved(np.savez, first=IDS, second=MASK)),
        ('["x.npz", "1x2xi64"]', saved(np.savez, mask=MASK)),
    ],
    ids=["names", "other names", "mixed"],
)
def test_an_archive_goes_by_its_names_if_they_are_the_models(shapes, written, content):
    assert shapes(f"inputs = {written}", x_npz=content) == ["ids 1x2xi64", "mask 1x3xi1"]


@pytest.mark.parametrize("shared", ["dims = {0}", '[models."*"]\ndims = {0}'])
def test_shared_dims_may_name_other_models_dimensions_and_give_way_to_inputs(shapes, shared):
    dims = shared.format("{ batch = 4, height = 9 }")
    assert shapes("", shared=dims) == [(4, 1), (2,), (4, 1)]
    assert shapes('inputs = { ids = "2x2xi64" }', shared=dims) == ["ids 2x2xi64", "mask 2x1xi1"]
    with pytest.raises(InputError, match='Did you mean "batch"'):
        shapes("", shared=shared.format("{ bacth = 4 }"))


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('inputs = { masks = "1x1xi1" }', 'inputs: the model has no input "masks". Did you mean "mask"?'),
        ('inputs = "x.npz"', 'inputs: it lacks the input "ids"'),
        ('inputs = ["1xi64"]', "takes 3 inputs (ids, bias, mask), but got 1"),
        ('inputs = { ids = ["1x1xi64"] }', "and no sequence"),
        ("dims.height = 2", 'dims: the model has no dynamic dimension "height". Choose from batch, mask[1], sequence.'),
        ('dims.batch = 2\ninputs.ids = "3x1xi64"', '"batch" is 2, but `inputs` gives "ids" as 3x1xi64'),
        ("dims = { batch = 99999, sequence = 99999 }", "more than 2147483648 elements"),
    ],
)
def test_a_mistake_is_named_with_its_fix(shapes, toml, message):
    with pytest.raises(InputError, match=r"^models/m/model\.toml: ") as raised:
        shapes(toml, x_npz=saved(np.savez, mask=MASK))
    assert message in str(raised.value)


def test_only_a_model_with_declared_inputs_may_have_dims_of_its_own(tmp_path):
    assert benchmark(tmp_path, 'torch = "m.py:f"', IREE_AND_ORT + "dims.batch = 2", "ort")
    with pytest.raises(InputError, match="only an ONNX or MLIR model"):
        benchmark(tmp_path, 'torch = "m.py:f"\ndims.batch = 2')
