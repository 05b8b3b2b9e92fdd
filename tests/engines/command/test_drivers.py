"""A team's own benchmark driver as a model."""

import json

import pytest

from abreast.compare.judge import judge
from abreast.sides import machine
from tests.support import RESULTS, by_name, command_model, config, heads, passed, run

GLOB = 'results = ".userbenchmark/*/metrics-*.json"'


def reports(metrics):
    content = json.dumps({"name": "cpu", "environ": {}, "metrics": metrics})
    return f"mkdir -p .userbenchmark/cpu; echo '{content}' > .userbenchmark/cpu/metrics-$$.json\n"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("commands")


@pytest.fixture(scope="module")
def results(home):
    stale = {".userbenchmark/old/metrics-1.json": json.dumps({"name": "old", "metrics": {"stale_latency": 1}})}
    turns = f"echo $ABREAST_SIDE >> '{home}/turns'\n"
    shared = stale | command_model("silent", "true", GLOB) | command_model("hangs", "sleep 60", "timeout = 2")
    shared |= command_model("garbled", "echo '{' > out.json", RESULTS)
    shared |= command_model("escapes", "true", 'results = "../*"')
    shared |= command_model(
        "fickle",
        f"if [ -e seen ]; then {reports({'a_latency': 1})} else touch seen; {reports({'b_latency': 1})} fi",
        GLOB,
    )
    before = {"alexnet-eval_latency": 10, "alexnet-eval_cmem": 0.5, "bert-eval_throughput": [9, 11], "old_latency": 3}
    after = {"alexnet-eval_latency": 20, "alexnet-eval_cmem": 0.5, "bert-eval_throughput": [19, 21], "new_latency": 3}
    base = (
        shared
        | command_model("suite", turns + reports(before), GLOB)
        | command_model("timed", "true")
        | command_model("breaks", "true")
    )
    head = shared | command_model("suite", turns + reports(after), GLOB) | command_model("timed", "sleep 0.05")
    return run(home, head | command_model("breaks", "echo out of cheese; exit 3"), base)


def test_each_metric_of_a_driver_is_a_row_with_a_paired_verdict(results):
    rows = {(row.benchmark.removesuffix("/cpu"), row.metric): row for row in judge([results]).rows}
    verdicts = {key: row.verdict for key, row in rows.items() if key[0].startswith("suite/") and key[1] != "outputs"}
    assert verdicts == {
        ("suite/alexnet-eval", "latency"): "regressed",
        ("suite/alexnet-eval", "peak-memory"): "unchanged",
        ("suite/bert-eval", "throughput"): "improved",
        ("suite/new", "latency"): "new",
        ("suite/old", "latency"): "missing",
    }
    row = rows["suite/bert-eval", "throughput"]
    assert (row.base, row.head, row.rule) == (10, 20, "paired")


def test_the_sides_take_turns_at_going_first_and_stop_when_the_answer_is_clear(home, results):
    assert (home / "turns").read_text().split()[2:] == ["base", "head", "head", "base"] * 3


def test_with_no_results_the_process_is_timed(results):
    timed = by_name(results)["timed"]
    base, head = timed.base.metrics["latency"], timed.head.metrics["latency"]
    assert (head.kind, head.unit) == ("paired", "ms")
    assert len(base.samples) == len(head.samples) >= 6
    assert min(head.samples) >= 50  # A busy machine only adds to a wait.


@pytest.mark.parametrize(
    ("name", "stage", "message"),
    [
        ("silent", "run", "The command wrote no file that matches"),
        ("breaks", "run", "The command ended with status 3."),
        ("hangs", "run", "did not end in 2 s"),
        ("garbled", "run", "it is not valid JSON"),
        ("escapes", "run", "leaves the checkout"),
        ("fickle", "measure", "Its first run gave the latency of b, and a later run did not."),
    ],
)
def test_a_driver_that_goes_wrong_fails_alone(results, name, stage, message):
    outcome = heads(results)[name]
    assert (outcome.status, outcome.stage) == ("failed", stage)
    assert message in outcome.message


def test_a_failed_command_shows_its_output_and_its_line(results):
    assert (heads(results)["breaks"].log, heads(results)["breaks"].commands) == (
        "out of cheese",
        ["sh models/breaks/run.sh"],
    )


@pytest.mark.needs("jemalloc")
def test_the_options_of_a_process_reach_a_command_and_a_name_selects_it(tmp_path):
    script = """
        cores=$(grep Cpus_allowed_list /proc/self/status | cut -f2)
        echo $OMP_NUM_THREADS $ABREAST_BATCH_SIZE $(grep -c -m1 jemalloc /proc/$$/maps) $cores > seen-$ABREAST_INSTANCE
    """
    target = config("command", 'instances = 2\nbatch-size = 4\nallocator = "jemalloc"')
    results = run(
        tmp_path,
        target | command_model("asked", script) | command_model("other", "false"),
        mode="validate",
        models=["asked"],
    )
    (outcome,) = heads(results).values()
    assert passed(outcome).facts["allocator"].startswith("libjemalloc")
    assert passed(outcome).metrics == {}
    seen = [file.read_text().split() for file in sorted((tmp_path / "head").glob("seen-*"))]
    assert [words[:3] for words in seen] == [["1", "4", "1"]] * 2
    assert len({words[3] for words in seen}) == min(2, len(machine.cores()))
