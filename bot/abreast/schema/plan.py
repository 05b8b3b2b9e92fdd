"""`plan.json`: what runs for one event, where, and why."""

from pathlib import Path
from typing import Literal

from abreast.schema.files import read_json
from abreast.schema.gate import GatePolicy
from abreast.schema.records import Mode, Record, parse


class Leg(Record):
    """One matrix job. Its results are the file with the same target, mode and shard."""

    id: str
    target: str
    runs_on: list[str]
    mode: Mode
    shard: str = "1/1"
    models: list[str] = []  # Globs that narrow the target's models.
    required: bool = True


class Matrix(Record):
    include: list[Leg] = []


class Plan(Record):
    format: Literal[1] = 1
    jobs: list[str] = []
    benchmarks: list[str] = []
    matrix: Matrix = Matrix()
    reused: list[Leg] = []  # Legs whose results an earlier run already has.
    accepted: list[str] = []  # Globs of the regressions that are intended.
    gate: GatePolicy = GatePolicy()
    aliases: dict[str, str] = {}
    head: str | None = None
    base: str | None = None
    notes: list[str] = []
    error: str | None = None  # Why planning failed.

    @property
    def legs(self) -> list[Leg]:
        """Every leg whose results the report needs."""
        return [*self.matrix.include, *self.reused]


def read_plan(path: Path) -> Plan:
    return parse(Plan, read_json(path), path)
