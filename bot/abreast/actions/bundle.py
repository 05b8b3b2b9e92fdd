"""The artifacts that the workflow's jobs hand to one another, and reading them without trusting them.

`abreast-plan-N` and `abreast-jobs-N` hold `plan.json`, `abreast-results-KEY-N` holds `results.json`, and
`abreast-report-N` holds `plan.json` and `results/*.json`. N is the run's attempt.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from abreast.github import archives, runs
from abreast.github.client import Client
from abreast.github.payloads import WorkflowArtifact
from abreast.schema.errors import InputError
from abreast.schema.files import MAX_JSON_BYTES, decode, parse_json, write_record
from abreast.schema.plan import Plan
from abreast.schema.records import R, parse
from abreast.schema.results import Results

PLAN = "abreast-plan"  # From the workflow that benchmarks.
CONTINUED = "abreast-plan-continued"  # In its place, where a command has started the attempt.
JOBS = "abreast-jobs"  # From the workflow that only plans.
RESULTS = "abreast-results-"
REPORT = "abreast-report"

_NAME = re.compile(r"(abreast-.+)-(\d{1,4})")
_BUNDLED_RESULTS = re.compile(r"results/[^/]+\.json")


@dataclass(frozen=True)
class Bundle:
    """All that a report is made from."""

    plan: Plan
    results: Sequence[Results]

    def write(self, folder: Path) -> None:
        write_record(folder / "plan.json", self.plan)
        (folder / "results").mkdir(exist_ok=True)
        for number, results in enumerate(self.results):
            write_record(folder / "results" / f"{number:03}.json", results)


def current(artifacts: Iterable[WorkflowArtifact]) -> dict[str, WorkflowArtifact]:
    """One run's artifacts by their names less the attempt. Planning anew makes all earlier results void."""
    named = _by_attempt(artifacts)
    planned = max((attempt for attempt, name, _ in named if name == PLAN), default=0)
    valid = [(name, artifact) for attempt, name, artifact in named if attempt >= planned or name == JOBS]
    return {PLAN if name == CONTINUED else name: artifact for name, artifact in valid}


def results_of_any_attempt(artifacts: Iterable[WorkflowArtifact]) -> dict[str, WorkflowArtifact]:
    """The newest for each key, void or not: a finding stands until other results have come."""
    return stored_results({name: artifact for _, name, artifact in _by_attempt(artifacts)})


def stored_results(artifacts: dict[str, WorkflowArtifact]) -> dict[str, WorkflowArtifact]:
    """By their legs' keys."""
    return {name.removeprefix(RESULTS): each for name, each in artifacts.items() if name.startswith(RESULTS)}


def fetch_plan(client: Client, artifact: WorkflowArtifact) -> Plan:
    with archives.open_artifact(client, artifact, MAX_JSON_BYTES) as archive:
        return _read(Plan, archive, _member(archive, "plan.json"))


def fetch_results(client: Client, artifact: WorkflowArtifact) -> Results:
    with archives.open_artifact(client, artifact, MAX_JSON_BYTES) as archive:
        return _read(Results, archive, _member(archive, "results.json"))


def fetch_bundle(client: Client, run: int) -> Bundle | None:
    """What the run's gate judged, if it got that far."""
    artifact = current(runs.artifacts(client, run)).get(REPORT)
    if artifact is None:
        return None
    with archives.open_artifact(client, artifact, MAX_JSON_BYTES) as archive:
        members = [each for each in archive.infolist() if _BUNDLED_RESULTS.fullmatch(each.filename)]
        plan = _read(Plan, archive, _member(archive, "plan.json"))
        return Bundle(plan, [_read(Results, archive, each) for each in members])


def _by_attempt(artifacts: Iterable[WorkflowArtifact]) -> list[tuple[int, str, WorkflowArtifact]]:
    named = []
    for artifact in artifacts:
        if found := _NAME.fullmatch(artifact.name):
            named.append((int(found[2]), found[1], artifact))
    return sorted(named, key=lambda entry: entry[0])


def _member(archive: ZipFile, name: str) -> ZipInfo:
    if name not in archive.namelist():
        raise InputError(f"it lacks {name}. Run its job again.")
    return archive.getinfo(name)


def _read(kind: type[R], archive: ZipFile, member: ZipInfo) -> R:
    name = member.filename[:100]
    return parse(kind, parse_json(decode(archives.read_member(archive, member), name), name), name)
