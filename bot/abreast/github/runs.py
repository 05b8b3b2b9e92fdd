"""Workflow runs, their jobs and their artifacts. An artifact is data from a stranger."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

from abreast.github.client import Client
from abreast.github.payloads import Artifact, Job, Run
from abreast.schema.errors import InputError

_MAX_MEMBERS = 10_000


def run(client: Client, number: int) -> Run:
    return Run.of(client.get(f"/actions/runs/{number}"))


def runs_on(client: Client, workflow: int | str, sha: str) -> list[Run]:
    """A workflow's runs on a commit, the last to have started first."""
    path = f"/actions/workflows/{quote(str(workflow), safe='')}/runs"
    found = map(Run.of, client.pages(path, "workflow_runs", head_sha=sha))
    return sorted(found, key=lambda each: (each.run_started_at, each.id), reverse=True)


def jobs(client: Client, number: int) -> dict[str, Job]:
    """By their own names, without those of the jobs that called their workflow."""
    found = map(Job.of, client.pages(f"/actions/runs/{number}/jobs", "jobs"))
    return {job.name.rpartition(" / ")[2]: job for job in found}


def artifacts(client: Client, number: int, **query: str) -> list[Artifact]:
    found = map(Artifact.of, client.pages(f"/actions/runs/{number}/artifacts", "artifacts", **query))
    return [artifact for artifact in found if not artifact.expired]


@contextmanager
def opened(client: Client, artifact: Artifact, limit: int) -> Iterator[zipfile.ZipFile]:
    """The archive, if it is within the limit both packed and unpacked. Never use a member's name as a path."""
    too_large = InputError(f"it is larger than the limit of {limit >> 20} MiB.")
    try:
        if artifact.size_in_bytes > limit:
            raise too_large
        with tempfile.TemporaryFile() as file:
            client.download(f"/actions/artifacts/{artifact.id}/zip", file, limit)
            with zipfile.ZipFile(file) as archive:
                members = archive.infolist()
                if len(members) > _MAX_MEMBERS or sum(member.file_size for member in members) > limit:
                    raise too_large
                if any(
                    m.flag_bits & 1 or m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                    for m in members
                ):
                    raise zipfile.BadZipFile("upload-artifact did not pack it")
                yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError) as error:
        raise InputError(
            f"The artifact {artifact.name} is not a sound zip file ({error}). Run its job again."
        ) from None
    except InputError as error:
        raise InputError(f"The artifact {artifact.name}: {error}") from None


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """No more than the size that the member claims, which `opened` has checked."""
    with archive.open(member) as file:
        return file.read(member.file_size + 1)
