"""What a comment such as `/abreast run cpu` asks for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from abreast.plan import demands, description
from abreast.plan.demands import Demand
from abreast.plan.directives import resolve
from abreast.plan.spelling import advice
from abreast.schema.errors import InputError
from abreast.schema.names import any_fits
from abreast.schema.plan import Command, Leg
from abreast.schema.settings.config import Config

USAGE = {
    "run": ("TARGETS [MODELS]", "Times these, and keeps the results so far."),
    "rerun": ("[GLOB]", "Measures again. Every attempt counts as evidence."),
    "accept": ("GLOB [reason]", "Accepts these regressions and changes, and judges again."),
    "explain": ("GLOB", "Adds the cause for these rows."),
    "bisect": ("[GOOD BAD [TARGET [MODEL]]]", "Finds the commit behind a regression's issue, or between two commits."),
    "help": ("", "Lists the commands, targets and presets."),
}

_LINE = re.compile(r"/abreast(?:\s+(.+))?", re.IGNORECASE)
_LONGEST_LINE = 500


@dataclass(frozen=True)
class Words:
    verb: str
    arguments: Sequence[str]

    def misused(self) -> InputError:
        return InputError(f"Write it as /abreast {self.verb} {USAGE[self.verb][0]}".rstrip())


def find(comment: str) -> str | None:
    """What follows `/abreast` on the first line that begins so, outside quotations and code blocks."""
    for line in description.spoken_lines(comment):
        if not line.indented and (found := _LINE.fullmatch(line.text)):
            return found[1] or "help"
    return None


def words_of(text: str) -> Words:
    if len(text) > _LONGEST_LINE:
        raise InputError(f"A command has at most {_LONGEST_LINE} characters. Use a glob.")
    verb, *arguments = text.split()
    if verb.lower() not in USAGE:
        raise InputError(f'There is no command "{verb[:40]}". {advice(verb, USAGE)}')
    return Words(verb.lower(), arguments)


def command_of(words: Words, config: Config, comment: int, by: str, head: str) -> Command:
    """For a verb that changes the plan of a pull request."""
    lists = _lists(words.arguments)
    facts = {"comment": comment, "by": by, "head": head, "verb": words.verb}
    if words.verb == "run" and 1 <= len(lists) <= 2:
        names = [resolve(word, config.benchmark_names, "target", "/abreast run") for word in lists[0]]
        list(demands.for_benchmarks(names, "/abreast run", config))  # A preset may stand for no target.
        return Command.model_validate(facts | {"targets": names, "globs": lists[1] if lists[1:] else []})
    if words.verb == "accept" and lists:
        used = next(count for count in range(len(words.arguments), 0, -1) if len(_lists(words.arguments[:count])) < 2)
        return Command.model_validate(facts | {"globs": lists[0], "reason": " ".join(words.arguments[used:])})
    if (words.verb == "rerun" and len(lists) <= 1) or (words.verb == "explain" and len(lists) == 1):
        return Command.model_validate(facts | {"globs": lists[0] if lists else []})
    raise words.misused()


def _lists(arguments: Sequence[str]) -> list[list[str]]:
    """Commas join words into one list, with or without spaces. Markdown makes people put a glob in backticks."""
    joined = re.sub(r"\s*,\s*", ",", " ".join(arguments)).split()
    lists = [[item.strip("`\"'").replace("\\*", "*") for item in word.split(",")] for word in joined]
    return [list(filter(None, items)) for items in lists if any(items)]


def demands_of(commands: Sequence[Command], config: Config) -> list[Demand]:
    found = []
    for command in commands:
        known = [name for name in command.targets if name in config.benchmark_names]
        for demand in demands.for_benchmarks(known, f"{command.by}'s /abreast run", config, automatic=True):
            found.append(Demand(demand.name, demand.reason, demand.force, demand.mode, command.globs))
    return found


def repeats_of(commands: Sequence[Command], legs: Sequence[Leg]) -> list[Leg]:
    """The matrix jobs that `rerun` and `explain` add."""
    found = []
    again = [command for command in commands if command.verb in ("rerun", "explain")]
    for number, command in enumerate(again, 2):
        for leg in legs:
            models = _models_to_repeat(command.globs, leg, legs)
            if models is not None:
                facts = {"id": f"{leg.id} attempt {number}", "models": models, "repeats": leg.id}
                found.append(leg.model_copy(update=facts | {"explains": command.verb == "explain"}))
    return found


def _models_to_repeat(globs: Sequence[str], leg: Leg, legs: Sequence[Leg]) -> list[str] | None:
    """None if no glob is for this target. One that names a target, alone or in an id, is for that target only."""
    if not globs or any_fits(globs, leg.target):
        return leg.models
    models = []
    for glob in globs:
        parts = glob.split("/")
        names_a_target = any(any_fits([glob], other.target) for other in legs)
        if not names_a_target and any_fits(parts[2:3] or ["*"], leg.target):
            models.append(glob)
    return models or None
