"""Element types, names, state and assertions of MLIR models."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from abreast.worker import Artifact, Context, Tensor, tensors
from tests.support import assert_matches, benchmark, by_name, fetch, model, passed, project, run

pytestmark = pytest.mark.engines

TOOLS = Path(sys.executable).parent
TYPES = {
    **{name: name for name in ("si8", "si64", "ui16", "i4", "i2", "i1", "bf16")},
    **{name: name for name in tensors.DTYPES if name.startswith("f8")},
    "cf64": "complex<f32>",
}
ARGUMENTS = ", ".join(f"%x{at}: tensor<8x{kind}>" for at, kind in enumerate(TYPES.values()))
RESULTS = ", ".join(f"tensor<8x{kind}>" for kind in TYPES.values())
ECHO = f"""
func.func @main({ARGUMENTS}) -> ({RESULTS}) {{
  return {", ".join(f"%x{at}" for at in range(len(TYPES)))} : {RESULTS}
}}
"""
ONES = [f"8x{name}=1" for name in TYPES]
WIDEN = """
func.func @main(%x: tensor<2xf8E4M3FN>, %n: tensor<4xi4>) -> (tensor<2xf32>, tensor<4xi32>) {
  %y = arith.extf %x : tensor<2xf8E4M3FN> to tensor<2xf32>
  %m = arith.extsi %n : tensor<4xi4> to tensor<4xi32>
  return %y, %m : tensor<2xf32>, tensor<4xi32>
}
"""
NAMED = """
func.func @main(%a: tensor<?xf32>, %x: tensor<?xf32> {iree.abi.name = "b"}, %unused: i32) -> tensor<?xf32> {
  %y = arith.subf %a, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}
