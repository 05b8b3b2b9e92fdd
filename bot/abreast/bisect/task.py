"""`abreast bisect`, from two refs to the commits to blame."""

import glob
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from abreast import terminal
from abreast.bisect.search import ATTEMPTS, Culprit, Gap, Search, Untestable
from abreast.bisect.symptom import Symptom, gap_in, is_unsure, symptom_in, why_nothing_to_find
from abreast.bisect.trials import Trials
from abreast.compare.entries import is_selected
from abreast.compare.judge import judge
from abreast.git import Repository
from abreast.history.commits import Commit, first_parents, shallow_hint
from abreast.schema.errors import AbreastError, InputError
from abreast.schema.report import LATENCIES, OUTPUTS, Row
from abreast.schema.results import Results

_MOST_EXPLAINED = 3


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
    total: Gap
    culprits: list[Culprit]
    untestable: dict[int, str]
    causes: dict[int, Row] = field(default_factory=dict)  # By the position of a culprit's last commit.


def bisect(repository: Repository, question: Question) -> Answer:
    commits = _commits_between(repository, question)
    good, bad = commits[0].id, commits[-1].id
    trials = Trials.resume(repository, question.target, question.settings, [good, bad, question.model, question.metric])
    for attempt in range(ATTEMPTS):
        ends = _measure_ends(trials, good, bad, question.model, attempt)
        symptom = symptom_in(ends, question.metric)
        if symptom or not is_unsure(ends, question.metric):
            break
    total = gap_in(ends, symptom) if symptom else None
    if symptom is None or not isinstance(total, Gap):
        trials.delete_saved()
        raise why_nothing_to_find(ends, question.metric)
    steps = math.ceil(math.log2(len(commits) - 1))
    terminal.log(f"{symptom.benchmark}: {total.text}. Halving {len(commits) - 1} commits takes about {steps} runs.")

    search = Search(_Comparer(trials, commits, symptom, total))
    culprits = search.culprits(0, len(commits) - 1, total)
    causes = {}
    if trials.explains and _can_be_explained(symptom, ends):
        for culprit in culprits[:_MOST_EXPLAINED]:
            if row := _explained(trials, commits[culprit.before].id, commits[culprit.after].id, symptom):
                causes[culprit.after] = row
    trials.delete_saved()
    return Answer(commits, symptom, total, culprits, search.untestable, causes)


def _explained(trials: Trials, before: str, after: str, symptom: Symptom) -> Row | None:
    terminal.log(f"The change lies in {before[:7]}..{after[:7]}. Looking for its cause.")
    try:
        results = trials.explained(before, after, glob.escape(symptom.benchmark))
    except (AbreastError, OSError) as error:  # The culprit stands without it.
        terminal.log(f"Its cause could not be found: {error}")
        return None
    return next((row for row in judge([results]).rows if row.explanation), None)


def _can_be_explained(symptom: Symptom, ends: Results) -> bool:
    """A team's own driver shows nothing of its inside, and neither does a model that does not run."""
    head = next(result.head for result in ends.benchmarks if result.id == symptom.benchmark)
    is_a_driver = symptom.driver is not None or head is None or "command" in head.options
    return not is_a_driver and symptom.metric in (*LATENCIES, OUTPUTS) and symptom.stage in (None, "check")


def _measure_ends(trials: Trials, good: str, bad: str, wanted: str, attempt: int) -> Results:
    """A name in a driver's results selects nothing, as only running shows it. Its driver then runs in its place."""
    ends = trials.run(good, bad, [wanted], "measure", attempt)
    model, _, rest = wanted.partition("/")
    if ends.benchmarks or ends.head.error or not rest:
        return ends
    case = rest.partition(":")[0]
    drivers = trials.run(good, bad, [f"{model}/default/*", f"{model}/{case}/*"], "measure", attempt)
    named = [result for result in drivers.benchmarks if is_selected(result, [wanted])]
    if not named:
        return ends
    return drivers.model_copy(update={"benchmarks": named})


def _commits_between(repository: Repository, question: Question) -> list[Commit]:
    """Good, then bad's first-parent ancestors since. A merge stands for its whole branch."""
    good, bad = repository.resolve(question.good), repository.resolve(question.bad)
    if good == bad:
        raise InputError(f"--good and --bad are both {good[:7]}. Give an earlier commit as --good.")
    if repository.ask("merge-base", "--is-ancestor", good, bad) is None:
        fix = f"Give the earlier commit as --good.{shallow_hint(repository)}"
        raise InputError(f'--good "{question.good}" is not an ancestor of --bad "{question.bad}". {fix}')
    return [*first_parents(repository, good, "--max-count=1"), *first_parents(repository, bad, f"^{good}")]


@dataclass(frozen=True)
class _Comparer:
    trials: Trials
    commits: list[Commit]
    symptom: Symptom
    total: Gap

    def __call__(self, before: int, after: int, attempt: int) -> Gap | Untestable:
        if self.symptom.metric != OUTPUTS:
            return self._measure(before, after, attempt)
        # An output is right or wrong by itself, so each commit is checked once, against the good end.
        earlier, later = self._against_good(before), self._against_good(after)
        if isinstance(earlier, Gap) and isinstance(later, Gap) and earlier.verdict == "worse":
            return Gap("same", later.size - earlier.size, later.min_effect, later.text)
        return later

    def _against_good(self, position: int) -> Gap | Untestable:
        if position == 0:
            return Gap("same", 0, self.total.min_effect, "passes")
        if position == len(self.commits) - 1:
            return self.total
        return self._measure(0, position, 0)

    def _measure(self, before: int, after: int, attempt: int) -> Gap | Untestable:
        symptom, head = self.symptom, self.commits[after].id
        base = None if symptom.mode == "validate" else self.commits[before].id
        to_run = glob.escape(symptom.driver or symptom.benchmark)
        results = self.trials.run(base, head, [to_run], symptom.mode, attempt)
        gap = gap_in(results, symptom)
        if isinstance(gap, Untestable):
            terminal.log(f"{head[:7]}: stepped over, because {gap.reason}")
        else:
            terminal.log(f"{head[:7]}: {gap.text}")
        return gap
