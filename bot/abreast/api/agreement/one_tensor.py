"""One tensor against the right one. It needs only numpy, since `check.pyz` has a copy of it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from abreast.api.agreement import discrete, floats
from abreast.api.agreement.floats import Difference, is_float
from abreast.api.agreement.pairing import Pair

if TYPE_CHECKING:
    from abreast.schema.settings.expectations import Limits


def difference(pair: Pair, limits: "Limits", precision: str, scores: Sequence[Pair] = ()) -> Difference:
    """`scores` are the call's float outputs."""
    got, right = pair.got, pair.right
    if got.signature != right.signature:
        return Difference(problem=f"it is {got.signature}, not {right.signature}.")
    if got.data == right.data:
        return Difference()
    if is_float(right):
        return floats.difference(got, right, limits, precision)
    return discrete.difference(got, right, limits, precision, scores)
