"""The stages before a model runs: fetch, import and compile. Many of these go on at once."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from abreast.cache.digests import Content
from abreast.run.attempt import Attempt
from abreast.schema.records import Stage
from abreast.schema.results import Metric
from abreast.suite import values
from abreast.suite.fetch import fetch
from abreast.worker import tensors

_UNITS = {"compile-time": "s", "binary-size": "B", "transient-memory": "B", "dispatch-count": ""}
_FORMATS = {"iree": "mlir", "onnxruntime": "onnx"}


def build(attempt: Attempt) -> None:
    steps: dict[Stage, Callable[[Attempt], None]] = {"fetch": _fetch, "import": _import, "compile": _compile}
    for stage, step in steps.items():
        if attempt.ok:
            with attempt.at(stage):
                step(attempt)


def _fetch(attempt: Attempt) -> None:
    benchmark, home = attempt.benchmark, attempt.side.home
    attempt.fetched = fetch(benchmark, home)
    for key, given in (("inputs", benchmark.options.inputs), ("expected", benchmark.options.expected)):
        if given is not None:
            attempt.products[key] = _stored(values.tensors(given, key, benchmark, home), home)


def _import(attempt: Attempt) -> None:
    if "inputs" not in attempt.products:
        attempt.products["inputs"] = Content.of(attempt.make("inputs").folder.path / tensors.FILE)
    attempt.facts["inputs"] = " ".join(tensor.signature for tensor in tensors.load(attempt.products["inputs"].path))
    wanted = _FORMATS.get(attempt.benchmark.engine)
    if wanted and attempt.benchmark.source not in (wanted, "modules"):
        attempt.products["program"] = attempt.make(wanted, ["inputs"]).folder


def _compile(attempt: Attempt) -> None:
    if attempt.benchmark.engine != "iree":
        return
    attempt.compiled = attempt.make("module", compiler_inputs(attempt))
    attempt.products["module"] = attempt.compiled.folder
    for name, value in attempt.compiled.data["metrics"].items():
        attempt.metrics[name] = Metric(
            unit=_UNITS[name],
            samples=[value],
            kind="paired" if name == "compile-time" else "exact",
            min_effect=attempt.benchmark.min_effect(name),
        )


def compiler_inputs(attempt: Attempt) -> list[str]:
    return ["program"] if "program" in attempt.products else []


def _stored(made: Sequence[tensors.Tensor], home: Path) -> Content:
    path = Path(tempfile.mkdtemp(dir=home), tensors.FILE)
    tensors.save(made, path)
    return Content.of(path)
