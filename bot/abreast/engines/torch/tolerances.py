"""How near each precision's outputs and gradients must be to fp32 eager's. Pure."""

import math
from collections.abc import Sequence

import numpy as np

from abreast.api import Agreement
from abreast.api.agreement import agreement, first_nan, of_output
from abreast.engines.torch.options import Precision
from abreast.engines.torch.worker.tasks import GRADIENT
from abreast.schema.settings.expectations import Limits, Tolerance
from abreast.worker import Tensor
from abreast.worker.magnitudes import unmasked

GRADIENTS = "gradients"
"""The key of `tolerance.outputs` whose rtol bounds every gradient."""

# The length of the error ÷ the length of the right answer. An unrelated answer has 1 or more.
_OUTPUT_ERROR = {"fp16": 0.01, "bf16": 0.05, "int8": 0.3}
_GRADIENT_ERROR = {"fp32": 0.01, "bf16": 0.3}
_SMALL_GRADIENT = 0.1
_WIDENED = {"fp16": "f16", "bf16": "bf16"}  # A variant's outputs of its own precision arrive as f32.


def compare(
    outputs: Sequence[Tensor], right: Sequence[Tensor], precision: Precision, tolerance: Tolerance
) -> Agreement:
    if nan := first_nan(outputs):
        return Agreement(0, nan)
    (values, gradients), (right_values, right_gradients) = split(outputs), split(right)
    found = _values(values, right_values, precision, tolerance)
    if found.problem or not (gradients or right_gradients):
        return found
    limit = tolerance.outputs.get(GRADIENTS, Limits()).rtol
    problem = _gradients(gradients, right_gradients, _GRADIENT_ERROR[precision] if limit is None else limit)
    return Agreement(found.largest_error, problem and f"The outputs match, but {problem}")


def split(outputs: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
    """What the model returned, and its gradients."""
    gradients = [tensor for tensor in outputs if tensor.name.startswith(GRADIENT)]
    return list(outputs[: len(outputs) - len(gradients)]), gradients


def relative_error(got: Tensor, right: Tensor, floor: float = 0) -> float:
    """`floor` is the least root mean square that the right answer is taken to have."""
    own, wanted = (tensor.array().astype(np.result_type(tensor.array(), np.float64)) for tensor in (got, right))
    with np.errstate(invalid="ignore"):
        error = float(np.linalg.norm(np.where(own == wanted, 0, own - wanted)))
    length = max(float(np.linalg.norm(unmasked(np.abs(wanted[np.isfinite(wanted)])))), floor * math.sqrt(wanted.size))
    if error == 0:
        return 0
    return error / length if length and math.isfinite(error) else math.inf


def _values(outputs: list[Tensor], right: list[Tensor], precision: Precision, tolerance: Tolerance) -> Agreement:
    """A model's atol and rtol are written for fp32. With fewer bits single values stray, so the whole is judged."""
    tolerance = tolerance.model_copy(update={"outputs": {k: v for k, v in tolerance.outputs.items() if k != GRADIENTS}})

    right = [
        Tensor.of(tensor.array(), "f32", tensor.name) if tensor.dtype == _WIDENED.get(precision) else tensor
        for tensor in right
    ]

    def as_a_whole(name: str, output: Tensor, wanted: Tensor, limits: Limits) -> Agreement:
        found = of_output(name, output, wanted, limits.model_copy(update={"atol": None, "rtol": None}))
        if limits.cosine is not None or limits.top_k is not None or output.signature != wanted.signature:
            return found
        error, limit = relative_error(output, wanted), max(_OUTPUT_ERROR[precision], limits.rtol or 0)
        problem = f"{name} is off by {error:.1%} of its length; {precision} may be {limit:.0%}."
        return Agreement(found.largest_error, problem if error > limit else None)

    return agreement(outputs, right, tolerance, None if precision == "fp32" else as_a_whole)


def _gradients(got: list[Tensor], right: list[Tensor], limit: float) -> str | None:
    if [tensor.signature for tensor in got] != [tensor.signature for tensor in right]:
        return f"the {len(got)} gradients do not have the shapes of the right {len(right)}."
    # Some gradients are zero but for rounding, as for a bias before a normalisation. They are held to the typical one.
    sizes = [float(np.linalg.norm(tensor.array())) / math.sqrt(tensor.array().size or 1) for tensor in right]
    floor = _SMALL_GRADIENT * float(np.quantile(sizes, 0.75))
    errors = {wanted.name: relative_error(own, wanted, floor) for own, wanted in zip(got, right, strict=True)}
    worst, count = max(errors, key=errors.__getitem__), sum(error > limit for error in errors.values())
    if not count:
        return None
    return f"{count} of {len(errors)} gradients are off by over {limit:.0%}: the {worst} by {errors[worst]:.0%}."
