"""`abreast goldens update`: make goldens and xfails say what a run found."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, get_args

from abreast import terminal
from abreast.api.benchmark import AnyBenchmark
from abreast.commands.golden_editor import Editor, Key, Slot, Update
from abreast.compare.failures import fails_unexpectedly
from abreast.compare.outcomes import usable_metrics
from abreast.run.folders import failures_folder
from abreast.schema.errors import AbreastError
from abreast.schema.files import write_atomic
from abreast.schema.records import Stage
from abreast.schema.results import Outcome, Results, read_results
from abreast.schema.settings.config import CONFIG_NAME, read_config
from abreast.suite.expand import expand
from abreast.suite.find import find_models

METRICS = ("dispatch-count", "binary-size", "transient-memory", "latency")
USUAL_METRICS = METRICS[:2]
NO_GOLDENS = ("xfail",)

_STAGES = get_args(Stage)
_REASON_LENGTH = 200


def plan_update(root: Path, results: Sequence[Results], metrics: Sequence[str] = ()) -> Update:
    """With no `metrics`, the usual ones are written, and any other that a model has already."""
    config = read_config(root / CONFIG_NAME)
    models = find_models(config, root)
    native = {found.name: found for found in models if found.native}
    variants: dict[Slot, list[AnyBenchmark]] = defaultdict(list)
    for name in config.targets:
        for benchmark in expand(config, name, models, root):
            variants[benchmark.model, benchmark.case, benchmark.target].append(benchmark)
    slots = {slot: benchmarks[-1] for slot, benchmarks in variants.items()}
    of_model: dict[str, list[Slot]] = defaultdict(list)
    for slot in slots:
        of_model[slot[0]].append(slot)
    seen: dict[Slot, list[Outcome]] = defaultdict(list)
    for file in results:
        for result in file.benchmarks:
            if result.head and result.head.status != "skipped":
                seen[result.model, result.case, result.target].append(result.head)
    editor = Editor(root, config, slots, native)
    wishes: dict[Key, dict[Slot, Any]] = defaultdict(dict)
    for slot, outcomes in seen.items():
        if slot not in slots:
            editor.update.notes.append(f"{'/'.join(slot)}: {CONFIG_NAME} has no such benchmark.")
            continue
        benchmark, found = slots[slot], native.get(slot[0])
        # IREE has over a thousand tests of operators, and their files have no place for most goldens.
        wanted = metrics or (*(() if found else USUAL_METRICS), *benchmark.options.golden.written())
        for key, value in (*_goldens(outcomes, wanted), *_xfail(benchmark, outcomes, editor.update)):
            wishes[key][slot] = value
    for key, by_slot in wishes.items():
        for name in sorted(native.keys() & {slot[0] for slot in by_slot}):
            own = {slot: variants[slot] for slot in of_model[name]}
            for slot in editor.grant_natively(native[name], own, key, by_slot):
                del by_slot[slot]
        editor.grant(key, by_slot)
    return editor.update


def keep_mended_configs(root: Path, out: Path) -> None:
    """Put copies of the engine's own configs among a job's failures, with the expected failures that it found."""
    results = read_results(out)
    if not any(_is_a_surprise(result.head) for result in results.benchmarks):
        return
    try:
        update = plan_update(root, [results], NO_GOLDENS)
    except AbreastError as error:  # It may be another target's, and this job's results are whole.
        terminal.log(f"The expected failures could not be mended: {error}")
        return
    for file, text in update.texts.items():
        if file.suffix != ".toml":
            write_atomic(failures_folder(out) / "mended" / file.relative_to(root), text)


def _is_a_surprise(head: Outcome | None) -> bool:
    return fails_unexpectedly(head) or bool(head and head.xfail and head.status == "passed")


def _goldens(outcomes: Sequence[Outcome], wanted: Sequence[str]) -> Iterator[tuple[Key, Any]]:
    """A ceiling must hold for every variant."""
    for name in METRICS:
        if name not in wanted:
            continue
        found = [usable_metrics(outcome).get(name) for outcome in outcomes]
        figures = [fmean(metric.samples) for metric in found if metric and metric.samples]
        if figures and all(0 <= figure < math.inf for figure in figures):
            highest = max(figures)
            ceiling = float(f"{highest:.4g}") if name == "latency" else round(highest)
            yield ("golden", name), ceiling


def _xfail(benchmark: AnyBenchmark, outcomes: Sequence[Outcome], update: Update) -> Iterator[tuple[Key, Any]]:
    expected, name = benchmark.options.xfail, f"{benchmark.model}/{benchmark.case}/{benchmark.target}"
    failures = [outcome for outcome in outcomes if outcome.status == "failed"]
    reached = [outcome.stage or "measure" for outcome in outcomes if outcome.status == "passed"]
    passed = max(map(_STAGES.index, reached), default=-1)
    if not failures:
        if expected and passed >= _STAGES.index(expected.stages[-1]):
            yield ("xfail",), False
        return
    stage = failures[0].stage
    if any(failure.machine_fault for failure in failures):
        update.notes.append(f"{name}: a failure of the runner is no reason for an xfail.")
    elif stage is None or stage == "fetch":
        update.notes.append(f"{name}: a file that could not be fetched is no reason for an xfail.")
    elif expected and passed < _STAGES.index(stage) and all(failure.stage in expected.stages for failure in failures):
        return
    elif passed >= _STAGES.index(stage) or any(failure.stage != stage for failure in failures):
        update.notes.append(f"{name}: its variants do not fail alike, and an xfail would hold for all of them.")
    else:
        reason = " ".join((failures[0].message or "it gave no message").split())
        if len(reason) > _REASON_LENGTH:
            reason = reason[:_REASON_LENGTH] + "…"
        yield ("xfail",), {"stage": stage, "reason": reason}
