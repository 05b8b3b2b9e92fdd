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
_REPEATS_OF_PEERS = {"means 5% apart": 10, "asv": 6, "pyperf": 1}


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
        counts = {"unchanged": 4, "+3%": 2, **dict.fromkeys(_TEN_PERCENT, 1)}
        yield from (Step("abreast", *cell, counts) for cell in cells)
        yield from (Step("means 5% apart", *cell, {"unchanged": 2}) for cell in cells)
        return
    # Three rounds bring each engine to 300 unchanged comparisons, and 144 of +10%.
    counts = {"unchanged": 50, "+3%": 10, **dict.fromkeys(_TEN_PERCENT, 6)}
    for cell in cells:
        yield Step("abreast", *cell, counts | {"+1%": 2})
        yield from (Step(tool, *cell, {"unchanged": repeats}) for tool, repeats in _REPEATS_OF_PEERS.items())
    yield from (Step(FINE, *cell, {"+1%": 4}, {"min-effect": {"latency": 0.005}, "budget": 10}) for cell in cells)
    few = {"unchanged": 4, "+3%": 2, "+10%": 2}
    for condition in loads.CONDITIONS:
        yield Step("abreast", "torch", condition, few, {"budget": 10})
        yield from (Step("abreast, two threads", one, condition, few, {"threads": 2, "budget": 10}) for one in ENGINES)
    yield from (Step("abreast", *cell, counts, number=number) for number in (1, 2) for cell in cells)
