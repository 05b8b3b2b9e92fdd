"""The experiment, as steps that each take a few minutes and leave a file, so that it can be stopped and resumed."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from abreast.schema.files import write_atomic
from benchmarks.verdicts import loads, peers, trials
from benchmarks.verdicts.trials import FAULTS

ENGINES = ("onnxruntime", "iree")
FINE = "abreast, minimum effect 0.5%, 10 s"

_TEN_PERCENT = ("+10%", *FAULTS)


@dataclass(frozen=True)
class Step:
    tool: str
    engine: str
    condition: str
    counts: dict[str, int]  # A peer takes the same number of each change, that of "unchanged".
    options: dict[str, Any] = field(default_factory=dict)
    number: int = 0

    def file(self, home: Path) -> Path:
        name = "-".join([self.tool, self.engine, self.condition, str(self.number)])
        return home / "records" / f"{''.join(c if c.isalnum() else '-' for c in name)}.json"

    def take(self, home: Path) -> None:
        with loads.condition(self.condition):
            if self.tool in peers.PEERS:
                found = list(peers.PEERS[self.tool](home / "peers", self.engine, self.counts["unchanged"]))
            else:
                found = trials.run(home, self.engine, self.counts, self.options)
        write_atomic(self.file(home), json.dumps([asdict(trial) for trial in found]))


def steps(quick: bool) -> Iterator[Step]:
    cells = [(engine, condition) for condition in loads.CONDITIONS for engine in ENGINES]
    if quick:
        counts = {"unchanged": 8, "+3%": 4, **dict.fromkeys(_TEN_PERCENT, 1)}
        yield from (Step("abreast", *cell, counts) for cell in cells)
        yield from (Step("means 5% apart", *cell, {"unchanged": 2}) for cell in cells)
        return
    counts = {"unchanged": 50, "+1%": 2, "+3%": 10, **dict.fromkeys(_TEN_PERCENT, 4)}
    repeats = {"means 5% apart": 6, "asv": 2, "pyperf": 2}
    # The tools take turns, so that a busy hour on the host falls on them all.
    for number, (tool, count) in enumerate(repeats.items()):
        for cell in cells:
            yield Step("abreast", *cell, counts, number=number)
            yield Step(tool, *cell, {"unchanged": count})
    for engine, condition in cells:
        yield Step(FINE, engine, condition, {"+1%": 4}, {"min-effect": {"latency": 0.005}, "budget": 10})
    few = {"unchanged": 6, "+3%": 4, "+10%": 2}
    for condition in loads.CONDITIONS:
        yield Step("abreast", "torch", condition, few)
        yield from (Step("abreast, two threads", engine, condition, few, {"threads": 2}) for engine in ENGINES)
