"""Entry points with fences, sequences of calls, several files of weights, and models that are only compiled."""

import pytest

from abreast.compare.judge import judge
from tests.support import DOUBLE, RIGHT, WRONG, archive, config, heads, model, passed, run

pytestmark = pytest.mark.engines

COUNTER = """
util.global private mutable @total = dense<0.0> : tensor<2xf32>
func.func @start(%x: tensor<2xf32>) -> tensor<2xf32> {
  util.global.store %x, @total : tensor<2xf32>
  %y = arith.addf %x, %x : tensor<2xf32>
  return %y : tensor<2xf32>
}
func.func @step(%x: tensor<2xf32>, %n: i32) -> (tensor<2xf32>, i32) {
  %total = util.global.load @total : tensor<2xf32>
  %y = arith.addf %total, %x : tensor<2xf32>
  util.global.store %y, @total : tensor<2xf32>
  %m = arith.addi %n, %n : i32
  return %y, %m : tensor<2xf32>, i32
}
"""
SEQUENCE = """
mlir = "model.mlir"
inputs = ["2xf32=1,2", "i32=3"]
calls = [
  { function = "start", inputs = [0] },
  { function = "step", inputs = ["0.0", 1] },
  { function = "step", inputs = [0, "1.1"] },
]
expected = ["2xf32=2,4", "2xf32=3,6", "i32=6", "2xf32=4,8", "i32=12"]
cases.default = {}
cases.beyond.calls = [{ function = "start", inputs = [2] }]
"""
TWO_WEIGHTS = """
util.global private @a = #flow.parameter.named<"model"::"a"> : tensor<2xf32>
util.global private @b = #flow.parameter.named<"model"::"b"> : tensor<2xf32>
func.func @main() -> tensor<2xf32> {
  %a = util.global.load @a : tensor<2xf32>
  %b = util.global.load @b : tensor<2xf32>
  %y = arith.mulf %a, %b : tensor<2xf32>
  return %y : tensor<2xf32>
}
"""
WITH_WEIGHTS = 'mlir = "model.mlir"\ninputs = []\nexpected = "2xf32=10,21"\nweights.model = ["a.irpa", "b.irpa"]'


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    home = tmp_path_factory.mktemp("calling")
    weights = {"a_irpa": archive(home / "a.irpa", a=[2, 3]), "b_irpa": archive(home / "b.irpa", b=[5, 7])}
    files = model("async", RIGHT + 'compile-flags = ["--iree-execution-model=async-external"]', model_mlir=DOUBLE)
    files |= model("sequence", "measure = false" + SEQUENCE, model_mlir=COUNTER)
    files |= model("weights", WITH_WEIGHTS + "\nmeasure = false", model_mlir=TWO_WEIGHTS, **weights)
    return heads(run(home, files, engine="iree"))


def test_an_entry_point_that_takes_fences_is_checked_and_timed(found):
    assert (passed(found["async"]).checked.compared, found["async"].stage) == (1, "measure")


def test_a_sequence_of_calls_shares_globals_inputs_and_results(found):
    assert passed(found["sequence"]).checked.compared == 5
    assert "gives start the input 2, but `inputs` has 2" in found["sequence/beyond"].message


def test_a_scope_takes_several_files(found):
    assert passed(found["weights"]).checked.compared == 1


def test_a_compile_only_model_passes_unrun_and_becoming_one_asks_for_less(tmp_path):
    only = WRONG + 'compile-only = true\nweights.model = "missing.irpa"\ngolden.latency = 1'
    head = model("stays", only, model_mlir=DOUBLE) | model("stops", only, model_mlir=DOUBLE)
    base = model("stays", only, model_mlir=DOUBLE) | model("stops", RIGHT, model_mlir=DOUBLE)
    head |= model("starts", RIGHT + "measure = false", model_mlir=DOUBLE)
    base |= model("starts", only, model_mlir=DOUBLE)

    report = judge([run(tmp_path, config("iree") | head, config("iree") | base)])

    rows = {row.model: row for row in report.rows if row.metric == "outputs"}
    assert {name: (row.verdict, row.outputs) for name, row in rows.items()} == {
        "starts": ("passed", "match"),
        "stays": ("passed", "not-run"),
        "stops": ("passed", "not-run"),
    }
    assert "it is no longer run (compile-only)" in rows["stops"].loosened
    assert {(one.claim, one.status) for one in report.ledger if one.subject.startswith("stays")} >= {
        ("compiles", "proven")
    }
