import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abreast.compare.judge import judge
from abreast.compare.merge_unpaired import combine
from abreast.formats.read import read_any
from abreast.report.render import render
from abreast.schema.errors import InputError
from tests.compare.builders import results, timed
from tests.formats.samples import aggregate, custom, google, hyperfine, iteration, pytest_benchmark, save, torchbench


@pytest.fixture
def heads(tmp_path):
    return lambda content, *more: {it.id: it.head for it in read_any(save(tmp_path, content), *more).benchmarks}


@pytest.mark.parametrize(
    ("content", "tool"),
    [
        (google(iteration("a", 2e6)), "google-benchmark"),
        (pytest_benchmark(mean=0.002), "pytest-benchmark"),
        (hyperfine(0.002), "hyperfine"),
        (torchbench(a_latency=2), "torchbench"),
        (custom(("a", 2000, "µs/op")), "github-action-benchmark"),
        (results(timed("a", 2, 2, noise=0, pairs=1)).model_dump(mode="json"), "abreast 0.1.0"),
    ],
)
def test_a_file_is_told_by_its_content_and_its_times_come_out_in_milliseconds(tmp_path, content, tool):
    path = tmp_path / "résultats du jour.txt"
    path.write_text(json.dumps(content, indent=1, ensure_ascii=False), encoding="utf-8-sig", newline="\r\n")

    found = read_any(path)

    latency = found.benchmarks[0].head.metrics["latency"]
    assert (found.tool, latency.unit, latency.samples) == (tool, "ms", [pytest.approx(2)])


def test_google_benchmarks_repetitions_are_samples_and_its_aggregates_are_not_benchmarks(heads):
    found = heads(
        google(
            iteration("a", 1, "ms", items_per_second=1000),
            iteration("a", 3000, "us", items_per_second=333),
            *(aggregate("a", kind, 7) for kind in ("mean", "median", "stddev", "cv", "p99")),
            {"name": "fit_BigO", "run_name": "fit", "run_type": "aggregate", "aggregate_name": "BigO"},
            iteration("reduce_mean", 5),
        )
    )

    assert list(found) == ["a", "reduce_mean"]
    assert found["a"].metrics["latency"].samples == [1, 3]
    assert found["a"].metrics["throughput"].samples == [1000, 333]


def test_a_google_benchmark_file_of_aggregates_alone_keeps_their_spread(heads):
    latency = heads(google(aggregate("a", "mean", 2e6), aggregate("a", "stddev", 1e5)))["a"].metrics["latency"]

    assert (latency.samples, latency.stddev, latency.count) == ([2], pytest.approx(0.1), 10)


def test_an_old_google_benchmark_file_marks_its_aggregates_only_by_name(heads):
    runs = [{"name": name, "real_time": 1} for name in ("a", "a", "a_mean", "a_median", "a_stddev", "a_BigO")]

    assert list(heads(google(*runs))) == ["a"]


def test_failed_and_skipped_runs_keep_their_messages(heads):
    found = heads(
        google(
            iteration("a", 5),
            iteration("a", 0, error_occurred=True, error_message="device not found"),
            iteration("b", 0, skipped=True, skip_message="no AVX-512"),
        )
    )

    assert [(it.status, it.message, it.metrics) for it in found.values()] == [
        ("failed", "device not found", {}),
        ("skipped", "no AVX-512", {}),
    ]
    assert heads(hyperfine(1, 0.01, codes=[0, 127]))["sleep 0.1"].message == "it exited with status 127 in 1 of 2 runs"
    assert heads(torchbench(a_latency="OOM", a_cmem=1))["a"].status == "failed"


@pytest.mark.parametrize(
    ("data", "samples", "count"),
    [([0.001, 0.002, 0.003], [1, 2, 3], None), ([0.001, "cut"], [2], 3), (None, [2], 3)],
)
def test_pytest_benchmarks_raw_rounds_are_used_only_where_all_are_there(heads, data, samples, count):
    [found] = heads(pytest_benchmark(mean=0.002, stddev=0.001, rounds=3, data=data)).values()

    assert (found.metrics["latency"].samples, found.metrics["latency"].count) == (pytest.approx(samples), count)


def test_a_torchbench_keys_ending_gives_its_unit_and_direction(heads):
    found = heads(torchbench(vit_latency=[5, 6], vit_throughput=200, vit_cmem=0.5))["vit"].metrics

    assert {name: (it.samples, it.unit, it.better) for name, it in found.items()} == {
        "latency": ([5, 6], "ms", "lower"),
        "throughput": ([200], "samples/s", "higher"),
        "peak-memory": ([2**29], "B", "lower"),
    }


TEST_BENCH = "model=vit, test=eval, device=cpu, bs=None, extra_args=[]"


