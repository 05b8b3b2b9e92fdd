"""Where a golden or an xfail belongs among a repository's files, and the texts that result."""

import tomllib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from glob import escape
from pathlib import Path
from typing import Any

from abreast.api.benchmark import AnyBenchmark
from abreast.cache import places
from abreast.schema.files import read_text, rewrite
from abreast.schema.settings.config import CONFIG_NAME, Config
from abreast.schema.settings.model import MODEL_NAME
from abreast.suite import layers, toml_edit
from abreast.suite.folders import folders_in
from abreast.suite.layout import FoundModel

Key = tuple[str, ...]
Slot = tuple[str, str, str]  # A model, a case and a target: the most that a file can tell apart.


@dataclass(frozen=True)
class Place:
    file: Path
    table: Key


@dataclass
class Update:
    changes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # What was left alone, and why.
    texts: dict[Path, str] = field(default_factory=dict)  # The files that change.

    def write(self) -> None:
        for file, text in self.texts.items():
            rewrite(file, text)


def _described(value: Any) -> str:
    return f"at {value['stage']}: {value['reason']}" if isinstance(value, dict) else str(value).lower()


class Editor:
    def __init__(self, root: Path, config: Config, slots: dict[Slot, AnyBenchmark], native: Collection[str]) -> None:
        self.update = Update()
        self._root, self._slots, self._native = root, slots, native
        self._own: set[Path] = set()
        for suite in config.suites:
            if isinstance(suite, str) and (root / suite).is_dir():
                self._own.update(folder for _, folder in folders_in(root / suite))
        self._tables: dict[Path, Any] = {}

    def grant(self, key: Key, wanted: dict[Slot, Any]) -> None:
        """A value changes where it stands if all that it governs agree. Else each gets one of its own."""
        governed: dict[Place | None, list[Slot]] = defaultdict(list)
        for slot, benchmark in self._slots.items():
            if benchmark.engine.compiles or key[-1] in ("xfail", "latency"):
                governed[next(reversed(self._setting(slot, key)), None)].append(slot)
        for place, slots in governed.items():
            present = self._value(place, key) if place else None
            moving = [slot for slot in slots if slot in wanted and wanted[slot] != present]
            if place and self._is_ours(place) and moving == slots and all(wanted[s] == wanted[slots[0]] for s in slots):
                self._set(place, key, wanted[slots[0]], slots)
                continue
            for slot in moving:
                self._set(self._place_of_its_own(slot, place), key, wanted[slot], [slot])
                if place and self._setting(slot, key)[-1] == place != self._place_of_its_own(slot, place):
                    later = ".".join(place.table)
                    self.update.notes.append(f"{'/'.join(slot)}: [{later}] comes later and still wins. Move it up.")

    def grant_natively(
        self, found: FoundModel, variants: Mapping[Slot, Sequence[AnyBenchmark]], key: Key, wanted: Mapping[Slot, Any]
    ) -> list[Slot]:
        """In the engine's own files, where all that a value governs agree. Gives the slots that now have their wish."""

        def edit(benchmark: AnyBenchmark, value: Any) -> tuple[Path, str] | None:
            layout = benchmark.engine.layout()
            return layout.rewritten(found, benchmark, key, value, self._text) if layout else None

        def edits(slot: Slot, value: Any) -> set[tuple[Path, str] | None]:
            return {edit(benchmark, value) for benchmark in variants[slot]}

        granted = []
        for slot in variants.keys() & wanted.keys():
            own = edits(slot, wanted[slot])
            if self._setting(slot, key) or not all(made and self._holds(made[0]) for made in own):
                continue
            sharing = [other for other in variants if edits(other, wanted[slot]) & own]
            if all(other in wanted and edits(other, wanted[other]) & own for other in sharing):
                granted.append(slot)
        for slot in sorted(granted):
            for benchmark in variants[slot]:
                made = edit(benchmark, wanted[slot])
                if made and made[1] != self._text(made[0]):
                    self.update.texts[made[0]] = made[1]
                    self._tell([slot], key, "removed" if wanted[slot] is False else _described(wanted[slot]), made[0])
        return granted

    def _holds(self, file: Path) -> bool:
        return file.is_relative_to(self._root) and not file.is_relative_to(places.root())

    def _tell(self, slots: Sequence[Slot], key: Key, change: str, file: Path) -> None:
        self.update.changes += [
            f"{'/'.join(slot)}: {key[-1]} {change} ({file.relative_to(self._root)})" for slot in slots
        ]

    def _set(self, place: Place, key: Key, value: Any, slots: Sequence[Slot]) -> None:
        text = self._text(place.file)
        others = []
        for slot in slots:
            others += [other for other in self._setting(slot, key) if other != place]
        is_implied = any(slot[0] in self._native for slot in slots) and not self._value(place, key)
        if value is False and not is_implied and not any(self._value(other, key) for other in others):
            text, change = toml_edit.without(text, (*place.table, *key)), "removed"
        else:
            text, change = toml_edit.with_value(text, place.table, key, value), _described(value)
        self.update.texts[place.file], self._tables[place.file] = text, tomllib.loads(text)
        self._tell(slots, key, change, place.file)

    def _setting(self, slot: Slot, key: Key) -> list[Place]:
        """The places that set the key for this benchmark, weakest first."""
        benchmark = self._slots[slot]
        tables = []
        chip = benchmark.options.chip
        for condition in layers.conditions(benchmark.engine.name, benchmark.device, chip, benchmark.target):
            tables += [condition, (*condition, "cases", benchmark.case)]
        found = [Place(benchmark.folder / MODEL_NAME, table) for table in tables]
        config = self._root / CONFIG_NAME
        for glob in self._value(Place(config, ()), ("models",)) or {}:
            if fnmatchcase(benchmark.model, glob):
                found += [Place(config, ("models", glob, *table)) for table in tables]
        return [place for place in found if self._value(place, key) is not None]

    def _place_of_its_own(self, slot: Slot, over: Place | None) -> Place:
        """Beside the model, unless that lives elsewhere, has two names, or abreast.toml would overrule it."""
        benchmark = self._slots[slot]
        has_cases = benchmark.case != "default" or any(
            other[0] == benchmark.model and other[1] != benchmark.case for other in self._slots
        )
        table: tuple[str, ...] = ("on", "target", benchmark.target)
        if has_cases:
            table += ("cases", benchmark.case)
        beside, config = Place(benchmark.folder / MODEL_NAME, table), self._root / CONFIG_NAME
        shares_its_file = any(
            other.folder == benchmark.folder and other.model != benchmark.model for other in self._slots.values()
        )
        if self._is_ours(beside) and not shares_its_file and not (over and over.file == config):
            return beside
        return Place(config, ("models", escape(benchmark.model), *table))

    def _is_ours(self, place: Place) -> bool:
        if not place.file.is_file() or not place.file.is_relative_to(self._root):
            return False
        return place.file.name == CONFIG_NAME or place.file.parent in self._own

    def _value(self, place: Place, key: Key) -> Any:
        if place.file not in self._tables:
            self._tables[place.file] = tomllib.loads(self._text(place.file))
        return toml_edit.value_at(self._tables[place.file], (*place.table, *key))

    def _text(self, file: Path) -> str:
        return self.update.texts.get(file) or (read_text(file) if file.is_file() else "")
