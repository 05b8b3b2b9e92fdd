"""Files that were measured apart: what users of other benchmark bots ran into."""

import random

import pytest

from abreast.compare.judge import judge
from abreast.compare.merge_unpaired import combine
from abreast.formats.read import read_any
from abreast.schema.results import Machine
from tests.compare.builders import benchmark, causes, exact, passed, results, row, timed, timing
from tests.formats.samples import aggregate, custom, google, hyperfine, iteration, pytest_benchmark, save


@pytest.fixture
def compare(tmp_path):
    def compared(base, head, aliases=None, min_effect=None):
        files = read_any(save(tmp_path, base)), read_any(save(tmp_path, head))
        return judge([combine(*files, aliases or {}, min_effect)])

    return compared


def verdicts(report):
    return {it.benchmark: it.verdict for it in report.rows if it.metric != "outputs"}


def test_990_nanoseconds_then_1_1_microseconds_is_11_percent(compare):
    found = row(compare(custom(("a", 990, "ns")), custom(("a", 1.1, "µs")), min_effect=0.05), "a")

    assert (found.verdict, found.change) == ("regressed", pytest.approx(0.111, abs=1e-3))


@pytest.mark.parametrize(("old", "new"), [("ms", "MB"), ("ms", "ops/s"), ("cycles", "instructions"), ("mb", "MB")])
def test_units_that_do_not_convert_are_not_compared(compare, old, new):
    report = compare(custom(("a", 1, old)), custom(("a", 9, new)))

    assert [(it.verdict, it.change) for it in report.rows[1:]] == [("incomparable", None)]


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ((1, "KiB"), (2048, "bytes"), 1),
        ((60, "req/min"), (2, "req/s"), 1),
        ((1, "Mb/s"), (500, "kb/s"), -0.5),
        ((8, "Mbit/s"), (2, "MB/s"), 1),
        ((1, "Gbps"), (500, "Mbps"), -0.5),
        ((1, "Megabytes"), (2000, "KB"), 1),
        ((1, "Seconds"), (2000, "msec"), 1),
        ((1, "TFLOPS"), (500, "GFLOPS"), -0.5),
        ((1, "mW"), (1, "W"), 999),
    ],
)
def test_sizes_and_rates_convert(compare, old, new, change):
    assert compare(custom(("a", *old)), custom(("a", *new))).rows[1].change == pytest.approx(change)


@pytest.mark.parametrize("unit", ["ns", "allocs"])
def test_zeros_and_nan_each_get_their_own_answer(compare, unit):
    base = custom(("zero", 0, unit), ("rise", 0, unit), ("nan", 1, unit), ("null", None, unit))
    head = custom(("zero", 0, unit), ("rise", 5, unit), ("nan", float("nan"), unit), ("null", 1, unit))

    report = compare(base, head)

    assert verdicts(report) == {"zero": "unchanged", "rise": "regressed", "nan": "invalid", "null": "invalid"}
    assert report.rows[3].change is None


def test_a_rate_and_a_time_that_both_triple_go_opposite_ways(compare):
    base, head = (custom(("rate", value, "ops/s"), ("time", value, "ns/op")) for value in (100, 300))

    assert verdicts(compare(base, head)) == {"rate": "improved", "time": "regressed"}


def test_a_failed_run_recorded_as_time_0_is_never_an_improvement(compare):
    failure = iteration("a", 0, error_occurred=True, error_message="device not found")
    report = compare(google(iteration("a", 100)), google(failure))

    assert [(it.verdict, it.message) for it in report.rows] == [("failed", "device not found")]
    assert causes(report) == ["failure"]
    assert verdicts(compare(custom(("a", 100, "ns")), custom(("a", 0, "ns")))) == {"a": "invalid"}


@pytest.mark.parametrize(
    "file",
    [
        lambda deviation: google(iteration("a", 100), aggregate("a", "stddev", deviation)),
        lambda deviation: custom(("a", 100, "ns"), ("a_stddev", deviation, "ns")),
    ],
)
def test_a_stddev_row_that_triples_raises_no_alert(compare, file):
    assert verdicts(compare(file(1), file(3))) == {"a": "unchanged"}


def test_a_counter_at_6_percent_alerts_and_a_time_at_12_with_noise_of_15_does_not(compare):
    base = custom(("counter", 1000, "instructions"), ("time", 100, "ms", "15%"))
    head = custom(("counter", 1060, "instructions"), ("time", 112, "ms", "15%"))

    assert verdicts(compare(base, head)) == {"counter": "regressed", "time": "inconclusive"}


