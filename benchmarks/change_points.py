"""Steps found and false change points, on seeded series made of recorded noise, beside Apache Otava."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np

from abreast.compare.stats.paired import INTERIM_ANALYSES, REPORT_ALPHA
from abreast.git import Repository
from abreast.history.changes import Values, trend_of
from abreast.history.reader import Reader
from abreast.history.series import Series
from abreast.history.storage import FolderStorage
from abreast.history.store import Store
from abreast.history.summary import stored_run
from abreast.schema.results import BenchmarkResult, Metric, Outcome, Results, SideFacts
from abreast.timing import stopping
from benchmarks.history_scale import import_commits
from benchmarks.verdicts.networks import NETWORKS
from benchmarks.verdicts.trials import Trial

COMMITS = 200
STEP = 1.05
MIN_EFFECT = 0.02
CALM = 0.015
OTAVA = "apache-otava==0.8.0"
NOISE = Path(__file__).with_name("change_points_noise.json")

_SHORTEST_RECORDING = 20
_EDGE = 10  # No step is planted nearer to an end.
_MOST_PAIRS = 64  # About what the default budget buys.
_RUN_OTAVA = """
import json, sys
from otava.analysis import compute_change_points
found = [compute_change_points(values, min_magnitude=float(sys.argv[1]))[0] for values in json.load(sys.stdin)]
json.dump([[int(point.index) for point in points] for points in found], sys.stdout)
"""


@dataclass(frozen=True)
class Recording:
    """Real runs of one unchanged model against itself, in the order in which they were made."""

    levels: Values  # Each run's mean, over the median of them all.
    ratios: Values  # log(head ÷ base) of every pair of processes.


def recordings() -> list[Recording]:
    stored = json.loads(NOISE.read_text()).values()
    return [Recording(np.divide(one["means"], np.median(one["means"])), np.array(one["ratios"])) for one in stored]


def record(records: Path) -> None:
    """Keep the unchanged rows of what `python -m benchmarks.verdicts` has measured. A peer's steps are too short."""
    kept = {}
    for file in sorted(records.glob("*.json")):
        rows = [Trial(**one) for one in json.loads(file.read_text())]
        for network in NETWORKS:
            runs = [one for one in rows if (one.planted, one.network) == ("unchanged", network)]
            if len(runs) >= _SHORTEST_RECORDING:
                ratios = np.concatenate([np.log(np.divide(one.head, one.base)) for one in runs])
                means = [round(float(np.mean(one.head)), 4) for one in runs]
                kept[f"{file.stem} {network}"] = {"means": means, "ratios": ratios.round(4).tolist()}
    if not kept:
        raise click.ClickException(
            f"{records} has no step with {_SHORTEST_RECORDING} unchanged runs of a network. "
            "Run `make bench-full`, and give build/verdicts/full/records."
        )
    NOISE.write_text(json.dumps(kept, separators=(",", ":")) + "\n")


def simulated_runs(noise: Recording, step: int | None, random: np.random.Generator) -> Iterator[tuple[Values, Values]]:
    """Base's and head's samples for each commit.

    The machine's level follows stretches of the recording, so it wanders as it really did. Each run draws recorded
    pairs until abreast's own rule stops it.
    """
    levels: list[float] = []
    while len(levels) < COMMITS:
        levels += np.roll(noise.levels, random.integers(len(noise.levels))).tolist()
    for commit, level in enumerate(levels[:COMMITS]):
        before, after = (STEP if step is not None and at >= step else 1 for at in (commit - 1, commit))
        halves = random.choice(noise.ratios, _MOST_PAIRS) / 2
        base, head = level * before * np.exp(-halves), level * after * np.exp(halves)
        analyses = (
            n
            for n in INTERIM_ANALYSES
            if n >= _MOST_PAIRS
            or stopping.is_settled([stopping.Series(base[:n], head[:n], REPORT_ALPHA / 100, MIN_EFFECT)])
        )
        count = next(analyses)
        yield base[:count], head[:count]


