import codecs
import json
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from abreast.git import Repository
from abreast.history.storage import BranchStorage, FolderStorage
from abreast.history.store import Store, file_of
from abreast.schema.errors import InputError, MachineError
from tests.history.making import extend, run
from tests.support import until, write

COMMIT = "ab" * 20
fork = multiprocessing.get_context("fork")


def on_branch(root):
    return Store(BranchStorage(Repository(root), "abreast-data"))


def everything(store):
    return list(store.runs(file for files in store.files().values() for file in files))


def clone(remote, folder):
    remote.run("clone", "--quiet", ".", str(folder))
    return folder


@pytest.fixture(params=["folder", "branch"])
def opened(request, repo, remote, tmp_path):
    return lambda: Store(FolderStorage(tmp_path / "data")) if request.param == "folder" else on_branch(repo.root)


def test_a_repeated_run_is_stored_once_and_a_new_run_of_the_same_commit_beside_it(opened):
    first, second = run(COMMIT, {"a": 1.0}), run(COMMIT, {"a": 1.0})
    assert everything(opened()) == []
    assert [opened().add(runs) for runs in ([first, first], [first], [first, second])] == [1, 0, 1]
    assert sorted(everything(opened()), key=lambda one: one.started) == [first, second]


@pytest.mark.parametrize("target", ["../../up", "Google Benchmark", ".hidden", "é" * 200, "a.b\n"])
def test_any_targets_name_stays_inside_the_store(opened, target):
    stored = run(COMMIT, {"a": 1.0}, target=target)
    opened().add([stored])
    assert everything(opened()) == [stored]


@pytest.mark.slow
@pytest.mark.parametrize("own_clones", [True, False])
def test_eight_processes_pushing_at_once_lose_nothing(repo, remote, tmp_path, own_clones):
    roots = [clone(remote, tmp_path / f"job {job}") if own_clones else repo.root for job in range(8)]
    shared, own = run(COMMIT, {"all": 1.0}), [run(COMMIT, {f"job{job}": 1.0}) for job in range(8)]
    barrier = fork.Barrier(8)

    def push(root, mine):
        barrier.wait()
        on_branch(root).add([mine, shared])

    jobs = [fork.Process(target=push, args=pair) for pair in zip(roots, own, strict=True)]
    for job in jobs:
        job.start()
    for job in jobs:
        job.join()
    assert [job.exitcode for job in jobs] == [0] * 8
    assert sorted(everything(on_branch(repo.root)), key=lambda one: one.started) == [shared, *own]
    assert set(remote.run("log", "--format=", "--name-status", "abreast-data").split()[::2]) == {"A"}


def test_a_kill_at_any_moment_loses_nothing_already_stored(opened, tmp_path, monkeypatch):
    # Only the client is killed: a real server outlives it, and so must the local stand-in.
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", "remote.origin.receivepack")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "setsid git-receive-pack")
    safe = []
    for turn in range(8):
        doomed = [run(COMMIT, {f"doomed{turn}-{n}": 1.0}) for n in range(20)]

        def add(runs=doomed):
            os.setpgid(0, 0)
            for one in runs:
                opened().add([one])
            time.sleep(60)

        process = fork.Process(target=add)
        process.start()
        os.setpgid(process.pid, process.pid)
        time.sleep(0.002 * 1.9**turn)
        os.killpg(process.pid, signal.SIGKILL)
        process.join()
        safe.append(run(COMMIT, {f"safe{turn}": 1.0}))
        assert opened().add(safe[-1:]) == 1
    store = opened()
    found = everything(store)
    assert [one for one in safe if one not in found] == []
    assert store.damaged == []


def test_a_stale_lock_on_the_tracking_ref_stops_nothing(repo, remote):
    on_branch(repo.root).add([run(COMMIT, {"a": 1.0})])
    write(repo.root, {".git/refs/remotes/origin/abreast-data.lock": ""})
    for name in "bc":
        on_branch(repo.root).add([run(COMMIT, {name: 1.0})])
    assert len(everything(on_branch(repo.root))) == 3


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_command_that_is_stopped_while_git_holds_a_lock_leaves_none(repo, remote, tmp_path, number, status):
    on_branch(clone(remote, tmp_path / "job")).add([run(COMMIT, {"a": 1.0})])
    os.mkfifo(gate := tmp_path / "gate")
    write(repo.root, {".git/hooks/reference-transaction": f"#!/bin/sh\nread _ <'{gate}'\n"})
    (repo.root / ".git/hooks/reference-transaction").chmod(0o755)
    command = ["env", "--default-signal=INT", sys.executable, "-m", "abreast", "history", "list"]
    with subprocess.Popen(command, cwd=repo.root) as process, gate.open("w"):
        assert list(repo.root.glob(".git/**/*.lock"))
        process.send_signal(number)
        assert process.wait() == status
    # On a busy machine the signal can come while Python is still starting git. That git ends by itself.
    until(lambda: not list(repo.root.glob(".git/**/*.lock")))


def test_a_full_disk_stores_nothing_by_halves_and_the_next_try_works(opened):
    first, second = run(COMMIT, {"a": 1.0}), run(COMMIT, {f"model{at}": at / 7 for at in range(500)})
    opened().add([first])

    def add():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        with pytest.raises((OSError, MachineError)):
            opened().add([second])

    process = fork.Process(target=add)
    process.start()
    process.join()
    store = opened()
    assert (process.exitcode, everything(store), store.damaged) == (0, [first], [])
    assert opened().add([second]) == 1