@pytest.mark.parametrize(
    ("tool", "key", "metric", "sample", "unit", "better"),
    [
        ("test_bench", f"{TEST_BENCH}, metric=latencies", "latency", 2, "ms", "lower"),
        ("test_bench", f"{TEST_BENCH}, metric=throughputs", "throughput", 2, "samples/s", "higher"),
        ("test_bench", f"{TEST_BENCH}, metric=cpu_peak_mem", "peak-memory", 2**31, "B", "lower"),
        ("test_bench", f"{TEST_BENCH}, metric=pt2_compilation_time", "compile-time", 2000, "ms", "lower"),
        ("cpu", "vit-eval_iter_throughputs", "throughput", 2, "samples/s", "higher"),
        ("torch_trt", "vit.bs_1.precision_fp16.ir_dynamo.median_latency_ms", "latency", 2, "ms", "lower"),
        ("torch-nightly", "v3_score", "score", 2, "points", "higher"),
        ("distributed", "0-fwd_mean", "forward-time", 2, "ms", "lower"),
        ("instruction-count", "add_t_median", "latency", 2000, "ms", "lower"),
        ("optim", "vit, Adam, cpu, default", "latency", 2000, "ms", "lower"),
    ],
)
def test_each_userbenchmarks_keys_have_their_unit_and_direction(heads, tool, key, metric, sample, unit, better):
    [head] = heads(torchbench(**{key: 2}) | {"name": tool}).values()

    assert {name: (it.samples, it.unit, it.better) for name, it in head.metrics.items()} == {
        metric: ([sample], unit, better)
    }


def test_torchbenchs_samples_take_the_place_of_their_median_and_other_statistics_are_no_benchmarks(heads):
    keys = {"vit_iter_latencies": [4, 5, 9], "vit_latency": 5, "0-fwd_stdev": 1, "add_t_p25": 1}

    assert {name: it.metrics["latency"].samples for name, it in heads(torchbench(**keys)).items()} == {"vit": [4, 5, 9]}


@pytest.mark.parametrize(
    ("told", "status"),
    [
        ({"accuracy": "pass"}, "passed"),
        ({"accuracy": "fail_accuracy"}, "failed"),
        ({"accuracy": "eager_two_runs_differ"}, "failed"),
        ({"accuracy": "not_implemented"}, "skipped"),
        ({"memleak": "False"}, "passed"),
        ({"memleak": "True"}, "failed"),
        ({"latencies": 5, "gpu_peak_mem": "failed"}, "passed"),
        ({"latencies": 5, "cpu_peak_mem": "failed"}, "failed"),
    ],
)
def test_torchbenchs_words_say_whether_a_model_works(heads, told, status):
    keys = {f"{TEST_BENCH}, metric={metric}": value for metric, value in told.items()}

    assert {name: it.status for name, it in heads(torchbench(**keys)).items()} == {TEST_BENCH: status}


def test_a_torchbench_number_in_quotes_is_a_figure_and_other_text_is_an_error(heads):
    found = heads(torchbench(vit_latency="5.5", bert_latency="out of memory"))

    assert found["vit"].metrics["latency"].samples == [5.5]
    assert (found["bert"].status, found["bert"].message) == ("failed", "out of memory")


@pytest.mark.parametrize("written", ["3", 3, "± 3", "+/- 3", "6%", "±6 %", "stddev: 3", "± 3000 us"])
def test_a_custom_range_is_read_however_it_is_written(heads, written):
    assert heads(custom(("a", 50, "ms", written)))["a"].metrics["latency"].stddev == pytest.approx(3)


def test_one_custom_name_may_have_several_units_and_repetitions(heads):
    found = heads(custom(("a", 1, "ms"), ("a", 2e6, "ns/op"), ("a", 64, "B/op"), ("a", 2, "allocs/op")))["a"].metrics

    assert {name: it.samples for name, it in found.items()} == {
        "latency": [1, 2],
        "value (B/op)": [64],
        "value (allocs/op)": [2],
    }


