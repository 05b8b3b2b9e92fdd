import pytest
from click.testing import CliRunner

from abreast import cli
from abreast.git import Repository
from abreast.history.storage import FolderStorage
from abreast.history.store import Store


@pytest.fixture
def store(tmp_path, monkeypatch):
    """A folder that commands and bases find through the environment."""
    monkeypatch.setenv("ABREAST_HISTORY", str(tmp_path / "hîstory folder"))
    return Store(FolderStorage(tmp_path / "hîstory folder"))


@pytest.fixture
def remote(repo, tmp_path):
    """A bare repository that is `repo`'s origin."""
    Repository(tmp_path).run("init", "--quiet", "--bare", "--initial-branch=main", "remote.git")
    repo.git("remote", "add", "origin", str(tmp_path / "remote.git"))
    return Repository(tmp_path / "remote.git")


@pytest.fixture
def history(repo, monkeypatch):
    """Runs `abreast history` in `repo`."""
    monkeypatch.chdir(repo.root)

    def invoke(*args, status=0):
        done = CliRunner().invoke(cli.abreast, ["history", *map(str, args)], catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done

    return invoke
