import pytest


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A cache of the test's own."""
    monkeypatch.setenv("ABREAST_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
