"""The `[gate]` table of `abreast.toml`: what fails the check."""

from typing import Literal

from abreast.schema.records import Settings

Cause = Literal[
    "plan", "missing", "failure", "xpass", "golden", "regression", "shared-failure", "inconclusive", "removed"
]


class GatePolicy(Settings):
    fail_on: list[Cause] = ["plan", "missing", "failure", "xpass", "golden", "regression"]
