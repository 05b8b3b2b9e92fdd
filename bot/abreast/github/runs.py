"""Workflow runs, their jobs and their artifacts."""

from urllib.parse import quote

from abreast.github.client import Client
from abreast.github.payloads import WorkflowArtifact, WorkflowJob, WorkflowRun


def run(client: Client, number: int) -> WorkflowRun:
    return WorkflowRun.of(client.get(f"/actions/runs/{number}"))


def runs_on(client: Client, workflow: int | str, sha: str) -> list[WorkflowRun]:
    """A workflow's runs on a commit, the last to have started first."""
    path = f"/actions/workflows/{quote(str(workflow), safe='')}/runs"
    found = map(WorkflowRun.of, client.pages(path, "workflow_runs", head_sha=sha))
    return sorted(found, key=lambda run: (run.run_started_at, run.id), reverse=True)


def jobs(client: Client, number: int) -> dict[str, WorkflowJob]:
    """A run's jobs by name, without the prefix that GitHub adds for the job that called the workflow."""
    found = map(WorkflowJob.of, client.pages(f"/actions/runs/{number}/jobs", "jobs"))
    return {job.name.rpartition(" / ")[2]: job for job in found}


def artifacts(client: Client, number: int, **query: str) -> list[WorkflowArtifact]:
    found = map(WorkflowArtifact.of, client.pages(f"/actions/runs/{number}/artifacts", "artifacts", **query))
    return [artifact for artifact in found if not artifact.expired]
