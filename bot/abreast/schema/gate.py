"""The `[gate]` table of `abreast.toml`: what fails the check."""

from typing import Literal, get_args

from abreast.schema.records import Settings

Cause = Literal["plan", "failure", "xpass", "missing", "golden", "regression", "shared-failure", "inconclusive"]

DEFAULT_CAUSES: list[Cause] = [cause for cause in get_args(Cause) if cause not in ("shared-failure", "inconclusive")]


class GatePolicy(Settings):
    fail_on: list[Cause] = DEFAULT_CAUSES
