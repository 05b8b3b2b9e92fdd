"""A snapshot holds what the user sees, and leaves their repository as it was."""

import pytest

from abreast.git import Repository
from abreast.sides.snapshot import snapshot
from tests.support import Repo, write


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def take(repo, folder):
    before = files_in(repo.root)
    clone = snapshot(Repository(repo.root), folder)
    assert files_in(repo.root) == before
    return clone


def add_submodule(repo, inner, path):
    repo.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", str(inner.root), path)
    repo.commit({})


def test_a_snapshot_has_edits_and_untracked_files(repo, tmp_path):
    first = repo.commit({"kept": "1", "removed": "", ".gitignore": "ignored"})
    assert take(repo, tmp_path / "clean").resolve("HEAD") == first
    write(repo.root, {"staged": "1"})
    repo.git("add", "staged")
    write(repo.root, {"kept": "2", "removed": None, "né w": "", "ignored": ""})
    clone = take(repo, tmp_path / "edited")
    assert clone.changed(first, "HEAD") == ["kept", "né w", "removed", "staged"]
    assert (clone.root / "kept").read_text() == "2"


@pytest.mark.parametrize("setting", ["ignore=none", "ignore=all"])
def test_a_snapshot_has_the_edits_of_nested_submodules(repo, tmp_path, setting):
    middle, deepest = Repo.create(tmp_path / "middle"), Repo.create(tmp_path / "deepest")
    deepest.commit({"edited": "1", "removed": ""})
    add_submodule(middle, deepest, "deep")
    add_submodule(repo, middle, "sub")
    repo.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "update", "--init", "--recursive")
    repo.git("config", "--file", ".gitmodules", "submodule.sub.ignore", setting.partition("=")[2])
    first = repo.commit({})
    assert take(repo, tmp_path / "clean").resolve("HEAD") == first
    write(repo.root, {"sub/deep/edited": "2", "sub/deep/removed": None, "sub/deep/new": ""})
    clone = take(repo, tmp_path / "edited")
    assert sorted(path.name for path in (clone.root / "sub/deep").iterdir()) == [".git", "edited", "new"]
    assert (clone.root / "sub/deep/edited").read_text() == "2"
    assert clone.changed(first, "HEAD") == ["sub"]


def test_a_snapshot_has_a_repository_that_is_not_added_and_has_no_commit(repo, tmp_path):
    write(Repo.create(repo.root / "vendor/lib").root, {"file": "1"})
    assert (take(repo, tmp_path / "copy").root / "vendor/lib/file").read_text() == "1"


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_a_snapshot_has_an_edit_that_git_was_told_to_overlook(repo, tmp_path, flag):
    repo.commit({"file": "1"})
    repo.git("update-index", flag, "file")
    write(repo.root, {"file": "22"})
    assert (take(repo, tmp_path / "copy").root / "file").read_text() == "22"


def test_what_a_sparse_checkout_leaves_out_is_not_deleted(repo, tmp_path):
    first = repo.commit({"in/file": "1", "out/file": "1"})
    repo.git("sparse-checkout", "set", "in")
    write(repo.root, {"in/file": "22", "new/file": ""})
    assert take(repo, tmp_path / "copy").changed(first, "HEAD") == ["in/file", "new/file"]


def test_a_split_index_gets_no_new_part(repo, tmp_path):
    repo.git("config", "core.splitIndex", "true")
    repo.commit({"file": "1"})
    write(repo.root, {f"new-{number}": "" for number in range(9)})
    assert (take(repo, tmp_path / "copy").root / "new-8").exists()


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none"])
def test_a_shallow_or_partial_clone_has_a_snapshot(repo, tmp_path, option):
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.commit({"file": "0"})
    repo.commit({"file": "1"})
    repo.git("clone", "--quiet", option, repo.root.as_uri(), str(tmp_path / "theirs"))
    theirs = Repo(write(tmp_path / "theirs", {"staged": "2"}))
    theirs.git("add", "staged")
    assert (take(theirs, tmp_path / "copy").root / "staged").read_text() == "2"


def test_a_linked_worktree_has_a_snapshot(repo, tmp_path):
    repo.commit({"file": "1"})
    repo.git("worktree", "add", "--quiet", str(tmp_path / "other"))
    before = files_in(repo.root)
    other = Repo(write(tmp_path / "other", {"file": "22"}))
    assert (take(other, tmp_path / "copy").root / "file").read_text() == "22"
    assert files_in(repo.root) == before
