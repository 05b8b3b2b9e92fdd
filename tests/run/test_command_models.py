"""A team's own benchmark driver as a model."""

import json
import textwrap

import pytest

from abreast.compare.judge import judge
from abreast.sides import machine
from tests.run.torch_scenes import config, heads, passed, run

TARGET = config("budget = 0.01", engine="command")
GLOB = 'results = ".userbenchmark/*/metrics-*.json"'


def driver(name, script, toml=""):
    return {
        f"models/{name}/model.toml": f'command = ["sh", "models/{name}/run.sh"]\n{toml}\n',
        f"models/{name}/run.sh": textwrap.dedent(script),
    }


def writes(metrics):
    content = json.dumps({"name": "cpu", "environ": {}, "metrics": metrics})
    return f"mkdir -p .userbenchmark/cpu; echo '{content}' > .userbenchmark/cpu/metrics-$$.json\n"


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    home = tmp_path_factory.mktemp("commands")
    stale = {".userbenchmark/old/metrics-1.json": json.dumps({"name": "old", "metrics": {"stale_latency": 1}})}
    turns = f"echo $ABREAST_SIDE >> '{home}/turns'\n"
    shared = TARGET | stale | driver("silent", "true", GLOB) | driver("hangs", "sleep 60", "timeout = 0.5")
    shared |= driver("garbled", "echo '{' > out.json", 'results = "out.json"') | driver(
        "escapes", "true", 'results = "../*"'
    )
    shared |= driver(
        "fickle",
        f"if [ -e seen ]; then {writes({'a_latency': 1})} else touch seen; {writes({'b_latency': 1})} fi",
        GLOB,
    )
    before = {"alexnet-eval_latency": 10, "alexnet-eval_cmem": 0.5, "bert-eval_throughput": [9, 11], "old_latency": 3}
    after = {"alexnet-eval_latency": 20, "alexnet-eval_cmem": 0.5, "bert-eval_throughput": [19, 21], "new_latency": 3}
    base = shared | driver("cpu", turns + writes(before), GLOB) | driver("timed", "true") | driver("breaks", "true")
    head = shared | driver("cpu", turns + writes(after), GLOB) | driver("timed", "sleep 0.2")
    results = run(home, head | driver("breaks", "echo out of cheese; exit 3"), base, mode="measure")
    rows = {(row.benchmark.removesuffix("/t"), row.metric): row for row in judge([results]).rows}
    return heads(results), rows, (home / "turns").read_text().split()


def test_each_metric_of_a_driver_is_a_row_with_a_paired_verdict(scene):
    rows = scene[1]
    verdicts = {key: row.verdict for key, row in rows.items() if key[0].startswith("cpu/") and key[1] != "outputs"}
    assert verdicts == {
        ("cpu/alexnet-eval", "latency"): "regressed",
        ("cpu/alexnet-eval", "peak-memory"): "unchanged",
        ("cpu/bert-eval", "throughput"): "improved",
        ("cpu/new", "latency"): "new",
        ("cpu/old", "latency"): "missing",
    }
    row = rows["cpu/bert-eval", "throughput"]
    assert (row.base, row.head, row.rule) == (10, 20, "paired")


def test_the_sides_take_turns_at_going_first_and_stop_when_the_answer_is_clear(scene):
    assert scene[2][2:] == ["base", "head", "head", "base"] * 3


def test_with_no_results_the_process_is_timed(scene):
    row = scene[1]["timed/default", "latency"]
    assert row.verdict == "regressed"
    assert row.head >= 200


@pytest.mark.parametrize(
    ("name", "stage", "message"),
    [
        ("silent", "run", "The command wrote no file that matches"),
        ("breaks", "run", "The command ended with status 3."),
        ("hangs", "run", "did not end in 0.5 s"),
        ("garbled", "run", "it is not valid JSON"),
        ("escapes", "run", "leaves the checkout"),
        ("fickle", "measure", "Its first run gave the latency of b, and a later run did not."),
    ],
)
def test_a_driver_that_goes_wrong_fails_alone(scene, name, stage, message):
    outcome = scene[0][name]
    assert (outcome.status, outcome.stage) == ("failed", stage)
    assert message in outcome.message


def test_a_failed_command_shows_its_output_and_its_line(scene):
    assert (scene[0]["breaks"].log, scene[0]["breaks"].commands) == ("out of cheese", ["sh models/breaks/run.sh"])


@pytest.mark.needs("jemalloc")
def test_the_options_of_a_process_reach_a_command_and_a_name_selects_it(tmp_path):
    script = """
        cores=$(grep Cpus_allowed_list /proc/self/status | cut -f2)
        echo $OMP_NUM_THREADS $ABREAST_BATCH_SIZE $(grep -c -m1 jemalloc /proc/$$/maps) $cores > seen-$ABREAST_INSTANCE
    """
    target = config('instances = 2\nbatch-size = 4\nallocator = "jemalloc"', engine="command")
    results = run(tmp_path, target | driver("asked", script) | driver("other", "false"), models=["asked"])
    (outcome,) = heads(results).values()
    assert passed(outcome).facts["allocator"].startswith("libjemalloc")
    assert passed(outcome).metrics == {}
    seen = [file.read_text().split() for file in sorted((tmp_path / "head").glob("seen-*"))]
    assert [words[:3] for words in seen] == [["1", "4", "1"]] * 2
    assert len({words[3] for words in seen}) == min(2, len(machine.cores()))
