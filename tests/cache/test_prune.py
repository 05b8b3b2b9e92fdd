import os
import time

import pytest

from abreast.cache import prune, scratch, store
from abreast.schema.errors import InputError
from abreast.suite import downloads
from tests.suite.host import Host, sha256
from tests.support import abreast

SIZE, DAY = 100_000, 86_400


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ABREAST_CACHE", str(tmp_path / "cache"))


def product(name, days_ago=None):
    def make(out):
        (out / name).write_bytes(bytes(SIZE))
        return store.Made({}, [])

    with scratch() as drafts:
        folder = store.obtain(name, make, drafts).folder.path
    if days_ago:
        os.utime(folder.parent, (0, time.time() - days_ago * DAY))
    return folder / name


def test_the_least_recently_used_go_first_in_every_namespace(monkeypatch):
    old, used_again = product("old", 3), product("used-again", 4)
    monkeypatch.setenv("ABREAST_CACHE_SCOPE", "pr-1")
    of_a_pull_request, new = product("pull", 2), product("new", 1)
    product("used-again")
    assert "products: 2," in abreast("cache", "--prune-to", "250kB").stdout
    assert [file.exists() for file in (old, of_a_pull_request, new, used_again)] == [False, False, True, True]


def test_what_a_running_job_may_be_reading_stays():
    idle = product("idle", 1)
    with scratch():
        wanted = product("wanted")
        prune.prune(0)
        assert (idle.exists(), wanted.exists()) == (False, True)
    prune.prune(0)
    assert prune.items() == []


def test_a_pruned_download_comes_again():
    host = Host()
    host.files["/x"] = b"x"
    files = {"x": downloads.Remote(f"{host.url}/x", sha256(b"x"))}
    file = downloads.obtain(files) / "x"
    prune.prune(0)
    assert not file.exists()
    assert (downloads.obtain(files) / "x").read_bytes() == b"x"
    host.close()


def test_sizes_are_read_as_people_write_them():
    sizes = [prune.parse_size(text) for text in ("0", "20GB", "20G", "1.5 gib", "5Mb")]
    assert sizes == [0, 20 * 10**9, 20 * 10**9, 3 << 29, 5 * 10**6]
    with pytest.raises(InputError, match="such as 20GB"):
        prune.parse_size("-1")
