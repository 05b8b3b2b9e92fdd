"""Downloading and reading an artifact's zip archive. Its content is untrusted."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from abreast.github.client import Client
from abreast.github.payloads import WorkflowArtifact
from abreast.schema.errors import InputError

_MAX_MEMBERS = 10_000
_ENCRYPTED_FLAG = 1
_COMPRESSION_TYPES = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError)


@contextmanager
def open_artifact(client: Client, artifact: WorkflowArtifact, limit: int) -> Iterator[zipfile.ZipFile]:
    """The archive, if it is within the limit both packed and unpacked. Never use a member's name as a path."""
    try:
        if artifact.size_in_bytes > limit:
            raise _too_large(limit)
        with tempfile.TemporaryFile() as file:
            client.download(f"/actions/artifacts/{artifact.id}/zip", file, limit)
            with zipfile.ZipFile(file) as archive:
                _check_members(archive.infolist(), limit)
                yield archive
    except _ZIP_ERRORS as error:
        problem = f"The artifact {artifact.name} is not a sound zip file ({error})."
        raise InputError(f"{problem} Run its job again.") from None
    except InputError as error:
        raise InputError(f"The artifact {artifact.name}: {error}") from None


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Read no more than the size that the member claims, which `open_artifact` has checked."""
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def _check_members(members: list[zipfile.ZipInfo], limit: int) -> None:
    unpacked_size = sum(member.file_size for member in members)
    if len(members) > _MAX_MEMBERS or unpacked_size > limit:
        raise _too_large(limit)
    for member in members:
        if member.flag_bits & _ENCRYPTED_FLAG or member.compress_type not in _COMPRESSION_TYPES:
            raise zipfile.BadZipFile("upload-artifact did not pack it")


def _too_large(limit: int) -> InputError:
    return InputError(f"it is larger than the limit of {limit >> 20} MiB.")
