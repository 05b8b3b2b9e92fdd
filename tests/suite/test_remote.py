import pytest

from abreast.schema.errors import InputError
from abreast.schema.settings.config import Config, GitSuite
from abreast.suite.find import find_models
from tests.support import model


@pytest.fixture
def names(repo, own_cache, next_run, tmp_path):
    def found(rev, path="models"):
        next_run()
        config = Config(suites=[GitSuite(git=repo.root.as_uri(), rev=rev, path=path)])
        return [found.name for found in find_models(config, tmp_path)]

    return found


def test_a_suite_is_read_at_a_hash_a_tag_or_a_branch(repo, names):
    first = repo.commit(model("a", 'mlir = "m"'))
    repo.git("tag", "--annotate", "--message=One", "v1")
    repo.commit(model("b", 'mlir = "m"'))
    assert [names(rev) for rev in (first[:9], first, "v1", "main")] == [["a"], ["a"], ["a"], ["a", "b"]]


def test_a_branch_that_moved_is_not_hidden_by_the_cache(repo, names):
    repo.commit(model("a", 'mlir = "m"'))
    assert names("main") == ["a"]
    repo.commit(model("b", 'mlir = "m"'))
    assert names("main") == ["a", "b"]


def test_a_pinned_suite_needs_its_repository_only_once(repo, names, tmp_path):
    commit = repo.commit(model("a", 'mlir = "m"'))
    names(commit)
    repo.root.rename(tmp_path / "gone")
    assert names(commit) == ["a"]


@pytest.mark.parametrize(
    ("rev", "path", "message"),
    [("mian", ".", "no branch or tag"), ("abcdef0", ".", "no commit"), ("main", "..", "no folder")],
)
def test_a_wrong_revision_or_path_is_named(repo, names, rev, path, message):
    repo.commit(model("a", 'mlir = "m"'))
    with pytest.raises(InputError, match=message):
        names(rev, path)
