"""The stages before a model runs: fetch, import and compile. Many of these go on at once."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from abreast.cache import digests
from abreast.cache.digests import Content
from abreast.run import shaping
from abreast.run.attempt import Attempt
from abreast.schema.records import Stage
from abreast.schema.results import Metric
from abreast.suite import values
from abreast.suite.fetch import fetch
from abreast.worker import tensors, weights
from abreast.worker.arguments import seeded_inputs
from abreast.worker.sources import MLIR_FILE

_UNITS = {"compile-time": "s", "binary-size": "B", "transient-memory": "B", "dispatch-count": ""}
_FORMATS = {"iree": "mlir", "onnxruntime": "onnx"}
_ALREADY_MLIR = ("mlir", "modules")
_VALUES = ("inputs", "expected")


def build(attempt: Attempt, to_run: bool = True) -> None:
    """If it is not to run, a model gets only what its compile needs."""
    for stage in STEPS:
        take_step(attempt, stage, to_run)


def take_step(attempt: Attempt, stage: Stage, to_run: bool = True) -> None:
    if attempt.ok:
        with attempt.at(stage):
            STEPS[stage](attempt, to_run)


def _fetch(attempt: Attempt, to_run: bool) -> None:
    benchmark = attempt.benchmark
    attempt.fetched = fetch(benchmark, to_run)
    for key, needed in (("inputs", to_run or benchmark.source not in _ALREADY_MLIR), ("expected", to_run)):
        if needed and getattr(benchmark.options, key) is not None:
            attempt.products[key] = _stored(values.tensors(key, benchmark), attempt.side.home)
    template = attempt.fetched.options["arguments"] = shaping.template_of(benchmark)
    if template and "inputs" not in attempt.products:
        attempt.products["inputs"] = _stored(seeded_inputs(template, benchmark.options.seed), attempt.side.home)


def _import(attempt: Attempt, to_run: bool) -> None:
    source, wanted = attempt.benchmark.source, _FORMATS.get(attempt.benchmark.engine)
    if source in _ALREADY_MLIR and not to_run:
        return
    if "inputs" not in attempt.products:
        attempt.products["inputs"] = Content.of(attempt.make("inputs").folder.path / tensors.FILE)
    if attempt.benchmark.variant.batch_size:
        given = {key: tensors.load(attempt.products[key].path) for key in _VALUES if key in attempt.products}
        for key, resized in shaping.at_batch_size(attempt.benchmark, given).items():
            attempt.products[key] = _stored(resized, attempt.side.home)
    attempt.facts["inputs"] = " ".join(tensors.signatures(attempt.products["inputs"].path))
    if source in _ALREADY_MLIR:
        attempt.products["weights"] = attempt.make("weights").folder
    elif wanted == "mlir":
        # One folder under two digests, so that new weights cost no new compile.
        folder = attempt.make(wanted, ["inputs"]).folder.path
        files = dict(digests.of_folder(folder))
        attempt.products["program"] = Content(folder, files.pop(MLIR_FILE))
        attempt.products["weights"] = Content(folder, digests.of_value(files))
    elif wanted and source != wanted:
        attempt.products["program"] = attempt.make(wanted, ["inputs"]).folder


def _compile(attempt: Attempt, _to_run: bool) -> None:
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


STEPS: dict[Stage, Callable[[Attempt, bool], None]] = {"fetch": _fetch, "import": _import, "compile": _compile}


def compiler_inputs(attempt: Attempt) -> list[str]:
    return ["program"] if "program" in attempt.products else []


def weight_files(attempt: Attempt) -> dict[str, Path]:
    """What IREE loads beside the module, by scope. A PyTorch model's `weights` went into its import."""
    given = {} if "program" in attempt.products else attempt.fetched.options["weights"]
    return weights.archives(attempt.products["weights"].path) | {scope: file.path for scope, file in given.items()}


def _stored(made: Sequence[tensors.Tensor], home: Path) -> Content:
    """The file is named by its digest, because the cache remembers which files a task read."""
    with tempfile.TemporaryDirectory(dir=home) as folder:
        draft = Path(folder, tensors.FILE)
        tensors.save(made, draft)
        digest = digests.of_file(draft)
        return Content(draft.replace(home / f"{digest}.tensors"), digest)
