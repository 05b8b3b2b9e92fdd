"""`abreast bisect`, from two refs to the commits to blame."""

import glob
import math
from collections.abc import Sequence
from dataclasses import dataclass

from abreast import terminal
from abreast.bisect.search import ATTEMPTS, Culprit, Gap, Search, Untestable
from abreast.bisect.symptom import Symptom, gap_in, is_unsure, symptom_in, why_nothing_to_find
from abreast.bisect.trials import Trials
from abreast.git import Repository
from abreast.history.commits import Commit, line_to, shallow_hint
from abreast.schema.errors import InputError
from abreast.schema.report import OUTPUTS


@dataclass(frozen=True)
class Question:
    good: str
    bad: str
    target: str
    model: str
    metric: str | None = None
    settings: Sequence[str] = ()


@dataclass(frozen=True)
class Answer:
    commits: list[Commit]  # From good to bad.
    symptom: Symptom
    whole: Gap
    culprits: list[Culprit]
    untestable: dict[int, str]


def bisect(repository: Repository, question: Question) -> Answer:
    commits = _line(repository, question)
    good, bad = commits[0].id, commits[-1].id
    trials = Trials.resume(repository, question.target, question.settings, [good, bad, question.model, question.metric])
    for attempt in range(ATTEMPTS):
        ends = trials.run(good, bad, [question.model], "measure", attempt)
        symptom = symptom_in(ends, question.metric)
        if symptom or not is_unsure(ends, question.metric):
            break
    whole = gap_in(ends, symptom) if symptom else None
    if symptom is None or not isinstance(whole, Gap):
        trials.forget()
        raise why_nothing_to_find(ends, question.metric)
    steps = math.ceil(math.log2(len(commits) - 1))
    terminal.log(f"{symptom.benchmark}: {whole.text}. Halving {len(commits) - 1} commits takes about {steps} runs.")

    search = Search(_Comparer(trials, commits, symptom, whole))
    culprits = search.culprits(0, len(commits) - 1, whole)
    trials.forget()
    return Answer(commits, symptom, whole, culprits, search.untestable)


def _line(repository: Repository, question: Question) -> list[Commit]:
    """Good, then bad's first parents since. A merge stands for its whole branch."""
    good, bad = repository.resolve(question.good), repository.resolve(question.bad)
    if good == bad:
        raise InputError(f"--good and --bad are both {good[:7]}. Give an earlier commit as --good.")
    if repository.ask("merge-base", "--is-ancestor", good, bad) is None:
        fix = f"Give the earlier commit as --good.{shallow_hint(repository)}"
        raise InputError(f'--good "{question.good}" is not an ancestor of --bad "{question.bad}". {fix}')
    return [*line_to(repository, good, "--max-count=1"), *line_to(repository, bad, f"^{good}")]


@dataclass(frozen=True)
class _Comparer:
    trials: Trials
    commits: list[Commit]
    symptom: Symptom
    whole: Gap

    def __call__(self, before: int, after: int, attempt: int) -> Gap | Untestable:
        if self.symptom.metric != OUTPUTS:
            return self._measured(before, after, attempt)
        # An output is right or wrong by itself, so each commit is checked once, against the good end.
        earlier, later = self._state(before), self._state(after)
        if isinstance(earlier, Gap) and isinstance(later, Gap) and earlier.call == "worse":
            return Gap("same", later.size - earlier.size, later.least, later.text)
        return later

    def _state(self, position: int) -> Gap | Untestable:
        if position == 0:
            return Gap("same", 0, self.whole.least, "passes")
        return self.whole if position == len(self.commits) - 1 else self._measured(0, position, 0)

    def _measured(self, before: int, after: int, attempt: int) -> Gap | Untestable:
        symptom, head = self.symptom, self.commits[after].id
        base = None if symptom.mode == "validate" else self.commits[before].id
        results = self.trials.run(base, head, [glob.escape(symptom.benchmark)], symptom.mode, attempt)
        gap = gap_in(results, symptom)
        terminal.log(f"{head[:7]}: {gap.text if isinstance(gap, Gap) else f'stepped over, because {gap.reason}'}")
        return gap
