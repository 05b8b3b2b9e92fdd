"""MLIR's `check.expect_*`.

The compiler turns each into an optional call to the module `check`. IREE's wheels lack that module, and without it the
calls are skipped. This one only notes their operands, so that comparing them is never timed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abreast.engines.iree.worker import values
from abreast.engines.iree.worker.binding import rt
from abreast.worker import TaskError

_CALLING_CONVENTIONS = {
    "expect_true": "0i_v",
    "expect_false": "0i_v",
    "expect_all_true": "0rr_v",
    "expect_eq": "0rrr_v",
    "expect_almost_eq": "0rrrff_v",
}


class Assertions:
    def __init__(self, device: Any) -> None:
        self._device = device
        self._noted: list[tuple[str, tuple[Any, ...]]] = []

    def module(self) -> Any:
        interface = rt.PyModuleInterface("check", lambda _interface: self)
        for name, convention in _CALLING_CONVENTIONS.items():
            interface.export(name, convention, self._noting(name))
        return interface.create()

    def _noting(self, name: str) -> Callable[..., None]:
        return lambda _state, *operands: self._noted.append((name, operands))

    def clear(self) -> None:
        self._noted.clear()

    def verify(self) -> None:
        """Raise for the first that failed since `clear`."""
        for position, (name, operands) in enumerate(self._noted, 1):
            if problem := self._problem(name, operands):
                raise TaskError(f"check.{name} failed: {problem}. It is assertion {position} of {len(self._noted)}.")

    def _problem(self, name: str, operands: tuple[Any, ...]) -> str | None:
        if name in ("expect_true", "expect_false"):
            holds = bool(operands[0]) == (name == "expect_true")
            return None if holds else f"got {operands[0]}"
        left = values.read(self._device, operands[1])  # The first operand is the device.
        got = left.array()
        if name == "expect_all_true":
            return _first(got == 0, got, np.ones_like(got))
        right = values.read(self._device, operands[2])
        if left.signature != right.signature:
            return f"got {left.signature}, expected {right.signature}"
        wanted = right.array()
        if name == "expect_eq":
            both_nan = np.isnan(got) & np.isnan(wanted)
            return _first((got != wanted) & ~both_nan, got, wanted)
        atol, rtol = operands[3:]
        wide = np.result_type(got.dtype, np.float64)
        is_close = np.isclose(got.astype(wide), wanted.astype(wide), rtol=rtol, atol=atol, equal_nan=True)
        return _first(~is_close, got, wanted)


def _first(wrong: NDArray[Any], got: NDArray[Any], wanted: NDArray[Any]) -> str | None:
    if not wrong.any():
        return None
    at = int(wrong.argmax())
    place = [int(index) for index in np.unravel_index(at, got.shape)]
    return f"got {got.flat[at]} at {place}, expected {wanted.flat[at]}, and {wrong.sum()} of {got.size} values differ"