@pytest.mark.parametrize("seed", range(5))
def test_200_lone_figures_from_a_noisy_runner_raise_no_alert_yet_a_gross_change_does(compare, seed):
    draw = random.Random(seed)

    def file(last):
        return custom(*((f"b{i}", draw.lognormvariate(0, 0.07), "ms") for i in range(200)), ("real", last, "ms"))

    found = verdicts(compare(file(1), file(3)))

    assert {name for name, verdict in found.items() if verdict in ("regressed", "improved")} == {"real"}


@pytest.mark.parametrize("count", [1, 2, 3, 5, 15, 19])
def test_few_lone_figures_from_a_noisy_runner_alarm_in_under_one_report_of_fifty(compare, count):
    draw = random.Random(count)

    def file():
        return custom(*((f"b{i}", draw.lognormvariate(0, 0.1), "ms") for i in range(count)))

    alarms = [{"regressed", "improved"} & set(verdicts(compare(file(), file())).values()) for _ in range(100)]

    assert sum(map(bool, alarms)) <= 1


def test_few_steady_figures_show_a_quiet_machine_on_which_small_changes_count(compare):
    heads = [1.002, 0.997, 1.001, 0.998, 1.003, 0.999, 1.0, 1.15, 1.2]
    base, head = (custom(*((f"b{i}", value, "ms") for i, value in enumerate(own))) for own in ([1] * 9, heads))

    assert list(verdicts(compare(base, head)).values()) == ["unchanged"] * 7 + ["regressed"] * 2


def test_a_rate_gets_its_own_verdict_only_if_a_call_does_other_work(compare):
    base = google(iteration("slower", 1, items_per_second=8), iteration("less", 1, items_per_second=8))
    head = google(iteration("slower", 2, items_per_second=4), iteration("less", 1, items_per_second=4))

    rates = [it for it in compare(base, head).rows if it.metric == "throughput"]

    assert {it.benchmark: (it.verdict, it.follows) for it in rates} == {
        "slower": ("regressed", "latency"),
        "less": ("regressed", None),
    }


def test_many_real_regressions_of_many_sizes_are_not_taken_for_noise(compare):
    base, head = (custom(*((f"b{i}", 1 + slope * (i + 1), "ms") for i in range(50))) for slope in (0, 0.06))

    assert set(verdicts(compare(base, head)).values()) == {"regressed"}


def test_samples_get_a_test_and_lone_figures_a_threshold(compare):
    def judged(*files, **options):
        found = compare(*files, **options).rows[1]
        return found.rule, found.verdict

    tight = hyperfine(1, 1.01, 0.99, 1, 1)
    assert judged(tight, hyperfine(1.1, 1.11, 1.09, 1.1, 1.1)) == ("test", "regressed")
    assert judged(tight, hyperfine(0.6, 1.6, 0.9, 1.3, 1.1)) == ("test", "inconclusive")
    assert judged(*(pytest_benchmark(mean=m, stddev=0.2, rounds=5000) for m in (1, 1.1))) == ("test", "regressed")
    assert judged(hyperfine(1), hyperfine(1.04)) == ("threshold", "unchanged")
    assert judged(hyperfine(1), hyperfine(1.04), min_effect=0.03) == ("threshold", "regressed")


def test_a_base_from_another_cpu_shows_its_figures_with_no_verdict(compare):
    for base, head in [
        (pytest_benchmark("Xeon", mean=1), pytest_benchmark("EPYC", mean=3)),
        (google(iteration("a", 1, "s"), cache=49152), google(iteration("a", 3, "s"))),
    ]:
        found = compare(base, head).rows[1]
        assert (found.verdict, found.base, found.head, found.change) == ("incomparable", 1000, 3000, None)


def test_a_rename_needs_an_alias(compare):
    base, head = custom(("old", 1, "ms")), custom(("new", 2, "ms"))

    assert verdicts(compare(base, head)) == {"new": "new", "old": "missing"}
    assert verdicts(compare(base, head, aliases={"old": "new"})) == {"new": "regressed"}


def test_two_of_abreasts_own_files_compare_head_with_head_and_are_no_longer_paired():
    def file(latency, seconds):
        metrics = {"latency": timing(latency, identical=True), "dispatch-count": exact(latency)}
        metrics["compile-time"] = timing(seconds, pairs=1, unit="s")
        return results(benchmark("m", passed(timing(999)), passed(metrics)))

    report = judge([combine(file(100, 1), file(300, 9), {})])

    assert [(it.rule, it.verdict) for it in report.rows[1:]] == [
        ("test", "regressed"),
        ("exact", "regressed"),
        ("paired", "inconclusive"),
    ]
    assert row(report, "m").change == pytest.approx(2, abs=0.02)
    elsewhere = results(timed("m", 1, 1), machine=Machine(cpu="Xeon", cores=2))
    assert row(judge([combine(elsewhere, file(300, 9), {})]), "m").verdict == "incomparable"
