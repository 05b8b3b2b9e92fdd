"""A copy of abreast inside a user's repository: its reusable workflows, and the wheel that they install.

GitHub lets a reusable workflow use self-hosted runners only if their owner holds it, and no job can fetch a private
repository other than its own.
"""

import base64
import hashlib
import io
import re
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import abreast
from abreast import shipped
from abreast.schema.files import read_text

FOLDER = Path(".github/abreast")
REUSABLE = ("abreast", "answer", "bisect", "commands", "comment", "dashboard", "findings", "history", "plan", "status")

_HEADER = "# Written by `abreast init`. `abreast init --upgrade` replaces this file, so change its callers instead.\n"
_UPSTREAM_SOURCE = re.compile(r"format\('git\+.*job\.workflow_sha\)")
_PINNING = "      - name: Fetch the pinned versions\n"
_CHECKOUT = """      - name: Check out abreast's wheel
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          path: .abreast
          sparse-checkout: /.github/abreast/
          sparse-checkout-cone-mode: false
          persist-credentials: false
"""
_GIT_FILES = {".gitignore": "!*.whl\n", ".gitattributes": "*.whl -filter -text\n"}  # Whatever is set for other wheels.


def local_name(reusable: str) -> str:
    """The file's name in the user's repository, where a caller has the plain one."""
    return "_abreast.yml" if reusable == "abreast" else f"_abreast-{reusable}.yml"


def workflow(reusable: str, wheel: str) -> str:
    """It installs the wheel of the commit that it is itself read from."""
    original = read_text(shipped.folder("reusable") / f"{reusable}.yml")
    text = _UPSTREAM_SOURCE.sub(f"'./.abreast/{FOLDER.as_posix()}/{wheel}'", original)
    return _HEADER + text.replace(_PINNING, _CHECKOUT + _PINNING).replace("this workflow's commit", FOLDER.as_posix())


def files() -> tuple[str, dict[Path, bytes]]:
    """The wheel's name, and all that goes into `FOLDER`. The name follows the content, so no cache can mistake it."""
    members = dict(sorted(_members()))
    record = f"abreast-{abreast.__version__}.dist-info/RECORD"
    lines = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in members.items()]
    members[record] = "".join([*lines, f"{record},,\n"]).encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    wheel = f"abreast-{abreast.__version__}-0{hashlib.sha256(members[record]).hexdigest()[:10]}-py3-none-any.whl"
    return wheel, {FOLDER / wheel: packed.getvalue(), **{FOLDER / n: text.encode() for n, text in _GIT_FILES.items()}}


def _members() -> Iterator[tuple[str, bytes]]:
    """This very installation, however it was made."""
    package, installed = Path(abreast.__file__).parent, metadata.distribution("abreast")
    folders = {"abreast": package, **{f"abreast/data/{name}": shipped.folder(name) for name in shipped.FOLDERS}}
    for prefix, folder in folders.items():
        for file in folder.rglob("*"):
            if file.is_file() and "__pycache__" not in file.parts:
                yield f"{prefix}/{file.relative_to(folder).as_posix()}", file.read_bytes()
    yield "abreast/data/constraints.txt", shipped.constraints().read_bytes()
    for name in ("METADATA", "WHEEL", "entry_points.txt", "licenses/LICENSE"):
        yield f"abreast-{abreast.__version__}.dist-info/{name}", (installed.read_text(name) or "").encode()


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
