"""What a step is shown, and when two sides count as the same."""

import sysconfig
from dataclasses import dataclass
from pathlib import Path

import pytest

from abreast.api import Artifact, flags
from abreast.build import keys, variables
from abreast.compare.judge import judge
from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.sides.checkout import Checkout
from tests.support import write

DOUBLE = """
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = arith.addf %x, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
"""
EMPTY_SPEC = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%all: !transform.any_op {transform.readonly}) { transform.yield }
}
"""
SPEC_FLAG = "--iree-preprocessing-transform-spec-filename="
LINK_ENGINES = f"echo '{sysconfig.get_path('purelib')}' > $(echo \"$VIRTUAL_ENV\"/lib/*/site-packages)/engines.pth"


def config(engine, top=""):
    return {"abreast.toml": f'{top}\nsuites = ["models"]\n[targets.t]\nengine = "{engine}"\nbudget = 0.01\n'}


def mlir(toml=""):
    model = f'mlir = "m.mlir"\ninputs = ["4xf32=1"]\nexpected = ["4xf32=2"]\n{toml}\n'
    return config("iree") | {"models/m/model.toml": model, "models/m/m.mlir": DOUBLE}


def compare(home, base, change, mode="measure"):
    """The one benchmark's result, and its verdicts by metric."""
    sides = {name: Checkout(write(home / name, files)) for name, files in (("base", base), ("head", base | change))}
    results = run_target(RunRequest("t", out=home / "results.json", mode=mode, **sides))
    return results.benchmarks[0], {row.metric: row.verdict for row in judge([results]).rows}


@pytest.mark.parametrize(
    ("flag", "named"),
    [
        ("--substitute=d0=k/a.mlir", ["k/a.mlir"]),
        ("--library=k/a.mlir@entry", ["k/a.mlir"]),
        ("--spec=k/a b.mlir", ["k/a b.mlir"]),
        ("k/a.mlir", ["k/a.mlir"]),
        ("--object-search-path=k", ["k"]),
        ("--target-device=k", []),
        ("--spec=k/none.mlir", []),
    ],
)
def test_the_files_that_a_flag_names_are_found(tmp_path, flag, named):
    write(tmp_path, {"k/a.mlir": "", "k/a b.mlir": ""})
    assert flags.named_paths([flag], [tmp_path]) == {name: tmp_path / name for name in named}


@pytest.mark.parametrize(
    ("flag", "is_absolute"),
    [
        ("--spec=/opt/a.mlir", True),
        ("--plugin=name:/opt/a.so", True),
        ("-I/opt", True),
        ("@/opt/flags", True),
        ("--from=file:///opt/a", True),
        ("--device=hip://0", False),
        ("--spec=k/a.mlir", False),
        ("--spec=./a.mlir", False),
    ],
)
def test_an_absolute_path_is_told_from_other_words(flag, is_absolute):
    assert flags.names_absolute_path([flag]) == is_absolute


def test_a_tool_gets_few_variables_and_a_model_all_but_those_that_pass():
    given = dict.fromkeys(["PATH", "IREE_X", "MY_SETTING", "GITHUB_RUN_ID", "PWD"], "x")
    assert set(variables.for_tools(given, ["IREE_*"])) == {"PATH", "IREE_X", "PYTHONHASHSEED"}
    assert set(variables.for_user_code(given)) == {"PATH", "IREE_X", "MY_SETTING", "PYTHONHASHSEED"}


def test_a_key_takes_an_artifacts_digest_and_refuses_a_bare_path():
    @dataclass(frozen=True)
    class Work:
        file: object

    assert keys.plain(Work(Artifact(Path("/a/m.mlir"), "1"))) == keys.plain(Work(Artifact(Path("/b/m.mlir"), "1")))
    assert keys.plain(Work(Artifact(Path("/a/m.mlir"), "1"))) != keys.plain(Work(Artifact(Path("/a/m.mlir"), "2")))
    with pytest.raises(TypeError, match="Give it an Artifact"):
        keys.plain(Work(Path("/a/m.mlir")))


@pytest.mark.engines
def test_a_readme_and_a_golden_compile_nothing_and_time_nothing(tmp_path):
    change = mlir("golden = { dispatch-count = 9 }") | {"README.md": "New.", "models/m/README.md": "New."}
    _, verdicts = compare(tmp_path, mlir(), change)
    assert (verdicts["compile-time"], verdicts["latency"]) == ("identical", "identical")


@pytest.mark.engines
def test_breaking_a_file_that_a_flag_names_beside_the_model_fails_head(tmp_path):
    base = mlir(f'compile-flags = ["{SPEC_FLAG}pre.mlir"]') | {"models/m/pre.mlir": EMPTY_SPEC}
    result, _ = compare(tmp_path, base, {"models/m/pre.mlir": "This is not MLIR."}, "compile")
    assert (result.base.status, result.head.status, result.head.stage) == ("passed", "failed", "compile")


