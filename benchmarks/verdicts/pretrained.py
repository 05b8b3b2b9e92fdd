"""Verdicts on pretrained models with default settings, each row judged as one of 100.

python -m benchmarks.verdicts.pretrained [--quick] [--engine NAME]… [--threads N]… [--rounds N]

A round gives each model one row for each change, and leaves a file under build/, so the experiment resumes.
"""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import product
from pathlib import Path
from statistics import fmean, median
from typing import Any

import click
import tomlkit

import abreast
from abreast.cache import digests, trees
from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.schema.files import write_atomic
from abreast.sides.checkout import Checkout
from benchmarks.verdicts import bars
from benchmarks.verdicts.tables import table
from benchmarks.verdicts.trials import REPORT_ROWS, Trial, trial_of

MODELS = {
    "e5-small-v2": ("intfloat/e5-small-v2", "1x128xi64=1000..20000"),
    "resnet-50": ("microsoft/resnet-50", "1x3x224x224xf32"),
    "wav2vec2-base": ("facebook/wav2vec2-base-960h", "1x8000xf32"),
    "distilgpt2": ("distilbert/distilgpt2", "1x32xi64=0..50000"),
}
CHANGES = {"unchanged": 0, "+3%": 0.03, "+5%": 0.05, "+10%": 0.1}
ENGINES = ("onnxruntime", "iree", "torch")

_ROWS = "64x256xf32"
_LAYERS_TO_WEIGH = 64
_FULL_ROUNDS = 15  # That makes 60 unchanged rows.
# By threads: the least share of each change that must get its right verdict, and the most seconds for a row.
_BARS = {
    1: ({"unchanged": 0.9, "+3%": 0.8, "+5%": 0.95, "+10%": 1}, 40),
    2: ({"unchanged": 0.6, "+5%": 0.75, "+10%": 0.95}, 60),
}


def checkout(root: Path, engine: str, threads: int, cases: Mapping[str, dict[str, Any]]) -> Checkout:
    shutil.rmtree(root, ignore_errors=True)
    folder = root / "models" / "net"
    folder.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("pretrained_models.py"), folder / "model.py")
    (folder / "model.toml").write_text(tomlkit.dumps({"depends": ["models/net/model.py"], "cases": cases}))
    target = {"engine": engine, "threads": threads}
    (root / "abreast.toml").write_text(tomlkit.dumps({"suites": ["models"], "targets": {"bench": target}}))
    return Checkout(root)


def case(model: str, layers: int) -> dict[str, Any]:
    repository, inputs = MODELS[model]
    weights = {"folder": f"hf://{repository}/"}
    return {"torch": "model.py:build", "args": {"layers": layers}, "weights": weights, "inputs": [inputs, _ROWS]}


def layers_in_a_call(home: Path, engine: str, threads: int, models: Sequence[str]) -> dict[str, float]:
    """How many layers of ballast take as long as each model. Every round plants the same work."""
    file = home / f"ballast-{engine}-{threads}-{'-'.join(models)}.json"
    if not file.exists():
        cases = {model: case(model, 0) for model in models}
        cases["ballast"] = {"torch": "model.py:Ballast", "args": {"layers": _LAYERS_TO_WEIGH}, "inputs": [_ROWS]}
        head = checkout(home / "head", engine, threads, cases)
        took = {}
        for result in run_target(RunRequest("bench", head, home / "results.json", settings=["budget=1"])).benchmarks:
            if result.head is None or result.head.status != "passed":
                raise click.ClickException(f"{result.id} did not run: {result.head}")
            took[result.case] = fmean(result.head.metrics["latency"].samples)
        write_atomic(file, json.dumps({model: took[model] / took["ballast"] * _LAYERS_TO_WEIGH for model in models}))
    return dict(json.loads(file.read_text()))


