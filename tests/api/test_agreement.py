import numpy as np
import pytest

from abreast.api.agreement import agreement
from abreast.schema.errors import InputError
from abreast.schema.settings.expectations import Tolerance
from abreast.worker.tensors import Tensor

LOGITS = np.random.RandomState(0).standard_normal((8, 50)).astype(np.float32)
SCORES = np.random.RandomState(0).standard_normal((16, 16)).astype(np.float32)
QUANTISED = np.round(LOGITS * 16) / 16


def problem(got, wanted=LOGITS, dtype="f32", **limits):
    tolerance = Tolerance.model_validate(limits)
    return agreement([Tensor.of(got, dtype)], [Tensor.of(wanted, dtype, "logits")], tolerance).problem


@pytest.mark.parametrize(("dtype", "error"), [("f64", 1e-7), ("f32", 1e-4), ("f16", 1e-2), ("bf16", 5e-2)])
def test_the_default_tolerance_follows_the_dtype(dtype, error):
    wide = LOGITS.astype(np.float64)
    assert problem(wide + error / 2, dtype=dtype) is None
    assert "largest error" in problem(wide + error * 10, dtype=dtype)


def test_a_quantised_answer_fails_by_element_and_passes_by_cosine():
    assert "largest error" in problem(QUANTISED)
    assert problem(QUANTISED, cosine=0.999) is None
    assert "largest error" in problem(QUANTISED, cosine=0.999, atol=1e-3)


@pytest.mark.parametrize("got", [-LOGITS, LOGITS[::-1], LOGITS * 0])
def test_a_wrong_answer_fails_by_cosine(got):
    assert "cosine similarity" in problem(got, cosine=0.9)


def test_an_exact_answer_passes_the_strictest_cosine_even_when_all_zero():
    assert problem(LOGITS, cosine=1.0) is problem(LOGITS * 0, LOGITS * 0, cosine=1.0) is None


def test_top_k_counts_the_share_that_both_have():
    got = LOGITS.copy()
    got[0, LOGITS[0].argmin()] = 99
    assert problem(got, top_k=5) == "Output 0 (logits): 97.5% of the top 5 agree, below 100.0%."
    assert problem(got, top_k=5, agreement=0.95) is None
    assert "agree" in problem(LOGITS * 0, top_k=5, agreement=0.5)


def test_either_of_two_tied_answers_is_right():
    assert problem([0, 0.9, 1], [0, 1, 1], top_k=1) is problem([0, 1, 0.9], [0, 1, 1], top_k=1) is None


def test_a_top_k_that_could_not_fail_is_refused():
    with pytest.raises(InputError, match="would pass anything"):
        problem(LOGITS, top_k=50)


@pytest.mark.parametrize("limits", [{}, {"cosine": 0.0}, {"top_k": 1}, {"atol": 1e30}])
def test_no_measure_forgives_nan_infinity_or_another_shape(limits):
    assert "NaN" in problem([1, np.nan, 0], [1, 0, 0], **limits)
    assert "inf" in problem([1, -np.inf, 0], [1, 0, 0], **limits)
    assert "is 1x3xf32, not 3xf32" in problem([[1, 0, 0]], [1, 0, 0], **limits)
    assert problem([1, -np.inf, 0], [1, -np.inf, 0], **limits) is None


def test_another_dtype_is_a_failure():
    found = agreement([Tensor.of([1], "f16")], [Tensor.of([1], "f32")], Tolerance(cosine=0.5))
    assert found.problem == "Output 0: it is 1xf16, not 1xf32."


@pytest.mark.parametrize("key", ["0", "logits"])
def test_an_output_has_limits_of_its_own(key):
    assert problem(QUANTISED, outputs={key: {"atol": 0.1}}) is None


def test_limits_for_a_misspelt_output_are_not_ignored():
    with pytest.raises(InputError, match='Did you mean "logits"'):
        problem(LOGITS, outputs={"logit": {"atol": 0.1}})


@pytest.mark.parametrize("mask", [-1e4, -1e9, np.finfo(np.float32).min])
def test_a_mask_does_not_widen_the_tolerance_of_the_other_values(mask):
    right, near, wrong = ([Tensor.of(np.where(np.tri(16), v, mask), "f32")] for v in (SCORES, SCORES + 1e-5, -SCORES))
    assert agreement(near, right, Tolerance()).problem is None
    assert "largest error" in agreement(wrong, right, Tolerance()).problem


def test_a_nan_matches_only_a_nan():
    assert problem([np.nan, 1.00001], [np.nan, 1]) is None
    assert "got 0 at [0], expected nan" in problem([0, 1], [np.nan, 1])


@pytest.mark.parametrize("dtype", ["i64", "ui64"])
def test_large_integers_are_compared_exactly(dtype):
    assert "1 of 1 values differ" in problem([2**62 + 1], [2**62], dtype)
    assert problem([2**62 + 1], [2**62], dtype, atol=1) is None
    assert problem([0], [2**62], dtype, atol=1, rtol=1)


def test_a_step_of_a_quantised_output_is_allowed_across_zero_and_never_by_wrapping():
    assert problem([-1, 0], [0, -1], "i8", atol=1) is None
    assert problem([-128], [127], "i8", atol=1)


@pytest.mark.parametrize(
    ("dtype", "limits"),
    [
        ("i64", {"top_k": 1}),
        ("i64", {"cosine": 0.9}),
        ("i64", {"outputs": {"0": {"rtol": 0.1}}}),
        ("i1", {"outputs": {"0": {"atol": 1}}}),
        ("f32", {"outputs": {"0": {"agreement": 0.5}}}),
    ],
)
def test_a_tolerance_that_makes_no_sense_for_the_dtype_is_an_error(dtype, limits):
    with pytest.raises(InputError, match=r"tolerance: Output 0 \(logits\)"):
        problem([1, 0], [1, 0], dtype, **limits)


def test_a_models_atol_never_lets_a_boolean_flip():
    assert problem([True], [False], "i1", atol=2)


def test_a_long_name_leaves_room_for_how_far_off_it_is():
    got, right = ([Tensor.of([value], "f32", "layer." * 40)] for value in (1, 2))
    assert "largest error 1 " in agreement(got, right, Tolerance()).problem[:100]


def test_a_dtypes_tolerance_overrules_the_models_and_gives_way_to_an_outputs():
    limits = {"atol": 0, "rtol": 0, "dtypes": {"f32": {"atol": 0.5}}}

    assert problem(LOGITS + 0.25, **limits) is None
    assert "largest error" in problem(LOGITS + 0.25, dtype="f64", **limits)
    assert "largest error" in problem(LOGITS + 0.25, **limits, outputs={"logits": {"atol": 0.1}})
