"""What abreast must reach in the real trials."""

import sys
from collections.abc import Iterator, Sequence
from statistics import fmean, median

from benchmarks.verdicts.steps import ENGINES, TEN_PERCENT
from benchmarks.verdicts.tables import Records

_SECONDS = {"onnxruntime": 6, "iree": 10}
# Each bar: the planted changes, the verdicts that are wrong for them, and the largest share of those.
_BARS = {
    "false alarms": (["unchanged"], ["regressed", "improved"], 1 / 300),
    "left inconclusive": (["unchanged"], ["inconclusive"], 0.1),
    "+3% or more called unchanged": (["+3%", *TEN_PERCENT], ["unchanged"], 0.01),
    "+3% found": (["+3%"], ["unchanged", "inconclusive", "improved"], 0.1),
    "+10% found": (TEN_PERCENT, ["unchanged", "inconclusive", "improved"], 0.01),
}


def missed_by(records: Records) -> Iterator[str]:
    for engine in ENGINES:
        own = [trial for step, found in records if (step.tool, step.engine) == ("abreast", engine) for trial in found]
        for name, (planted, wrong, most) in _BARS.items() if own else []:
            if fmean(trial.verdict in wrong for trial in own if trial.planted in planted) > most:
                yield f"{name} on {engine}"
        if own and median(trial.seconds for trial in own if trial.planted == "unchanged") > _SECONDS[engine]:
            yield f"seconds on {engine}"


def finish(missed: Sequence[str]) -> None:
    if missed:
        sys.exit(f"Missed: {'; '.join(missed)}.")
