"""Each option of a PyTorch target on a real small model, with the proof that it took effect."""

import shutil
import subprocess

import pytest

from abreast.run.preparation import MissingDeviceError
from abreast.sides import machine
from tests.support import config, heads, passed, run, torch_factory

pytestmark = [pytest.mark.engines, pytest.mark.slow]

VARIANTS = """
    models = ["convnet", "lstm/*/variant=half", "lstm/*/variant=int8", "lstm/*/variant=last"]
    [targets.cpu.variants]
    plain = {}
    training = { mode = "training" }
    bf16 = { precision = "bf16" }
    half = { precision = "fp16" }
    int8 = { precision = "int8" }
    last = { channels-last = true }
    mixed = { mode = "training", precision = "bf16", channels-last = true }
    impossible = { mode = "training", precision = "int8" }
    trace = { compiler = "trace", precision = "bf16" }
    batch = { batch-size = 3 }
    threads = { threads = 2 }
    jemalloc = { allocator = "jemalloc" }
    tcmalloc = { allocator = "tcmalloc" }
    intel = { openmp = "intel", threads = 2 }
"""

# Right in fp32 eager inference, and wrong under one option each.
TREACHEROUS = """
    class Bad(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x.clone()
        @staticmethod
        def backward(ctx, gradient):
            return gradient * (2 if gradient.dtype == torch.bfloat16 else 1)

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer, self.drop = nn.Linear(8, 8), nn.Dropout(0.5)
        def forward(self, x):
            y = self.drop(Bad.apply(self.layer(x)))
            return y * (1.2 if y.dtype == torch.float16 or torch.get_num_threads() == 2 else 1)
    build = Net
"""


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    results = run(
        tmp_path_factory.mktemp("variants"), config("torch", VARIANTS, suite="abreast:smoke"), mode="validate"
    )
    return {(result.model, result.variant["variant"]): result.head for result in results.benchmarks}


def count(fact):
    """The N of "bf16 in N of M operators"."""
    return int(fact.split()[2])


def test_plain_eager_is_not_checked_against_itself(variants):
    plain = passed(variants["convnet", "plain"])
    assert plain.checked.against == "runs"
    assert plain.facts["allocator"].startswith("libc")
    assert (plain.facts["mode"], plain.facts["threads"], plain.facts["device"]) == ("inference", "1", "cpu")


def test_training_steps_every_parameter(variants):
    assert passed(variants["convnet", "training"]).facts["mode"] == "training: SGD stepped 18 of 18 tensors"


@pytest.mark.parametrize(
    ("model", "name", "precision"),
    [("convnet", "bf16", "bf16"), ("convnet", "half", "fp16"), ("lstm", "half", "fp16"), ("lstm", "int8", "int8")],
)
def test_a_lower_precision_is_seen_in_the_operators_and_in_the_error(variants, model, name, precision):
    outcome = passed(variants[model, name])
    assert outcome.facts["precision"].startswith(precision)
    assert count(outcome.facts["precision"]) >= 2
    assert outcome.checked.against == "reference"
    assert 1e-6 < outcome.checked.largest_error < 0.1


def test_channels_last_is_seen_in_the_operators(variants):
    outcome = passed(variants["convnet", "last"])
    assert count(outcome.facts["channels-last"]) > 8
    assert outcome.checked.against == "reference"


def test_bf16_and_channels_last_work_in_training_and_gradients_are_checked(variants):
    outcome = passed(variants["convnet", "mixed"])
    assert outcome.checked.compared == 1 + 1 + 12  # The output, the gradients as one, and the norms' buffers.
    assert count(outcome.facts["precision"]) > count(variants["convnet", "bf16"].facts["precision"])
    assert count(outcome.facts["channels-last"]) > count(variants["convnet", "last"].facts["channels-last"])


def test_a_variant_that_cannot_run_or_changes_nothing_is_skipped_with_the_reason(variants):
    skipped = {key: outcome.message for key, outcome in variants.items() if outcome.status == "skipped"}
    assert skipped == {
        ("convnet", "impossible"): "int8 is for inference only",
        ("lstm", "last"): "channels-last changes no operator of this model",
    }


def test_a_trace_is_frozen_and_keeps_its_precision(variants):
    outcome = passed(variants["convnet", "trace"])
    assert outcome.facts["compiler"].startswith("TorchScript: a frozen graph of")
    assert outcome.checked.largest_error > 1e-5


def test_the_batch_size_is_the_inputs_first_dimension(variants):
    assert passed(variants["convnet", "batch"]).facts["inputs"] == "3x3x32x32xf32"


def test_threads_are_set_and_checked_against_one_thread(variants):
    outcome = passed(variants["convnet", "threads"])
    assert (outcome.facts["threads"], outcome.checked.against) == ("2", "reference")


@pytest.mark.parametrize(
    ("name", "option", "library"),
    [
        pytest.param("jemalloc", "allocator", "libjemalloc", marks=pytest.mark.needs("jemalloc")),
        pytest.param("tcmalloc", "allocator", "libtcmalloc", marks=pytest.mark.needs("tcmalloc")),
        pytest.param("intel", "openmp", "libiomp5", marks=pytest.mark.needs("intel-openmp")),
    ],
)
def test_a_preloaded_library_is_the_one_that_gets_the_calls(variants, name, option, library):
    outcome = passed(variants["convnet", name])
    assert outcome.facts[option].startswith(library)
    assert outcome.checked.against == "reference"