@pytest.mark.engines
@pytest.mark.slow
@pytest.mark.parametrize(
    ("toml", "change", "is_identical"),
    [
        ('run-flags = ["--device=local-task", "--flagfile=run.flags"]', {}, True),
        (
            'run-flags = ["--device=local-task", "--flagfile=run.flags"]',
            {"run.flags": "--task_worker_spin_us=9"},
            False,
        ),
        ('env = { TUNING_FILE = "run.flags" }', {}, False),
        ('env = { TUNING_FILE = "/etc/hostname" }', {}, False),
        (f'compile-flags = ["{SPEC_FLAG}HOME/pre.mlir"]', {}, True),
    ],
)
def test_sides_are_identical_only_where_all_that_loading_reads_is_known(tmp_path, toml, change, is_identical):
    write(tmp_path, {"pre.mlir": EMPTY_SPEC})
    base = mlir(toml.replace("HOME", str(tmp_path))) | {"run.flags": "--task_worker_spin_us=0"}
    result, verdicts = compare(tmp_path, base, change)
    assert result.head.status == "passed", result.head.message
    assert (verdicts["latency"] == "identical") == is_identical
    if "HOME" in toml:  # Each side compiles, and the same bytes then need no timing.
        assert verdicts["compile-time"] != "identical"


@pytest.mark.engines
@pytest.mark.slow
def test_a_module_that_appears_is_imported_and_an_edit_that_exports_the_same_compiles_nothing(tmp_path):
    library = """
        import torch
        try:
            from .fast import double
        except ImportError:
            def double(x): return x * 2
        class Net(torch.nn.Module):
            def forward(self, x): return double(x)
    """
    base = config("iree") | {"lib/__init__.py": library, "models/m/model.py": "from lib import Net"}
    base["models/m/model.toml"] = 'torch = "model.py:Net"\ninputs = ["4xf32=1"]\nexpected = ["4xf32=2"]'

    wrong, _ = compare(tmp_path / "wrong", base, {"lib/fast.py": "def double(x): return x * 3"}, "validate")
    _, same = compare(tmp_path / "same", base, {"lib/fast.py": "def double(x):\n    return x * 2"})

    assert (wrong.head.status, wrong.head.stage, wrong.base.status) == ("failed", "check", "passed")
    assert (same["compile-time"], same["latency"]) == ("identical", "identical")


@pytest.mark.engines
@pytest.mark.slow
def test_what_setup_installs_counts_by_its_contents_and_not_by_where_it_lies(tmp_path):
    script = f'{LINK_ENGINES}\ncp tool.py "$VIRTUAL_ENV"/lib/*/site-packages'
    base = mlir() | config("iree", 'setup = ". ./setup.sh"') | {"setup.sh": script, "tool.py": "LEVEL = 1"}

    assert compare(tmp_path / "same", base, {"README.md": "New."})[1]["latency"] == "identical"
    assert compare(tmp_path / "other", base, {"tool.py": "LEVEL = 2"})[1]["latency"] != "identical"


@pytest.mark.engines
@pytest.mark.slow
def test_code_of_the_repository_that_python_starts_with_is_under_test(tmp_path):
    base = mlir() | {"sitecustomize.py": ""}
    broken = "import os\nos.environ['IREE_PY_RUNTIME_FLAGS'] = '--no_such_flag'"
    result, _ = compare(tmp_path, base, {"sitecustomize.py": broken})
    assert (result.base.status, result.head.status, result.head.stage) == ("passed", "failed", "run")


def save_relu(file, **properties):
    import onnx
    from onnx import helper

    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [4]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "main", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, properties)
    return {file: model.SerializeToString(), "models/m/model.toml": 'onnx = "m.onnx"\nmeasure = false'}


@pytest.mark.engines
def test_an_onnx_property_named_location_is_no_file(tmp_path):
    result, _ = compare(tmp_path, config("onnxruntime") | save_relu("models/m/m.onnx", location="Paris"), {})
    assert (result.head.status, result.head.checked.compared) == ("passed", 1)


@pytest.mark.engines
@pytest.mark.slow
def test_a_sides_own_importer_is_tested_though_it_borrows_onnx(tmp_path):
    install = """
        import os, shutil, sys, sysconfig
        from pathlib import Path
        source, site = Path(sys.argv[1]), Path(sysconfig.get_path("purelib"))
        for found in [*source.glob("numpy*"), *source.glob("ml_dtypes*")]:
            (site / found.name).symlink_to(found)
        shutil.copytree(source / "iree", site / "iree", copy_function=os.symlink)
        if os.path.exists("broken"):
            main = site / "iree/compiler/tools/import_onnx/__main__.py"
            main.unlink()
            main.write_text("raise RuntimeError('This importer is broken.')")
    """
    setup = f'setup = "python install.py {sysconfig.get_path("purelib")}"'
    base = config("iree", setup) | save_relu("models/m/m.onnx") | {"install.py": install}

    result, _ = compare(tmp_path, base, {"broken": ""})

    assert (result.base.status, result.base.facts["borrowed from abreast"].split()[0]) == ("passed", "onnx")
    assert (result.head.stage, result.head.message) == ("import", "RuntimeError: This importer is broken.")


@pytest.mark.engines
@pytest.mark.slow
def test_a_model_that_reads_what_depends_leaves_out_fails_and_is_never_stale(tmp_path):
    code = "import torch\ndef build(): return torch.nn.Identity(), [torch.ones(int(open('size').read()))]"
    files = config("torch") | {"models/m/model.py": code, "size": "4", "lib/a.py": ""}
    files["models/m/model.toml"] = 'torch = "model.py:build"\ndepends = ["lib/**"]'
    result, _ = compare(tmp_path, files, {}, "compile")
    assert (result.head.stage, "FileNotFoundError" in result.head.message) == ("import", True)
