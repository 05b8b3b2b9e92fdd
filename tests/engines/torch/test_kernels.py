"""Replacement kernels, through whole runs."""

import csv
import io
import shutil

import pytest

from abreast.compare.judge import judge
from abreast.engines.torch.kernels.inspector import KernelInspector
from abreast.report.render import render
from abreast.schema.results import read_results
from tests.support import config, heads, kernel, passed, run, takes, torch_factory, torch_model
from tests.tools import ROOT

EXAMPLE = ROOT / "examples" / "kernels"

pytestmark = [pytest.mark.engines, pytest.mark.slow]

MM = "return torch.addmm(args[0].new_empty(()), *args, beta=0)"
# Each reading takes 1 ms, so a kernel is just as fast as aten unless it reads the clock itself.
TICKING_CLOCK = """
import itertools, time
time.perf_counter = itertools.count(step=0.001).__next__
"""


def net(name, forward, init="pass"):
    code = f"""
        class Block(nn.Sequential):
            pass
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.weight = nn.Parameter(torch.randn(8, 8))
                {init}
            def forward(self, x):
                return {forward}
        build = Net
    """
    return torch_factory(name, code)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    home = tmp_path_factory.mktemp("example")
    head = shutil.copytree(EXAMPLE, home / "head")
    for file in head.glob("kernels/*/*.py"):
        file.write_text(file.read_text() + TICKING_CLOCK)
    (relu,) = head.glob("kernels/relu/*.py")
    dawdle = "    for _ in range(9): time.perf_counter()\n"
    relu.write_text(relu.read_text().replace("    rows = ", f"{dawdle}    rows = "))
    return run(home, head, target="kernels", settings=["budget=0.01"])


def test_the_comment_says_of_each_example_kernel_just_what_is_so(example):
    report = judge([example])
    rows = {line.split(" | ")[0]: line for line in render(report, "comment").splitlines()}
    assert "❌ failed: It fails only in the backward pass." in rows["| bmm"]
    assert "✅ correct: It is slower than aten." in rows["| relu"]
    assert "✅ correct |" in rows["| mm"]
    assert "The kernel bmm is at fault. The gradient of key.weight is off by" in rows["| Attention/length32/kernels"]
    assert report.kernel_score.pass_rate == pytest.approx(2 / 3)


def test_one_run_gives_the_operators_and_the_models(example):
    found = {result.model: result.head for result in example.benchmarks}
    assert [name for name, head in found.items() if "latency" in head.metrics] == ["Mlp", "kernel:mm", "kernel:relu"]
    facts = found["Mlp"].facts
    assert (facts["kernel calls"], facts["gradients"]) == ("mm 2, relu 1", "checked")
    assert facts["drift from eager"].endswith("after 20 steps")
    assert float(facts["speed against eager"].rstrip("×")) > 0
    assert "T([256, 128], f32), T([128, 256], f32, [1, 128])" in found["kernel:mm"].facts["inputs"]
    lacking = set(example.notes[-1].removeprefix("The models' operators with no kernel: ").rstrip(".").split(", "))
    backward = {"_softmax_backward_data", "threshold_backward", "add.Tensor"}  # It sums the input's three gradients.
    assert lacking - {"clone"} == {"_softmax", "div.Tensor", *backward}
    table = csv.DictReader(io.StringIO(render(judge([example]), "kernels")))
    assert {row["kernel"]: row["status"] for row in table} == {"bmm": "failed", "mm": "passed", "relu": "passed"}


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    files = config("torch", 'kernels = "kernels"\ndrift-steps = 3')
    # The loss and the optimiser use these three, and no model does.
    files |= kernel("sub__Tensor", "return torch.zeros_like(args[0])")
    files |= kernel("add___Tensor", "return args[0].zero_()")
    files |= kernel("clamp_", "return torch.clamp_max_(torch.clamp_min_(args[0], args[1]), 1e30)")
    files |= kernel("mm", MM) | kernel("mm", "return torch.matmul(*args)", "_v2")
    files |= kernel("mm", "return torch.addmm(args[0].new_empty(()), *args, beta=0).double()", "_v3")
    files |= kernel("mul", "return torch.addcmul(torch.zeros(()), args[0], torch.as_tensor(args[1]))")
    files |= kernel("exp", "return args[0].exp_()")
    files |= kernel("sigmoid", "os.abort()")
    files |= kernel("tanh", "raise ValueError('no such shape')")
    files |= kernel("gelu", "return args[0] * 0.5 * (1 + torch.erf(args[0] / 2**0.5))")
    files |= kernel("digamma", "return args[0]")
    files |= kernel("add__int", "pass")
    files |= kernel("no_such_op", "pass") | {"kernels/neg/neg_implementation.py": "import no_such_package"}
    files |= {"kernels/abs/abs_implementation.py": "def abs_kernel(x): pass"}
    files |= kernel("Block", "return torch.relu(torch.addmm(args[0][0].bias, args[1], args[0][0].weight.t()))")
    files |= kernel("Softplus", "return args[1]") | kernel("Conv3d", "pass")
    files |= kernel("relu6", "return args[0].clamp(0, 6)")
    files |= net(
        "sound",
        "nn.functional.relu6(self.block(x @ self.weight * 2.5))",
        "self.block = Block(nn.Linear(8, 8), nn.ReLU())",
    )
    files |= net("crashes", "torch.sigmoid(x @ self.weight)")
    files |= net("unfused", "self.part(x @ self.weight)", "self.part = nn.Softplus()")
    return run(tmp_path_factory.mktemp("faulty"), files, mode="validate")


