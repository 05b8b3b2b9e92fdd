"""Timing calls in pairs of processes. The models that get a verdict move the worker's clock themselves."""

from statistics import median

import pytest

from abreast.compare.stats.paired import REPORT_ALPHA
from abreast.timing import placement
from tests.support import by_name, config, heads, run, takes, torch_model, verdicts

pytestmark = pytest.mark.engines

RARELY_SLOW = f"""
    self.calls = getattr(self, "calls", 0) + 1
    {takes("30 if self.calls % 5 == 0 else 1")}
    return x
"""
TWENTIETH = RARELY_SLOW.replace("30 if self.calls % 5 == 0 else 1", "700 if self.calls % 20 == 0 else 100")
TIRES = RARELY_SLOW.replace("30 if self.calls % 5 == 0 else 1", "130 if self.calls >= 20 else 100")
ALLOCATES = f"{takes(1)}\nbytearray(b'x') * 4_000_000\nreturn x"
LEAKS = f"{takes(1)}\nself.__dict__.setdefault('kept', []).append(torch.ones(300_000))\nreturn x"
KEEPS = f"""
    {takes(1)}
    self.calls = getattr(self, "calls", 0) + 1
    if self.calls == 3:
        self.kept = bytearray(10**8)
    return x
"""


def steady(name, milliseconds):
    return torch_model(name, f"{takes(milliseconds)}\nreturn x")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    base = steady("slower", 1) | steady("faster", 8) | steady("rarely-slow", 1)
    head = steady("slower", 8) | steady("faster", 1) | torch_model("rarely-slow", RARELY_SLOW)
    base |= steady("twentieth", 100) | steady("allocates", 1) | torch_model("leaks", f"{takes(1)}\nreturn x")
    head |= torch_model("twentieth", TWENTIETH) | torch_model("allocates", ALLOCATES) | torch_model("leaks", LEAKS)
    base |= steady("own-heap", 1) | steady("keeps", 1) | steady("tires", 100)
    head |= torch_model("keeps", KEEPS) | torch_model("tires", TIRES)
    head |= torch_model("own-heap", f"{takes(1)}\nreturn x", 'inputs = ["4xf32"]\nenv.MALLOC_TRIM_THRESHOLD_ = "0"')
    head |= torch_model("waits", "time.sleep(0.008)\nreturn x")
    return run(tmp_path_factory.mktemp("calls"), head, base, engine="torch")


def test_slowdowns_and_speedups_are_found_even_when_they_are_rare(results):
    found = verdicts(results, "latency")
    assert [found[name] for name in ("slower", "faster", "rarely-slow")] == ["regressed", "improved", "regressed"]


def test_a_slow_twentieth_call_of_a_long_model_is_found(results):
    assert verdicts(results, "latency")["twentieth"] == "regressed"


def test_a_model_that_is_slower_only_from_its_twentieth_call_on_is_found(results):
    assert verdicts(results, "latency")["tires"] == "regressed"


def test_the_tails_of_a_call_are_reported_where_there_are_enough_calls(results):
    assert heads(results)["rarely-slow"].metrics["latency"].percentiles == {"p50": 1, "p90": 30}


def test_the_heap_is_kept_unless_a_side_tunes_it_or_allocates_more(results):
    found = by_name(results)
    heaps = {
        name: {found[name].base.facts["heap"], found[name].head.facts["heap"]} for name in found if found[name].base
    }
    assert (heaps["slower"], heaps["own-heap"], heaps["allocates"]) == ({"kept"}, {"ordinary"}, {"ordinary"})


@pytest.mark.parametrize("name", ["leaks", "keeps"])
def test_what_later_calls_keep_counts_towards_peak_memory(results, name):
    assert verdicts(results, "peak-memory")[name] == "regressed"


def test_the_time_that_a_model_waits_is_part_of_its_samples(results):
    # Its CPU time is a hundredth of this, and a busy machine only adds to a wait.
    assert median(heads(results)["waits"].metrics["latency"].samples) > 6


def test_each_sample_is_a_process_and_both_sides_did_the_same_batches(results):
    slower = by_name(results)["slower"]
    base, head = slower.base.metrics["latency"], slower.head.metrics["latency"]
    assert (base.samples, head.samples, len(head.batches)) == ([1] * 6, [8] * 6, 6)
    assert [batches.calls for batches in base.batches] == [batches.calls for batches in head.batches]
    assert slower.head.metrics["throughput"].samples == [1000 / 8] * 6


