"""Finding directives in a description, and telling them from prose and from mistakes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Literal

from abreast.plan.description import Line, spoken_lines
from abreast.plan.spelling import advice, nearest
from abreast.schema.errors import InputError
from abreast.schema.settings.config import ALL, DEFAULT, NAME, Config

Takes = Literal["job", "target", "environment", "glob", "reason", "nothing"]

KEYS: dict[str, Takes] = {
    "ci-exactly": "job",
    "ci-extra": "job",
    "ci-skip": "job",
    "skip-ci": "reason",
    "benchmarks": "target",
    "benchmark-extra": "target",
    "benchmark-models": "glob",
    "run-torchbench": "glob",
    "accept-regression": "glob",
    "accept-change": "glob",
    "runner-env": "environment",
}
MAX_ITEMS = 1000
MAX_LENGTH = 1 << 18  # Four times the 65,536 characters that GitHub states.

_KINDS = {"job": "job, target or preset", "target": "target or preset", "environment": "runner environment"}
_ENTRY = re.compile(
    r"[*_`]{0,3}(?P<key>[A-Za-z][A-Za-z0-9_-]{0,63}?(?: [A-Za-z]{1,12})?)[*_`]{0,3} {0,3}:(?:[*_`]{1,3}(?= |$))?"
)
_GLOB = re.compile(r"[\w*?\[][\w*?\[\]!./=:+@-]{0,255}")


@dataclass(frozen=True)
class Directive:
    key: str  # As in KEYS.
    items: Sequence[str]  # Names are spelt as in the config.
    origin: str


@dataclass
class Reading:
    directives: list[Directive] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)  # Lines that are most likely prose.
    doubtful: list[str] = field(default_factory=list)  # Ignored lines that may have been meant.

    def of(self, *keys: str) -> list[Directive]:
        return [directive for directive in self.directives if directive.key in keys]

    def items(self, key: str) -> list[str]:
        items: list[str] = []
        for directive in self.of(key):
            items += directive.items
        return list(dict.fromkeys(items))


def canonical(key: str) -> str:
    return key.lower().replace("_", "-")


def resolve(word: str, known: Sequence[str], kind: Takes, origin: str) -> str:
    """The name as the config spells it."""
    for name in known:
        if name.lower() == word.lower():
            return name
    raise InputError(f'{origin}: there is no {_KINDS[kind]} "{word[:80]}". {advice(word, known)}')


def read_directives(description: str, config: Config, only: Sequence[str] = ()) -> Reading:
    """With `only`, other keys are passed over, and so are mistakes in them."""
    if len(description) > MAX_LENGTH:
        raise InputError(f"The description is longer than the limit of {MAX_LENGTH} characters. Shorten it.")
    reading = _Reader(config).read(list(spoken_lines(description)), only)
    if sum(len(directive.items) or 1 for directive in reading.directives) > MAX_ITEMS:
        raise InputError(f"The description's directives name more than {MAX_ITEMS} things. Use presets or globs.")
    return reading


class _Reader:
    def __init__(self, config: Config) -> None:
        self.keys: dict[str, Takes] = {}
        for rule in config.rules.values():
            if rule.opt_out:
                self.keys[canonical(rule.opt_out)] = "nothing"
        self.keys |= KEYS
        self.names = {
            "job": config.job_names,
            "target": config.benchmark_names,
            "environment": list(config.runner_envs),
        }
        everything = list(chain.from_iterable(self.names.values()))
        self.known = set(map(str.lower, everything))
        self.is_near: Callable[[str], bool] = cache(lambda word: nearest(word, everything) is not None)
        self.reading = Reading()

    def read(self, lines: list[Line], only: Sequence[str]) -> Reading:
        for at, line in enumerate(lines):
            text = _unwrapped(line.text)
            entry = _ENTRY.match(text)
            if entry and entry[0].count("`") == 1:  # A sentence that begins by quoting a directive.
                continue
            if entry:
                written, value = entry["key"], text[entry.end() :].strip()
            else:
                written, _, value = text.partition(" ")
            key, place = canonical(written), f"line {line.number} of the description"
            if (only and key not in only) or (line.indented and not (entry and key in self.keys)):
                continue
            if line.indented:
                self.reading.doubtful.append(f"Ignored {written} on {place}: indented by four spaces, it is code.")
            elif key in self.keys and (entry or (self.keys[key] == "nothing" and not value)):
                self._take(key, self._whole_value(key, value, lines, at + 1), f"{written} on {place}")
            elif key in self.keys and self._only_known_names(value.lstrip("= ")):
                raise InputError(
                    f'{place.capitalize()}: {written} lacks its colon. Write "{key}: {value.lstrip("= ")}".'
                )
            elif key in self.keys and key != "benchmarks" and not value:
                self.reading.doubtful.append(f"Ignored {written} on {place}: it needs a colon and a value.")
            elif entry:
                self._refuse_a_misspelt_key(written, value, place)
        return self.reading

    def _whole_value(self, key: str, value: str, lines: list[Line], at: int) -> str:
        """The value with the lines that it was wrapped onto."""
        takes, parts = self.keys[key], [value]
        as_bullets = not value and at < len(lines) and lines[at].bullet
        while takes != "nothing" and at < len(lines) and (text := lines[at].text):
            if as_bullets:
                invited = lines[at].bullet
            else:
                invited = not parts[-1] or parts[-1].endswith(",") or text.startswith(",")
            if not invited or not self._continues(takes, text):
                break
            parts.append(text)
            at += 1
        return ",".join(filter(None, parts))

    def _continues(self, takes: Takes, text: str) -> bool:
        if _ENTRY.match(text) and not text.startswith("tag:"):
            return False
        items = _items(text)
        if takes == "reason":
            return any(map(str.isalnum, text))
        first = next(iter(_items(text.replace(" ", ","))), "").lower()
        if self._only_known_names(text) or (takes == "job" and first in self.known - {ALL, DEFAULT}):
            return True
        if len(items) == 1 and items[0].isalpha() and items[0].istitle():  # "Thanks."
            return takes != "glob" and self.is_near(items[0])
        return bool(items) and all(map(_GLOB.fullmatch, items))

    def _take(self, key: str, value: str, origin: str) -> None:
        takes, items = self.keys[key], _items(value)
        if takes == "nothing" or (takes == "reason" and value):
            items = [value] if value else []
        elif not items:
            self._pass_over(f"Ignored {origin}: nothing follows it.", doubtful=key != "benchmarks")
            return
        elif key == "benchmarks" and not self._names_targets(items):
            meant = self._only_known_names(re.sub(r" and |[ ;&+]", ",", value))
            self._pass_over(f"Ignored {origin}: it reads as prose, not as targets between commas.", doubtful=meant)
            return
        elif takes == "glob":
            for item in items:
                if not _GLOB.fullmatch(item):
                    raise InputError(
                        f'{origin}: "{item[:80]}" is not a name or a glob. Give only those, between commas.'
                    )
        elif " " in items[0] and not any(self.is_near(item.split()[0]) for item in items):
            self.reading.doubtful.append(f"Ignored {origin}: it reads as prose, not as a list of names.")
            return
        else:
            items = [self._name(item, takes, origin) for item in dict.fromkeys(items)]
        self.reading.directives.append(Directive(key, items, origin))

    def _pass_over(self, note: str, *, doubtful: bool) -> None:
        if doubtful:
            self.reading.doubtful.append(note)
        else:
            self.reading.ignored.append(note)

    def _name(self, item: str, takes: Takes, origin: str) -> str:
        if " " in item:
            raise InputError(f'{origin}: "{item[:80]}" is not one name. Give only names, between commas.')
        return resolve(item, self.names[takes], takes, origin)

    def _names_targets(self, items: list[str]) -> bool:
        return all(map(NAME.fullmatch, items)) and any(map(self.is_near, items))

    def _only_known_names(self, value: str) -> bool:
        items = _items(value)
        return bool(items) and all(item.lower() in self.known for item in items)

    def _refuse_a_misspelt_key(self, written: str, value: str, place: str) -> None:
        key, items = canonical(written), _items(value)
        meant = nearest(key, self.keys)
        if meant is None:
            mistaken = key.startswith(("ci-", "benchmark-", "benchmarks-")) and self._only_known_names(value)
        elif meant == "benchmarks":
            mistaken = self._names_targets(items)
        elif " " in key:  # "Benchmark models: bert" is a sentence.
            mistaken = self._only_known_names(value) or key == "skip ci"
        else:
            mistaken = self.keys[meant] in ("reason", "nothing") or (bool(items) and all(map(_GLOB.fullmatch, items)))
        if mistaken:
            raise InputError(f'{place.capitalize()}: there is no directive "{written}". {advice(key, self.keys)}')
        if meant:
            is_prose = meant == "benchmarks" or " " in key
            self._pass_over(f'Ignored "{written}" on {place}: it is not the directive {meant}.', doubtful=not is_prose)


def _unwrapped(text: str) -> str:
    """A line that is one code span, or bold from end to end, says what is inside."""
    for mark in ("`", "**"):
        if text.startswith(mark) and text.endswith(mark) and text.count(mark) == 2:
            return text[len(mark) : -len(mark)].strip()
    return text


def _items(value: str) -> list[str]:
    items = (item.strip().rstrip(".").strip("`\"'“”‘’ ").replace("\\_", "_") for item in value.split(","))
    return [item for item in items if item]
