"""A build of IREE that has its programs, and no Python binding."""

import json
from pathlib import Path

import pytest

from abreast.compare.judge import judge
from tests.support import DOUBLE, RIGHT, SCALED, WRONG, archive, by_name, config, heads, model, passed, run

pytestmark = pytest.mark.engines

MIXED = """
func.func @f(%x: tensor<?xf32>, %n: i32) -> (tensor<?xbf16>, i32 {iree.abi.name = "count"}, f32) {
  %y = arith.truncf %x : tensor<?xf32> to tensor<?xbf16>
  %c = arith.constant 0.123456789 : f32
  return %y, %n, %c : tensor<?xbf16>, i32, f32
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
    expected = 'expected = ["2xbf16=1,2", "i32=3", "f32=0.123456789"]\ntolerance = { atol = 0, rtol = 0 }'
    scaled = 'mlir = "model.mlir"\nweights = { model = "w.irpa" }\ninputs = ["4xf32=1"]\nexpected = ["4xf32=1,2,3,4"]'
    files = config("iree", 'runtime = "tools"\nmeasure = false')
    files |= model("mixed", f'mlir = "model.mlir"\ninputs = ["2xf32=1,2", "i32=3"]\n{expected}', model_mlir=MIXED)
    files |= model("scaled", scaled, model_mlir=SCALED, w_irpa=archive(tmp_path / "w.irpa", scale=[1, 2, 3, 4]))
    files |= model("wrong", WRONG, model_mlir=DOUBLE)
    files |= model("misfed", 'mlir = "model.mlir"\ninputs = ["4xf32"]\nrun-flags = ["--no_such"]', model_mlir=DOUBLE)
    files |= model("asserting", 'mlir = "model.mlir"', model_mlir=ASSERTING)
    found = heads(run(tmp_path, files, mode="validate"))
    assert passed(found["mixed"]).checked.compared == 3
    assert passed(found["scaled"]).facts["runtime"].endswith("iree-run-module")
    assert (found["wrong"].stage, "got 8, expected 9" in found["wrong"].message) == ("check", True)
    assert found["misfed"].message.startswith("iree-run-module failed") and "no_such" in found["misfed"].message
    assert "would skip" in found["asserting"].message


@pytest.mark.slow
def test_each_side_is_timed_by_its_own_programs_with_no_package_of_iree(tmp_path):
    from iree import _runtime_libs, compiler

    runtime, compilers = Path(_runtime_libs.__file__).parent, Path(compiler.__file__).parent / "_mlir_libs"
    setup = f'ln -s {compilers}/iree-compile {runtime}/iree-run-module "$VIRTUAL_ENV/bin"; '
    setup += 'install bench "$VIRTUAL_ENV/bin/iree-benchmark-module"'

    def side(milliseconds):
        # The real program must accept the flags. Its figure is replaced, so that no machine's noise decides.
        figure = json.dumps({"benchmarks": [{"real_time": milliseconds, "time_unit": "ms"}]})
        bench = f"#!/bin/sh -e\n{runtime}/iree-benchmark-module \"$@\" | grep -q real_time\necho '{figure}'\n"
        files = config("iree", 'runtime = "tools"', top=f"setup = '{setup}'")
        return files | model("double", RIGHT, model_mlir=DOUBLE) | {"bench": bench}

    results = run(tmp_path, side(3), side(2))
    assert "iree-base-runtime" not in results.head.packages
    assert passed(by_name(results)["double"].head).checked.compared == 1
    [row] = [row for row in judge([results]).rows if row.metric == "latency"]
    assert (row.verdict, row.base, row.head) == ("regressed", pytest.approx(2), pytest.approx(3))
