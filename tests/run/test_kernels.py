"""Replacement kernels, through whole runs."""

import csv
import io
import shutil
from pathlib import Path

import pytest

from abreast.compare.judge import judge
from abreast.engines.torch.kernels.in_models import culprits
from abreast.report.render import render
from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.sides.checkout import Checkout
from tests.run.torch_scenes import config, heads, kernel, module, passed, run

EXAMPLE = Path(__file__).parents[2] / "examples" / "kernels"
engines = pytest.mark.engines

MM = "return torch.addmm(args[0].new_empty(()), *args, beta=0)"
SLEEPY_MM = f"time.sleep(0.005)\n{MM}"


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
    return module(name, code, 'inputs = ["4x8xf32"]')


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    home = tmp_path_factory.mktemp("example")
    head = Checkout(shutil.copytree(EXAMPLE, home / "head"))
    return run_target(RunRequest("kernels", head, home / "results.json", settings=["budget=0.1"]))


@engines
def test_the_comment_says_of_each_example_kernel_just_what_is_so(example):
    report = judge([example])
    rows = {line.split(" | ")[0]: line for line in render(report, "comment").splitlines()}
    assert "❌ failed: It fails only in the backward pass." in rows["| bmm"]
    assert "✅ correct: It is slower than aten." in rows["| relu"]
    assert "✅ correct |" in rows["| mm"]
    assert "The kernel bmm is at fault. The outputs match, but" in rows["| Attention/length32/kernels"]
    assert report.kernel_score.pass_rate == pytest.approx(2 / 3)


@engines
def test_one_run_gives_the_operators_and_the_models(example):
    found = {one.model: one.head for one in example.benchmarks}
    assert [name for name, head in found.items() if "latency" in head.metrics] == ["Mlp", "kernel:mm", "kernel:relu"]
    facts = found["Mlp"].facts
    assert (facts["kernel calls"], facts["gradients"]) == ("mm 2, relu 1", "checked")
    assert facts["drift from eager"].endswith("after 20 steps")
    assert float(facts["speed against eager"].rstrip("×")) > 0
    assert "T([256, 128], f32), T([128, 256], f32, [1, 128])" in found["kernel:mm"].facts["inputs"]
    lacking = set(example.notes[-1].removeprefix("The models' operators with no kernel: ").rstrip(".").split(", "))
    assert lacking - {"clone"} == {"_softmax", "_softmax_backward_data", "div.Tensor", "threshold_backward"}
    table = csv.DictReader(io.StringIO(render(judge([example]), "kernels")))
    assert {row["kernel"]: row["status"] for row in table} == {"bmm": "failed", "mm": "passed", "relu": "passed"}


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    files = config('kernels = "kernels"\ndrift-steps = 3')
    # The loss and the optimiser use these three, and no model does.
    files |= kernel("sub__Tensor", "return torch.zeros_like(args[0])")
    files |= kernel("add___Tensor", "return args[0].zero_()")
    files |= kernel("clamp_", "return torch.clamp_max_(torch.clamp_min_(args[0], args[1]), 1e30)")
    files |= kernel("mm", MM) | kernel("mm", "return torch.matmul(*args)", "_v2")
    files |= kernel("mm", "return torch.addmm(args[0].new_empty(()), *args, beta=0).double()", "_v3")
    files |= kernel("mul__Tensor", "return torch.addcmul(torch.zeros(()), args[0], torch.as_tensor(args[1]))")
    files |= kernel("exp", "return args[0].exp_()")
    files |= kernel("sigmoid", "os.abort()")
    files |= kernel("tanh", "raise ValueError('no such shape')")
    files |= kernel("gelu", "return args[0] * 0.5 * (1 + torch.erf(args[0] / 2**0.5))")
    files |= kernel("digamma", "return args[0]")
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
    results = run(tmp_path_factory.mktemp("faulty"), files)
    return {one.name: one for one in results.kernels}, heads(results)


@engines
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("neg", "It fails to load: ModuleNotFoundError: No module named 'no_such_package'"),
        ("abs", "It fails to load: abs_implementation.py defines no function abs_kernel_impl."),
        ("no_such_op", "has no operator aten.no_such_op"),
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
    finding = faulty[0][name]
    assert finding.status == "failed"
    assert message in finding.message


@engines
def test_a_model_with_sound_kernels_passes_beside_bad_ones_that_only_the_loss_and_optimiser_would_call(faulty):
    kernels, models = faulty
    facts = passed(models["sound"]).facts
    assert facts["kernel calls"] == "mm 1, mul__Tensor 1, Block 1, relu6 1"
    assert float(facts["drift from eager"].split()[0]) < 1e-5
    assert facts["kernels left out"] == "abs neg no_such_op, which failed to load"
    assert {kernels[name].status for name in ("mm", "mul__Tensor", "Block", "relu6")} == {"passed"}
    assert kernels["mm"].models == ["crashes", "sound", "unfused"]


@engines
def test_a_wrong_model_names_the_kernel_at_fault(faulty):
    models = faulty[1]
    assert models["crashes"].message == "The kernel sigmoid is at fault. The worker crashed (SIGABRT)."
    assert models["unfused"].message.startswith("The kernel Softplus is at fault. Output 0")


@engines
def test_a_kernel_that_no_model_calls_gets_the_shipped_inputs_or_is_untested(faulty):
    kernels = faulty[0]
    assert (kernels["gelu"].status, kernels["gelu"].models) == ("passed", [])
    assert "abreast:ops" in kernels["gelu"].message
    assert (kernels["digamma"].status, kernels["Conv3d"].status) == ("untested", "untested")


@engines
@pytest.mark.slow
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
    files = config('kernels = "kernels"') | module("net", code, 'inputs = ["4x8xf32"]')
    files |= kernel("Extra", "return -args[1]") | kernel("Jitter", "return -args[1], args[1] * 0")
    files |= kernel("Steady", "return args[1] * 1, args[1] * 0")
    found = {one.name: (one.status, (one.message or "")[:28]) for one in run(tmp_path, files).kernels}
    wrong = ("failed", "Output 0 has 32 of 32 values")
    assert found == {"Extra": wrong, "Jitter": wrong, "Steady": ("passed", "")}


@engines
@pytest.mark.slow
def test_the_gate_compares_heads_kernels_with_bases(tmp_path):
    shared = (
        config('kernels = "kernels"\nbudget = 0.1') | net("net", "x @ self.weight") | kernel("exp", "return args[0]")
    )
    shared["models/net/model.toml"] += "measure = false"
    results = run(tmp_path, shared | kernel("mm", SLEEPY_MM), shared | kernel("mm", MM), mode="measure")
    report = judge([results])
    assert [(row.model, row.verdict) for row in report.rows if row.metric == "latency"] == [("kernel:mm", "regressed")]
    assert [(one.name, one.fails_on_base) for one in results.kernels] == [("exp", True), ("mm", False)]


@pytest.mark.parametrize(
    ("fails", "expected"),
    [(lambda some: "c" in some, "c"), (lambda some: "a" in some or "e" in some, "ae"), (lambda some: False, "")],
)
def test_halving_finds_every_kernel_that_fails_alone(fails, expected):
    found = culprits("abcde", lambda some: "wrong" if fails(some) else None)
    assert "".join(name for name, _ in found) == expected


def test_kernels_that_fail_only_together_share_the_blame():
    found = culprits("abcd", lambda some: "wrong" if {"a", "d"} <= set(some) else None)
    assert found == [("a", "wrong"), ("d", "wrong")]
