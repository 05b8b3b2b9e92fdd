"""A copy of TorchBench for one model to run in.

Its models find their data from the paths of their own files, and some write there. In the copy they find what abreast
has downloaded, and they leave the checkout as it is.
"""

import fcntl
import shutil
from collections.abc import Collection
from pathlib import Path

from abreast.sources.torchbench.worker.tasks import DATA, PACKAGE, BenchmarkModel


def mirror(model: BenchmarkModel, home: Path) -> Path:
    """The root of the copy. All processes with one `home` share it."""
    root, draft = home / "torchbench", home / "torchbench-draft"
    with (home / "torchbench.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            shutil.rmtree(draft, ignore_errors=True)
            _make(model, draft)
            draft.rename(root)
    return root


def _make(model: BenchmarkModel, root: Path) -> None:
    package = model.root / PACKAGE
    holding_data = [package / DATA, *((package / place).parent for place, _ in model.data)]
    _copy(model.root, root, whole=[model.root / model.folder, package / "util"], opened=holding_data)
    (root / PACKAGE / DATA).mkdir(parents=True, exist_ok=True)
    for place, artifact in model.data:
        place_in_copy = root / PACKAGE / place
        links = {place_in_copy: artifact.path}
        if artifact.path.is_dir():
            links = {place_in_copy / entry.name: entry for entry in artifact.path.iterdir()}
        for link, target in links.items():
            if not link.exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(target)


def _copy(folder: Path, place: Path, whole: Collection[Path], opened: Collection[Path]) -> None:
    """Only Python files are copied, since code follows the link to its own file. Folders not named are links too."""
    place.mkdir()
    for entry in folder.iterdir():
        is_on_the_way = any(inner.is_relative_to(entry) for inner in (*whole, *opened))
        is_inside = any(map(entry.is_relative_to, whole)) and not entry.is_symlink()
        if entry.name == "__pycache__":
            continue
        if entry.is_dir() and (is_on_the_way or is_inside):
            _copy(entry, place / entry.name, whole, opened)
        elif entry.suffix == ".py" and entry.is_file():
            shutil.copy(entry, place)
        else:
            (place / entry.name).symlink_to(entry)
