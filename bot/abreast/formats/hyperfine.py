"""What `hyperfine --export-json` writes."""

from collections import Counter
from typing import Any

from abreast.formats.foreign import Foreign, Number, measured, metric, results
from abreast.schema.records import Rows, parse
from abreast.schema.results import Outcome, Results
from abreast.schema.units import Better

NAME = "hyperfine"


class _Command(Foreign):
    command: str
    mean: Number
    stddev: float | None = None
    times: list[Number] | None = None
    exit_codes: list[int | None] = []


class _HyperfineFile(Foreign):
    results: Rows[_Command]


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and isinstance(data.get("results"), list)


def read(data: Any, origin: object, better: Better | None) -> Results:
    outcomes = {}
    seen: Counter[str] = Counter()
    for command in parse(_HyperfineFile, data, origin).results:
        # One command may be timed twice, after different preparations.
        name = command.command
        seen[name] += 1
        if seen[name] > 1:
            name += f" ({seen[name]})"
        outcomes[name] = _outcome(command)
    return results("hyperfine", outcomes)


def _outcome(command: _Command) -> Outcome:
    failures = [code for code in command.exit_codes if code != 0]
    if not failures:
        latency = metric(command.times or [command.mean], "s", stddev=command.stddev)
        return measured({"latency": latency})
    how = "was killed by a signal" if failures[0] is None else f"exited with status {failures[0]}"
    message = f"it {how} in {len(failures)} of {len(command.exit_codes)} runs"
    return Outcome(status="failed", stage="run", message=message)
