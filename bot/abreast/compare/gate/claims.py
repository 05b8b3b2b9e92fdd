"""What is owed, and the ways in which it can be settled."""

from dataclasses import dataclass
from typing import Any

from abreast.schema.gate import Cause, Claim, Obligation, Subject


@dataclass(frozen=True)
class Owed:
    """An obligation before its evidence is looked at."""

    kind: Subject
    subject: str
    claim: Claim
    target: str | None = None
    metric: str | None = None

    def proven(self, why: str, size: float | None = None) -> Obligation:
        return self._settled(status="proven", why=why, causes=[], size=size)

    def refuted(self, why: str, *causes: Cause, **fields: Any) -> Obligation:
        return self._settled(status="refuted", why=why, causes=list(causes), **fields)

    def unproven(self, why: str, *causes: Cause, **fields: Any) -> Obligation:
        return self._settled(why=why, causes=list(causes or ["missing"]), **fields)

    def pending(self, on: str, why: str, *causes: Cause) -> Obligation:
        return self._settled(status="pending", by=on, why=why, causes=list(causes))

    def waived(self, by: str, why: str) -> Obligation:
        return self._settled(status="waived", by=by, why=why, causes=[])

    def _settled(self, **fields: Any) -> Obligation:
        return Obligation(**vars(self), **fields)
