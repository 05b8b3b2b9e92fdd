"""Which of a model's tolerances hold for one output, and which make no sense for it."""

from collections.abc import Sequence

from abreast.api.agreement.floats import is_float
from abreast.api.agreement.pairing import Pair
from abreast.schema.errors import InputError, suggestion
from abreast.schema.settings.expectations import Limits, Tolerance
from abreast.worker.tensors import TEXT

GRADIENTS = "gradients"
"""The key of `tolerance.outputs` whose rtol bounds every gradient."""


def refuse_unknown_outputs(tolerance: Tolerance, names: Sequence[str]) -> None:
    known = {GRADIENTS, *filter(None, names)}
    for key in sorted(tolerance.outputs.keys() - known):
        raise InputError(f'`tolerance.outputs` names "{key}", which is no output. {suggestion(key, known)}')


def limits_for(pair: Pair, tolerance: Tolerance, has_floats: bool) -> Limits:
    """`has_floats` says whether any output of the model is a float."""
    own = Limits()
    for key in (pair.got.name, pair.right.name, str(pair.position)):
        own = tolerance.outputs.get(key, own)
    stated = own.model_dump(exclude_none=True, by_alias=False)
    if is_float(pair.right):
        return _for_floats(pair, tolerance.for_dtype(pair.right.dtype).model_copy(update=stated), own)
    senseless = {"rtol", "cosine", "top_k"}
    if pair.right.dtype in ("i1", TEXT):
        senseless.add("atol")
    wrong = senseless & stated.keys()
    if not has_floats and not stated:  # Then the model's cosine or top-k can only be meant for this output.
        wrong = {"cosine", "top_k"} & tolerance.model_dump(exclude_none=True, by_alias=False).keys()
    if wrong:
        raise InputError(
            f"tolerance: {pair.title} is {pair.right.dtype}, for which `{min(wrong).replace('_', '-')}` makes no "
            "sense. Use `agreement`, the share of values that must be equal, or for integers `atol`."
        )
    # What is stated for the whole model belongs to its floats, if it has any.
    shared = Limits(
        atol=None if has_floats else tolerance.atol, agreement=None if tolerance.top_k else tolerance.agreement
    )
    return shared.model_copy(update=stated)


def _for_floats(pair: Pair, limits: Limits, own: Limits) -> Limits:
    if own.agreement is not None and limits.top_k is None:
        raise InputError(f"tolerance: {pair.title} holds floats, for which `agreement` needs `top-k`. Add that.")
    width = pair.right.shape[-1] if pair.right.shape else 1
    if limits.top_k and 0 < width <= limits.top_k:
        raise InputError(
            f"tolerance: top-k {limits.top_k} takes all of the last dimension of {pair.title}, "
            "so it would pass anything. Lower it."
        )
    return limits
