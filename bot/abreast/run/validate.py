"""The stages `run` and `check`: one call on each side, and its outputs against the right ones."""

import tempfile
from dataclasses import replace
from pathlib import Path

from abreast.cache import digests, store
from abreast.cache.digests import Content
from abreast.run import kernels_in_models, process_options, torch_compile, torch_rules, torch_tasks
from abreast.run.agreement import first_nan
from abreast.run.attempt import Attempt
from abreast.run.workers import WorkerError
from abreast.schema.expectations import Check
from abreast.schema.results import Checked
from abreast.suite.benchmark import SOURCES, Benchmark
from abreast.worker import tensors
from abreast.worker.protocol import Message
from abreast.worker.tensors import Tensor
from abreast.worker.torch_names import EAGER, TRACE

_HAVE_A_REFERENCE = ("torch", "huggingface", "onnx", "operator")
_DEFINING_KEYS = (*SOURCES, "args", "arguments", "function", "weights", "seed")


def validate(head: Attempt, base: Attempt | None) -> str | None:
    """Run and check both sides. Gives the reason, if their figures cannot be compared."""
    incomparable = None
    if base:
        _run_and_check(base, None)
    if base and base.ok and head.ok:
        if base.facts["inputs"] != head.facts["inputs"]:
            incomparable = f"The inputs changed from {base.facts['inputs']} to {head.facts['inputs']}."
        elif base.products["inputs"].digest != head.products["inputs"].digest:
            base.products["inputs"] = head.products["inputs"]
            with base.at("run"):
                _call(base)
    _run_and_check(head, base if base and base.ok and not incomparable else None)
    kernels_in_models.survey(head)
    return incomparable


def run(attempt: Attempt) -> None:
    """The stage `run`."""
    benchmark = attempt.benchmark
    if attempt.ok and benchmark.engine == "torch":
        _skip_if(attempt, torch_rules.unsupported(benchmark, benchmark.variant))
    attempt.need_cores(timed=False)
    if not attempt.ok:
        return
    with attempt.at("run"):
        if benchmark.options.kernels:
            kernels_in_models.attach(attempt)
        _call(attempt)
    kernels_in_models.blame(attempt)


def check(attempt: Attempt, base: Attempt | None) -> None:
    """The stage `check`."""
    if not attempt.ok:
        return
    with attempt.at("check"):
        against = check_for(attempt.benchmark, base is not None)
        if against == "base" and not attempt.benchmark.options.check and _has_a_tuned_process(attempt.benchmark):
            _check(attempt, None, "reference")
        attempt.checked = _check(attempt, base, against)
        if attempt.benchmark.options.kernels and against != "runs":
            kernels_in_models.check_gradients(attempt)
    kernels_in_models.blame(attempt)


def check_for(benchmark: Benchmark, has_base: bool) -> Check:
    """What the user asked for, else the strongest check that the model allows."""
    asked, trains = benchmark.options.check, benchmark.variant.mode == "training"
    # Stored outputs are those of inference.
    if asked and not (asked == "expected" and trains):
        return "runs" if asked == "base" and not has_base else asked
    if benchmark.options.expected is not None and not trains:
        return "expected"
    if benchmark.source in _HAVE_A_REFERENCE and not _is_its_own_reference(benchmark):
        return "reference"
    return "base" if has_base else "reference" if _has_a_tuned_process(benchmark) else "runs"


def _is_its_own_reference(benchmark: Benchmark) -> bool:
    if benchmark.device != "cpu":
        return False
    if benchmark.engine == "torch":
        variant = benchmark.variant
        plain = (variant.precision, variant.compiler, variant.channels_last) == ("fp32", EAGER, False)
        return plain and not benchmark.options.kernels
    return (benchmark.source, benchmark.engine) == ("onnx", "onnxruntime")


def _has_a_tuned_process(benchmark: Benchmark) -> bool:
    """Then even fp32 eager is not quite the reference, which has one thread and the default libraries."""
    variant = benchmark.variant
    return benchmark.engine == "torch" and (variant.threads, variant.allocator, variant.openmp) != (1, "default", "gnu")


