"""asv, nvbench, Criterion, Catch2 and optimum-benchmark."""

import json

import pytest

from abreast.compare.judge import judge
from abreast.compare.merge_unpaired import combine
from abreast.formats.read import read_any, result_files
from abreast.schema.errors import InputError
from tests.formats.samples import save
from tests.support import write


def figures(path):
    """Each benchmark's samples by metric, or else its status and message."""
    found = {}
    for benchmark in read_any(path).benchmarks:
        head = benchmark.head
        samples = {name: pytest.approx(metric.samples) for name, metric in head.metrics.items()}
        found[benchmark.id] = samples or (head.status, head.message)
    return found


def asv(version="v1"):
    rows = {
        "s.Suite.time_sort": [
            [0.002, None, float("nan")],
            [["1", "2", "3"], ["'int'"]],
            version,
            [0.001],
            [0.003],
            [9],
        ],
        "s.peakmem_load": [[4096], []],
        "s.track_score": [[7], []],
        "s.time_broken": [],
    }
    columns = ["result", "params", "version", "stats_q_25", "stats_q_75", "stats_repeat"]
    return {"commit_hash": "ab12", "params": {"cpu": "Zen", "num_cpu": "8"}, "result_columns": columns, "results": rows}


def test_asv_has_a_benchmark_for_each_combination_of_parameters(tmp_path):
    assert figures(save(tmp_path, asv())) == {
        "s.Suite.time_sort(1, 'int')": {"latency": [2]},
        "s.Suite.time_sort(2, 'int')": ("failed", "asv reports that it failed"),
        "s.Suite.time_sort(3, 'int')": ("skipped", "asv skipped it"),
        "s.peakmem_load": {"peak-memory": [4096]},
        "s.track_score": {"value": [7]},
        "s.time_broken": ("failed", "asv reports that it failed"),
    }


def test_an_asv_benchmark_whose_code_changed_is_not_compared(tmp_path):
    base, head = (read_any(save(tmp_path, asv(version))) for version in ("v1", "v2"))

    assert [bool(it.incomparable) for it in combine(base, head, {}).benchmarks[::3]] == [True, False]
    assert (head.machine.hardware, head.head.commit) == ("Zen (8 cores)", "ab12")


def test_the_files_that_only_describe_results_are_passed_over_in_a_folder(tmp_path):
    names = ["benchmarks.json", "box/machine.json", "box/ab12.json"]
    names += [f"run/benchmark{part}.json" for part in ("", "_config", "_report")]
    write(tmp_path, dict.fromkeys(names, "{}"))

    assert [file.name for file in result_files([tmp_path])] == ["ab12.json", "benchmark.json"]


def test_nvbench_gives_the_cold_and_the_batch_time_and_an_error_is_no_skip(tmp_path):
    tags = {"cold/time/gpu/mean": "0.002", "cold/time/gpu/stdev/relative": "0.01", "cold/sample_size": "50"}
    tags |= {"cold/time/cpu/mean": "9", "batch/time/gpu/mean": "0.001", "cold/bw/item_rate": "500"}
    summaries = [{"tag": f"nv/{tag}", "data": [{"name": "value", "value": value}]} for tag, value in tags.items()]
    states = [
        {"name": "Device=0 N=1", "summaries": summaries},
        {"name": "Device=0 N=2", "summaries": None, "is_skipped": True, "skip_reason": "Too large."},
        {"name": "Device=0 N=3", "summaries": None, "is_skipped": True, "skip_reason": "Unexpected error: OOM"},
    ]
    path = save(tmp_path, {"devices": [{"name": "H100"}], "benchmarks": [{"name": "copy", "states": states}]})

    assert figures(path) == {
        "copy Device=0 N=1": {"latency": [2], "batch-time": [1], "throughput": [500]},
        "copy Device=0 N=2": ("skipped", "Too large."),
        "copy Device=0 N=3": ("failed", "Unexpected error: OOM"),
    }
    found = read_any(path)
    latency = found.benchmarks[0].head.metrics["latency"]
    assert (found.machine.hardware, latency.stddev, latency.count) == ("H100", pytest.approx(0.02), 50)


