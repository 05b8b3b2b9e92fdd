import os

import pytest

from abreast.cache import digests, places, trees
from tests.support import write

MANY = {f"lib/{number}.py": str(number) for number in range(250)}


@pytest.fixture
def tree(tmp_path, monkeypatch):
    """Large enough to get an index, and with every file old enough to be remembered in it."""
    monkeypatch.setattr(digests, "is_settled", lambda _facts: True)
    return write(tmp_path / "tree", MANY)


def rewrite_in_disguise(file):
    before = file.stat()
    while file.stat().st_ctime_ns == before.st_ctime_ns:  # The clock of a file system is coarse.
        file.write_text("8")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "edit",
    [
        lambda root: rewrite_in_disguise(root / "lib/7.py"),
        lambda root: (root / "lib/7.py").unlink(),
        lambda root: (root / "lib/7.py").rename(root / "lib/seven.py"),
        lambda root: (root / "lib/7.py").chmod(0o755),
        lambda root: (root / "empty").mkdir(),
        lambda root: (root / "dangling").symlink_to("nowhere"),
        lambda root: os.mkfifo(root / "pipe"),
        lambda root: write(root, {".hidden/ignored.bin": "x"}),
    ],
)
def test_any_edit_changes_the_digest(tree, edit):
    before = trees.of_tree(tree)
    edit(tree)
    assert trees.of_tree(tree) != before


def test_a_copy_has_the_same_digest_whatever_git_and_python_keep_in_it(tree, tmp_path):
    copy = write(tmp_path / "copy", MANY | {".git/HEAD": "x", "lib/__pycache__/7.pyc": "x"})
    assert trees.of_tree(copy) == trees.of_tree(tree)


def test_a_link_counts_by_what_it_leads_to_and_a_loop_ends(tree, tmp_path):
    (tree / "lib/up").symlink_to("..")
    (tree / "outside").symlink_to(write(tmp_path / "outside", {"a": "1"}))
    before = trees.of_tree(tree)
    write(tmp_path / "outside", {"a": "22"})
    assert trees.of_tree(tree) != before


def test_the_second_time_only_what_changed_is_read(tree, monkeypatch):
    trees.of_tree(tree)
    read = []
    monkeypatch.setattr(digests, "of_file", lambda path: read.append(path.name) or "digest")
    trees.of_tree(tree)
    trees.of_tree(write(tree, {"new.py": ""}))
    assert read == ["new.py"]


@pytest.mark.parametrize("damage", [b"", b"\xff\n\n", b"0\n0\n0\n{}"])
def test_a_damaged_index_is_passed_over(tree, damage):
    before = trees.of_tree(tree)
    (places.scopes()[0] / "digests" / f"tree-{digests.of_value(str(tree))}").write_bytes(damage)
    assert trees.of_tree(tree) == before
