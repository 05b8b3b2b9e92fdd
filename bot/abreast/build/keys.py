"""A step's key: the digest of all that its sandbox shows it."""

import dataclasses
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from multiprocessing.pool import ThreadPool
from pathlib import Path
from threading import Lock
from typing import Any

from abreast.api import Artifact, Step
from abreast.build import toolchain
from abreast.build.sandbox import Sandbox
from abreast.cache import digests, places, trees
from abreast.sides import machine
from abreast.sides.side import Side

_lock = Lock()  # Many steps want the same large digest at once.


def key_of(step: Step[Any], sandbox: Sandbox, side: Side) -> str:
    variables = {name: _portable(name, value, side) for name, value in sandbox.server.variables}
    return digests.of_value(
        {
            "work": plain(step.work),
            "files": plain(sandbox.files),
            "worker code": side.servers.code_digest,
            "preload": sandbox.server.startup.preload,
            "toolchain": _toolchain(sandbox, side),
            "checkout": checkout_digest(side) if sandbox.sees_checkout else None,
            "folder": [sandbox.in_place, sandbox.import_roots],
            "variables": variables,
            "machine": machine.cpu_facts(),
        }
    )


def plain(value: object) -> object:
    """As JSON, with each artifact's name and digest in its place. A bare path is refused: it says nothing of a file."""
    if isinstance(value, Artifact):
        return {"artifact": value.digest, "name": "" if value.path.is_dir() else value.path.name}
    if dataclasses.is_dataclass(value):
        fields = {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
        return {f"{type(value).__module__}.{type(value).__qualname__}": fields}
    if isinstance(value, Mapping):
        return {"table": [[plain(key), plain(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, os.PathLike):
        raise TypeError(f"A cacheable step holds the path {value}. Give it an Artifact.")
    return value if value is None or isinstance(value, str | int | float) else repr(value)


def checkout_digest(side: Side) -> str:
    return _once(side.memory, "checkout", lambda: _read_checkout(side))


def checkout_is_unchanged(side: Side) -> bool:
    """Whether it still is as the keys say. Someone may be editing it, or a model may write there."""
    return checkout_digest(side) == _read_checkout(side)


def _read_checkout(side: Side) -> str:
    # An environment that is kept there counts as the toolchain. abreast's own files change with every run.
    left_out = {str(places.root()), sys.prefix, side.python.installation.prefix, *map(str, side.outputs)}
    return trees.of_tree(side.checkout.path, lambda entry: entry.path in left_out or _is_a_draft(entry, side))


def _is_a_draft(entry: os.DirEntry[str], side: Side) -> bool:
    return entry.name.startswith(".") and any(entry.name.startswith(f".{path.name}") for path in side.outputs)


def _toolchain(sandbox: Sandbox, side: Side) -> list[str]:
    installation, startup = side.python.installation, sandbox.server.startup
    roots = toolchain.roots(installation, [entry for entry in installation.path if entry not in startup.hidden])
    if sandbox.sees_checkout:  # Its own digest covers these.
        own = side.checkout.path
        roots = [root for root in roots if not (root.is_relative_to(own) and side.is_the_repositorys(str(root)))]
    if sandbox.lender:
        roots += toolchain.roots(dataclasses.replace(sandbox.lender, mapped=[]), startup.borrowed)
    interpreter = digests.of_file(side.python.environment.python)
    return [installation.version, interpreter, *(_of_root(root, side) for root in roots)]


@contextmanager
def reading_ahead(memory: dict[object, Any]) -> Iterator[None]:
    """Digest abreast's own environment while the sides start. `memory` is the one that they will share."""
    with ThreadPool(1) as pool:  # An error here is met again by the step that needs the digest.
        if sys.prefix != sys.base_prefix:
            pool.apply_async(_of_shared_root, (Path(sys.prefix), memory))
        yield


def _of_root(root: Path, side: Side) -> str:
    if root.is_relative_to(side.home):
        return _once(side.memory, root, lambda: toolchain.of_root(root, _local_names(side)))
    return _of_shared_root(root, side.shared_memory)


def _of_shared_root(root: Path, memory: dict[object, Any]) -> str:
    return _once(memory, root, lambda: toolchain.of_root(root, {sys.prefix: "$PREFIX"}))


def _once(memory: dict[object, Any], name: object, work_out: Callable[[], str]) -> str:
    with _lock:
        if name not in memory:
            memory[name] = work_out()
        digest: str = memory[name]
        return digest


def _local_names(side: Side) -> dict[str, str]:
    """The paths that differ between the sides and from run to run, the longest first."""
    names = {str(side.home): "$SIDE", str(side.checkout.path): "$CHECKOUT"}
    if Path(sys.prefix, "pyvenv.cfg").exists():
        names[sys.prefix] = "$PREFIX"
    return dict(sorted(names.items(), key=lambda item: -len(item[0])))


def _portable(name: str, value: str, side: Side) -> str:
    """Any variable but PYTHONPATH is inherited, so a checkout that it names is the same for both sides."""
    for path, word in _local_names(side).items():
        if word != "$CHECKOUT" or name == "PYTHONPATH":
            value = value.replace(path, word)
    return value
