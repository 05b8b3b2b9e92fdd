import pytest

from abreast.git import Repository
from abreast.schema.errors import InputError
from tests.support import Repo, write


def test_a_snapshot_has_the_working_tree_and_leaves_the_repository_alone(repo, tmp_path):
    first = repo.commit({"kept": "1", "removed": "", ".gitignore": "ignored"})
    repository = Repository(repo.root)
    assert repository.snapshot() == first
    write(repo.root, {"kept": "2", "removed": None, "né w": "", "ignored": ""})
    status = repo.git("status", "--porcelain")
    snapshot = repository.snapshot()
    copy = repository.copy_to(tmp_path / "copy", snapshot)
    assert repository.changed(first, snapshot) == ["kept", "né w", "removed"]
    assert (copy.root / "kept").read_text() == "2"
    assert (repo.git("status", "--porcelain"), repo.git("rev-parse", "HEAD")) == (status, first)
    assert len(repo.git("worktree", "list").splitlines()) == 1


def test_a_copy_has_its_submodules_at_the_pinned_commit(repo, tmp_path):
    inner = Repo.create(repo.root / "third party")
    inner.commit({"version": "1"})
    pinned = repo.commit({".gitmodules": '[submodule "t"]\npath = third party\nurl = ./nowhere'})
    inner.commit({"version": "2"})
    assert (Repository(repo.root).copy_to(tmp_path / "copy", pinned).root / "third party/version").read_text() == "1"


@pytest.mark.parametrize("ref", ["mian", "--all"])
def test_an_unknown_ref_is_the_users_mistake(repo, ref):
    repo.commit({})
    with pytest.raises(InputError, match="is not a commit"):
        Repository(repo.root).resolve(ref)
