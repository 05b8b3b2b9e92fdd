"""The experiment, as steps that each take a few minutes and leave a file, so that it can be stopped and resumed."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import abreast
from abreast.cache import digests, trees
from abreast.schema.files import write_atomic
from benchmarks.verdicts import loads, networks, peers, trials
from benchmarks.verdicts.trials import FAULTS, MORE_BLOCKS

ENGINES = ("onnxruntime", "iree")
FINE = "abreast, minimum effect 0.5%, 60 s"

TEN_PERCENT = ("+10%", *FAULTS)
_REPEATS_OF_PEERS = {"means 5% apart": 4, "asv": 4, "pyperf": 1}


@dataclass(frozen=True)
class Step:
    tool: str
    engine: str
    condition: str
    counts: dict[str, int]  # A peer takes the same number of each change, that of "unchanged".
    options: dict[str, Any] = field(default_factory=dict)
    number: int = 0

    def file(self, home: Path) -> Path:
        """Other code or other counts give another file, so that old trials never pass for new ones."""
        code = trees.of_tree(Path(abreast.__file__).parent)
        return home / "records" / f"{digests.of_value([asdict(self), code])[:16]}.json"

    @property
    def rows(self) -> list[tuple[str, str]]:
        """A peer's comparisons, each a network and a change."""
        repeats = range(self.number, self.number + self.counts["unchanged"])
        return [(networks.NETWORKS[at % 2], change) for at in repeats for change in MORE_BLOCKS]

    def take(self, home: Path) -> None:
        with loads.condition(self.condition):
            if self.tool in peers.PEERS:
                rows = [peers.small_row(home / "peers", self.engine, *row) for row in self.rows]
                found = list(peers.PEERS[self.tool](home / "peers", rows))
            else:
                found = trials.run(home, self.engine, self.counts, self.options)
        write_atomic(self.file(home), json.dumps([asdict(trial) for trial in found]))


def steps(quick: bool) -> Iterator[Step]:
    """The quick form is the start of the full one. Each later round makes the counts larger."""
    cells = [("onnxruntime", "quiet"), ("iree", "loaded"), ("iree", "quiet"), ("onnxruntime", "loaded")]
    for cell in cells[:2] if quick else cells:
        yield Step("abreast", *cell, {"unchanged": 3, "+3%": 2, **dict.fromkeys(TEN_PERCENT, 1)})
        yield Step("means 5% apart", *cell, {"unchanged": 2})
    if quick:
        return
    for cell in cells:
        yield Step("abreast", *cell, {"unchanged": 21, "+1%": 2, "+3%": 6, **dict.fromkeys(TEN_PERCENT, 2)})
        yield from (Step(tool, *cell, {"unchanged": repeats}) for tool, repeats in _REPEATS_OF_PEERS.items())
    # These bring each engine to 300 unchanged comparisons.
    for number, rows in enumerate((63, 38, 25), 1):
        yield from (Step("abreast", *cell, {"unchanged": rows}, number=number) for cell in cells)
    # What one row leaves of its budget goes to another, so these take 60 s on average.
    fine = {"min-effect": {"latency": 0.005}, "budget": 60}
    yield from (Step(FINE, *cell, {"unchanged": 1, "+1%": 5}, fine) for cell in cells)
    few = {"unchanged": 2, "+3%": 2, "+10%": 2}
    for condition in loads.CONDITIONS:
        yield Step("abreast", "torch", condition, {**few, "unchanged": 4, "+3%": 4})
        yield from (Step("abreast, two threads", one, condition, few, {"threads": 2, "budget": 10}) for one in ENGINES)
