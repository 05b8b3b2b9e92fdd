"""How large an error is too large by default, for a model's outputs and a kernel's alike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

RTOL = {
    "f64": 1e-7,
    "c128": 1e-7,
    "f32": 1e-4,
    "c64": 1e-4,
    "f16": 1e-2,
    "bf16": 5e-2,
    # One step of an 8-bit float. In the last, a step doubles the value, and to allow that would pass anything.
    "f8E4M3FN": 0.125,
    "f8E4M3FNUZ": 0.125,
    "f8E5M2": 0.25,
    "f8E5M2FNUZ": 0.25,
    "f8E8M0FNU": 0.0,
}
"""Every float type has an entry."""

_SMALLEST_MASK = 5e3
_GAP_BELOW_MASKS = 50


def unmasked(size: NDArray[Any]) -> NDArray[Any]:
    """The magnitudes, less stand-ins for infinity such as a causal mask's, which are huge and far from all others."""
    small, large = size[size < _SMALLEST_MASK], size[size >= _SMALLEST_MASK]
    return small if small.any() and large.size and small.max() * _GAP_BELOW_MASKS < large.min() else size


def scale(size: NDArray[Any]) -> float:
    """A large but ordinary magnitude. A fixed atol would pass any answer where all values are small."""
    size = unmasked(size)
    return float(np.quantile(size, 0.9) or size.max()) if size.size else 0
