import os

import pytest

from abreast.git import GitError, Repository
from abreast.schema.errors import InputError
from tests.support import Repo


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


def test_a_copy_made_from_a_git_hook_leaves_the_repository_alone(repo, tmp_path, monkeypatch):
    first, _ = repo.commit({"a": "1"}), repo.commit({"a": "2"})
    with monkeypatch.context() as hook:
        hook.setenv("GIT_DIR", str(repo.root / ".git"))
        hook.setenv("GIT_INDEX_FILE", str(repo.root / ".git/index"))
        copy = Repository(repo.root).copy_to(tmp_path / "copy", first)
    assert (repo.git("status", "--porcelain"), repo.git("branch", "--show-current")) == ("", "main")
    assert (copy.root / "a").read_text() == "1"


def test_a_token_in_a_remotes_address_stays_out_of_the_error(repo, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_ASKPASS", "")
    with pytest.raises(GitError, match=r"Password for 'https://example\.com") as caught:
        Repository(repo.root).run("credential", "fill", stdin=b"url=https://hunter2@example.com/a/b\n")
    assert "hunter2" not in str(caught.value)