def findings(results):
    return {finding.name: finding for finding in results.kernels}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("neg", "It fails to load: ModuleNotFoundError: No module named 'no_such_package'"),
        ("abs", "It fails to load: abs_implementation.py defines no function abs_kernel_impl."),
        ("no_such_op", "has no operator aten.no_such_op"),
        ("add__int", "No call on tensors reaches aten.add.int."),
        ("mm.v2", "It calls aten.mm.default, which it replaces, so it would recurse for ever."),
        ("mm.v3", "Output 0 is 4x8xf64, not 4x8xf32."),
        ("exp", "It changes its input 0, which aten.exp.default leaves alone."),
        ("sub__Tensor", "It returns a constant"),
        ("sigmoid", "Its process crashed (SIGABRT)."),
        ("tanh", "It raises ValueError: no such shape."),
        ("add___Tensor", "It returns a constant"),
        ("Softplus", "values wrong"),
    ],
)
def test_each_kind_of_bad_kernel_is_a_named_failure(faulty, name, message):
    finding = findings(faulty)[name]
    assert finding.status == "failed"
    assert message in finding.message


def test_a_model_with_sound_kernels_passes_beside_bad_ones_that_only_the_loss_and_optimiser_would_call(faulty):
    kernels, models = findings(faulty), heads(faulty)
    facts = passed(models["sound"]).facts
    assert facts["kernel calls"] == "mm 1, mul 1, Block 1, relu6 1"
    assert float(facts["drift from eager"].split()[0]) < 1e-5
    assert facts["kernels left out"] == "abs add__int neg no_such_op, which failed to load"
    assert {kernels[name].status for name in ("mm", "mul", "Block", "relu6")} == {"passed"}
    assert kernels["mul"].operator == "aten.mul.Tensor"
    assert kernels["mm"].models == ["crashes", "sound", "unfused"]


def test_a_wrong_model_names_the_kernel_at_fault(faulty):
    models = heads(faulty)
    assert models["crashes"].message == "The kernel sigmoid is at fault. The worker crashed (SIGABRT)."
    assert models["unfused"].message.startswith("The kernel Softplus is at fault. Against the reference: Output 0")


def test_a_kernel_that_no_model_calls_gets_the_shipped_inputs_or_is_untested(faulty):
    kernels = findings(faulty)
    assert (kernels["gelu"].status, kernels["gelu"].models) == ("passed", [])
    assert "abreast:ops" in kernels["gelu"].message
    assert (kernels["digamma"].status, kernels["Conv3d"].status) == ("untested", "untested")


def test_a_submodule_is_checked_if_it_runs_only_in_training_or_its_last_bits_vary(tmp_path):
    code = """
        class Extra(nn.Identity):
            pass
        class Jitter(nn.Module):
            def forward(self, x):
                return x * (1 + 1e-6 * torch.rand_like(x)), torch.rand_like(x)
        class Steady(Jitter):
            pass
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.linear, self.extra, self.jitter, self.steady = nn.Linear(8, 8), Extra(), Jitter(), Steady()
            def forward(self, x):
                self.jitter(x), self.steady(x), self.training and self.extra(x)
                return self.linear(x)
        build = Net
    """
    files = config("torch", 'kernels = "kernels"') | torch_factory("net", code)
    files |= kernel("Extra", "return -args[1]") | kernel("Jitter", "return -args[1], args[1] * 0")
    files |= kernel("Steady", "return args[1] * 1, args[1] * 0")
    found = {
        finding.name: (finding.status, (finding.message or "")[:28])
        for finding in run(tmp_path, files, mode="validate").kernels
    }
    wrong = ("failed", "Output 0 has 32 of 32 values")
    assert found == {"Extra": wrong, "Jitter": wrong, "Steady": ("passed", "")}


def test_the_gate_compares_heads_kernels_with_bases(tmp_path):
    shared = config("torch", 'kernels = "kernels"') | net("net", "x @ self.weight") | kernel("exp", "return args[0]")
    shared["models/net/model.toml"] += "measure = false"
    head, base = (shared | kernel("mm", f"{takes(milliseconds)}\n{MM}") for milliseconds in (5, 1))
    results = run(tmp_path, head, base)
    report = judge([results])
    assert [(row.model, row.verdict) for row in report.rows if row.metric == "latency"] == [("kernel:mm", "regressed")]
    assert [(finding.name, finding.fails_on_base) for finding in results.kernels] == [("exp", True), ("mm", False)]


def test_a_kernel_that_is_wrong_on_base_too_says_so_and_one_that_head_lacks_is_gone(tmp_path):
    right, wrong = "return args[0].clamp(min=0)", "return args[0].clamp(min=1)"
    both = config("torch", 'kernels = "kernels"') | net("a", "torch.relu(x)") | kernel("relu", right, "_1")
    both |= kernel("relu", wrong, "_2")
    base = both | kernel("relu", right, "_3") | kernel("neg", "return 0 - args[0]")
    results = run(tmp_path, both | kernel("relu", wrong, "_3"), base, mode="validate")
    assert {finding.name: (finding.status, finding.fails_on_base) for finding in results.kernels} == {
        "relu": ("passed", False),
        "relu.2": ("failed", True),
        "relu.3": ("failed", False),
    }
    assert results.manifest.on_base == ["a/default/cpu", "kernel:neg/default/cpu"]
    assert {row.model: row.causes for row in judge([results]).rows if row.causes} == {"kernel:neg": ["removed"]}


def test_a_run_that_ends_while_examining_kernels_shows_them_as_pending(tmp_path, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(KernelInspector, "examine", interrupted)
    files = config("torch", 'kernels = "k"') | {"k/abs/abs_implementation.py": "abs_kernel_impl = None"}
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, files | torch_model("m"), mode="compile")
    assert read_results(tmp_path / "results.json").pending == ["kernel:*/default/cpu"]