def test_storing_leaves_the_checkout_its_index_and_its_branches_alone(repo, remote):
    repo.commit({"a.txt": "a"})
    write(repo.root, {"a.txt": "edited", "staged.txt": "new", ".git/hooks/pre-push": "#!/bin/sh\nexit 1\n"})
    (repo.root / ".git/hooks/pre-push").chmod(0o755)
    repo.git("add", "staged.txt")
    before = repo.git("status", "--porcelain"), repo.git("show-ref", "--heads", "--head")
    on_branch(repo.root).add([run(COMMIT, {"a": 1.0})])
    assert (repo.git("status", "--porcelain"), repo.git("show-ref", "--heads", "--head")) == before
    assert remote.run("branch", "--format=%(refname:short)") == "abreast-data"


@pytest.mark.parametrize("how", [["--depth=1", "--filter=blob:none"], ["--filter=blob:none"], ["--filter=tree:0"]])
def test_a_partial_clone_adds_and_reads_without_a_request_for_each_file(repo, remote, tmp_path, monkeypatch, how):
    extend(repo.root, 3)
    repo.git("push", "--quiet", "origin", "main")
    remote.run("config", "uploadpack.allowFilter", "true")
    on_branch(repo.root).add([run(f"{number:02}" * 20, {"a": 1.0}) for number in range(20)])
    remote.run("clone", "--quiet", *how, remote.root.as_uri(), str(tmp_path / "job"))
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    on_branch(tmp_path / "job").add([run(COMMIT, {"b": 1.0})])
    assert len(everything(on_branch(tmp_path / "job"))) == 21
    assert 0 < (tmp_path / "trace").read_text().count("built-in: git upload-pack") < 10


def test_a_refused_push_says_what_permission_it_needs(repo, remote, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    write(remote.root, {"hooks/pre-receive": "#!/bin/sh\necho denied >&2\nexit 1\n"})
    (remote.root / "hooks/pre-receive").chmod(0o755)
    with pytest.raises(MachineError, match=r"(?s)contents: write.*denied"):
        on_branch(repo.root).add([run(COMMIT, {"a": 1.0})])


def test_a_branch_of_code_is_never_written_to(repo, remote):
    tip = repo.commit({"code.py": ""})
    repo.git("push", "--quiet", "origin", "main")
    with pytest.raises(InputError, match="something other than history"):
        Store(BranchStorage(Repository(repo.root), "main")).add([run(COMMIT, {"a": 1.0})])
    assert remote.resolve("main") == tip


def test_without_access_to_the_remote_the_fetched_branch_is_read(repo, remote, tmp_path):
    stored = run(COMMIT, {"a": 1.0})
    on_branch(repo.root).add([stored])
    job = clone(remote, tmp_path / "job")
    remote.root.rename(tmp_path / "gone")
    assert everything(on_branch(job)) == [stored]


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda content: content[:40], "not valid JSON"),
        (lambda content: b"", "not valid JSON"),
        (lambda content: b"\xff\x00\x80", "not valid UTF-8"),
        (lambda content: b"[]", "cannot be"),
        (lambda content: content.replace(b"2.5", b"7.5"), "changed or moved"),
        (lambda content: content.replace(b'"format":2', b'"format":3'), "Upgrade abreast"),
    ],
)
def test_one_damaged_file_is_named_and_passed_over(opened, damage, said, capsys):
    good, bad = run(COMMIT, {"a": 1.5}), run(COMMIT, {"b": 2.5})
    name, content = file_of(bad)
    opened().storage.put({name: damage(content)}, "Damage")
    opened().add([good])
    assert everything(opened()) == [good]
    complaint = capsys.readouterr().err
    assert name in complaint and said in complaint
    assert opened().add([bad]) == 1, "adding the run again mends it"
    assert len(everything(opened())) == 2


def test_a_file_that_windows_gave_a_mark_and_crlf_still_opens(store):
    stored = run(COMMIT, {"é": 1.0})
    name, content = file_of(stored)
    write(store.storage.path, {name: codecs.BOM_UTF8 + content.replace(b"\n", b"\r\n")})
    assert everything(store) == [stored]


def test_the_frozen_sample_of_format_1_opens_and_would_be_stored_under_the_same_name():
    store = Store(FolderStorage(Path(__file__).with_name("format-1")))
    (stored,) = everything(store)
    assert stored.benchmarks["lstm/default/cpu/threads=1"].figures["latency"].value == 4.25
    assert stored.benchmarks["mlp/default/cpu"].failure.expected
    name, content = file_of(stored)
    assert json.loads(content) == json.loads((store.storage.path / name).read_text())


def test_the_frozen_samples_of_format_2_open_whole():
    store = Store(FolderStorage(Path(__file__).with_name("format-2")))
    narrowed, broken = everything(store)
    assert (narrowed.unrun, narrowed.narrowed, broken.error) == (["mlp/default/cpu"], True, "setup failed")
    assert narrowed.benchmarks["lstm/default/cpu"].cause == "Spread over the model."