def test_a_direction_that_the_unit_does_not_give_is_guessed_aloud_or_told(tmp_path):
    path = save(tmp_path, custom(("hit rate", 50, "Percent"), ("time", 1, "s")))

    guessed, told = read_any(path), read_any(path, "higher")

    assert '"Percent"' in guessed.notes[0]
    assert told.notes == []
    assert [metric.better for it in told.benchmarks for metric in it.head.metrics.values()] == ["higher", "lower"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"hello": 1}, "not a results file of a known kind"),
        ([1, 2], "not a results file of a known kind"),
        ({"format": 1, "matrix": {}}, "this is a plan"),
        ({"format": 1, "rows": []}, "this is a report"),
        ({"format": 3, "tool": "abreast 9"}, "Upgrade abreast"),
        ({"tool": "abreast", "target": "cpu", "benchmark": []}, 'Did you mean "benchmarks"'),
        (
            {"tool": "abreast", "target": "t", "benchmarks": [{"id": "a", "model": "a", "target": "t"}, {"id": "b"}]},
            r'benchmarks\[1\] lacks the key "model"',
        ),
        (custom(("a", "1,5", "ms")), r'\[0\]\.value cannot be "1,5"'),
        (google(iteration("a", 1, "weeks")), r'benchmarks\[0\]\.time_unit cannot be "weeks"'),
        ({"results": [{"command": "x"}]}, 'lacks the key "mean"'),
    ],
)
def test_a_wrong_file_is_refused_with_its_name_the_key_and_the_fix(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"results\.json: .*{message}"):
        read_any(save(tmp_path, content))


def test_pooling_the_batches_changes_nothing_in_the_report(tmp_path):
    path = save(tmp_path, results(timed("a", 2, 3, batches=4)).model_dump(mode="json"))

    whole, pooled = read_any(path), read_any(path, pooled=True)

    assert [len(it.benchmarks[0].head.metrics["latency"].batches) for it in (whole, pooled)] == [12, 1]
    assert judge([pooled]) == judge([whole])


_FIGURES = st.floats() | st.integers() | st.none() | st.sampled_from([0, 1, 10**400, "1", "x", [], "\ud800"])
_UNITS = st.sampled_from(["ms", "s", "ops/s", "B", "", "/"])
_FILES = st.one_of(
    st.builds(custom, st.tuples(st.sampled_from(["a", "\ud800"]), _FIGURES, _UNITS, _FIGURES)),
    st.builds(pytest_benchmark, mean=_FIGURES, stddev=_FIGURES, rounds=_FIGURES),
    st.builds(torchbench, a_latency=_FIGURES | st.lists(st.floats()), a=_FIGURES | st.lists(st.floats())),
    st.builds(google, st.builds(iteration, st.just("a"), _FIGURES, items_per_second=_FIGURES)),
)


@settings(max_examples=200)
@given(files=st.lists(_FILES, min_size=2, max_size=2))
def test_any_figures_give_a_report_in_strict_json_or_a_clear_refusal(tmp_path, files):
    try:
        base, head = (read_any(save(tmp_path, content)) for content in files)
    except InputError as error:
        assert "results.json: " in str(error)
        return
    report = judge([combine(base, head, {})])

    assert render(report, "full").encode().startswith(b"## Full")
    for row in json.loads(render(report, "json"), parse_constant=pytest.fail)["rows"]:
        assert all(isinstance(row[key], float | None) for key in ("base", "head", "change"))


@pytest.mark.parametrize(
    "content",
    [
        google(iteration("a", 100, "ms", family_index=1), iteration("a", 1, "ms", family_index=0)),
        google(iteration("a", 1, "ms", repetition_index=0), iteration("a", 100, "ms", repetition_index=0)),
        google(*(aggregate("a", kind, time) for time in (1e6, 1e8) for kind in ("mean", "stddev"))),
        custom(("a", 1, "ms"), ("a", 100, "ms")),
        {"results": [{"command": "a", "mean": time} for time in (0.001, 0.1)]},
        {"benchmarks": [{"name": "a", "stats": {"mean": time}} for time in (0.001, 0.1)]},
    ],
)
def test_two_benchmarks_of_one_name_are_kept_apart(tmp_path, content):
    found = read_any(save(tmp_path, content))

    assert {it.id: it.head.metrics["latency"].samples for it in found.benchmarks} == {"a": [1], "a (2)": [100]}
    assert '"a"' in found.notes[0]


def test_a_hyperfine_name_has_the_parameters_that_its_command_does_not_show(heads):
    run = {"command": "sort -j 4", "mean": 1, "parameters": {"jobs": "4", "lines": "100"}}

    assert list(heads({"results": [run]})) == ["sort -j 4 (lines=100)"]


def test_every_rate_and_counter_of_google_benchmark_is_read(tmp_path):
    counters = {"items_per_second": 1, "bytes_per_second": 2, "FooRate": 3, "miss_rate": 4, "max_bytes_used": 5}
    found = read_any(save(tmp_path, google(iteration("a", 1, threads=1, cpu_time=1, label="x", **counters))))

    assert {name: (it.unit, it.better) for name, it in found.benchmarks[0].head.metrics.items()} == {
        "latency": ("ms", "lower"),
        "throughput": ("items/s", "higher"),
        "bandwidth": ("B/s", "higher"),
        "FooRate": ("", "higher"),
        "miss_rate": ("", "lower"),
        "max_bytes_used": ("B", "lower"),
    }
    assert ["miss_rate" in note and "FooRate" not in note for note in found.notes] == [True]
