"""Explaining a job's worst findings, once its results are whole."""

import json
import re
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Protocol, TypeVar

from abreast import terminal
from abreast.compare.judge import judge
from abreast.explain import profiles, traces
from abreast.run import driver, folders, output_check
from abreast.run.comparison import Comparison
from abreast.run.explaining import cuts, modules, profiling
from abreast.run.explaining.budget import Deadline, OutOfTime
from abreast.run.measuring import PHASES
from abreast.run.request import RunRequest
from abreast.run.trial import Trial
from abreast.schema.explanations import Divergence, Explanation, Profile
from abreast.schema.files import write_atomic
from abreast.schema.report import LATENCIES, OUTPUTS, Row
from abreast.schema.results import Results
from abreast.schema.settings.config import Target
from abreast.timing import locks

T = TypeVar("T")

MOST_OF_A_KIND = 3  # As many as the comment shows.
_LONGEST_PROBLEM = 300
_USABLE_TIME = 0.9
_FOLDERS = re.compile(r"(?<![\w.])/(?:[^/\s]+/)+")  # Those of the runner mean nothing to a reader.


class Job(Protocol):
    request: RunRequest
    target: Target

    @property
    def comparisons(self) -> Sequence[Comparison]: ...

    def base_of(self, comparison: Comparison) -> Trial | None: ...


def with_explanations(results: Results, job: Job) -> Iterator[Results]:
    """The results again after each explanation."""
    if job.request.explain == "nothing" or not job.target.explain_budget:
        return
    by_id = {one.id: one for one in job.comparisons if one.head.outputs and one.head.outputs.calls}
    rows = [row for row in judge([results]).rows if row.benchmark in by_id]
    deadline = Deadline(_seconds(job, results))
    for row in chosen(rows, everything=job.request.explain == "all"):
        with terminal.activity(f"Explaining {row.benchmark}"):
            explanation = _Explainer(job, by_id[row.benchmark], row, deadline).explanation()
        for problem in explanation.problems:
            terminal.log(f"{row.benchmark}: it could not be fully explained. {problem}")
        benchmarks = [
            result.model_copy(update={"explanation": explanation}) if result.id == row.benchmark else result
            for result in results.benchmarks
        ]
        results = results.model_copy(update={"benchmarks": benchmarks})
        yield results


def _seconds(job: Job, results: Results) -> float:
    if job.request.time_limit is None or results.started is None:
        return job.target.explain_budget
    spent = (datetime.now(UTC) - results.started).total_seconds()
    return min(job.target.explain_budget, job.request.time_limit * _USABLE_TIME - spent)


def chosen(rows: Sequence[Row], everything: bool) -> list[Row]:
    """One row for each benchmark. Wrong outputs and slowdowns take turns, so that neither uses up the budget."""
    outputs = [row for row in rows if row.metric == OUTPUTS]
    wrong = sorted((row for row in outputs if _is_wrong(row)), key=lambda row: row.benchmark)
    latencies = sorted((row for row in rows if row.metric in LATENCIES), key=lambda row: -(row.change or 0))
    slower = [row for row in latencies if row.is_worse]
    if everything:
        changed = [row for row in outputs if row.outputs == "changed"]
        found = [*wrong, *slower, *changed, *latencies, *(row for row in outputs if row.verdict == "passed")]
    else:
        new = [row for row in wrong if "shared-failure" not in row.causes]
        slower.sort(key=lambda row: row.accepted)
        found = [row for at in range(MOST_OF_A_KIND) for row in (*new[at : at + 1], *slower[at : at + 1])]
    first: dict[str, Row] = {}
    for row in found:
        first.setdefault(row.benchmark, row)
    return list(first.values())


def _is_wrong(row: Row) -> bool:
    return row.verdict == "failed" and row.stage == "check" and "missing" not in row.causes


class _Explainer:
    def __init__(self, job: Job, comparison: Comparison, row: Row, deadline: Deadline) -> None:
        self.job, self.comparison, self.row, self.deadline = job, comparison, row, deadline
        self._problems: list[str] = []
        self._home = folders.folder_of(comparison.id, job.request.out)
        base = self.comparison.working_base
        self._base = base if base and base.outputs and not self.comparison.incomparable else None

    def explanation(self) -> Explanation:
        began, profile, divergence = time.monotonic(), None, None
        self._try(self._keep_folders)
        if _is_wrong(self.row) or self.row.outputs == "changed":
            divergence = self._try(self._divergence)
        else:
            profile = self._try(self._profile)
        return Explanation(
            profile=profile,
            divergence=divergence,
            folder=str(self._home.relative_to(self.job.request.out.parent)) if self._home.exists() else None,
            problems=self._problems,
            seconds=round(time.monotonic() - began, 1),
        )

    def _try(self, work: Callable[[], T]) -> T | None:
        try:
            self.deadline.check()
            return work()
        except Exception as error:  # noqa: BLE001 - It goes into the report. The verdicts must get there all the same.
            problem = str(OutOfTime() if self.deadline.left <= 0 else error) or type(error).__name__
            problem = _FOLDERS.sub("", problem.partition("\n")[0])[:_LONGEST_PROBLEM]
            if problem not in self._problems:
                self._problems.append(problem)
            return None

    def _keep_folders(self) -> None:
        """A side that has failed has its own already."""
        for trial in (self._base, self.comparison.head):
            if trial and trial.ok and not (self._home / trial.side.name).exists():
                folders.keep(trial, self._home / trial.side.name)

    def _profile(self) -> Profile | None:
        trials = [trial for trial in (self._base, self.comparison.head) if trial]
        phase = None
        if self.comparison.head.benchmark.options.generates:
            phase = PHASES.get(self.row.metric, "decode")
        sides = profiling.profiles_of(trials, phase, self.deadline)
        if sides is None:
            return None
        for trial, processes in zip(trials, sides, strict=True):
            trace = traces.trace_of(trial.side.name, processes)
            write_atomic(self._home / trial.side.name / "trace.json", json.dumps(trace))
        if self._base is None:
            return profiles.alone(sides[0])
        return profiles.compared(sides[0], sides[1], self.row.change, self.row.is_worse)

    def _divergence(self) -> Divergence | None:
        head, call = self.comparison.head, output_check.failed_call(self.comparison.head)
        if call is None:
            return None
        base, generates = self._base, head.benchmark.options.generates
        if generates and not modules.differs_from_base(head):  # Its steps have no counterparts in the reference's pass.
            return None
        if self.comparison.base is None and (begun := self.job.base_of(self.comparison)):
            # Validating has compared only the sides' references.
            base = driver.advance(self.deadline.bound(begun), "fetch")
        benchmarks = [trial.benchmark for trial in (head, base) if trial]
        with locks.reserve(0, locks.devices_of(*benchmarks)):
            found = modules.first_wrong(head, base, call.inputs, self.deadline)
            if found is None and not generates:
                found = cuts.first_wrong(head, self._base, call.inputs, self.deadline, self._home / "piece")
        if found is None:
            self._problems.append("In one call, no value inside it was seen to leave a reference's or base's.")
        return found