def test_criterions_messages_and_its_folder_give_the_same_times_for_one_iteration(tmp_path):
    message = {"reason": "benchmark-complete", "id": "parse/8", "iteration_count": [1, 2], "unit": "ns"}
    message |= {"measured_values": [1e6, 4e6], "throughput": [{"per_iteration": 8, "unit": "bytes"}]}
    files = {"lines.json": f"{json.dumps(message, sort_keys=True)}\n{json.dumps({'reason': 'group-complete'})}\n"}
    for run, times in (("new", [1e6, 4e6]), ("base", [9, 9])):
        files[f"criterion/parse/8/{run}/sample.json"] = json.dumps({"iters": [1, 2], "times": times})
        files[f"criterion/parse/8/{run}/benchmark.json"] = '{"full_id": "parse/8", "throughput": {"Bytes": 8}}'
    write(tmp_path, files)

    for name in ("lines.json", "criterion", "criterion/parse/8/new/sample.json"):
        assert figures(tmp_path / name) == {"parse/8": {"latency": [1, 2], "throughput": [8000, 4000]}}


CATCH2 = """<?xml version="1.0" encoding="UTF-8"?>
<Catch2TestRun name="b">
  <TestCase name="sort">
    <Section name="small">
      <BenchmarkResults name="ints" samples="100"><mean value="2e+06"/><standardDeviation value="9"/></BenchmarkResults>
    </Section>
    <OverallResult success="true"/>
  </TestCase>
  <TestCase name="wrong">
    <BenchmarkResults name="fast" samples="100"><mean value="1"/></BenchmarkResults>
    <BenchmarkResults name="throws"><failed message="bad_alloc"/></BenchmarkResults>
    <Expression success="false"><Original> sum == 3 </Original></Expression>
    <OverallResult success="false"/>
  </TestCase>
</Catch2TestRun>
"""


def test_a_catch2_benchmark_fails_with_its_test_case(tmp_path):
    write(tmp_path, {"b.xml": CATCH2, "cut.xml": CATCH2[:200]})

    assert figures(tmp_path / "b.xml") == {
        "sort/small/ints": {"latency": [2]},
        "wrong/fast": ("failed", "its test case failed: sum == 3"),
        "wrong/throws": ("failed", "bad_alloc"),
    }
    with pytest.raises(InputError, match=r"cut\.xml: it is not valid XML"):
        read_any(tmp_path / "cut.xml")


def test_mending_a_catch2_test_that_has_no_benchmark_removes_nothing(tmp_path):
    for name, success in (("broken.xml", "false"), ("mended.xml", "true")):
        test = f'<TestCase name="unit"><OverallResult success="{success}"/></TestCase></Catch2TestRun>'
        write(tmp_path, {name: CATCH2.replace("</Catch2TestRun>", test)})
    broken, mended = read_any(tmp_path / "broken.xml"), read_any(tmp_path / "mended.xml")

    assert judge([combine(broken, mended, {})]).passed
    assert judge([combine(broken, broken, {})]).passed
    assert not judge([combine(mended, broken, {})]).passed


def test_optimum_benchmark_has_a_benchmark_for_each_phase(tmp_path):
    phase = {"latency": {"unit": "s", "values": [0.001, 0.003], "mean": 0.002}, "energy": None}
    phase |= {"throughput": {"unit": "tokens/s", "value": 500}, "memory": {"unit": "MB", "max_ram": 80}}
    report = {"decode": phase, "load_model": {"latency": None, "memory": None}}
    metrics = {"latency": [1, 3], "throughput": [500], "peak-memory": [80]}

    assert figures(save(tmp_path, report)) == {"decode": metrics}
    assert figures(save(tmp_path, {"config": {"name": "gpt2"}, "report": report})) == {"gpt2 decode": metrics}
    found = read_any(save(tmp_path, report))
    assert combine(found, found, {}).benchmarks[0].head.metrics["throughput"].follows == "latency"
