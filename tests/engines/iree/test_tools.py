"""A build of IREE that has its programs, and no Python binding."""

import json
from pathlib import Path

import pytest

from abreast.compare.judge import judge
from abreast.engines.iree.worker import tools
from abreast.worker import TaskError
from abreast.worker.installation import RunProgram
from tests.support import DOUBLE, RIGHT, WRONG, archive, by_name, config, heads, model, passed, run

pytestmark = pytest.mark.engines

MIXED = """
util.global private @scale = #flow.parameter.named<"model"::"scale"> : tensor<2xf32>
func.func @f(%x: tensor<?xf32>, %n: i32) -> (tensor<?xbf16>, i32 {iree.abi.name = "count"}, f32, tensor<2xf32>) {
  %y = arith.truncf %x : tensor<?xf32> to tensor<?xbf16>
  %scale = util.global.load @scale : tensor<2xf32>
  %c = arith.constant 0.123456789 : f32
  return %y, %n, %c, %scale : tensor<?xbf16>, i32, f32, tensor<2xf32>
}
"""
# The compiler records no signature for it, and it is not called "main".
FROM_ONNX = """
!vector = !torch.vtensor<[4],f32>
func.func @graph(%x: !vector) -> !vector attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %y = torch.operator "onnx.Add"(%x, %x) : (!vector, !vector) -> !vector
  return %y : !vector
}
"""
ASSERTING = """
func.func @f() {
  %x = util.unfoldable_constant dense<1> : tensor<2xi32>
  check.expect_eq_const(%x, dense<2> : tensor<2xi32>) : tensor<2xi32>
  return
}
"""


def test_outputs_of_every_kind_are_checked_to_the_last_bit(tmp_path):
    mixed = """
        mlir = "model.mlir"
        weights = { model = "w.irpa" }
        inputs = ["2xf32=1,2", "i32=3"]
        expected = ["2xbf16=1,2", "i32=3", "f32=0.123456789", "2xf32=5,6"]
        tolerance = { atol = 0, rtol = 0 }
    """
    files = config("iree", 'runtime = "tools"\nmeasure = false')
    files |= model("mixed", mixed, model_mlir=MIXED, w_irpa=archive(tmp_path / "w.irpa", scale=[5, 6]))
    files |= model("wrong", WRONG, model_mlir=FROM_ONNX)
    files |= model("misfed", 'mlir = "model.mlir"\ninputs = ["4xf32"]\nrun-flags = ["--no_such"]', model_mlir=FROM_ONNX)
    files |= model("asserting", 'mlir = "model.mlir"', model_mlir=ASSERTING)
    found = heads(run(tmp_path, files, mode="validate"))
    assert passed(found["mixed"]).checked.compared == 4
    assert found["mixed"].facts["runtime"].endswith("iree-run-module")
    assert (found["wrong"].stage, "got 8, expected 9" in found["wrong"].message) == ("check", True)
    assert found["misfed"].message.startswith("iree-run-module failed") and "no_such" in found["misfed"].message
    assert "would skip" in found["asserting"].message


def without_pip(command, variables):
    """Installing it into each side's environment would take most of the test's time."""
    if command[1:3] == ("-m", "venv"):
        command += ("--without-pip",)
    return RunProgram(command, variables)


@pytest.mark.slow
def test_each_side_is_timed_by_its_own_programs_with_no_package_of_iree(tmp_path, monkeypatch):
    from iree import _runtime_libs, compiler

    monkeypatch.setattr("abreast.run.compile_time.worth_sampling", lambda _: [])
    monkeypatch.setattr("abreast.sides.environment.RunProgram", without_pip)
    runtime, compilers = Path(_runtime_libs.__file__).parent, Path(compiler.__file__).parent / "_mlir_libs"
    setup = f'ln -s {compilers}/iree-compile {runtime}/iree-run-module "$VIRTUAL_ENV/bin"; '
    setup += 'install bench "$VIRTUAL_ENV/bin/iree-benchmark-module"'

    def side(milliseconds):
        # The real program must accept the flags once. Its figure is replaced, so that no machine's noise decides.
        figure = json.dumps({"benchmarks": [{"real_time": milliseconds, "time_unit": "ms"}]})
        real = f'{runtime}/iree-benchmark-module "$@" | grep -q real_time && touch {tmp_path}/accepted'
        bench = f"#!/bin/sh\n[ -e {tmp_path}/accepted ] || {{ {real}; }} && echo '{figure}'\n"
        files = config("iree", 'runtime = "tools"', top=f"setup = '{setup}'")
        return files | model("double", RIGHT, model_mlir=DOUBLE) | {"bench": bench}

    results = run(tmp_path, side(3), side(2))
    assert "iree-base-runtime" not in results.head.packages
    assert passed(by_name(results)["double"].head).checked.compared == 1
    [row] = [row for row in judge([results]).rows if row.metric == "latency"]
    assert (row.verdict, row.base, row.head) == ("regressed", pytest.approx(2), pytest.approx(3))


def test_the_launcher_of_another_environments_package_is_not_taken_for_the_sides_tool(tmp_path, monkeypatch):
    monkeypatch.setattr(tools, "packaged", lambda _name: None)
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "iree-run-module").write_text("from iree._runtime.scripts import main")
    (tmp_path / "iree-run-module").chmod(0o755)
    with pytest.raises(TaskError, match="There is no iree-run-module"):
        tools.find("iree-run-module")
