"""Read-only folders and stray files, for a user who is not root."""

import errno
import os
import shutil
import subprocess
import sys

import pytest

from tests.suite.host import Host, sha256
from tests.support import write

CONFIG = 'suites = ["suite"]\n[targets.cpu]\nengine = "command"\nmeasure = false\n'
RUN = ("-m", "abreast", "run", "--target=cpu", "--mode=validate", "--out=out.json")
PRUNE = ("-m", "abreast", "cache", "--prune-to=0")


def python(*args, cwd=None):
    """Root may remove anything, so it gives up its capabilities."""
    command = [sys.executable, *map(str, args)]
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("root needs setpriv to be bound by permissions")
        command = ["setpriv", "--inh-caps=-all", "--bounding-set=-all", *command]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    return done


def project(command):
    return {"abreast.toml": CONFIG, "suite/m/model.toml": f'command = ["sh", "-c", "{command}"]'}


def set_modes(root, mode):
    for path in sorted([root, *root.rglob("*")], reverse=True):
        path.chmod(mode)


def test_read_only_folders_that_a_driver_leaves_go_with_the_scratch_folder(root, repo):
    repo.commit(project("mkdir -p a/b && touch a/b/file && chmod 0 a/b && chmod a-w a"))
    python("-m", "abreast", "try", cwd=repo.root)
    assert list((root / "scratch").iterdir()) == []


@pytest.mark.parametrize(
    "strays",
    [
        ["scratch/.DS_Store", "scratch/a/lock/b", "running-jobs/.nfs01", "trusted/entries/a", "trusted/digests"],
        ["scratch", "running-jobs", "trusted", "scopes", "scratch.lock/a", "last-pruning.json/a", "last-failures"],
    ],
    ids=["in its folders", "in their place"],
)
@pytest.mark.parametrize("command", [RUN, PRUNE], ids=["run", "prune"])
def test_stray_files_block_nothing(root, tmp_path, strays, command):
    write(root, dict.fromkeys(strays, ""))
    done = python(*command, cwd=write(tmp_path / "head", project("true")))
    assert "could not" not in done.stderr
    assert list((root / "scratch").iterdir()) == []


@pytest.mark.parametrize("mode", [0o500, 0])
def test_a_read_only_cache_is_pruned(root, mode):
    names = ["scratch.lock", "scratch/a/lock", "scratch/a/work/b", "trusted/entries/k/lock", "trusted/entries/k/p/a"]
    write(root, dict.fromkeys([*names, "scopes/pr-1/downloads/d/files/a", "last-failures/a/b"], "a"))
    set_modes(root, mode)
    assert python(*PRUNE).stderr == ""
    assert [path.name for path in root.rglob("*") if path.is_file()] == ["scratch.lock"]


def test_a_damaged_download_in_a_read_only_cache_comes_again(root):
    host = Host()
    host.files["/x"] = b"x"
    remote = f"Remote('{host.url}/x', '{sha256(b'x')}')"
    script = f"from abreast.suite.network.downloads import Remote, obtain; obtain({{'x': {remote}}})"
    python("-c", script)
    (file,) = root.rglob("x")
    file.write_bytes(b"damaged")
    set_modes(root, 0o500)
    python("-c", script)
    host.close()
    assert file.read_bytes() == b"x"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's files")
def test_another_users_files_are_reported_and_block_nothing(root, tmp_path):
    write(root, {"scratch/a/work/b": "", "trusted/entries/k/p/files/a": "", "trusted/hub/a": ""})
    for folder in ("scratch/a/work", "trusted/entries/k/p/files"):
        try:
            os.chown(root / folder, 12345, 12345)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
            pytest.skip("this user namespace has no other user")
    python(*RUN, cwd=write(tmp_path / "head", project("true")))
    assert "entries/k/p could not be removed" in python(*PRUNE).stderr
    assert not (root / "trusted/hub").exists()


def test_remove_takes_a_file_a_link_a_read_only_tree_or_nothing(tmp_path):
    write(tmp_path, {"file": "", "tree/a/b": "", "kept/a": ""})
    (tmp_path / "link").symlink_to("kept")
    set_modes(tmp_path / "tree", 0o400)
    script = "import pathlib, sys, abreast.cache as c; [c.places.remove(pathlib.Path(name)) for name in sys.argv[1:]]"
    python("-c", script, "file", "link", "tree", "absent", cwd=tmp_path)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a", "kept"]
