"""Verdicts on pretrained models with default settings, each row judged as one of 100.

python -m benchmarks.verdicts.pretrained [--quick] [--engine E]… [--threads N]… [--model M]… [--change C]… [--rounds N]

A round gives each model one row for each change. The trials are kept under build/, so the experiment resumes, and the
table always shows all that have been taken with the present code.
"""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from itertools import product
from pathlib import Path
from statistics import fmean, median

import click

import abreast
from abreast.cache import digests, trees
from abreast.schema.files import write_atomic
from benchmarks.verdicts import bars, peers, simulation
from benchmarks.verdicts.pretrained_rows import CHANGES, MODELS, Bench, Planted
from benchmarks.verdicts.tables import table
from benchmarks.verdicts.trials import Trial

ENGINES = ("onnxruntime", "iree", "torch")
PEERS = ("pyperf", "asv", "torch.utils.benchmark")

_FULL_ROUNDS = 15  # That makes 60 unchanged rows.
_ROWS_IN_A_JOB = 32
_CODE_THAT_TIMES = (
    *("timing", "compare/stats", "sides/addresses.py", "sides/processes.py", "sides/servers.py"),
    *(f"worker/{name}.py" for name in ("heap", "requests", "server", "slices", "stopwatch")),
)
# By threads: the least share of each change that must get its right verdict, and the most seconds for a row.
_BARS = {
    1: ({"unchanged": 0.9, "+3%": 0.8, "+5%": 0.95, "+10%": 1}, 40),
    2: ({"unchanged": 0.6, "+5%": 0.75, "+10%": 0.95}, 60),
}


def record_of(bench: Bench, tool: str) -> Path:
    """Other code gives another file, so that old trials never pass for new ones."""
    code = [trees.artifact(Path(abreast.__file__).parent / name).digest for name in _CODE_THAT_TIMES]
    return bench.home / "records" / digests.of_value(code)[:16] / f"{bench.engine}-{bench.threads}-{tool}.json"


def recorded(bench: Bench, tool: str) -> list[Trial]:
    file = record_of(bench, tool)
    return [Trial(**trial) for trial in json.loads(file.read_text())] if file.exists() else []


def add(bench: Bench, tool: str, trials: Sequence[Trial]) -> None:
    write_atomic(record_of(bench, tool), json.dumps([asdict(trial) for trial in (*recorded(bench, tool), *trials)]))


def lacking(rows: Sequence[Planted], rounds: int, taken: Sequence[Trial]) -> list[Planted]:
    counts = Counter((trial.planted, trial.network) for trial in taken)
    return [row for number in range(rounds) for row in rows if counts[row] <= number]


def take(bench: Bench, rows: Sequence[Planted], rounds: int, tools: Sequence[str]) -> None:
    """The peers repeat each job straight after abreast."""
    while due := lacking(rows, rounds, recorded(bench, "abreast")):
        trials = bench.judged_by_abreast(bench.to_learn_from(due) or due[:_ROWS_IN_A_JOB])
        add(bench, "abreast", trials)
        if tools:
            with bench.for_peers(trials) as same:
                for tool in tools:
                    add(bench, tool, list(peers.PEERS[tool](bench.home / "peers", same)))
        bench.learn(trials)


def is_right(trial: Trial) -> bool:
    return trial.verdict == ("regressed" if CHANGES[trial.planted] else "unchanged")


def false_alarms(trials: Sequence[Trial]) -> list[bool]:
    return [trial.verdict in ("regressed", "improved") for trial in trials if trial.planted == "unchanged"]


def cells(trials: Sequence[Trial]) -> list[str]:
    calls = [fmean(trial.base) for trial in trials if trial.base]
    found = [f"{min(calls):.0f} to {max(calls):.0f}" if calls else "", _share(false_alarms(trials))]
    for change in CHANGES:
        own = [trial for trial in trials if trial.planted == change]
        sizes = [trial.change for trial in own if trial.change is not None and CHANGES[change]]
        found.append(_share(list(map(is_right, own))) + (f" ({median(sizes):+.1%})" if sizes else ""))
    return [*found, f"{median(trial.seconds for trial in trials):.0f}"]


def _share(found: Sequence[bool]) -> str:
    return f"{sum(found)} of {len(found)}" if found else "–"


def missed_bars(trials: Sequence[Trial], threads: int) -> list[str]:
    least, most_seconds = _BARS[threads]
    missed = ["false alarms"] if any(false_alarms(trials)) else []
    for change, share in least.items():
        right = [is_right(trial) for trial in trials if trial.planted == change]
        if sum(right) < share * len(right):
            missed.append(change)
    if median(trial.seconds for trial in trials) > most_seconds:
        missed.append("seconds")
    return missed


@click.command()
@click.option("--quick", is_flag=True, help="One round of two models on one thread, unchanged and with 5% more work.")
@click.option("--engine", "engines", multiple=True, type=click.Choice(ENGINES), default=ENGINES)
@click.option("--threads", "thread_counts", multiple=True, type=click.IntRange(1, 2), default=[1, 2])
@click.option("--model", "models", multiple=True, type=click.Choice(list(MODELS)), default=list(MODELS))
@click.option("--change", "changes", multiple=True, type=click.Choice(list(CHANGES)), default=list(CHANGES))
@click.option("--rounds", type=int, default=_FULL_ROUNDS, help="With 0 it only prints the table.")
@click.option("--peers/--no-peers", "with_peers", default=True, help="They take three times as long again.")
@click.option("--record", is_flag=True, help="Replace the pairs of pretrained models that the simulation draws from.")
@click.option("--home", type=click.Path(path_type=Path), default="build/pretrained", help="Remove it to start anew.")
def main(
    quick: bool,
    engines: Sequence[str],
    thread_counts: Sequence[int],
    models: Sequence[str],
    changes: Sequence[str],
    rounds: int,
    with_peers: bool,
    record: bool,
    home: Path,
) -> None:
    if quick:
        thread_counts, models, changes, rounds, with_peers = [1], models[:2], ["unchanged", "+5%"], 1, False
    lines, missed, ours = [], [], []
    for threads, engine in product(thread_counts, engines):
        bench = Bench(home.resolve(), engine, threads)
        take(bench, list(product(changes, models)), rounds, PEERS if with_peers else ())
        for tool in ("abreast", *PEERS):
            if trials := recorded(bench, tool):
                lines.append([f"{engine}, {threads}", tool, *cells(trials)])
        if trials := recorded(bench, "abreast"):
            missed += [f"{bar} on {engine} with {threads} threads" for bar in missed_bars(trials, threads)]
            ours += trials
    if record:
        simulation.record_pretrained(ours)
    heads = ["Engine, threads", "Tool", "Call (ms)", "False alarms", "Unchanged decided"]
    print(table([*heads, *(f"{change} found" for change in list(CHANGES)[1:]), "Median seconds"], lines))
    bars.finish(missed)


if __name__ == "__main__":
    main()
