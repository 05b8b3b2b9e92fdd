"""The packages, driver and abreast that a target ran with, and where they changed."""

from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from abreast.schema.history import StoredRun


class _Change(NamedTuple):
    position: int
    name: str
    before: str
    after: str


class Versions:
    def __init__(self) -> None:
        self._latest: dict[tuple[str, str], dict[str, str]] = {}  # By target and hardware.
        self._changes: dict[tuple[str, str], list[_Change]] = defaultdict(list)

    def add(self, position: int, run: StoredRun) -> None:
        if run.error:
            return
        key, (tool, _, version) = (run.target, run.machine.hardware), run.tool.partition(" ")
        now = {tool: version, "the GPU's driver": run.machine.driver, **run.packages}
        before = self._latest.get(key, now)
        self._latest[key] = now
        if before == now:
            return
        for name in {**before, **now}:
            old, new = before.get(name, "none"), now.get(name, "none")
            if old and new and old != new:
                self._changes[key].append(_Change(position, name, old, new))

    def changed(self, target: str, hardware: str, good: int, bad: int) -> list[str]:
        """Such as "torch 2.13.0 → 2.14.1", for each that differs between the two commits."""
        changes = self._changes.get((target, hardware), [])
        start, end = (bisect_right(changes, position, key=lambda change: change.position) for position in (good, bad))
        spans: dict[str, tuple[str, str]] = {}
        for change in changes[start:end]:
            first = spans[change.name][0] if change.name in spans else change.before
            spans[change.name] = first, change.after
        return [f"{name} {old} → {new}" for name, (old, new) in spans.items() if old != new]
