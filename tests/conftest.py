import compileall
import contextlib
import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

from abreast.cache import places
from tests import tools
from tests.browser import browser, page  # noqa: F401
from tests.support import Repo

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


def pytest_sessionstart():
    # Under PYTHONDONTWRITEBYTECODE, each of the tests' thousands of processes would compile abreast again.
    if "PYTEST_XDIST_WORKER" not in os.environ:
        compileall.compile_dir(tools.ROOT / "bot", quiet=1)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a module's fixture go to one xdist worker, which makes it once. The rest spread out."""
    for item in items:
        fixtures = item._fixtureinfo.name2fixturedefs.values()
        if any(definitions[-1].scope == "module" for definitions in fixtures):
            item.add_marker(pytest.mark.xdist_group(item.module.__name__))


def pytest_runtest_setup(item):
    tools.require(tools.needed_by(item))


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test sees the user's cache, locks or git config, or the Actions run that it may be part of."""
    home = tmp_path_factory.getbasetemp()
    shared = home.parent if "PYTEST_XDIST_WORKER" in os.environ else home
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("GITHUB_", "ABREAST_", "RUNNER_"))]:
            patch.delenv(name)
        patch.setenv("ABREAST_CACHE", str(shared / "cache"))
        patch.setenv("ABREAST_LOCKS", str(home / "locks"))
        patch.setenv("ORT_DISABLE_TELEMETRY", "1")
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        yield


@pytest.fixture
def repo(tmp_path):
    return Repo.create(tmp_path / "a répo")


@pytest.fixture
def cold_cache(tmp_path, monkeypatch):
    """A cache of the test's own, with no products. It has the shared digests, so the toolchain is not read again."""
    own = tmp_path / "cache"
    (own / "trusted/digests").mkdir(parents=True)
    for note in places.root().glob("trusted/digests/tree-*"):
        with contextlib.suppress(FileNotFoundError):  # Another test may be replacing it.
            shutil.copy(note, own / "trusted/digests")
    monkeypatch.setenv("ABREAST_CACHE", str(own))
    return own
