"""python -m benchmarks.causes [--quick] [--engine E]… [--kind K]… [--trials N]

The trials are kept under build/, so the experiment resumes.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict
from itertools import product
from pathlib import Path
from statistics import median

import click

import abreast
from abreast.cache import digests, trees
from abreast.schema.files import write_atomic
from benchmarks.causes import plans, trials
from benchmarks.causes.plans import ENGINES, REAL_CAUSES
from benchmarks.causes.trials import Trial
from benchmarks.verdicts import bars
from benchmarks.verdicts.tables import table

KINDS = ("slowdown", "bug", "uniform", "real")

_LEAST_SLOWDOWN = 0.1
_MOST_SECONDS = 60  # For ResNet-50, on the engines that do not compile.
_CODE_THAT_EXPLAINS = ("explain", "run/explaining", "engines", "sources")


def record_of(home: Path, kind: str, engine: str) -> Path:
    """Other code gives another file, so that old trials never pass for new ones."""
    code = [trees.of_tree(Path(abreast.__file__).parent / folder) for folder in _CODE_THAT_EXPLAINS]
    return home / "records" / digests.of_value(code)[:16] / f"{kind}-{engine}.json"


def recorded(home: Path, kind: str, engine: str) -> list[Trial]:
    file = record_of(home, kind, engine)
    return [Trial(**trial) for trial in json.loads(file.read_text())] if file.exists() else []


def take(home: Path, kind: str, engine: str, count: int) -> None:
    wanted = {"uniform": 1, "real": int(engine in REAL_CAUSES)}.get(kind, count) if count else 0
    taken = recorded(home, kind, engine)
    if due := [plans.plan(kind, engine, number) for number in range(len(taken), wanted)]:
        taken += trials.run(home, engine, due)
        write_atomic(record_of(home, kind, engine), json.dumps(list(map(asdict, taken))))


def counted(kind: str, found: Sequence[Trial]) -> list[Trial]:
    """Planting can fall short of its aim."""
    return [trial for trial in found if kind != "slowdown" or (trial.change or 0) >= _LEAST_SLOWDOWN]


def cells(found: Sequence[Trial]) -> list[str]:
    sizes = [trial.change for trial in found if trial.change is not None]
    seconds = [trial.seconds for trial in found if trial.model == "resnet-50"] or [0]
    return [
        f"{min(sizes):+.0%} to {max(sizes):+.0%}" if sizes else "",
        f"{sum(trial.is_right for trial in found)} of {len(found)}",
        str(sum(trial.blames_another_layer for trial in found)),
        f"{median(seconds):.0f} ({max(seconds):.0f})",
    ]


def missed_bars(records: dict[tuple[str, str], list[Trial]]) -> list[str]:
    missed = []
    for kind in ("slowdown", "bug"):
        found = [trial for engine in ENGINES for trial in records[kind, engine]]
        if sum(trial.is_right for trial in found) < 0.9 * len(found):
            missed.append(f"the right layer of a {kind}")
        if kind == "slowdown" and sum(trial.blames_another_layer for trial in found) > 0.05 * len(found):
            missed.append("wrong layers")
    for (kind, engine), found in records.items():
        if kind in ("uniform", "real") and any(trial.named or not trial.seconds for trial in found):
            missed.append(f"the {kind} slowdown on {engine}")
        if engine != "iree" and any(trial.seconds > _MOST_SECONDS for trial in found if trial.model == "resnet-50"):
            missed.append(f"the seconds of a {kind} on {engine}")
    return missed


@click.command()
@click.option("--quick", is_flag=True, help="One slowdown and one bug on each engine.")
@click.option("--engine", "engines", multiple=True, type=click.Choice(ENGINES), default=ENGINES)
@click.option("--kind", "kinds", multiple=True, type=click.Choice(KINDS), default=KINDS)
@click.option("--trials", "count", type=int, default=14, help="Of each kind on each engine. With 0 it only prints.")
@click.option("--home", type=click.Path(path_type=Path), default="build/causes", help="Remove it to start anew.")
def main(quick: bool, engines: Sequence[str], kinds: Sequence[str], count: int, home: Path) -> None:
    if quick:
        kinds, count = KINDS[:2], 1
    for kind, engine in product(kinds, engines):
        take(home.resolve(), kind, engine, count)
    records = {(kind, engine): counted(kind, recorded(home, kind, engine)) for kind, engine in product(KINDS, ENGINES)}
    heads = ["Planted", "Engine", "Size", "Right layer", "Wrong layer", "Median (most) seconds for ResNet-50"]
    print(table(heads, [[*key, *cells(found)] for key, found in records.items() if found and key[0] in KINDS[:2]]))
    print()
    for (kind, engine), found in records.items():
        for trial in (trial for trial in found if not trial.is_right or kind in KINDS[2:]):
            print(f"- {trial.kind} on {engine}, {trial.planted or trial.model}, {trial.seconds:.0f} s: {trial.line}")
    bars.finish(missed_bars(records))


main()
