"""URLs that are written with no digest."""

import pytest

from abreast.commands.locking import lock
from abreast.run.request import RunRequest
from abreast.run.selection import choose
from abreast.schema.errors import InputError, MachineError
from abreast.sides.checkout import Checkout
from abreast.suite.fetch import locate
from abreast.suite.network import pins
from tests.suite.host import sha256
from tests.support import benchmark, invoke, write


@pytest.fixture
def url(host):
    host.files["/m.mlir"] = b"first"
    return f"{host.url}/m.mlir"


def fetched(found):
    return locate(found.options.mlir, "mlir", found).path.read_bytes()


def test_the_first_download_is_kept_and_a_later_change_is_an_error(host, url, tmp_path, next_run):
    found = benchmark(tmp_path / "repo", f'mlir = "{url}"')
    assert fetched(found) == b"first"

    host.files["/m.mlir"] = b"second"
    assert fetched(found) == b"first"
    for _ in range(2):
        next_run()
        with pytest.raises(MachineError, match=r"has changed since this runner first downloaded it.*abreast lock"):
            fetched(found)


def test_a_file_whose_etag_is_the_same_is_not_downloaded_again(host, url, tmp_path, next_run):
    host.etags, found = True, benchmark(tmp_path / "repo", f'mlir = {{ url = "{url}" }}')
    fetched(found)
    next_run()
    host.log.clear()

    assert (fetched(found), len(host.log)) == (b"first", 1)
    host.files["/m.mlir"] = b"second"
    next_run()
    with pytest.raises(MachineError):
        fetched(found)


def test_a_locked_url_needs_no_network_and_takes_a_change_only_on_request(host, url, tmp_path, next_run):
    root = tmp_path / "repo"
    found = benchmark(root, f'mlir = "{url}"')
    assert invoke("lock", cwd=root).stdout == f"Added {url}\n"
    host.files["/m.mlir"] = b"second"
    next_run()
    host.log.clear()

    assert (fetched(found), host.log, list(lock(root, [], [], False))) == (b"first", [], [])
    assert list(lock(root, [], [], True)) == [f"Updated {url}"]
    assert (fetched(found), pins.read_lock(root / "abreast.lock")) == (b"second", {url: sha256(b"second")})
    benchmark(root, 'mlir = "m.mlir"')
    assert list(lock(root, [], [], False)) == [f"Removed {url}"]


def test_a_file_that_is_not_the_locked_one_is_refused(url, tmp_path):
    found = benchmark(tmp_path, f'mlir = "{url}"')
    write(tmp_path, {"abreast.lock": pins.lock_text({url: sha256(b"other")})})

    with pytest.raises(MachineError, match="abreast lock --update"):
        fetched(found)


def test_a_broken_lock_file_stops_the_job(url, tmp_path):
    benchmark(write(tmp_path, {"abreast.lock": "<<<<<<< HEAD"}), f'mlir = "{url}"')

    with pytest.raises(InputError, match=r"abreast\.lock: it is not valid TOML"):
        choose(RunRequest("cpu", Checkout(tmp_path), tmp_path / "out"))


def test_heads_lock_holds_for_base_too(host, url, tmp_path):
    for side, content in (("base", b"first"), ("head", b"second")):
        host.files["/m.mlir"] = content
        benchmark(tmp_path / side, f'mlir = "{url}"')
        list(lock(tmp_path / side, [], [], False))

    selection = choose(RunRequest("cpu", Checkout(tmp_path / "head"), tmp_path / "out", Checkout(tmp_path / "base")))

    assert [fetched(selection.head[0]), fetched(selection.on_base(selection.head[0]))] == [b"second"] * 2


def test_a_stronger_layers_url_does_not_take_over_a_weaker_ones_digest(url, tmp_path):
    toml = (
        f'mlir = {{ url = "https://example.com/a", sha256 = "{"0" * 64}" }}\non.device.cpu.mlir = {{ url = "{url}" }}'
    )

    assert fetched(benchmark(tmp_path, toml)) == b"first"
