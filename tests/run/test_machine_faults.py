"""What the runner could not do is never a shared failure, an expected one, or a skip of the author's."""

import json
import os
import sys
from types import SimpleNamespace

import pytest

from abreast.actions.leg import has_failures
from abreast.api import StageFailed
from abreast.compare.judge import judge
from abreast.run import faults
from abreast.sides import machine
from tests.support import (
    RESULTS,
    by_name,
    command_model,
    config,
    model,
    run,
    torch_model,
    with_files_of_at_most,
    write,
    writes,
)

XFAIL = 'xfail = { stage = "run", reason = "later" }\n'
TOO_MANY = len(machine.cores()) + 1
OUT_OF_MEMORY = {"context": {}, "benchmarks": [{"name": "x", "error_occurred": True, "error_message": "out of memory"}]}
UNFINISHED = {"format": 2, "tool": "abreast", "target": "t", "benchmarks": []}

OF_THE_RUNNER = {
    "full-disk": "head -c 99999 /dev/zero > /dev/full",
    "full-disk-unheeded": "head -c 99999 /dev/zero > /dev/full; true",
    "file-limit": "ulimit -f 1; head -c 99999 /dev/zero > big",
    "open-files": f"ulimit -n 20; {sys.executable} -c \"[open('/dev/null') for _ in range(99)]\"",
    "stopped": "kill -TERM $$",
    "cut-results": """printf '[{"name": "x", "unit": "ms", "value": 1}, {"na' > out.json""",
    "empty-results": ": > out.json",
    "unfinished-results": f"echo '{json.dumps(UNFINISHED)}' > out.json",
}
OF_EITHER = {
    "killed": "kill -KILL $$",
    "no-command": "no-such-command",
    "no-package": f"{sys.executable} -c 'import no_such_package'",
    "no-child": f"{sys.executable} -c \"import subprocess; subprocess.run('no-such-command')\"",
    "reported": f"echo '{json.dumps(OUT_OF_MEMORY)}' > out.json",
}
OF_THE_MODEL = {
    "fails": "exit 1",
    "crashes": "kill -SEGV $$",
    "no-submodule": f"{sys.executable} -c 'import json.no_such_part'",
    "warns": "echo \"Warning: No module named 'apex'\"; exit 1",
    "garbled": "echo '[1 2]' > out.json",
}
EVERY = OF_THE_RUNNER | OF_EITHER | OF_THE_MODEL


def drivers(scripts, toml=""):
    return {path: text for name in scripts for path, text in command_model(name, scripts[name], RESULTS + toml).items()}


def at_fault(results, side):
    outcomes = [(result.model, getattr(result, side)) for result in results.benchmarks]
    return {name for name, outcome in outcomes if outcome and outcome.machine_fault}


@pytest.mark.parametrize(("mode", "toml"), [("validate", ""), ("measure", ""), ("validate", XFAIL)])
def test_a_fault_that_both_sides_meet_is_the_runners(tmp_path, mode, toml):
    files = drivers(EVERY, toml) | command_model("fine")
    results = run(tmp_path, files, files, mode=mode)
    assert has_failures(results)
    assert at_fault(results, "head") == at_fault(results, "base") == {*OF_THE_RUNNER, *OF_EITHER}
    assert {row.model for row in judge([results]).rows if "failure" in row.causes} == at_fault(results, "head")
    assert not judge([results]).passed


@pytest.mark.slow
@pytest.mark.parametrize(("side", "mode"), [("head", "validate"), ("head", "measure"), ("base", "measure")])
def test_what_only_one_side_lacks_is_its_own_failure(tmp_path, side, mode):
    sides = dict.fromkeys(["head", "base"], drivers(dict.fromkeys(EVERY, writes(x=1)))) | {side: drivers(EVERY)}
    results = run(tmp_path, sides["head"], sides["base"], mode=mode)
    assert has_failures(results)
    assert at_fault(results, side) == set(OF_THE_RUNNER)


def test_a_base_that_is_killed_while_it_is_timed_excuses_no_comparison(tmp_path):
    base = command_model("a", "if [ -e ran ]; then kill -KILL $$; fi; touch ran")
    results = run(tmp_path, command_model("a"), base)
    assert has_failures(results)
    assert at_fault(results, "base") == {"a"}
    assert not judge([results]).passed


@pytest.mark.parametrize(("mode", "unable"), [("validate", {"instances"}), ("measure", {"instances", "threads"})])
def test_too_few_cores_are_no_skip_of_the_authors(tmp_path, mode, unable):
    files = command_model("fine") | command_model("instances", toml=f"instances = {TOO_MANY}")
    files |= command_model("threads", toml=f"threads = {TOO_MANY}")
    results = run(tmp_path, files, files, mode=mode)
    assert has_failures(results)
    outcome = by_name(results)["instances"].head
    assert (at_fault(results, "head"), outcome.status) == (unable, "skipped")
    assert f"need {TOO_MANY} cores" in outcome.message
    assert not judge([results]).passed


def test_any_failure_on_a_disk_that_is_nearly_full_is_the_runners(tmp_path, monkeypatch):
    disk = SimpleNamespace(f_blocks=1 << 20, f_bavail=1 << 19, f_frsize=4096, f_files=0, f_favail=0)
    monkeypatch.setattr(os, "statvfs", lambda _: disk)
    assert not faults.is_certain(faults.diagnose(StageFailed("It crashed."), [tmp_path]))
    disk.f_bavail = 10
    found = faults.diagnose(StageFailed("It crashed."), [tmp_path])
    assert faults.is_certain(found) and f"{tmp_path} is full" in str(found)


@pytest.mark.slow
@pytest.mark.engines
def test_workers_meet_the_same_faults(tmp_path):
    files = torch_model("fine") | torch_model("fails", "raise ValueError('no')")
    files |= torch_model("no-package", "import no_such_package")
    files |= torch_model("killed", "os.kill(os.getpid(), signal.SIGKILL)")
    files |= torch_model("threads", toml=f'inputs = ["4xf32"]\nthreads = {TOO_MANY}')
    results = run(tmp_path, files, files, engine="torch")
    assert at_fault(results, "head") == at_fault(results, "base") == {"no-package", "killed", "threads"}


@pytest.mark.slow
@pytest.mark.engines
def test_a_disk_too_full_for_a_workers_output_fails_the_check(repo):
    large = """
        func.func @main(%x: tensor<1xf32>) -> tensor<1000000xf32> {
          %zero = arith.constant 0 : index
          %value = tensor.extract %x[%zero] : tensor<1xf32>
          %empty = tensor.empty() : tensor<1000000xf32>
          %all = linalg.fill ins(%value : f32) outs(%empty : tensor<1000000xf32>) -> tensor<1000000xf32>
          return %all : tensor<1000000xf32>
        }
    """
    toml = 'mlir = "model.mlir"\ninputs = ["1xf32=3"]\n'
    files = model("large", toml, model_mlir=large) | model("small", toml, model_mlir=large.replace("1000000", "4"))
    repo.commit(config("iree") | files)
    write(repo.root, {"notes.txt": ""})
    done = with_files_of_at_most(2 << 20, "try", "--check", cwd=repo.root)
    assert (done.returncode, "File too large" in done.stdout) == (1, True)
