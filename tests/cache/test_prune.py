import errno
import os
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from abreast.cache import places, prune, running, scratch, store
from abreast.schema.errors import InputError
from abreast.suite.network import downloads
from tests.suite.host import Host, sha256
from tests.support import abreast, write

pytestmark = pytest.mark.usefixtures("root")

SIZE, DAY = 100_000, 86_400
BOOKKEEPING = {"scratch", "scratch.lock", "running-jobs", "scopes", "last-pruning.json"}
PROJECT = {
    "abreast.toml": 'suites = ["suite"]\n[targets.cpu]\nengine = "command"\n',
    "suite/m/model.toml": 'command = ["true"]',
}
RUN = ("run", "--target=cpu", "--mode=validate", "--out=out.json")


def age(path, days):
    os.utime(path, (0, time.time() - days * DAY))


def product(name, days_ago=None, size=SIZE):
    """With `days_ago`, the job that made it has ended."""

    def make(out):
        (out / name).write_bytes(bytes(size))
        return store.Made(None)

    with scratch() as drafts:
        folder = store.obtain(name, make, drafts).folder
    if days_ago:
        age(folder.parent, days_ago)
        running.leave(places.root())
    return folder / name


def exist(*files):
    return [file.exists() for file in files]


def test_the_least_recently_used_go_first_in_every_namespace(root, monkeypatch):
    old, used_again = product("old", 3), product("used-again", 4)
    monkeypatch.setenv("ABREAST_CACHE_SCOPE", "pr-1")
    of_a_pull_request, new = product("pull", 2), product("new", 1)
    product("used-again")
    running.leave(root)
    assert "products: 2," in abreast("cache", "--prune-to", "250kB").stdout
    assert exist(old, of_a_pull_request, new, used_again) == [False, False, True, True]


def test_closing_a_scratch_folder_prunes_to_the_limit(monkeypatch):
    old, newer = product("old", 2), product("newer", 1)
    monkeypatch.setenv("ABREAST_CACHE_SIZE", "250kB")
    assert exist(product("newest"), newer, old) == [True, True, False]


def test_a_job_of_many_hours_keeps_what_it_used_in_another_namespace(root, monkeypatch):
    idle, wanted = product("idle", 9), product("wanted", 9)
    monkeypatch.setenv("ABREAST_CACHE_SCOPE", "pr-1")
    assert product("wanted") == wanted
    age(running.join(root).folder, 2)
    age(wanted.parents[1], 1)
    monkeypatch.delenv("ABREAST_CACHE_SCOPE")
    abreast("cache", "--prune-to", "0")
    assert exist(idle, wanted) == [False, True]
    running.leave(root)
    abreast("cache", "--prune-to", "0")
    assert not wanted.exists()


def test_a_job_keeps_an_item_that_it_cannot_mark(root, monkeypatch):
    wanted = product("wanted", 9)
    utime = os.utime

    def on_a_read_only_mount(path, **times):
        if Path(path).is_relative_to(root / "trusted"):
            raise OSError(errno.EROFS, "Read-only file system")
        utime(path, **times)

    with monkeypatch.context() as patch:
        patch.setattr(os, "utime", on_a_read_only_mount)
        assert places.use(wanted.parents[1])
    abreast("cache", "--prune-to", "0")
    assert wanted.exists()


def test_a_product_larger_than_the_limit_serves_its_job_and_pushes_nothing_out(root, monkeypatch):
    small = product("small", 1)
    monkeypatch.setenv("ABREAST_CACHE_SIZE", "250kB")
    large = product("large", size=3 * SIZE)
    assert exist(small, large) == [True, True]
    running.leave(root)
    abreast("cache", "--prune-to", "250kB")
    assert exist(small, large) == [True, False]


def test_a_suite_from_git_outlives_the_limit_until_its_job_ends(root, repo, tmp_path):
    commit = repo.commit({"m/model.toml": 'command = ["true"]'})
    config = f'suites = [{{ git = "{repo.root}", rev = "{commit}" }}]\n[targets.cpu]\nengine = "command"\n'
    head = write(tmp_path / "head", {"abreast.toml": config})
    done = abreast(*RUN, cwd=head, env={"ABREAST_CACHE_SIZE": "0"})
    assert '"passed"' in (head / "out.json").read_text()
    assert "raise ABREAST_CACHE_SIZE" in done.stderr
    assert prune.items(root) == []


