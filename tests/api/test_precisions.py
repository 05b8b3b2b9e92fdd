from dataclasses import replace

import numpy as np
import pytest

from abreast.api.agreement import agreement
from abreast.schema.errors import InputError
from abreast.schema.settings.expectations import Limits, Tolerance
from abreast.worker.tensors import Tensor

VALUES = np.random.RandomState(0).standard_normal(200)
SCORES = np.random.RandomState(0).standard_normal((16, 16)).astype(np.float32)


def output(values):
    return Tensor.of(values, "f32")


def gradient(name, values):
    return replace(Tensor.of(values, "f32", name), role="gradient")


def problem(got, right, precision="fp32", **tolerance):
    return agreement(got, right, Tolerance(**tolerance), precision).problem


@pytest.mark.parametrize(("precision", "near", "far"), [("fp16", 1.005, 1.02), ("bf16", 1.04, 1.06), ("int8", 1.2, 2)])
def test_each_precision_has_its_own_bound(precision, near, far):
    assert problem([output(VALUES * near)], [output(VALUES)], precision) is None
    assert f"{precision} may be" in problem([output(VALUES * far)], [output(VALUES)], precision)


@pytest.mark.parametrize(("precision", "dtype"), [("bf16", "bf16"), ("fp16", "f16")])
def test_a_model_may_itself_return_the_variants_precision(precision, dtype):
    assert problem([output(VALUES)], [Tensor.of(VALUES, dtype)], precision) is None
    assert "is off by" in problem([output(-VALUES)], [Tensor.of(VALUES, dtype)], precision)


def test_limits_written_for_fp32_do_not_fail_bf16_but_a_looser_rtol_or_a_cosine_counts():
    got, right = [output(VALUES * 1.03)], [output(VALUES)]
    assert problem(got, right, "fp32", atol=1e-5, rtol=1e-5)
    assert problem(got, right, "bf16", atol=1e-5, rtol=1e-5) is None
    assert problem(got, right, "fp16", rtol=0.04) is None
    assert problem([output(VALUES + 0.03)], right, "bf16", cosine=0.99999)


@pytest.mark.parametrize("bad", [VALUES[:5], VALUES * np.nan, VALUES * np.inf, VALUES * 0])
def test_no_precision_excuses_a_shape_a_nan_an_overflow_or_zeros(bad):
    assert problem([output(bad)], [output(VALUES)], "int8")


def test_a_wrong_gradient_is_named_however_small_all_gradients_are():
    right = [output(VALUES), gradient("a", VALUES * 1e-9), gradient("b", VALUES * 1e-9)]
    got = [*right[:2], gradient("b", VALUES * 1.1e-9)]
    assert problem(got, right).startswith("The gradient of b is off by 10%. 1 of 2 gradients are off by over 1%")
    assert problem(got, right, outputs={"gradients": Limits(rtol=0.2)}) is None


def test_a_gradient_that_is_only_rounding_noise_passes():
    right = [output(VALUES), gradient("weight", VALUES), gradient("bias", VALUES * 1e-8)]
    assert problem([*right[:2], gradient("bias", VALUES * -1e-8)], right) is None


def test_missing_gradients_are_a_failure():
    assert "gradients" in problem([output(VALUES)], [output(VALUES), gradient("a", VALUES)])


@pytest.mark.parametrize("mask", [-1e4, -1e9, np.finfo(np.float32).min])
def test_a_mask_does_not_widen_the_bound_of_a_low_precision(mask):
    right, wrong = ([output(np.where(np.tri(16), scores, mask))] for scores in (SCORES, -SCORES))
    assert "is off by" in problem(wrong, right, "bf16")


def test_an_outputs_own_limits_hold_in_low_precision_too():
    got, right = [Tensor.of(SCORES + 0.2 * SCORES.T)], [Tensor.of(SCORES)]
    assert problem(got, right, "int8") is None
    assert "cosine" in problem(got, right, "int8", outputs={"0": Limits(cosine=0.9999)})
    with pytest.raises(InputError, match="no output"):
        problem(got, right, "int8", outputs={"typo": Limits(top_k=1)})


def test_integers_get_a_rate_of_agreement_only_with_fewer_bits():
    right = np.arange(100)
    few, many = ([Tensor.of(np.where(right >= start, 0, right))] for start in (95, 80))
    assert "5 of 100 values differ, the first at [95] (got 0, expected 95)." in problem(few, [Tensor.of(right)])
    assert problem(few, [Tensor.of(right)], "bf16") is None
    assert problem(many, [Tensor.of(right)], "bf16").endswith("79.8% agree, below 90%.")


@pytest.mark.parametrize(("label", "passes"), [(1, True), (2, False), (7, False)])
def test_a_lone_label_may_differ_only_at_a_near_tie(label, passes):
    scores = output([[3.0, 2.99, 1.0]])
    assert (problem([scores, Tensor.of([label])], [scores, Tensor.of([0])], "bf16") is None) == passes
    assert problem([scores, Tensor.of([label])], [scores, Tensor.of([0])])


@pytest.mark.parametrize(("mask", "narrow"), [(-1e9, -9.98e8), (np.finfo(np.float32).min, -65504), (-1e9, -np.inf)])
def test_a_mask_may_be_another_large_number_with_fewer_bits_but_must_stay(mask, narrow):
    right, got, lost = ([output(np.where(np.tri(16), SCORES, value))] for value in (mask, narrow, 0))
    assert problem(got, right, "bf16") is None
    assert problem(lost, right, "bf16")


def test_a_sparse_mask_does_not_agree_with_an_empty_one():
    assert problem([Tensor.of(np.zeros(100, bool))], [Tensor.of(np.arange(100) < 3)], "bf16")