def through_history(home: Path, steps: list[int | None]) -> list[Series]:
    """Store a run for each commit, with a benchmark for each of `steps`, and read the series back."""
    repository, store, noises = Repository(home), Store(FolderStorage(home / "history")), recordings()
    repository.run("init", "--quiet", "--initial-branch=main")
    import_commits(repository, "main", iter([""] * (COMMITS + 1)))
    line = repository.ancestors("main")[::-1]
    sources = [
        simulated_runs(noises[at % len(noises)], step, np.random.default_rng(at)) for at, step in enumerate(steps)
    ]
    for parent, commit, samples in zip(line, line[1:], zip(*sources, strict=True), strict=False):
        rows = [
            BenchmarkResult(id=f"{at:04}", model="net", target="cpu", base=_timed(base), head=_timed(head))
            for at, (base, head) in enumerate(samples)
        ]
        results = Results(tool="abreast", target="cpu", base=SideFacts(commit=parent), benchmarks=rows)
        store.add([stored_run(results, commit)])
    return Reader(store, repository, {}).history().series


def _timed(samples: Values) -> Outcome:
    return Outcome(status="passed", metrics={"latency": Metric(unit="ms", samples=samples.tolist(), kind="paired")})


def calmed(values: Values, step: int | None) -> Values:
    """The same series with its noise scaled down, as a dedicated runner might give it."""
    planted = np.where(np.arange(COMMITS) >= (COMMITS if step is None else step), STEP, 1)
    noise = np.log(values / planted)
    return planted * np.exp((noise - noise.mean()) * CALM / noise.std())


def otava(venv: Path, every: list[Values], least: float) -> list[list[int]]:
    python = venv / "bin" / "python"
    if not (venv / OTAVA).exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", OTAVA], check=True, stdout=sys.stderr)
        (venv / OTAVA).touch()
    given = json.dumps([values.tolist() for values in every]).encode()
    return list(json.loads(subprocess.check_output([python, "-c", _RUN_OTAVA, str(least)], input=given)))


def row(noise: str, tool: str, steps: list[int | None], found: list[list[int]]) -> str:
    placed = [any(abs(at - step) <= 2 for at in own) for step, own in zip(steps, found, strict=True) if step]
    false = [len(own) for step, own in zip(steps, found, strict=True) if step is None]
    return f"| {noise} | {tool} | {np.mean(placed):.0%} | {100 * np.mean(false):.1f} |"


@click.command(help=__doc__)
@click.option("--quick", is_flag=True, help="50 series of each kind, not 400.")
@click.option("--venv", type=click.Path(path_type=Path), default="build/otava", help="Where Otava is installed.")
@click.option("--record", "records", type=click.Path(path_type=Path, exists=True), help="New noise: a records folder.")
def main(quick: bool, venv: Path, records: Path | None) -> None:
    if records:
        record(records)
    count = 50 if quick else 400
    steps = [*np.random.default_rng(0).integers(_EDGE, COMMITS - _EDGE, count).tolist(), *[None] * count]
    with tempfile.TemporaryDirectory() as folder:
        series = through_history(Path(folder), steps)
    spread = np.median([np.log(one.values).std() for one in series[count:]])
    print(f"{count} series with one 5% step and {count} flat ones, of {COMMITS} commits each.")
    print(f"They are made of {sum(len(one.levels) for one in recordings())} recorded runs.\n")
    print("| Noise from run to run | Method | Steps placed within 2 commits, bar 90% | False per 100 flat, bar 1 |")
    print("|---|---|--:|--:|")
    recorded = f"{spread:.0%}, as recorded"
    print(
        row(recorded, "abreast, paired runs", steps, [[change.end for change in one.trend.changes] for one in series])
    )
    for noise, every in [
        (recorded, [one.values for one in series]),
        (f"scaled to {CALM:.1%}", [calmed(one.values, step) for one, step in zip(series, steps, strict=True)]),
    ]:
        alone = [[change.end for change in trend_of(values, MIN_EFFECT).changes] for values in every]
        print(row(noise, "abreast, figures alone", steps, alone))
        print(row(noise, "Otava", steps, otava(venv, every, 0)))
        print(row(noise, f"Otava, at least {MIN_EFFECT:.0%}", steps, otava(venv, every, MIN_EFFECT)), flush=True)


if __name__ == "__main__":
    main()
