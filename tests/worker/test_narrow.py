"""Our own conversions against those of ml_dtypes, which a side may lack."""

import numpy as np
import pytest

from abreast.worker.magnitudes import RTOL
from abreast.worker.tensors import DTYPES, Tensor, is_integer, seeded

FLOAT8 = [dtype for dtype in DTYPES if dtype.startswith("f8")]


def theirs(dtype):
    import ml_dtypes

    return getattr(ml_dtypes, DTYPES[dtype])


@pytest.mark.engines
@pytest.mark.parametrize("dtype", FLOAT8)
def test_every_byte_of_an_8_bit_float_has_its_value(dtype):
    every = np.arange(256, dtype=np.uint8)
    values = Tensor(dtype, (256,), every.tobytes()).array()
    assert values.dtype == np.float32
    np.testing.assert_array_equal(values, every.view(theirs(dtype)).astype(np.float32))
    np.testing.assert_array_equal(Tensor.of(values, dtype).array(), values)


@pytest.mark.engines
@pytest.mark.parametrize("dtype", [dtype for dtype in FLOAT8 if dtype != "f8E8M0FNU"])
def test_rounding_ties_and_overflow_are_as_in_ml_dtypes(dtype):
    every_half = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    with np.errstate(invalid="ignore", over="ignore"):
        values = every_half.astype(np.float32)
        np.testing.assert_array_equal(Tensor.of(values, dtype).array(), values.astype(theirs(dtype)).astype(np.float32))


def test_the_first_of_two_4_bit_integers_takes_the_low_bits():
    assert Tensor.of([1, 2, -1], "i4").data == b"\x21\x0f"


@pytest.mark.parametrize("dtype", DTYPES)
def test_seeded_values_are_finite_and_only_floats_have_a_tolerance(dtype):
    assert np.isfinite(seeded(dtype, [99], [0]).array()).all()
    assert (dtype in RTOL) != is_integer(dtype)
