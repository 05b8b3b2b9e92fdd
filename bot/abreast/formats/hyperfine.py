"""What `hyperfine --export-json` writes."""

import re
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
    parameters: dict[str, str | float] = {}


class _HyperfineFile(Foreign):
    results: Rows[_Command]


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and isinstance(data.get("results"), list)


def read(data: Any, origin: object, better: Better | None) -> Results:
    commands = parse(_HyperfineFile, data, origin).results
    uses = Counter(_name(command, in_full=False) for command in commands)
    names = [_name(command, in_full=uses[_name(command, in_full=False)] > 1) for command in commands]
    return results("hyperfine", zip(names, map(_outcome, commands), strict=True))


def _name(command: _Command, in_full: bool) -> str:
    """The command, with the parameters that it does not show, such as one that only `--prepare` uses."""
    parameters = []
    for key, value in sorted(command.parameters.items()):
        is_shown = re.search(rf"(?<!\d){re.escape(str(value))}(?!\d)", command.command)
        if in_full or not is_shown:
            parameters.append(f"{key}={value}")
    return f"{command.command} ({', '.join(parameters)})" if parameters else command.command


def _outcome(command: _Command) -> Outcome:
    failures = [code for code in command.exit_codes if code != 0]
    if not failures:
        latency = metric(command.times or [command.mean], "s", stddev=command.stddev)
        return measured({"latency": latency})
    how = "was killed by a signal" if failures[0] is None else f"exited with status {failures[0]}"
    message = f"it {how} in {len(failures)} of {len(command.exit_codes)} runs"
    return Outcome(status="failed", stage="run", message=message)
