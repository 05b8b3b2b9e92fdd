import re
import subprocess
import sys

import pytest

from abreast.schema.results import read_results
from tests.support import DOUBLE, RIGHT, WRONG, model, project

CONFIG = """
suites = ["models"]
[targets.x86]
engine = "iree"
models = ["*"]
budget = 0.1
[targets.mi300]
engine = "iree"
device = "rocm"
chip = "gfx942"
models = ["right"]
"""
QUIET = "measure = false\n"


def xfail(stage):
    return f'xfail = {{ stage = "{stage}", reason = "Known." }}\n'


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    tomls = {
        "right": RIGHT,
        "wrong": WRONG,
        "xfailed": WRONG + xfail("check"),
        "xpassed": RIGHT + QUIET + xfail("run"),
        "elsewhere": WRONG + QUIET + xfail("measure"),
        "golden": RIGHT + QUIET + "golden = { dispatch-count = 0 }",
        "slow": RIGHT + QUIET + "golden = { latency = 1e-7 }",
        "crowded": RIGHT + "instances = 9999",
        "skipped": RIGHT + 'skip = "Too slow."\ntags = ["large"]',
    }
    models = [model(name, toml, model_mlir=DOUBLE) for name, toml in tomls.items()]
    return project(tmp_path_factory.mktemp("plugin"), *models, config=CONFIG)


def pytest_in(root, *args):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--strict-markers", *args]
    return subprocess.run(command, cwd=root, capture_output=True, text=True, check=False).stdout


def outcomes(output):
    found = {}
    for name, stage, word in re.findall(r"^abreast.toml::x86::(\w+)/default::(\w+) ([A-Z]+)", output, re.MULTILINE):
        found.setdefault(name, {})[stage] = word
    return {name: {stage: word for stage, word in stages.items() if word != "PASSED"} for name, stages in found.items()}


def test_a_plain_pytest_run_collects_no_model(root):
    assert "no tests collected" in pytest_in(root, "--collect-only")


def test_marks_select_by_device_stage_and_tag(root):
    listed = pytest_in(root, "abreast.toml", "--collect-only", "-q", "-m", "(rocm and compile) or (large and fetch)")
    assert re.findall("^abreast.toml.*", listed, re.MULTILINE) == [
        "abreast.toml::x86::skipped/default::fetch",
        "abreast.toml::mi300::right/default::compile",
    ]


def test_a_wrong_config_is_one_message(tmp_path):
    output = pytest_in(project(tmp_path, config=CONFIG.replace("chip", "chips")), "abreast.toml")
    assert 'Did you mean "chip"?' in output
    assert "Traceback" not in output


@pytest.mark.slow
@pytest.mark.engines
def test_each_stage_is_a_test_and_the_run_ends_with_the_summary(root):
    output = pytest_in(root, "abreast.toml", "-v", "-m", "cpu", "--abreast-out=out")
    assert outcomes(output) == {
        "right": {},
        "wrong": {"check": "FAILED", "measure": "SKIPPED"},
        "xfailed": {"check": "XFAIL", "measure": "SKIPPED"},
        "xpassed": {"run": "FAILED"},
        "elsewhere": {"check": "FAILED"},
        "golden": {"compile": "FAILED"},
        "slow": {"measure": "FAILED"},
        "crowded": {"run": "FAILED", "check": "SKIPPED", "measure": "SKIPPED"},
        "skipped": dict.fromkeys(["fetch", "import", "compile", "run", "check", "measure"], "SKIPPED"),
    }
    for text in ("iree-run-module", "Remove the xfail", "expected to fail at measure", "above its golden, 0"):
        assert text in output.partition("Abbreviated Benchmark Summary")[0]
    assert "Raw Latencies" in output.partition("Abbreviated Benchmark Summary")[2]
    kept = {result.model: result.head for result in read_results(root / "out/x86.json").benchmarks}
    assert kept["right"].metrics["latency"].samples
    assert (root / "out/x86-failures/wrong_default_x86/head/repeat.sh").exists()


@pytest.mark.slow
@pytest.mark.engines
def test_a_stage_alone_takes_the_earlier_ones_even_under_xdist(root):
    output = pytest_in(root, *(f"abreast.toml::x86::{name}/default::check" for name in ("right", "wrong")), "-n", "1")
    assert "1 failed, 1 passed" in output
    assert "outputs match on 1 of 2" in output


@pytest.mark.slow
def test_results_are_kept_when_no_summary_is_shown(root, tmp_path):
    pytest_in(root, "abreast.toml::x86::right/default::fetch", "--no-summary", f"--abreast-out={tmp_path}")
    results = read_results(tmp_path / "x86.json")
    assert [result.model for result in results.benchmarks] == ["right"]
    assert (results.format, results.manifest, results.mode) == (1, None, "compile")


@pytest.mark.slow
def test_a_glob_that_matches_nothing_stops_the_collection(tmp_path):
    config = CONFIG.replace('["*"]', '["right", "typo"]')
    found = pytest_in(project(tmp_path, model("right", RIGHT, model_mlir=DOUBLE), config=config), "abreast.toml")
    assert '[targets.x86] models: no benchmark matches "typo"' in found
    assert "check passes" not in found
