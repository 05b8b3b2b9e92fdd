"""What `hyperfine --export-json` writes."""

from collections import Counter
from typing import Any

from abreast.formats.foreign import Figure, Foreign, measured, metric, results
from abreast.schema.records import Rows, parse
from abreast.schema.results import Outcome, Results
from abreast.schema.units import Better

NAME = "hyperfine"


class _Command(Foreign):
    command: str
    mean: Figure
    stddev: float | None = None
    times: list[Figure] | None = None
    exit_codes: list[int | None] = []


class _File(Foreign):
    results: Rows[_Command]


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and isinstance(data.get("results"), list)


def read(data: Any, origin: object, better: Better | None) -> Results:
    outcomes = {}
    seen: Counter[str] = Counter()
    for command in parse(_File, data, origin).results:
        # One command may be timed twice, after different preparations.
        seen[command.command] += 1
        repeat = f" ({seen[command.command]})" if seen[command.command] > 1 else ""
        outcomes[command.command + repeat] = _outcome(command)
    return results("hyperfine", outcomes)


def _outcome(command: _Command) -> Outcome:
    if bad := [code for code in command.exit_codes if code != 0]:
        how = "was killed by a signal" if bad[0] is None else f"exited with status {bad[0]}"
        return Outcome(
            status="failed", stage="run", message=f"it {how} in {len(bad)} of {len(command.exit_codes)} runs"
        )
    return measured({"latency": metric(command.times or [command.mean], "s", stddev=command.stddev)})
