"""Walking, making and removing folders, whatever permissions or stray files a program left in them."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from abreast import terminal

_TO_READ = stat.S_IRUSR | stat.S_IXUSR


def remove(path: Path) -> None:
    """Remove a file or a tree, read-only or not, if it is there. Links are not followed.

    `shutil.rmtree` stops at a read-only folder, as Go and Bazel leave them.
    """
    for name, facts in reversed(list(walk(path, stat.S_IRWXU))):
        with suppress(FileNotFoundError):
            if stat.S_ISDIR(facts.st_mode):
                Path(name).rmdir()
            else:
                Path(name).unlink()


def try_to_remove(path: Path) -> bool:
    """What cannot go, such as another user's files, is reported and stops nothing."""
    try:
        remove(path)
    except OSError as error:
        report_unremovable(path, error)
        return False
    return True


def report_unremovable(path: Path, error: OSError) -> None:
    terminal.log(f"{path} could not be removed from the cache: {error.strerror}. Remove it as its owner.")


def walk(path: Path, permissions: int = _TO_READ) -> Iterator[tuple[str, os.stat_result]]:
    """The path and all below it, parents first. Folders get the `permissions` that they lack."""
    pending = [str(path)]
    while pending:
        name = pending.pop()
        with suppress(FileNotFoundError, NotADirectoryError):  # Another job has just removed it.
            facts = os.lstat(name)
            if stat.S_ISDIR(facts.st_mode):
                _grant(name, facts, permissions)
                if os.access(name, os.R_OK | os.X_OK):  # If not, removing it will report that.
                    with os.scandir(name) as entries:
                        pending.extend(entry.path for entry in entries)
            yield name, facts


def children(folder: Path) -> list[Path]:
    """Empty if the folder is gone, is a file, or is closed to this user."""
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        facts = folder.stat()
        if stat.S_ISDIR(facts.st_mode):
            _grant(folder, facts, _TO_READ)
            if os.access(folder, os.R_OK | os.X_OK):
                return list(folder.iterdir())
    return []


def make_folder(folder: Path, root: Path) -> None:
    """Make a writable folder below `root`. A stray file that has its name, or a parent's, gives way."""
    if folder.is_relative_to(root) and folder != root:
        make_folder(folder.parent, root)
        if not folder.is_dir():
            with suppress(FileNotFoundError, IsADirectoryError):  # Another job may be making it too.
                folder.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    _grant(folder, folder.stat(), stat.S_IRWXU)


def repair_file(path: Path) -> None:
    """Make way for a writable file. One that is there stays, since a job may hold it as a lock."""
    with suppress(FileNotFoundError):
        facts = path.lstat()
        if stat.S_ISREG(facts.st_mode):
            _grant(path, facts, stat.S_IRUSR | stat.S_IWUSR)
        else:
            remove(path)


def _grant(path: Path | str, facts: os.stat_result, permissions: int) -> None:
    if facts.st_mode & permissions != permissions:
        with suppress(OSError):  # It is not this user's. Whatever needs the permission will report that.
            Path(path).chmod(stat.S_IMODE(facts.st_mode) | permissions)