def test_an_option_that_makes_the_model_wrong_fails_and_is_not_timed(tmp_path):
    target = """
        [targets.cpu.variants]
        half = { precision = "fp16" }
        threads = { threads = 2 }
        mixed = { mode = "training", precision = "bf16" }
    """
    files = config("torch", target) | torch_factory("net", TREACHEROUS)
    found = {result.variant["variant"]: result.head for result in run(tmp_path, files).benchmarks}
    assert [(result.status, result.stage, result.metrics) for result in found.values()] == [("failed", "check", {})] * 3
    assert "off by 20.0% of its length, and fp16 may be 1%" in found["half"].message
    assert found["threads"].message.startswith("Against the reference: Output 0")
    assert "3 of 3 gradients are off by over 30%, though the outputs match" in found["mixed"].message


def test_instances_run_on_cores_of_their_own_and_add_up_to_the_throughput(tmp_path):
    target = 'models = ["transformer"]\ninstances = 2\nbatch-size = 3\nbind = ["cores", "none"]'
    found = {
        result.variant["bind"]: result.head
        for result in run(tmp_path, config("torch", target, suite="abreast:smoke")).benchmarks
    }
    metrics = passed(found["cores"]).metrics
    per_second = 2 * 3 * 1000 / metrics["latency"].samples[0]
    assert metrics["throughput"].samples[0] == pytest.approx(per_second)
    assert (metrics["rate"].unit, metrics["rate"].samples[0]) == ("tokens/s", pytest.approx(32 * per_second))
    assert metrics["peak-memory"].samples[0] > 2 * 50e6
    bound, free = ([share.split()[0] for share in found[name].facts["ran on cores"].split("; ")] for name in found)
    assert free == [",".join(map(str, machine.cores()))] * 2
    if len(machine.cores()) > 1:
        assert len(set(bound)) == 2
        assert all(share.isdigit() for share in bound)


def test_a_library_that_does_not_load_is_a_failure_and_not_a_warning(tmp_path):
    target = f'allocator = "jemalloc"\nmodels = ["lstm"]\nenv = {{ LD_LIBRARY_PATH = "{tmp_path}/head/my libs" }}'
    files = config("torch", target, suite="abreast:smoke") | {"my libs/libjemalloc.so.2": "not a library"}
    (outcome,) = heads(run(tmp_path, files, mode="validate")).values()
    assert (outcome.status, outcome.stage) == ("failed", "run")
    assert "did not take effect: the process uses libc" in outcome.message


def test_torch_compile_takes_a_named_backend_and_its_time_is_a_metric(tmp_path):
    target = """
        models = ["convnet"]
        [targets.cpu.variants]
        named = { compiler = "aot_eager", mode = "training" }
        misspelt = { compiler = "indcutor" }
    """
    named, misspelt = heads(run(tmp_path, config("torch", target, suite="abreast:smoke"), mode="validate")).values()
    assert passed(named).facts["compiler"].startswith("aot_eager: graphs 1,")
    assert (named.metrics["compile-time"].unit, named.checked.compared) == ("s", 14)
    assert named.metrics["compile-time"].samples[0] > 0
    assert 'has no backend "indcutor"' in misspelt.message
    assert "inductor" in misspelt.message


@pytest.mark.needs("g++")
def test_inductor_compiles_cold_for_each_benchmark_and_is_then_timed(tmp_path):
    # Both variants have the same graph, so a shared cache would give the second a hit.
    target = 'compiler = "inductor"\nbind = ["cores", "none"]'
    code = "def build(): return nn.Sequential(nn.Linear(8, 8), nn.GELU(), nn.LayerNorm(8))"
    files = config("torch", target) | torch_factory("net", code)
    for outcome in heads(run(tmp_path, files)).values():
        assert passed(outcome).facts["compiler"] == "inductor: graphs 1, graph breaks 0, cache hits 0"
        assert len(outcome.metrics["compile-time"].samples) == 1
        assert len(outcome.metrics["latency"].samples) >= 6


def has_gpu(device):
    tool = shutil.which({"cuda": "nvidia-smi", "rocm": "rocminfo"}[device])
    return bool(tool) and subprocess.run([tool], capture_output=True, check=False).returncode == 0


@pytest.mark.parametrize("device", ["cuda", "rocm"])
def test_a_missing_gpu_is_an_error_and_never_the_cpu(tmp_path, device):
    if has_gpu(device):
        pytest.skip(f"this machine has a {device} device")
    with pytest.raises(MissingDeviceError, match=r"(built without|finds no) (CUDA|ROCm)"):
        run(tmp_path, config("torch", f'device = "{device}"', suite="abreast:smoke"), mode="validate")


@pytest.mark.parametrize("device", ["cuda", "rocm"])
def test_a_model_infers_and_trains_on_a_gpu(tmp_path, device):
    if not has_gpu(device):
        pytest.skip(f"this machine has no {device} device")
    target = f'device = "{device}"\nmode = ["inference", "training"]\nmodels = ["convnet"]'
    for outcome in heads(run(tmp_path, config("torch", target, suite="abreast:smoke"))).values():
        assert (passed(outcome).facts["device"], outcome.checked.against) == ("cuda:0", "reference")
        assert outcome.metrics["peak-device-memory"].samples[0] > 0
