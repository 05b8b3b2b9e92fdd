"""The stages `run` and `check`: one call on each side, and its outputs against the right ones."""

import tempfile
from pathlib import Path

from abreast.cache import digests, store
from abreast.cache.digests import Content
from abreast.run.agreement import agreement, first_nan
from abreast.run.attempt import Attempt
from abreast.run.workers import WorkerError
from abreast.schema.expectations import Check
from abreast.schema.results import Checked
from abreast.suite.benchmark import Benchmark
from abreast.worker import tensors

_HAVE_A_REFERENCE = ("torch", "huggingface", "onnx")


def validate(head: Attempt, base: Attempt | None) -> str | None:
    """Run and check both sides. Gives the reason, if their figures cannot be compared."""
    incomparable = None
    if base and base.ok:
        _run_and_check(base, None)
    if base and base.ok and head.ok:
        if base.facts["inputs"] != head.facts["inputs"]:
            incomparable = f"The inputs changed from {base.facts['inputs']} to {head.facts['inputs']}."
        elif base.products["inputs"].digest != head.products["inputs"].digest:
            base.products["inputs"] = head.products["inputs"]
            with base.at("run"):
                _run(base)
    if head.ok:
        _run_and_check(head, base if base and base.ok and not incomparable else None)
    return incomparable


def check_for(benchmark: Benchmark, has_base: bool) -> Check:
    """What the user asked for, else the strongest check that the model allows."""
    if benchmark.options.check:
        return "runs" if benchmark.options.check == "base" and not has_base else benchmark.options.check
    if benchmark.options.expected is not None:
        return "expected"
    if benchmark.source in _HAVE_A_REFERENCE and not _is_its_own_reference(benchmark):
        return "reference"
    return "base" if has_base else "runs"


def _is_its_own_reference(benchmark: Benchmark) -> bool:
    if benchmark.device != "cpu":
        return False
    if benchmark.engine == "torch":
        variant = benchmark.variant
        plain = (variant.precision, variant.compiler, variant.channels_last) == ("fp32", "eager", False)
        return plain and not benchmark.options.kernels
    return (benchmark.source, benchmark.engine) == ("onnx", "onnxruntime")


def _run_and_check(attempt: Attempt, base: Attempt | None) -> None:
    with attempt.at("run"):
        _run(attempt)
    if attempt.ok:
        with attempt.at("check"):
            attempt.checked = _check(attempt, base)


def _run(attempt: Attempt) -> None:
    out = Path(tempfile.mkdtemp(dir=attempt.side.home), tensors.FILE)
    with attempt.fork(attempt.running) as worker:
        loaded = attempt.load(worker)
        attempt.footprint = worker.ask("outputs", out=str(out))["usage"]["peak-memory"][0]
    attempt.products["outputs"] = Content.of(out)
    if attempt.benchmark.engine != "torch" and loaded["depends"] is not None:
        # The job names the model's own files by their contents. What remains is the runtime.
        given = (f"{attempt.benchmark.folder}/", *(str(product.path) for product in attempt.products.values()))
        others = [file for file in loaded["depends"] if not file.startswith(given)]
        runtime = store.manifest(others, attempt.roots(attempt.side.python))
        options = [attempt.benchmark.variant.model_dump(), attempt.benchmark.options.env, attempt.side.python.version]
        attempt.fingerprint = digests.of_value([attempt.running_job, options, runtime])


def _check(attempt: Attempt, base: Attempt | None) -> Checked:
    against = check_for(attempt.benchmark, base is not None)
    outputs = tensors.load(attempt.products["outputs"].path)
    if nan := first_nan(outputs):
        raise WorkerError(nan)
    if against == "runs":
        return Checked(against=against)
    right = base.products["outputs"].path if base and against == "base" else _right_outputs(attempt, against)
    found = agreement(outputs, tensors.load(right), attempt.benchmark.options.tolerance)
    if found.problem is None:
        return Checked(against=against, compared=len(outputs), largest_error=found.largest_error)
    if base and against == "base" and _definition(base) != _definition(attempt):
        return Checked(against=against, largest_error=found.largest_error, changed=found.problem)
    attempt.checked = Checked(against=against, compared=len(outputs), largest_error=found.largest_error)
    raise WorkerError(f"{found.problem} Checked against {'the ' * (against == 'reference')}{against}.")


def _right_outputs(attempt: Attempt, against: Check) -> Path:
    if against == "expected" and "expected" in attempt.products:
        return attempt.products["expected"].path
    if against == "reference" and attempt.benchmark.source in _HAVE_A_REFERENCE:
        return attempt.make("reference", ["inputs"]).folder.path / tensors.FILE
    raise WorkerError(f'`check` is "{against}", but the model has none. Add `expected`, or choose another check.')


def _definition(attempt: Attempt) -> str:
    """The model's own files, and the keys of model.toml that say what it computes."""
    keys = ("torch", "huggingface", "onnx", "mlir", "modules", "args", "function", "weights", "seed")
    return digests.of_value([attempt.fetched.folder, [attempt.fetched.options[key] for key in keys]])