def _run_and_check(attempt: Attempt, base: Attempt | None) -> None:
    run(attempt)
    check(attempt, base)


def _skip_if(attempt: Attempt, reason: str | None) -> None:
    if reason:
        options = attempt.benchmark.options.model_copy(update={"skip": reason})
        attempt.benchmark = replace(attempt.benchmark, options=options)


def _call(attempt: Attempt) -> None:
    out = Path(tempfile.mkdtemp(dir=attempt.side.home), tensors.FILE)
    if attempt.benchmark.variant.compiler not in (EAGER, TRACE):
        torch_compile.give_empty_cache(attempt)
    with attempt.fork(attempt.running) as worker:
        loaded = attempt.load(worker)
        _take_evidence(attempt, worker.ask("outputs", out=str(out)))
    attempt.products["outputs"] = Content.of(out)
    if attempt.benchmark.engine != "torch" and loaded["depends"] is not None:
        # The job names the model's own files by their contents. What remains is the runtime.
        given = tuple(str(product.path) for product in attempt.products.values())
        given += (f"{attempt.benchmark.folder}/",) if attempt.running.reads_model else ()
        others = [file for file in loaded["depends"] if not file.startswith(given)]
        runtime = store.manifest(others, attempt.roots(attempt.side.python))
        options = [attempt.benchmark.variant.model_dump(), attempt.benchmark.options.env, attempt.side.python.version]
        attempt.fingerprint = digests.of_value([attempt.running_job, options, runtime])


def _take_evidence(attempt: Attempt, reply: Message) -> None:
    attempt.footprint = reply["usage"]["peak-memory"][0]
    attempt.facts |= reply.get("facts", {}) | process_options.proof(attempt.benchmark.variant, reply["libraries"])
    if reply.get("compile-time"):
        torch_compile.record(attempt, reply["compile-time"])
    # Its figures would stand under the name of an option that did nothing.
    _skip_if(attempt, next((f"{value} changes no operator of this model" for value in reply.get("idle", [])), None))


def _check(attempt: Attempt, base: Attempt | None, against: Check) -> Checked:
    benchmark, outputs = attempt.benchmark, tensors.load(attempt.products["outputs"].path)
    if nan := first_nan(outputs):
        raise WorkerError(nan)
    if against == "runs":
        return Checked(against=against)
    right = tensors.load(base.products["outputs"].path) if base and against == "base" else _right(attempt, against)
    found = torch_rules.compare(outputs, right, benchmark.variant.precision, benchmark.options.tolerance)
    if found.problem is None:
        return Checked(against=against, compared=len(outputs), largest_error=found.largest_error)
    if base and against == "base" and _definition(base) != _definition(attempt):
        return Checked(against=against, largest_error=found.largest_error, changed=found.problem)
    attempt.checked = Checked(against=against, compared=len(outputs), largest_error=found.largest_error)
    raise WorkerError(f"{found.problem} Checked against {'the ' * (against == 'reference')}{against}.")


def _right(attempt: Attempt, against: Check) -> list[Tensor]:
    benchmark = attempt.benchmark
    if against == "expected" and "expected" in attempt.products:
        return tensors.load(attempt.products["expected"].path)
    if against == "reference" and benchmark.engine == "torch":
        return torch_tasks.reference(attempt, benchmark.variant.mode)
    if against == "reference" and benchmark.source in _HAVE_A_REFERENCE:
        return tensors.load(attempt.make("reference", ["inputs"]).folder.path / tensors.FILE)
    raise WorkerError(f'`check` is "{against}", but the model has none. Add `expected`, or choose another check.')


def _definition(attempt: Attempt) -> str:
    """The model's own files, and the keys of model.toml that say what it computes."""
    return digests.of_value([attempt.fetched.folder, [attempt.fetched.options[key] for key in _DEFINING_KEYS]])
