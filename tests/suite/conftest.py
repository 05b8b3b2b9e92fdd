import pytest

from abreast.suite import downloads, hub, remote
from tests.suite.host import Host


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ABREAST_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def next_run():
    """Forget what one run asks only once."""

    def forget():
        hub._listing.cache_clear()
        remote._commit.cache_clear()

    forget()
    return forget


@pytest.fixture
def host(own_cache, next_run, monkeypatch, tmp_path):
    served = Host()
    monkeypatch.setattr(downloads, "PAUSES", (0, 0))
    monkeypatch.setenv("HF_ENDPOINT", served.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.delenv("HF_TOKEN", raising=False)
    yield served
    served.close()