"""
ASSERTING = """
func.func @main(%near: tensor<2xf32>, %same: tensor<2xi32>, %all: tensor<2xi32>, %yes: i32, %no: i32) {
  check.expect_almost_eq_const(%near, dense<6.0> : tensor<2xf32>, atol 0.5) : tensor<2xf32>
  check.expect_eq_const(%same, dense<3> : tensor<2xi32>) : tensor<2xi32>
  check.expect_all_true(%all) : tensor<2xi32>
  check.expect_true(%yes) : i32
  check.expect_false(%no) : i32
  return
}
"""
TRUE = 'inputs = { near = "2xf32=6.25", same = "2xi32=3", all = "2xi32=1,2", yes = "i32=1", no = "i32=0" }'
FALSE = {
    "near": ("2xf32=6,7", "check.expect_almost_eq failed: got 7.0 at [1], expected 6.0"),
    "same": ("2xi32=4,3", "check.expect_eq failed: got 4 at [0], expected 3"),
    "all": ("2xi32=1,0", "check.expect_all_true failed: got 0 at [1]"),
    "yes": ("i32=0", "check.expect_true failed"),
    "no": ("i32=1", "check.expect_false failed"),
}
SUMMING = """
util.global private mutable @sum = dense<0.0> : tensor<2xf32>
func.func @main(%x: tensor<2xf32>, %out: tensor<2xf32> {iree.abi.output = 0 : index}) -> tensor<2xf32> {
  %old = util.global.load @sum : tensor<2xf32>
  %new = arith.addf %old, %x : tensor<2xf32>
  util.global.store %new, @sum : tensor<2xf32>
  return %new : tensor<2xf32>
}
"""
INITIALIZED = """
util.global private @ones : tensor<2xf32>
util.initializer {
  %ones = arith.constant dense<1.0> : tensor<2xf32>
  util.global.store %ones, @ones : tensor<2xf32>
  util.return
}
"""


def bytecode(text):
    command = [TOOLS / "iree-opt", "--emit-bytecode"]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    echo = f"""
        mlir = "m.mlir"
        cases.seeded = {{}}
        cases.right = {{ inputs = {ONES}, expected = {ONES} }}
        cases.wrong = {{ inputs = {ONES}, expected = {["8xsi8=2", *ONES[1:]]} }}
    """
    widen = """
        mlir = "m.mlir"
        inputs = ["2xf8E4M3FN=-1.5,448", "4xi4=1,2,-8,7"]
        expected = ["2xf32=-1.5,448", "4xi32=1,2,-8,7"]
    """
    named = """
        mlir = "m.mlir"
        cases.table = { inputs = { b = "2xf32=1", a = "2xf32=5" }, expected = "2xf32=4" }
        cases.seeded = {}
        cases.dims.dims = { "a[0]" = 3, "b[0]" = 3 }
    """
    false = "".join(f'cases.{name}.inputs.{name} = "{value}"\n' for name, (value, _) in FALSE.items())
    return project(
        tmp_path_factory.mktemp("values"),
        model("echo", echo, m_mlir=ECHO),
        model("widen", widen, m_mlir=WIDEN),
        model("named", named, m_mlir=NAMED),
        model("asserting", f'mlir = "m.mlir"\n{TRUE}\ncases.true = {{}}\n{false}', m_mlir=ASSERTING),
    )


@pytest.fixture(scope="module")
def results(root):
    return by_name(run(root / "out", root, mode="validate"))


def test_every_element_type_goes_in_and_comes_out(results):
    assert_matches(results["echo/right"], outputs=len(TYPES))
    passed(results["echo/seeded"].head)


def test_narrow_values_mean_the_same_to_the_compiler(results):
    assert_matches(results["widen"], outputs=2)


def test_irees_tools_take_the_lines_for_every_element_type(results, root):
    lines = "\n".join(results["echo/wrong"].head.commands)
    env = {"PATH": f"{TOOLS}:{os.defpath}"}
    done = subprocess.run(["sh", "-c", lines], cwd=root / "out", env=env, capture_output=True, text=True, check=False)
    [problem] = done.stderr.splitlines()
    assert problem == results["echo/wrong"].head.message.removeprefix("Against expected: ")


def test_arguments_have_names_and_dynamic_dimensions_have_sizes(results):
    assert_matches(results["named/table"])
    assert passed(results["named/seeded"].head).facts["inputs"] == "1xf32 1xf32 i32"
    assert passed(results["named/dims"].head).facts["inputs"] == "3xf32 3xf32 i32"


def test_true_assertions_pass(results):
    passed(results["asserting/true"].head)


@pytest.mark.parametrize("name", FALSE)
def test_a_false_assertion_fails_the_run(results, name):
    head = results[f"asserting/{name}"].head
    assert (head.status, head.stage) == ("failed", "run")
    assert FALSE[name][1] in head.message


@pytest.mark.parametrize("form", [str, bytecode])
@pytest.mark.parametrize(("text", "has_state"), [(SUMMING, True), (INITIALIZED, False)], ids=["call", "initializer"])
def test_a_store_outside_an_initializer_is_state(tmp_path, form, text, has_state):
    one = benchmark(tmp_path, 'mlir = "m.mlir"\ninputs = []', m_mlir=form(text))
    assert fetch(one).program.has_state == has_state


def test_fed_inputs_keep_the_state_and_are_the_ones_put_back(tmp_path):
    from abreast.engines.iree.worker.tasks import LoadModules

    flags = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=vmvx"]
    command = [TOOLS / "iree-compile", "-", *flags, "-o", tmp_path / "module-0.vmfb"]
    subprocess.run(command, input=SUMMING.encode(), check=True)
    tensors.save([Tensor.of([1, 2], "f32"), Tensor.of([0, 0], "f32")], tmp_path / "inputs")
    loader = LoadModules(Artifact(tmp_path, ""), {}, Artifact(tmp_path / "inputs", ""), None, "cpu", 1, ())
    session = loader.load(Context(tmp_path, tmp_path))

    def written():
        return [tensor.array().tolist() for tensor in session.written()]

    restore = session.restorer()
    session.feed([Tensor.of([10, 10], "f32"), Tensor.of([7, 7], "f32")])
    session.call()
    assert session.outputs()[0].array().tolist() == [11, 12]
    assert written() == [[10, 10], [11, 12]]
    restore()
    assert written() == [[10, 10], [7, 7]]
