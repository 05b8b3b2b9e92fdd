"""Real profiles and real cuts of small models. What is planted is so large that a busy machine cannot hide it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from abreast.compare.judge import judge
from abreast.engines.iree import engine as iree
from abreast.report.render import render
from abreast.run.explaining import profiling
from abreast.schema.results import read_results
from tests.support import config, invoke, model, onnx_of, run

pytestmark = pytest.mark.engines

NET = """
import time, torch
from torch import nn

class Mlp(nn.Module):
    def __init__(self, is_changed):
        super().__init__()
        self.up, self.down, self.is_changed = nn.Linear(64, 64), nn.Linear(64, 64), is_changed

    def forward(self, x):
        y = self.up(x).relu()
        if self.is_changed:
            {change}
        return self.down(y)

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Sequential(*(Mlp(at == 1) for at in range(3)))

    def forward(self, x):
        return self.layer(x)
"""
MORE_WORK = "y = y + (y.repeat(8, 8) @ y.repeat(8, 8).relu().T)[:64, :64] * 1e-30"
UNJUDGED = "min-effect = { compile-time = 1.0 }"


def net(engine, change="pass", keys=""):
    files = model("m", f'torch = "model.py:Net"\ninputs = ["64x64xf32"]\n{UNJUDGED}', model_py="from lib import Net")
    return config(engine, keys) | files | {"lib.py": NET.format(change=change)}


def explained(home, head, base=None, **request):
    [result] = run(home, head, base, **{"explain": "findings", **request}).benchmarks
    assert result.explanation.problems == []
    return result.explanation


def repeated(folder):
    path = f"{Path(sys.executable).parent}:{os.defpath}"
    return subprocess.run(["sh", folder / "repeat.sh"], env={"PATH": path}, capture_output=True, text=True, check=False)


@pytest.fixture(autouse=True)
def short_profiles(monkeypatch):
    monkeypatch.setattr(profiling, "_PROCESSES", 1)
    monkeypatch.setattr("abreast.run.compile_time.worth_sampling", lambda _: [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("engine", "keys", "added"),
    [
        ("torch", 'mode = "training"', "MmBackward0"),
        ("onnxruntime", "", "Tile"),
        ("iree", "", "matmul_512x512x512_f32"),
    ],
)
def test_a_slower_layer_is_named_and_both_sides_files_are_kept(tmp_path, engine, keys, added):
    found = explained(tmp_path, net(engine, MORE_WORK, keys), net(engine, keys=keys))
    assert found.profile.cause.layer == "layer.1"
    assert any(added in part.operation for part in found.profile.parts if part.layer == "layer.1" and part.change)
    for side in ("base", "head"):
        folder = tmp_path / found.folder / side
        assert "layer.1.up" in {
            event["name"] for event in json.loads((folder / "trace.json").read_text())["traceEvents"]
        }
        assert np.load(folder / "actual-0.npy").shape == (64, 64)
    if engine != "torch":
        done = repeated(tmp_path / found.folder / "head")
        assert (done.returncode, "matmul" in done.stdout or "median" in done.stdout) == (0, True), done.stderr


TWO_MATMULS = """
!small = tensor<8x8xf32>
!large = tensor<256x256xf32>
func.func @main(%a: !small, %b: !large) -> (!small, !large) {
  %c = arith.constant dense<0.0> : !small
  %d = arith.constant dense<0.0> : !large
  %p = linalg.matmul ins(%a, %a : !small, !small) outs(%c : !small) -> !small
  %q = linalg.matmul ins(%b, %b : !large, !large) outs(%d : !large) -> !large
  return %p, %q : !small, !large
}"""


@pytest.mark.slow
def test_a_gpus_dispatches_are_timed_apart_and_that_route_works_on_the_cpu(tmp_path, monkeypatch):
    monkeypatch.setattr(iree, "_PROFILES_A_CALL", ())
    monkeypatch.setattr(profiling, "_MOST_ROUNDS", 1)
    files = model("m", 'mlir = "m.mlir"\ninputs = ["8x8xf32", "256x256xf32"]', m_mlir=TWO_MATMULS)
    found = explained(tmp_path, config("iree") | files, mode="validate", explain="all").profile
    assert (found.finding, found.parts[0].layer, found.parts[0].operation) == (
        "no-base",
        "line 8",
        "matmul_256x256x256_f32",
    )
    assert "matmul_8x8x8_f32" in [part.operation for part in found.parts]


@pytest.mark.slow
def test_a_change_to_a_layers_code_is_found_from_the_references_alone(tmp_path):
    """Head also moves a factor, which changes the values inside each layer and not what it gives."""
    head = net("onnxruntime", "y = y * 1.01")
    head["lib.py"] = head["lib.py"].replace("self.down(y)", "(self.down(y * 2) + self.down.bias) / 2")
    found = explained(tmp_path, head, net("onnxruntime"), mode="validate").divergence
    assert (found.first.layer, found.first.operation, found.against) == ("layer.1", "before down", "base")
    assert found.error_before < 1e-5
    assert repeated(tmp_path / "results-failures/m_default_cpu/head").returncode == 1


@pytest.mark.slow
def test_a_wrong_gradient_is_traced_to_the_module_whose_backward_pass_gave_it(tmp_path):
    sides = [net("torch", change, 'mode = "training"') for change in ("y = y + (y - y.detach())", "pass")]
    first = explained(tmp_path, *sides, mode="validate").divergence.first
    assert (first.layer, first.operation) == ("layer.1.up", "Linear, backward")


@pytest.mark.slow
def test_a_miscompiled_node_is_found_by_cutting_and_is_left_as_a_piece_that_fails_alone(tmp_path):
    """The flag makes IREE compute a matrix product in 16 bits."""
    flags = [f"--iree-global-opt-demote-contraction-inputs-{word}" for word in ("type=bf16", "operations=all")]
    found = explained(tmp_path, net("iree", keys=f"compile-flags = {flags}"), mode="validate")
    first = found.divergence.first
    assert (first.layer, first.operation, found.divergence.piece) == ("layer.0.up", "aten.addmm", 1)
    piece = tmp_path / found.folder / "piece"
    assert (piece / "model.mlir").read_text().count("aten.addmm") == 1
    assert "values are beyond atol" in repeated(piece).stderr

    script = piece / "repeat.sh"
    script.write_text(script.read_text().replace(" ".join(flags), ""))
    assert repeated(piece).returncode == 0


def chain(factor):
    """More nodes than one round of cuts looks at."""
    steps = [f"v{at + 1} = Mul(v{at}, {'factor' if at == 70 else 'one'})" for at in range(100)]
    graph = (
        f"g (float[4] v0) => (float[4] v100) <float one = {{1}}, float factor = {{{factor}}}> {{ {' '.join(steps)} }}"
    )
    return config("onnxruntime") | model(
        "m", 'onnx = "m.onnx"\ninputs = ["4xf32=1"]\nexpected = ["4xf32=1"]', m_onnx=onnx_of(graph)
    )


def test_an_onnx_files_first_wrong_node_is_found_against_base(tmp_path):
    found = explained(tmp_path, chain(1.5), chain(1), mode="validate")
    assert (found.divergence.first.layer, found.divergence.first.error, found.divergence.is_exact) == ("v71", 0.5, True)
    assert "First wrong: `v71` (`Mul`), 50.0% off base. Head has changed `m.onnx`" in render(
        judge([read_results(tmp_path / "results.json")]), "comment"
    )
    assert [repeated(tmp_path / found.folder / part).returncode for part in ("head", "piece", "base")] == [1, 1, 0]


def test_explaining_that_fails_or_runs_out_of_time_changes_no_verdict(tmp_path, monkeypatch):
    def verdicts(results):
        report = judge([results])
        return [(one.status, one.why) for one in report.ledger]

    plain = run(tmp_path / "plain", chain(1.5), mode="validate")
    hurried = chain(1.5) | config("onnxruntime", "explain-budget = 1e-9")
    late = run(tmp_path / "late", hurried, mode="validate", explain="findings")
    assert "Raise the target's `explain-budget`" in late.benchmarks[0].explanation.problems[0]

    def killed(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("abreast.run.explaining.cuts.first_wrong", killed)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, chain(1.5), mode="validate", explain="findings")
    assert verdicts(late) == verdicts(read_results(tmp_path / "results.json")) == verdicts(plain)


def test_a_run_with_no_finding_explains_nothing_and_counts_its_nodes(tmp_path):
    [result] = run(tmp_path, chain(1), chain(1), explain="findings").benchmarks
    assert (result.explanation, result.head.counts["nodes after optimisation"] > 0) == (None, True)
    assert not (tmp_path / "results-failures").exists()


@pytest.mark.slow
def test_the_command_profiles_a_benchmark_that_has_not_changed(repo):
    repo.commit(net("torch", "time.sleep(0.02)"))
    printed = invoke("explain", "--target", "cpu", "--model", "m", cwd=repo.root).stdout
    assert printed.split("|--:|\n")[1].startswith("| layer.1 | Python |")
