from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from abreast.schema.errors import InputError, MachineError
from abreast.suite.network import downloads
from tests.suite.host import sha256

PIECE = 1 << 16
CONTENT = Random(0).randbytes(8 * PIECE)


@pytest.fixture
def get(host):
    host.files["/w.bin"] = CONTENT
    return lambda digest=None, path="/w.bin": (
        downloads.obtain({"w.bin": downloads.Remote(host.url + path, digest or sha256(CONTENT))}) / "w.bin"
    )


def test_a_file_is_downloaded_once(host, get):
    assert get().read_bytes() == get().read_bytes() == CONTENT
    assert len(host.downloads) == 1


def test_jobs_that_want_one_file_at_once_share_one_download(host, get):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: get().read_bytes(), range(4))) == {CONTENT}
    assert len(host.downloads) == 1


def test_a_download_that_keeps_breaking_but_advances_is_resumed_to_its_end(host, get):
    host.faults = [PIECE] * 5
    assert get().read_bytes() == CONTENT
    assert [headers.get("Range") for _, headers in host.downloads] == [
        None,
        *(f"bytes={n * PIECE}-" for n in range(1, 6)),
    ]


def test_a_server_that_cannot_resume_starts_over(host, get):
    host.ranges, host.faults = False, [PIECE]
    assert get().read_bytes() == CONTENT


def test_a_server_that_cannot_resume_and_always_breaks_is_given_up(host, get):
    host.ranges, host.faults = False, [2 * PIECE, PIECE] * 10
    with pytest.raises(MachineError, match="try 5"):
        get()


def test_a_busy_server_is_asked_again(host, get, waits):
    host.faults = [503, 429]
    assert get().read_bytes() == CONTENT
    assert waits == [2, 4]


def test_a_download_cut_short_leaves_no_file_and_the_next_run_resumes_it(host, get, own_cache):
    host.faults = [3 * PIECE] + [500] * 5
    with pytest.raises(MachineError, match="HTTP 500"):
        get()
    assert not list(own_cache.rglob("w.bin"))
    assert get().read_bytes() == CONTENT
    assert host.downloads[-1][1]["Range"] == f"bytes={3 * PIECE}-"


def test_a_spoilt_part_from_an_earlier_run_is_thrown_away(host, get, own_cache):
    host.faults = [PIECE] + [500] * 5
    with pytest.raises(MachineError):
        get()
    next(own_cache.rglob("*.part")).write_bytes(b"rubbish")
    assert get().read_bytes() == CONTENT


def test_a_wrong_digest_is_refused_and_nothing_is_kept(get, own_cache):
    with pytest.raises(InputError, match=f"has the digest {sha256(CONTENT)}"):
        get("0" * 64)
    assert [file.name for file in own_cache.glob("trusted/downloads/*/*") if file.name != "lock"] == []


def test_a_missing_file_is_not_asked_for_again(host, get):
    with pytest.raises(InputError, match="HTTP 404"):
        get(path="/absent")
    assert len(host.log) == 1


def test_a_damaged_file_in_the_cache_is_downloaded_again(get):
    get().write_bytes(CONTENT[::-1])
    assert get().read_bytes() == CONTENT


def test_a_pull_request_reads_trusted_downloads_but_never_the_reverse(host, get, monkeypatch):
    monkeypatch.setenv("ABREAST_CACHE_SCOPE", "pr-1")
    assert "pr-1" in get().parts
    monkeypatch.delenv("ABREAST_CACHE_SCOPE")
    assert "trusted" in get().parts
    monkeypatch.setenv("ABREAST_CACHE_SCOPE", "pr-2")
    assert "trusted" in get().parts
    assert len(host.downloads) == 2
