"""What one run is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from abreast.schema.records import Mode
from abreast.sides.checkout import Checkout

Explain = Literal["nothing", "findings", "all"]


@dataclass(frozen=True)
class RunRequest:
    target: str
    head: Checkout
    out: Path
    base: Checkout | None = None
    mode: Mode = "measure"
    models: Sequence[str] = ()  # Globs.
    shard: str = "1/1"
    settings: Sequence[str] = ()  # As given to --set.
    time_identical: bool = False
    accepted_changes: Sequence[str] = ()  # Globs of the benchmarks whose outputs may differ from base's.
    may_accept_later: bool = False  # Any that differ are then timed, so that accepting them needs no second run.
    share: float | None = None  # Of the report's false-alarm rate. If unset, the shards share it equally.
    explain: Explain = "nothing"
    time_limit: float | None = None  # The seconds after which the job is killed. Explaining ends before that.