def test_a_sample_is_the_time_of_a_call_less_that_which_other_programs_took(results):
    latency = heads(results)["waits"].metrics["latency"]
    first = latency.batches[0]
    assert latency.samples[0] == pytest.approx((sum(first.wall) - sum(first.queued)) / sum(first.calls) / 1e6)


def test_the_rows_together_risk_no_more_than_a_report_may(results):
    metrics = [metric for head in heads(results).values() for metric in head.metrics.values()]
    assert 0 < sum(metric.risk or 0 for metric in metrics) <= REPORT_ALPHA


@pytest.mark.slow
def test_sides_that_cannot_be_loaded_together_take_turns(tmp_path):
    only_one = f"""
        import fcntl
        if not hasattr(self, "device"):
            self.device = open({str(tmp_path / "device")!r}, "w")
            try:
                fcntl.flock(self.device, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise MemoryError("the device is full")
        return x
    """
    found = by_name(run(tmp_path, torch_model("m", only_one), torch_model("m", only_one), engine="torch"))
    assert found["m"].head.facts["sides"] == "one at a time"
    assert len(found["m"].base.metrics["latency"].samples) >= 6


@pytest.mark.slow
def test_a_crash_in_the_first_timed_pair_is_not_taken_for_a_lack_of_memory(tmp_path):
    once = """
        self.calls = getattr(self, "calls", 0) + 1
        if self.calls == 4 and not os.path.exists("crashed"):
            open("crashed", "w")
            os.abort()
        return x * 2
    """
    found = by_name(run(tmp_path, torch_model("m", once), torch_model("m"), engine="torch"))
    assert (found["m"].head.stage, found["m"].head.message) == ("measure", "The worker crashed (SIGABRT).")


@pytest.mark.slow
def test_pytorch_pairs_have_fork_servers_of_their_own_and_survive_running_out_of_memory_among_idle_ones(tmp_path):
    """The model notes its fork server, and is killed as by the kernel if more than two others of its side are alive."""
    forward = f"""
        if not hasattr(self, "seen"):
            self.seen = True
            with open({str(tmp_path)!r} + "/servers-" + os.path.basename(os.getcwd()), "a+") as file:
                print(os.getppid(), file=file)
                file.seek(0)
                others = set(file.read().split()[2:]) - {{str(os.getppid())}}
            if sum(os.path.exists("/proc/" + pid) for pid in others) > 2:
                os.kill(os.getpid(), signal.SIGKILL)
        {takes(1)}
        return x
    """
    files = torch_model("m", forward, 'inputs = ["4xf32"]\ncheck = "runs"') | config("torch", budget=5)
    found = by_name(run(tmp_path, files, files))
    assert (found["m"].base.status, found["m"].head.status) == ("passed", "passed")
    pairs = len(found["m"].head.metrics["latency"].samples)
    assert len(set((tmp_path / "servers-head").read_text().split())) >= pairs >= 6


@pytest.mark.slow
@pytest.mark.skipif(len({cpu.core for cpu in placement.topology()}) < 2, reason="This machine has no core to spare.")
def test_a_side_that_was_set_up_on_a_spare_core_is_timed_on_the_reserved_one_with_its_children(tmp_path):
    forward = f"""
        import subprocess
        self.calls = getattr(self, "calls", 0) + 1
        if self.calls == 1:
            self.child = subprocess.Popen(["sleep", "600"])
        if self.calls in (1, 20):
            with open({str(tmp_path)!r} + f"/call-{{self.calls}}", "a") as file:
                print(*os.sched_getaffinity(0), *os.sched_getaffinity(self.child.pid), file=file)
        {takes(1)}
        return x
    """
    files = torch_model("m", forward, 'inputs = ["4xf32"]\ncheck = "runs"')
    reserved = heads(run(tmp_path, files, files, engine="torch"))["m"].facts["ran on cores"].split()[0]
    first, timed = ({*(tmp_path / name).read_text().splitlines()} for name in ("call-1", "call-20"))
    assert timed == {f"{reserved} {reserved}"}
    assert len([cores for cores in first if len(cores.split()) == 2]) == 2


@pytest.mark.slow
def test_the_sides_build_their_extensions_in_different_folders(tmp_path):
    notes = f"print(os.environ['TORCH_EXTENSIONS_DIR'], file=open({str(tmp_path / 'folders')!r}, 'a'), flush=True)"
    files = torch_model("m", f"{notes}\nreturn x")
    run(tmp_path, files, files, engine="torch", mode="validate")
    assert len(set((tmp_path / "folders").read_text().splitlines())) == 2