def test_all_that_abreast_stores_counts_and_can_be_pruned(root):
    names = ["entries/k/p/files/a", "entries/k/stray", "downloads/d/files/a", "downloads/e/a.part", "hub/a"]
    names += ["digests/a", "bisections/b/a.json", "digests.lock", "unknown/a"]
    files = [f"{namespace}/{name}" for namespace in ("trusted", "scopes/pr-1") for name in names]
    files += ["last-failures/cpu-failures/repeat.sh", "scopes/.DS_Store"]
    write(root, dict.fromkeys(files, bytes(SIZE)))
    write(root, {"scopes/pr-2/entries/k/lock": "", "running-jobs/killed/lock": "", "scratch/killed/work/a": ""})
    assert sum(item.size // SIZE for item in prune.items(root)) == len(files)
    abreast("cache", "--prune-to", "0")
    assert {path.name for path in root.rglob("*")} <= BOOKKEEPING


def test_empty_folders_and_stale_locks_go_without_any_excess(root):
    kept = product("kept", 1)
    write(root, {"scopes/pr-2/entries/k/lock": "", "trusted/downloads/failed/lock": ""})
    prune.prune(root, 10 * SIZE)
    assert exist(kept, root / "scopes/pr-2", root / "trusted/downloads") == [True, False, False]


def test_a_product_that_is_being_made_keeps_its_folder(root):
    def make(out):
        abreast("cache", "--prune-to", "0")
        (out / "a").touch()
        return store.Made(None)

    with scratch() as drafts:
        assert (store.obtain("key", make, drafts).folder / "a").exists()


def test_pruning_leaves_others_files_and_follows_no_link(root, tmp_path):
    write(tmp_path, {"cache/pip/a": "", "outside/a/b": "", "cache/trusted/entries/k/p/a": "", "cache/scratch/a": ""})
    (root / "scopes").mkdir()
    for link in ("trusted/link", "trusted/entries/link", "trusted/entries/k/p/link", "scopes/link", "scratch/link"):
        (root / link).symlink_to(tmp_path / "outside")
    prune.prune(root, 0)
    assert exist(root / "pip/a", tmp_path / "outside/a/b", root / "trusted") == [True, True, False]


def test_a_cache_of_many_files_is_not_measured_again_at_once_unless_the_limit_changes(root, monkeypatch):
    monkeypatch.setattr(prune, "time", SimpleNamespace(time=lambda: 0))
    write(root, {f"trusted/entries/k/p/{number}": "" for number in range(prune.FILES_PER_SECOND_OF_REST)})
    prune.keep_within(root, 10 * SIZE)
    large = root / "trusted/hub/large"
    write(root, {large: bytes(20 * SIZE)})
    prune.keep_within(root, 10 * SIZE)
    assert large.exists()
    prune.keep_within(root, 11 * SIZE)
    assert not large.exists()
    write(root, {large: bytes(20 * SIZE)})
    prune.time.time = lambda: 1
    prune.keep_within(root, 11 * SIZE)
    assert not large.exists()


def test_a_pruned_download_comes_again(root):
    host = Host()
    host.files["/x"] = b"x"
    files = {"x": downloads.Remote(f"{host.url}/x", sha256(b"x"))}
    file = downloads.obtain(files) / "x"
    prune.prune(root, 0)
    assert file.exists()
    running.leave(root)
    prune.prune(root, 0)
    assert not file.exists()
    assert (downloads.obtain(files) / "x").read_bytes() == b"x"
    host.close()


@pytest.mark.parametrize(("disk", "limit"), [(10**12, 50 * 10**9), (40 * 10**9, 10 * 10**9)])
def test_the_default_limit_leaves_most_of_a_small_disk(root, monkeypatch, disk, limit):
    monkeypatch.setattr(prune.shutil, "disk_usage", lambda _: SimpleNamespace(total=disk))
    assert prune.size_limit(root) == limit


def test_a_wrong_limit_is_refused_before_any_work(tmp_path):
    done = abreast(*RUN, cwd=write(tmp_path / "head", PROJECT), env={"ABREAST_CACHE_SIZE": "lots"}, status=2)
    assert 'ABREAST_CACHE_SIZE cannot be "lots"' in done.stderr


def test_sizes_are_read_as_people_write_them():
    sizes = [prune.parse_size(text, "--prune-to") for text in ("0", "20GB", "20G", "1.5 gib", "5Mb")]
    assert sizes == [0, 20 * 10**9, 20 * 10**9, 3 << 29, 5 * 10**6]
    with pytest.raises(InputError, match="such as 20GB"):
        prune.parse_size("-1", "--prune-to")
