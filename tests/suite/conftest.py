import pytest
from huggingface_hub import constants

from abreast.suite.network import downloads, hub, pins, remote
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
        pins._seen_in_this_run.cache_clear()
        remote._commit.cache_clear()

    forget()
    return forget


@pytest.fixture
def waits(monkeypatch):
    """The seconds that retries would have slept."""
    seconds = []
    monkeypatch.setattr(downloads, "sleep", seconds.append)
    return seconds


@pytest.fixture
def host(own_cache, next_run, waits, monkeypatch, tmp_path):
    served = Host()
    # huggingface_hub has read these from the environment already.
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "hf" / "token"))
    monkeypatch.setattr(constants, "HF_STORED_TOKENS_PATH", str(tmp_path / "hf" / "stored_tokens"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setenv("HF_ENDPOINT", served.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    yield served
    served.close()
