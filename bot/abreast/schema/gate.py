"""The gate: the `[gate]` table of `abreast.toml`, and the entries of its ledger."""

from typing import Literal

from abreast.schema.records import Record, Settings

Cause = Literal[
    "plan",
    "missing",
    "failure",
    "xpass",
    "golden",
    "regression",
    "removed",
    "shared-failure",
    "inconclusive",
]
Subject = Literal["plan", "request", "job", "target", "glob", "kernel", "benchmark"]
Claim = Literal["ran", "compiles", "correct", "not-slower", "within-golden", "kept", "not-reduced"]
Status = Literal["refuted", "unproven", "pending", "waived", "proven"]

ACCEPT_REGRESSION = "accept-regression"
ACCEPT_CHANGE = "accept-change"
ACCEPTANCES = (ACCEPT_REGRESSION, ACCEPT_CHANGE)
"""Each is a directive, and the label with which a maintainer agrees to it."""


class GatePolicy(Settings):
    fail_on: list[Cause] = ["plan", "missing", "failure", "xpass", "golden", "regression", "removed"]


class Obligation(Record):
    """One thing that must hold for the check to pass. It is unproven until evidence says otherwise."""

    kind: Subject
    subject: str
    claim: Claim
    metric: str | None = None
    target: str | None = None
    status: Status = "unproven"
    why: str = "there is no evidence"
    by: str | None = None  # Who waived it, or for whom it waits.
    causes: list[Cause] = ["missing"]  # The words of `fail-on` under which it blocks.
    size: float | None = None  # The change from base, or the excess over the golden, as a fraction.
    accepted_with: str | None = None  # The directive that can waive it.

    @property
    def blocks(self) -> bool:
        return self.status not in ("proven", "waived")

    @property
    def name(self) -> str:
        """The subject, with its metric and size."""
        if self.kind == "glob":
            return f'"{self.subject}"' + (f" in the models of {self.target}" if self.target else "")
        if self.kind in ("kernel", "target"):
            return f"the {self.kind} {self.subject}"
        if self.metric and self.size is not None:
            return f"{self.subject} ({self.metric} {self.size:+,.1%})"
        if self.metric:
            return f"{self.subject} ({self.metric})"
        return self.subject
