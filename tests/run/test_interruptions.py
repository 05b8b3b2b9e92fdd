"""However a run ends, it leaves nothing behind but its finished results."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from abreast import cache
from abreast.schema.results import read_results
from tests.support import abreast, command_model, config, until, with_files_of_at_most, write

STALLS = "[ -e 'go on' ] || { touch stalled; sleep 600; }"


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def interrupt(root, number):
    command = [sys.executable, "-m", "abreast", "run", "--target", "cpu", "--mode", "validate", "--out", "out.json"]
    # A shell's background job ignores SIGINT, and its children inherit that.
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, cwd=root, stderr=subprocess.PIPE, text=True, preexec_fn=restore) as run:  # noqa: PLW1509
        until((root / "stalled").exists)
        family = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(number)
        assert "Traceback" not in run.communicate()[1]
    assert family
    until(lambda: all(map(has_ended, family)))
    return run.returncode


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ABREAST_CACHE", str(tmp_path / "cache"))
    # With one core, benchmarks finish in order.
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    yield
    os.sched_setaffinity(0, cores)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_an_interrupted_run_leaves_no_process_and_keeps_what_it_finished(tmp_path, number, status):
    root = write(tmp_path / "head", config() | command_model("a") | command_model("b", STALLS))
    assert interrupt(root, number) == status
    results = read_results(root / "out.json")
    assert ([result.model for result in results.benchmarks], results.pending) == (["a"], ["b/default/cpu"])
    assert results.tally is None
    assert not list(root.glob(".*.tmp"))
    if number == signal.SIGKILL:
        (root / "go on").touch()
        abreast("run", "--target", "cpu", "--mode", "validate", "--out", "out.json", cwd=root)
    assert not list((tmp_path / "cache/scratch").iterdir())


@pytest.mark.slow
def test_a_killed_run_takes_its_setup_along(tmp_path):
    root = write(tmp_path / "head", config(top='setup = "touch stalled; sleep 600"') | command_model("a"))
    interrupt(root, signal.SIGKILL)
    with cache.scratch() as own:
        assert list((tmp_path / "cache/scratch").iterdir()) == [own.parent]


def test_a_disk_that_takes_no_more_ends_the_run_with_status_3_and_keeps_the_old_results(tmp_path):
    root = write(tmp_path / "head", config() | command_model("a") | {"out.json": "earlier"})
    done = with_files_of_at_most(100, "run", "--target", "cpu", "--out", "out.json", cwd=root)
    assert (done.returncode, "Traceback" in done.stderr) == (3, False)
    assert (root / "out.json").read_text() == "earlier"
    assert not list(root.glob(".*.tmp"))