def take_round(home: Path, engine: str, threads: int, rows: Sequence[tuple[str, str]]) -> list[Trial]:
    layers = layers_in_a_call(home, engine, threads, list(dict.fromkeys(model for _, model in rows)))
    named = {f"row{position:02}": row for position, row in enumerate(rows)}
    before = {name: case(model, 0) for name, (_, model) in named.items()}
    after = {name: case(model, round(layers[model] * CHANGES[change])) for name, (change, model) in named.items()}
    base, head = checkout(home / "base", engine, threads, before), checkout(home / "head", engine, threads, after)
    request = RunRequest("bench", head, home / "results.json", base, time_identical=True, share=len(rows) / REPORT_ROWS)
    results = run_target(request)
    return [trial_of(results, position, *named[result.case]) for position, result in enumerate(results.benchmarks)]


def rounds(home: Path, engine: str, threads: int, rows: Sequence[tuple[str, str]], count: int) -> Iterator[Trial]:
    code = trees.of_tree(Path(abreast.__file__).parent)  # Old trials must never pass for new ones.
    for number in range(count):
        file = home / "records" / f"{digests.of_value([code, engine, threads, rows, number])[:16]}.json"
        if not file.exists():
            write_atomic(file, json.dumps([asdict(trial) for trial in take_round(home, engine, threads, rows)]))
        yield from (Trial(**trial) for trial in json.loads(file.read_text()))


def summary(trials: Sequence[Trial], threads: int) -> tuple[list[str], list[str]]:
    """The cells of a line, and the bars that it misses."""
    least, most_seconds = _BARS[threads]
    unchanged = [trial for trial in trials if trial.planted == "unchanged"]
    alarms = sum(trial.verdict in ("regressed", "improved") for trial in unchanged)
    cells, missed = [f"{alarms}/{len(unchanged)}"], ["false alarms"] if alarms else []
    for change in CHANGES:
        own = [trial for trial in trials if trial.planted == change]
        right = sum(trial.verdict == ("regressed" if CHANGES[change] else "unchanged") for trial in own)
        measured = f" ({median(trial.change or 0 for trial in own):+.1%})" if own else ""
        cells.append(f"{right}/{len(own)}{measured}")
        if right < least.get(change, 0) * len(own):
            missed.append(change)
    seconds = median(trial.seconds for trial in trials)
    if seconds > most_seconds:
        missed.append("seconds")
    calls = [fmean(trial.base) for trial in trials]
    return [f"{min(calls):.0f} to {max(calls):.0f}", *cells, f"{seconds:.0f}"], missed


@click.command()
@click.option("--quick", is_flag=True, help="One round of two models on one thread, unchanged and with 5% more work.")
@click.option("--engine", "engines", multiple=True, type=click.Choice(ENGINES), default=ENGINES)
@click.option("--threads", "thread_counts", multiple=True, type=click.IntRange(1, 2))
@click.option("--rounds", "count", type=int)
@click.option("--home", type=click.Path(path_type=Path), default="build/pretrained", help="Remove it to start anew.")
def main(quick: bool, engines: Sequence[str], thread_counts: Sequence[int], count: int | None, home: Path) -> None:
    rows = list(product(["unchanged", "+5%"], list(MODELS)[:2]) if quick else product(CHANGES, MODELS))
    lines, missed = [], []
    for threads, engine in product(thread_counts or ([1] if quick else [1, 2]), engines):
        trials = list(rounds(home.resolve(), engine, threads, rows, count or (1 if quick else _FULL_ROUNDS)))
        cells, bars_missed = summary(trials, threads)
        lines.append([f"{engine}, {threads}", *cells])
        missed += [f"{bar} on {engine} with {threads} threads" for bar in bars_missed]
    heads = ["Engine, threads", "Call (ms)", "False alarms", "Unchanged decided"]
    print(table([*heads, *(f"{change} found" for change in list(CHANGES)[1:]), "Median seconds"], lines))
    bars.finish(missed)


if __name__ == "__main__":
    main()
