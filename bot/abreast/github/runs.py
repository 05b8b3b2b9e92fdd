"""Workflow runs, their jobs and their artifacts."""

from collections.abc import Iterator
from urllib.parse import quote

from abreast.github.client import Client, GitHubError
from abreast.github.payloads import WorkflowArtifact, WorkflowJob, WorkflowRun


def run(client: Client, number: int) -> WorkflowRun:
    return WorkflowRun.of(client.get(f"/actions/runs/{number}"))


def runs_on(client: Client, workflow: int | str, sha: str) -> list[WorkflowRun]:
    """A workflow's runs on a commit, the last to have started first."""
    return sorted(_runs(client, workflow, head_sha=sha), key=lambda run: (run.run_started_at, run.id), reverse=True)


def runs_of_branch(client: Client, workflow: int | str, branch: str) -> Iterator[WorkflowRun]:
    """Those for pull requests from a branch of this name, the last to have been created first."""
    return _runs(client, workflow, branch=branch, event="pull_request")


def _runs(client: Client, workflow: int | str, **query: str) -> Iterator[WorkflowRun]:
    path = f"/actions/workflows/{quote(str(workflow), safe='')}/runs"
    return map(WorkflowRun.of, client.pages(path, "workflow_runs", **query))


def all_jobs(client: Client, number: int, every_attempt: bool = False) -> list[WorkflowJob]:
    found = client.pages(f"/actions/runs/{number}/jobs", "jobs", filter="all" if every_attempt else "latest")
    return list(map(WorkflowJob.of, found))


def jobs(client: Client, number: int) -> dict[str, WorkflowJob]:
    return {job.own_name: job for job in all_jobs(client, number)}


def rerun_job(client: Client, finished: WorkflowRun, job: WorkflowJob) -> None:
    """With the jobs that need it."""

    def has_begun() -> bool:
        return run(client, finished.id).run_started_at > finished.run_started_at

    try:
        client.create(f"/actions/jobs/{job.id}/rerun", {}, has_begun)
    except GitHubError:
        if not has_begun():  # Else another job has just done the same.
            raise


def set_status(client: Client, commit: str, name: str, state: str, description: str, url: str) -> None:
    body = {"context": name, "state": state, "description": description, "target_url": url}
    client.create(f"/statuses/{commit}", body, lambda: None)


def artifacts(client: Client, number: int, **query: str) -> list[WorkflowArtifact]:
    found = map(WorkflowArtifact.of, client.pages(f"/actions/runs/{number}/artifacts", "artifacts", **query))
    return [artifact for artifact in found if not artifact.expired]
