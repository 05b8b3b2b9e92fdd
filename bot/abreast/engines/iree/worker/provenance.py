"""How an MLIR file was made."""

import json
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from abreast.worker import Context


def record(context: Context, mlir: Path, command: str, packages: Sequence[str]) -> None:
    """The note goes at the file's end, because line numbers enter the compiled module. It holds no local path."""
    versions = ", ".join(f"{name} {_version(name)}" for name in packages)
    context.facts["imported by"] = f"{command} ({versions})"
    with mlir.open("a") as file:
        file.write(f"\n// Imported by: {json.dumps(command)[1:-1] if not command.isprintable() else command}\n")
        file.write(f"// Versions: {versions}\n")


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "(not installed as a package)"
