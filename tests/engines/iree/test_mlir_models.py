import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from abreast.engines.iree.export import export
from tests.support import DOUBLE, RIGHT, SCALED, WRONG, archive, assert_matches, by_name, model, project, run, saved

pytestmark = pytest.mark.engines

TOOLS = Path(sys.executable).parent

SEVERAL = """
func.func @number(%n: i32) -> i32 { return %n : i32 }
func.func @mixed(%a: tensor<2xbf16>, %b: tensor<2xi8>, %n: i32, %s: f32)
    -> (tensor<2xbf16>, tensor<2xi1>, i32, f32, !util.list<?>) {
  %sum = arith.addf %a, %a : tensor<2xbf16>
  %zero = arith.constant dense<0> : tensor<2xi8>
  %sign = arith.cmpi slt, %b, %zero : tensor<2xi8>
  %m = arith.addi %n, %n : i32
  %one = arith.constant 1 : index
  %first = arith.constant 0 : index
  %list = util.list.create %one : !util.list<?>
  util.list.resize %list, %one : !util.list<?>
  %view = hal.tensor.export %b : tensor<2xi8> -> !hal.buffer_view
  util.list.set %list[%first], %view : !hal.buffer_view -> !util.list<?>
  return %sum, %sign, %m, %s, %list : tensor<2xbf16>, tensor<2xi1>, i32, f32, !util.list<?>
}
"""
MIXED = """
mlir = "model.mlir"
function = "mixed"
inputs = ["2xbf16=1.5,2", "2xi8=-1,1", "i32=21", "f32=0.5"]
expected = ["2xbf16=3,4", "2xi1=1,0", "i32=42", "f32=0.5", "2xi8=-1,1"]
"""
CALLER = """
module @caller {
  func.func private @part.double(tensor<4xf32>) -> tensor<4xf32>
  func.func @twice(%x: tensor<4xf32>) -> tensor<4xf32> {
    %y = func.call @part.double(%x) : (tensor<4xf32>) -> tensor<4xf32>
    %z = func.call @part.double(%y) : (tensor<4xf32>) -> tensor<4xf32>
    return %z : tensor<4xf32>
  }
}
"""
LINKED = """
modules = [{ name = "part", mlir = "part.mlir" }, { name = "caller", mlir = "caller.mlir" }]
inputs = "4xf32=1"
cases.whole = { expected = "4xf32=4" }
cases.part = { function = "part.double", expected = "4xf32=2" }
cases.wrong = { expected = "4xf32=5" }
on.device.cpu.compile-flags = ["--iree-llvmcpu-target-cpu=generic"]
"""
WEIGHTED = """
mlir = "model.mlirbc"
[cases.given]
weights = { model = "w.irpa" }
inputs = "in.npz"
expected = "4xf32=@out.bin"
run-flags = ["--device_allocator=caching"]
threads = 2
[cases.safetensors]
weights = { model = "w.safetensors" }
inputs = "4xf32=2"
expected = "4xf32=10"
[cases.seeded]
inputs = "4xf32=1"
expected = "4xf32=0.75"
tolerance = { atol = 0.25, rtol = 0 }
[cases.misnamed]
weights = { modle = "w.irpa" }
[cases.wrong]
weights = { model = "w.irpa" }
inputs = "4xf32=1"
expected = "4xf32=1"
"""
FLAGS = """
mlir = "model.mlir"
cases.from-signature = {}
cases.flag = { run-flags = ["--device_alocator=caching"] }
cases.allocator = { run-flags = ["--device_allocator=cashing"] }
cases.function = { function = "treble", inputs = ["4xf32"] }
cases.too-many = { inputs = ["4xf32", "4xf32"] }
cases.shape = { inputs = ["5xf32"] }
cases.tuned = { tuning-spec = "spec.mlir" }
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    home = tmp_path_factory.mktemp("mlir") / "a répo"
    bytecode = subprocess.run(
        [TOOLS / "iree-opt", "--emit-bytecode"], input=SCALED.encode(), capture_output=True, check=True
    ).stdout
    header = b'{"scale":{"dtype":"F32","shape":[4],"data_offsets":[0,16]}}'.ljust(120)
    weighted = {
        "w_safetensors": len(header).to_bytes(8, "little") + header + np.full(4, 5, np.float32).tobytes(),
        "model_mlirbc": bytecode,
        "w_irpa": archive(home.with_name("w.irpa"), scale=[1, 2, 3, 4]),
        "in_npz": saved(np.savez, np.full(4, 10, np.float32)),
        "out_bin": np.array([10, 20, 30, 40], np.float32).tobytes(),
    }
    return project(
        home,
        model(
            "mixed",
            MIXED + 'cases.default = {}\ncases.wrong = { function = "number", inputs = "i32=1", expected = "i32=2" }',
            model_mlir=SEVERAL,
        ),
        model("linked", LINKED, part_mlir=f"module @part {{{DOUBLE}}}", caller_mlir=CALLER),
        model("weighted", WEIGHTED, **weighted),
        model("flags", FLAGS, model_mlir=DOUBLE, spec_mlir="not a tuning spec"),
        model("unranked", 'mlir = "model.mlir"', model_mlir=DOUBLE.replace("4x", "*x")),
        model("expected-to-fail", WRONG + 'xfail = { stage = "check", reason = "Known." }', model_mlir=DOUBLE),
        model("right", RIGHT, model_mlir=DOUBLE),
    )


@pytest.fixture(scope="module")
def results(root):
    return by_name(run(root / "out", root, mode="validate"))


def test_any_function_runs_with_numbers_lists_and_narrow_types(results):
    assert_matches(results["mixed"], outputs=5)


def test_linked_modules_call_one_another_and_each_can_be_entered(results):
    assert_matches(results["linked/whole"])
    assert_matches(results["linked/part"])
    assert results["linked/whole"].head.metrics["dispatch-count"].samples == [1]  # The last module has none.


def test_bytecode_runs_with_given_weights_and_with_seeded_ones(results):
    assert_matches(results["weighted/given"])
    assert_matches(results["weighted/safetensors"])
    assert_matches(results["weighted/seeded"])
    assert "seeded weights" not in results["weighted/given"].head.facts
    assert results["weighted/seeded"].head.facts["seeded weights"] == '"model"'


def test_run_flags_reach_the_device(results):
    assert results["weighted/given"].head.facts["run with"].startswith("--device=local-task --device_allocator=caching")


def test_inputs_come_from_the_functions_signature(results):
    head = results["flags/from-signature"].head
    assert (head.status, head.facts["inputs"]) == ("passed", "4xf32")


@pytest.mark.parametrize(
    ("name", "stage", "message"),
    [
        ("weighted/misnamed", "import", 'names the scope "modle", but the program reads from "model"'),
        ("unranked", "import", 'cannot seed "x", which is tensor<*xf32>'),
        ("flags/tuned", "compile", "spec.mlir"),
        ("flags/flag", "run", "flag 'device_alocator' not recognized"),
        ("flags/allocator", "run", "Correct `--device_allocator`"),
        ("flags/function", "run", "Set `function` to one of double"),
        ("flags/too-many", "run", "takes 1 inputs, but got 2"),
        ("flags/shape", "run", "expected 4 but have 5"),
    ],
)
def test_a_mistake_fails_its_own_stage_and_is_named(results, name, stage, message):
    head = results[name].head
    assert (head.status, head.stage) == ("failed", stage)
    assert message in head.message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "evidence"),
    [
        ("flags/tuned", "not a tuning spec"),
        ("flags/shape", "expected 4 but have 5"),
        ("weighted/wrong", "at [3] (got 4, expected 1)"),
        ("linked/wrong", "(got 4, expected 5). 4 of 4 values"),
        ("mixed/wrong", "1 of 1 values differ, the first at [] (got 1, expected 2)"),
    ],
)
def test_a_failures_lines_repeat_it_from_its_kept_files_alone(results, root, tmp_path, name, evidence):
    lines = results[name].head.commands
    assert str(root) not in "".join(lines)
    assert os.environ["ABREAST_CACHE"] not in "".join(lines)
    done = subprocess.run(
        ["sh", "-ec", "\n".join(lines)],
        cwd=root / "out",
        env={"PATH": f"{TOOLS}:{os.defpath}"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode != 0
    assert evidence in done.stdout + done.stderr


@pytest.mark.slow
def test_an_exported_mlir_model_keeps_its_cases_and_only_the_flags_that_hold_anywhere(results, root, tmp_path):
    export(root, "linked", tmp_path / "models/copy", ["whole", "part"], ["compile-flags=--iree-opt-level=O0"])
    written = tomllib.loads((tmp_path / "models/copy/model.toml").read_text())["cases"]
    assert written["whole"]["compile-flags"] == ["--iree-opt-level=O0"]
    assert written["whole"]["modules"] == written["part"]["modules"]
    copied = by_name(run(tmp_path / "out", project(tmp_path), mode="validate"))
    assert_matches(copied["copy/whole"])
    assert_matches(copied["copy/part"])


def test_passes_and_expected_failures_keep_no_files(results, root):
    kept = {folder.name for folder in (root / "out" / "results-failures").iterdir()}
    assert "linked_wrong_cpu" in kept
    assert not kept & {"right_default_cpu", "expected-to-fail_default_cpu"}
