"""Which of PyTorch's options go together, and how near their outputs must be to fp32 eager's. Pure."""

import math
from collections.abc import Sequence

import numpy as np

from abreast.run.agreement import Agreement, agreement, first_nan, of_one
from abreast.schema.expectations import Limits, Tolerance
from abreast.schema.variants import Precision, Variant
from abreast.suite.benchmark import Benchmark
from abreast.worker.magnitudes import unmasked
from abreast.worker.tensors import Tensor
from abreast.worker.torch_names import EAGER, GRADIENT, TRACE

GRADIENTS = "gradients"
"""The key of `tolerance.outputs` whose rtol bounds every gradient."""

# The length of the error ÷ the length of the right answer. An unrelated answer has 1 or more.
_OUTPUT_ERROR = {"fp16": 0.01, "bf16": 0.05, "int8": 0.3}
_GRADIENT_ERROR = {"fp32": 0.01, "bf16": 0.3}
_SMALL_GRADIENT = 0.1
_WIDENED = {"fp16": "f16", "bf16": "bf16"}  # A variant's outputs of its own precision arrive as f32.


def unsupported(benchmark: Benchmark, variant: Variant) -> str | None:
    """Why this variant cannot run. Axes multiply, so a target will often hold some that cannot."""
    trains, is_operator = variant.mode == "training", benchmark.source == "operator"
    reshaped = variant.precision != "fp32" or variant.channels_last or variant.batch_size is not None
    rules = [
        (trains and variant.precision in ("int8", "fp16"), f"{variant.precision} is for inference only"),
        (trains and variant.compiler == TRACE, "a TorchScript trace is for inference only"),
        (variant.precision == "int8" and benchmark.device != "cpu", "int8 runs on the CPU only"),
        (bool(benchmark.options.kernels) and variant.compiler != EAGER, "compiled code would go round the kernels"),
        (is_operator and trains, "an operator has no training step"),
        (is_operator and reshaped, "an operator's cases set its shapes, dtypes and strides"),
    ]
    return next((reason for applies, reason in rules if applies), None)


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
    gradients = [one for one in outputs if one.name.startswith(GRADIENT)]
    return list(outputs[: len(outputs) - len(gradients)]), gradients


def relative_error(got: Tensor, right: Tensor, floor: float = 0) -> float:
    """`floor` is the least root mean square that the right answer is taken to have."""
    own, wanted = (one.array().astype(np.result_type(one.array(), np.float64)) for one in (got, right))
    with np.errstate(invalid="ignore"):
        error = float(np.linalg.norm(np.where(own == wanted, 0, own - wanted)))
    length = max(float(np.linalg.norm(unmasked(np.abs(wanted[np.isfinite(wanted)])))), floor * math.sqrt(wanted.size))
    return 0 if error == 0 else error / length if length and math.isfinite(error) else math.inf


def _values(outputs: list[Tensor], right: list[Tensor], precision: Precision, tolerance: Tolerance) -> Agreement:
    """A model's atol and rtol are written for fp32. With fewer bits single values stray, so the whole is judged."""
    tolerance = tolerance.model_copy(update={"outputs": {k: v for k, v in tolerance.outputs.items() if k != GRADIENTS}})

    right = [Tensor.of(one.array(), "f32", one.name) if one.dtype == _WIDENED.get(precision) else one for one in right]

    def as_a_whole(name: str, output: Tensor, wanted: Tensor, limits: Limits) -> Agreement:
        found = of_one(name, output, wanted, limits.model_copy(update={"atol": None, "rtol": None}))
        if limits.cosine is not None or limits.top_k is not None or output.signature != wanted.signature:
            return found
        error, limit = relative_error(output, wanted), max(_OUTPUT_ERROR[precision], limits.rtol or 0)
        problem = f"{name} is off by {error:.1%} of its length; {precision} may be {limit:.0%}."
        return Agreement(found.largest_error, problem if error > limit else None)

    return agreement(outputs, right, tolerance, None if precision == "fp32" else as_a_whole)


def _gradients(got: list[Tensor], right: list[Tensor], limit: float) -> str | None:
    if [one.signature for one in got] != [one.signature for one in right]:
        return f"the {len(got)} gradients do not have the shapes of the right {len(right)}."
    # Some gradients are zero but for rounding, as for a bias before a normalisation. They are held to the typical one.
    sizes = [float(np.linalg.norm(one.array())) / math.sqrt(one.array().size or 1) for one in right]
    floor = _SMALL_GRADIENT * float(np.quantile(sizes, 0.75))
    errors = {wanted.name: relative_error(own, wanted, floor) for own, wanted in zip(got, right, strict=True)}
    worst, count = max(errors, key=errors.__getitem__), sum(error > limit for error in errors.values())
    if not count:
        return None
    return f"{count} of {len(errors)} gradients are off by over {limit:.0%}: the {worst} by {errors[worst]:.0%}."
