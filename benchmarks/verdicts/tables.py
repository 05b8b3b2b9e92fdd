"""The experiment's trials as the tables of benchmarks/README.md."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, median

from benchmarks.verdicts.steps import Step
from benchmarks.verdicts.trials import FAULTS, Trial

Records = Sequence[tuple[Step, Sequence[Trial]]]


def render(records: Records) -> str:
    cells: dict[tuple[str, str, str], list[Trial]] = defaultdict(list)
    for step, trials in records:
        cells[step.engine, step.condition, step.tool] += trials
    heads = ["Engine", "Machine", "Tool", "False alarms", "Left inconclusive", "+1% found", "+3% found", "+10% found"]
    main = [[*key, *_outcomes(trials)] for key, trials in sorted(cells.items())]
    ours = {key[:2]: trials for key, trials in sorted(cells.items()) if key[2] == "abreast" and key[0] != "torch"}
    hard = [
        [*key, *(_share(trials, [fault], ["regressed"]) for fault in FAULTS), _missed(trials), _latencies(trials)]
        for key, trials in ours.items()
    ]
    hard_heads = ["Engine", "Machine", *FAULTS, "+3% or more called unchanged", "Latencies (ms)"]
    return f"{table([*heads, 'Median s, unchanged', 'Mean s, all'], main)}\n\n{table(hard_heads, hard)}"


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heads, ["---"] * len(heads), *rows])


def _outcomes(trials: Sequence[Trial]) -> list[str]:
    timed = [trial for trial in trials if trial.planted == "unchanged"] or trials
    return [
        _share(trials, ["unchanged"], ["regressed", "improved"]),
        _share(trials, ["unchanged"], ["inconclusive"]),
        *(_share(trials, [change], ["regressed"]) for change in ("+1%", "+3%", "+10%")),
        f"{median(trial.seconds for trial in timed):.1f}",
        f"{fmean(trial.seconds for trial in trials):.1f}",
    ]


def _share(trials: Sequence[Trial], planted: Sequence[str], verdicts: Sequence[str]) -> str:
    found = [trial.verdict in verdicts for trial in trials if trial.planted in planted]
    return f"{sum(found)}/{len(found)}" if found else "–"


def _missed(trials: Sequence[Trial]) -> str:
    return _share(trials, ["+3%", "+10%", *FAULTS], ["unchanged"])


def _latencies(trials: Sequence[Trial]) -> str:
    names = sorted({trial.network for trial in trials})
    return ", ".join(f"{median(fmean(one.base) for one in trials if one.network == name):.1f}" for name in names)
