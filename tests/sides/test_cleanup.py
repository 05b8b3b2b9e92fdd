"""A runner is left as it was found."""

import signal
import subprocess
import sys
import time

import psutil
import pytest

from abreast.run import journal
from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.sides.checkout import Checkout
from abreast.sides.logs import Log
from tests.support import write

CONFIG = 'suites = ["models"]\n[targets.t]\nengine = "command"\nmeasure = false\n'
# It leaves its session, and its parent ends, so that nothing leads from the benchmark to it.
ESCAPE = """
(setsid sh -c 'echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 600' &)
until [ -e pid ]; do sleep 0.01; done
"""


def driver(name, script, toml=""):
    return {f"models/{name}/model.toml": f'command = ["sh", "{name}.sh"]\n{toml}', f"{name}.sh": script}


def run(root, files, config=CONFIG):
    write(root, {"abreast.toml": config, **files})
    results = run_target(RunRequest("t", Checkout(root), root / "results.json"))
    return {result.model: result.head for result in results.benchmarks}


@pytest.mark.parametrize(
    ("end", "toml", "status"),
    [
        ("true", "", "passed"),
        ("false", "", "failed"),
        ("kill -KILL $PPID", "", "failed"),
        ("sleep 600", "timeout = 3", "failed"),
    ],
)
def test_no_descendant_is_left_for_the_next_benchmark(tmp_path, end, toml, status):
    look = 'if [ -e pid ]; then kill -0 "$(cat pid)" && echo alive > seen || echo gone > seen; rm pid; fi\n'
    found = run(tmp_path, driver("a", look + ESCAPE + end, toml) | driver("b", look + ESCAPE + end, toml))
    assert (found["a"].status, found["b"].status) == (status, status)
    assert (tmp_path / "seen").read_text() == "gone\n"


def test_what_setup_leaves_running_serves_the_benchmarks_and_ends_with_the_job(tmp_path):
    files = driver("a", 'kill -0 "$(cat pid)"') | {"setup.sh": ESCAPE}
    assert run(tmp_path, files, f'setup = "sh setup.sh"\n{CONFIG}')["a"].status == "passed"
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_no_descendant_outlives_abreast(tmp_path, how):
    write(tmp_path, {"abreast.toml": CONFIG, **driver("a", ESCAPE + "sleep 600")})
    command = [sys.executable, "-m", "abreast", "run", "--target", "t", "--out", "results.json"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as job:
        while not (tmp_path / "pid").exists():
            assert job.poll() is None
            time.sleep(0.01)
        escaped = psutil.Process(int((tmp_path / "pid").read_text()))
        job.send_signal(how)
    escaped.wait(120)
    assert not escaped.is_running()


@pytest.mark.engines
@pytest.mark.slow
def test_a_killed_worker_is_noticed_though_its_child_holds_its_socket(tmp_path):
    code = """
        import multiprocessing, os, signal, time, torch
        class Net(torch.nn.Module):
            def forward(self, x):
                multiprocessing.get_context("fork").Process(target=time.sleep, args=[600], daemon=True).start()
                os.kill(os.getpid(), signal.SIGKILL)
    """
    files = {"models/m/model.py": code, "models/m/model.toml": 'torch = "model.py:Net"\ninputs = ["4xf32"]'}
    found = run(tmp_path, files, CONFIG.replace("command", "torch") + "timeout = 300")
    assert found["m"].message.startswith("The worker was killed (SIGKILL)")


def test_a_log_keeps_only_its_end_and_none_of_it_on_disk(tmp_path):
    script = 'yes warning | head -c 50000000; [ -f /dev/stdout ] && exit 0; echo "the last words"; exit 1'
    found = run(tmp_path, driver("a", script))
    assert found["a"].log.endswith("warning\nthe last words")

    log = Log(kept_bytes=10)
    with open(log.writer, "w") as pipe:  # noqa: PTH123 - It is a descriptor.
        pipe.write("x" * 1_000_000 + "0123456789")
    assert log.text() == "0123456789"


def test_results_are_written_in_proportion_to_their_size(tmp_path, monkeypatch):
    sizes, write_record = [], journal.write_record

    def counted(path, record):
        write_record(path, record)
        sizes.append(path.stat().st_size)

    monkeypatch.setattr(journal, "write_record", counted)
    monkeypatch.setattr(journal, "_FREELY_WRITTEN_BYTES", 0)
    cases = "".join(f"[cases.c{number}]\n" for number in range(300))
    run(tmp_path, {"models/m/model.toml": f'command = ["true"]\nskip = "It only makes rows."\n{cases}'})

    assert len(sizes) > 10
    assert sum(sizes) < 15 * sizes[-1]
