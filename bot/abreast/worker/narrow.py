"""The element types that numpy lacks: bf16, 8-bit floats, and integers of less than a byte."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class _Float8:
    mantissa_bits: int
    bias: int
    nans: tuple[int, ...]
    infinity: int | None = None
    signed: bool = True


_FLOAT8 = {
    "f8E4M3FN": _Float8(3, bias=7, nans=(0x7F, 0xFF)),
    "f8E4M3FNUZ": _Float8(3, bias=8, nans=(0x80,)),
    "f8E5M2": _Float8(2, bias=15, nans=(0x7E, 0x7D, 0x7F, 0xFD, 0xFE, 0xFF), infinity=0x7C),
    "f8E5M2FNUZ": _Float8(2, bias=16, nans=(0x80,)),
    "f8E8M0FNU": _Float8(0, bias=127, nans=(0xFF,), signed=False),
}
_PACKED_BITS = {"i2": 2, "ui2": 2, "i4": 4, "ui4": 4}
_SIGN = 0x80

DTYPES = frozenset({"bf16", *_FLOAT8, *_PACKED_BITS})


def encode(values: NDArray[Any], dtype: str) -> bytes:
    """A float is rounded to the nearest, and to the even one in a tie."""
    flat = values.reshape(-1)
    if dtype in _PACKED_BITS:
        return _pack(flat, _PACKED_BITS[dtype]).tobytes()
    if dtype in _FLOAT8:
        return _to_float8(flat.astype(np.float64), dtype).tobytes()
    wide = flat.astype(np.float32)
    bits = wide.view(np.uint32)
    nearest_even = (bits + np.uint32(0x7FFF) + ((bits >> 16) & 1)) >> 16
    return np.where(np.isnan(wide), 0x7FC0, nearest_even).astype(np.uint16).tobytes()


def decode(data: bytes, dtype: str, count: int) -> NDArray[Any]:
    """Floats come as float32, and integers a byte each."""
    if dtype in _PACKED_BITS:
        return _unpack(np.frombuffer(data, np.uint8), dtype)[:count]
    if dtype in _FLOAT8:
        return _values(dtype)[np.frombuffer(data, np.uint8)]
    return (np.frombuffer(data, np.uint16).astype(np.uint32) << 16).view(np.float32)


def largest(dtype: str) -> float:
    """The largest finite value of a float type."""
    if dtype == "bf16":
        return float(decode(b"\x7f\x7f", dtype, 1)[0])
    return float(_magnitudes(dtype)[-1])


def _pack(values: NDArray[Any], bits: int) -> NDArray[Any]:
    """The first element takes the lowest bits of its byte, in IREE and ONNX alike."""
    each = np.unpackbits(values.astype(np.int16).astype(np.uint8).reshape(-1, 1), axis=1, count=bits, bitorder="little")
    return np.packbits(each, bitorder="little")


def _unpack(packed: NDArray[Any], dtype: str) -> NDArray[Any]:
    bits = _PACKED_BITS[dtype]
    shifts = np.arange(8 - bits, -1, -bits, dtype=np.uint8)
    at_the_top: NDArray[Any] = (packed[:, np.newaxis] << shifts).reshape(-1)
    if not dtype.startswith("u"):
        at_the_top = at_the_top.view(np.int8)  # So that the shift extends the sign.
    return np.asarray(at_the_top >> (8 - bits))


@cache
def _values(dtype: str) -> NDArray[Any]:
    """What each of the 256 bytes stands for."""
    kind = _FLOAT8[dtype]
    if kind.signed:
        steps = 1 << kind.mantissa_bits
        exponent, mantissa = np.divmod(np.arange(_SIGN), steps)
        leading_one = exponent > 0
        positive = (leading_one + mantissa / steps) * 2.0 ** (np.maximum(exponent, 1) - kind.bias)
        if kind.infinity:
            positive[kind.infinity] = np.inf
        values = np.concatenate([positive, -positive])
    else:
        values = 2.0 ** (np.arange(256) - kind.bias)
    values[list(kind.nans)] = np.nan
    return values.astype(np.float32)


def _magnitudes(dtype: str) -> NDArray[Any]:
    """The finite values with no sign bit. They rise with their bytes."""
    values = _values(dtype).astype(np.float64)
    return values[np.isfinite(values) & ~np.signbit(values)]


def _to_float8(values: NDArray[Any], dtype: str) -> NDArray[Any]:
    kind, magnitudes = _FLOAT8[dtype], _magnitudes(dtype)
    one_step_more = 2 * magnitudes[-1] - magnitudes[-2]
    midpoints = (magnitudes + np.append(magnitudes[1:], one_step_more)) / 2
    below = np.searchsorted(midpoints, np.abs(values), side="left")
    above = np.searchsorted(midpoints, np.abs(values), side="right")
    codes = np.where(below % 2 == 0, below, above)  # They differ only in a tie.
    is_nan = np.isnan(values)
    if kind.infinity is None:
        is_nan |= codes == len(magnitudes)
    if kind.signed:
        has_sign = np.signbit(values)
        if _SIGN in kind.nans:  # There is no negative zero.
            has_sign &= codes > 0
        codes[has_sign] |= _SIGN
    else:
        is_nan |= values <= 0
    codes[is_nan] = kind.nans[0]
    return np.asarray(codes, np.uint8)
