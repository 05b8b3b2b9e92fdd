"""Tests in the layouts of iree-test-suites, and IREE's configs of them."""

import json
import shutil

import json5
import numpy as np
import pytest

from abreast.commands.goldens import keep_mended_configs, plan_update
from abreast.compare.judge import judge
from abreast.engines.iree.suites import json_edit
from abreast.engines.iree.suites.tool_flags import entry
from abreast.schema.errors import InputError
from abreast.suite import listing
from tests.suite.conftest import host, next_run, own_cache, waits  # noqa: F401
from tests.support import DOUBLE, SCALED, archive, config, heads, onnx_of, passed, run, saved, write

CPU = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
HIP = ["--iree-hal-target-device=hip", "--iree-rocm-target=gfx942"]
CONFIG = """{
  // As on the build machines.
  config_name: "cpu",
  "iree_compile_flags": %s,
  "iree_run_module_flags": ["--device=local-sync"],
  "skip_compile_tests": ["node/test_skipped"],
  "skip_run_tests": ["node/test_hangs"],
  "expected_compile_failures": [
    "node/test_broken", // Issue 12.
    "node/test_mended",
  ],
  "expected_run_failures": [
    "node/test_shape",
    "node/test_wrong"
  ]
}
""" % json.dumps(CPU)  # noqa: UP031
ZOO = "tests/model_zoo/vision/small_models_test.py::test_models[%s]"


def floats(*values):
    return np.array(values, np.float32).tobytes()


def onnx_op(name, mlir=DOUBLE, expected=(2, 4, 6, 8), shape="4xf32", home="onnx_ops/node"):
    files = {
        "model.mlir": mlir,
        "input_0.bin": floats(1, 2, 3, 4),
        "output_0.bin": floats(*expected),
        "run_module_io_flags.txt": f"--input={shape}=@input_0.bin\n--expected_output=4xf32=@output_0.bin\n",
    }
    return {f"tests/{home}/{name}/{file}": content for file, content in files.items()}


def torch_op(folder, **keys):
    formula = {"Formula": {"shape": [4], "dtype": "float32", "coeff": 0.1, "offset": -0.05}}
    test = {"function_name": "double", "flat_args": [formula], "seed": 7, "expected_output": [{"value": "right.npy"}]}
    right = 2 * (0.1 * np.random.RandomState(7).rand(4) - 0.05).astype(np.float32)
    files = {"test.mlir": DOUBLE, "run_module_io.json": json.dumps(test | keys), "right.npy": saved(np.save, right)}
    return {f"tests/torch_ops/generated/{folder}/{file}": content for file, content in files.items()}


def as_files(**tests):
    return {f"tests/{name.replace('__', '/')}.json": json.dumps(test, indent=2) for name, test in tests.items()}


def listed(root, files, keys=""):
    write(root, config("iree", keys, suite="tests") | files)
    return {benchmark.model: benchmark for benchmark in listing.benchmarks(root, [], [], [])}


@pytest.fixture(scope="module")
def operators(tmp_path_factory):
    home = tmp_path_factory.mktemp("operators")
    files = config("iree", 'iree-config = "cpu.json"', suite="tests") | {"cpu.json": CONFIG}
    files |= onnx_op("test_near", expected=(2.00009, 4, 6, 8)) | onnx_op("test_far", expected=(2.0002, 4, 6, 8))
    files |= onnx_op("test_broken", "not MLIR") | onnx_op("test_skipped", "not MLIR") | onnx_op("test_mended")
    files |= onnx_op("test_wrong", expected=(0, 0, 0, 1)) | onnx_op("test_shape", shape="2x2xf32")
    files |= onnx_op("test_hangs", expected=(0, 0, 0, 1)) | torch_op("AB/64") | torch_op("ATB/64", seed=8)
    return home, run(home, files, mode="validate")


@pytest.mark.engines
def test_operators_get_irees_verdicts_under_its_config(operators):
    report = judge([operators[1]])

    assert {row.model: row.verdict for row in report.rows if row.metric == "outputs"} == {
        **dict.fromkeys(["test_near", "test_hangs", "AB.64"], "passed"),
        **dict.fromkeys(["test_broken", "test_shape", "test_wrong"], "xfailed"),
        **dict.fromkeys(["test_far", "ATB.64"], "failed"),
        "test_mended": "xpassed",
        "test_skipped": "skipped",
    }
    assert [heads(operators[1])[name].stage for name in ("test_hangs", "test_shape")] == ["compile", "run"]


@pytest.mark.engines
def test_goldens_update_mends_irees_config_and_keeps_its_comments(operators):
    home, results = operators
    mended = CONFIG.replace('    "node/test_mended",\n', "")
    mended = mended.replace('    "node/test_shape"', '    "node/test_far",\n    "node/test_shape"')

    texts = plan_update(home / "head", [results]).texts
    assert texts[home / "head/cpu.json"] == mended
    assert '[models."ATB.64".on.target.cpu]' in texts[home / "head/abreast.toml"]  # IREE cannot expect its mismatch.
    keep_mended_configs(home / "head", home / "results.json")
    assert (home / "results-failures/mended/cpu.json").read_text() == mended


@pytest.mark.engines
def test_a_config_that_another_target_shares_is_left_alone(operators, tmp_path):
    root = shutil.copytree(operators[0] / "head", tmp_path / "head")
    with (root / "abreast.toml").open("a") as file:
        file.write('[targets.other]\nengine = "iree"\niree-config = "cpu.json"')

    update = plan_update(root, [operators[1]])
    update.write()

    assert list(update.texts) == [root / "abreast.toml"]
    xfails = {one.id: bool(one.options.xfail) for one in listing.benchmarks(root, [], ["test_far", "test_mended"], [])}
    assert [name for name, xfail in xfails.items() if xfail] == ["test_far/default/cpu", "test_mended/default/other"]


@pytest.mark.parametrize(
    "keys", ["tolerance.dtypes.f32.atol = 1e-6", "tolerance.atol = 1e-6", "[models.test_add]\ntolerance.atol = 1e-6"]
)
def test_the_users_tolerance_overrules_irees(tmp_path, keys):
    limits = listed(tmp_path, onnx_op("test_add"), keys)["test_add"].options.tolerance.for_dtype("f32")

    assert (limits.atol, limits.rtol) == (1e-6, 1e-5)


def test_a_config_gives_all_the_flags_and_the_targets_own_come_last(tmp_path):
    files = onnx_op("test_add") | {"cpu.json": CONFIG.replace("local-sync", "local-task")}
    [test] = listed(tmp_path, files, 'iree-config = "cpu.json"\ncompile-flags = ["--iree-opt-level=O3"]').values()
    [one] = listed(tmp_path, files, 'iree-config = "cpu.json"\nthreads = 1').values()
    [every] = listed(tmp_path, files, 'threads = "all"').values()

    assert test.settings.compile_flags == [*CPU, "--iree-opt-level=O3"]
    assert (test.variant.threads, one.variant.threads) == (every.variant.threads, 1)
    assert (test.id, every.id) == ("test_add/default/cpu", "test_add/default/cpu/threads=all")


def test_a_test_has_as_much_of_its_path_as_makes_it_unique(tmp_path):
    files = torch_op("AB/64") | torch_op("ATB/64") | torch_op("AB/128") | onnx_op("test_add")

    assert sorted(listed(tmp_path, files)) == ["128", "AB.64", "ATB.64", "test_add"]


@pytest.mark.parametrize(
    ("flag", "written"),
    [
        ("2x3xf32", "2x3xf32=0"),
        ("2x2xi32=[1 2][3 4]", "2x2xi32=1 2 3 4"),
        ("f32=@a b.bin", "f32=@a b.bin"),
        ("@x.npy", "x.npy"),
        ("5", "i32=5"),
        ("0.5", "f32=0.5"),
    ],
)
def test_a_value_means_what_it_does_to_irees_tools(flag, written):
    assert entry(flag) == written


def torch_models(url="https://example.com", **keys):
    common = {"markers": ["cpu"], "modules": ["net/modules/cpu"], "run_args": ["--device=local-task"]}
    weights = {"weights": [{"type": "url", "scope": "model", "url": f"{url}/w.irpa"}]}
    quality = {"inputs": [{"value": "4xf32", "url": f"{url}/x.bin"}], "expected_outputs": [{"url": f"{url}/y.npy"}]}
    quality["run_args"] = ["--function=main", "--expected_f32_threshold=0.5f"]
    timed = {"inputs": [{"value": "4xf32"}], "golden_time_ms": 1000, "tolerance_factor": 1.3}
    timed["weights"] = [{"type": "random", "scope": "model", "module": "net/modules/cpu", "seed": 42}]
    return as_files(
        net__modules__cpu={"mlir": f"{url}/net.mlir", "compiler_flags": CPU},
        net__modules__hip={"mlir": f"{url}/net.mlir", "compiler_flags": [*HIP, "--spec-path=spec.mlir"]},
        net__quality={"type": "quality", **common, **weights, **quality, **keys},
        net__speed={"type": "benchmark", **common, **timed},
        net__size={"type": "compstat", "markers": ["cpu"], "module": "net/modules/cpu", "golden_dispatch_count": 0},
        net__on_hip={"type": "compstat", "markers": ["hip"], "module": "net/modules/hip"},
    ) | {"tests/test_suite_files/spec.mlir": ""}


def test_a_model_test_belongs_to_the_targets_whose_hardware_it_compiles_for(tmp_path):
    on_cpu = listed(tmp_path, torch_models())
    [on_hip] = listed(tmp_path, {}, 'device = "rocm"\nchip = "gfx942"').values()

    assert sorted(on_cpu) == ["quality", "size", "speed"]
    assert listed(tmp_path, {}, 'device = "rocm"\nchip = "gfx1100"') == {}
    assert on_hip.settings.compile_flags == [*HIP, "--spec-path=../test_suite_files/spec.mlir"]
    speed = on_cpu["speed"].options
    assert (speed.inputs, speed.seed, speed.tags) == (["4xf32=0"], 42, ["torch_models", "cpu", "benchmark"])
    assert speed.golden.written() == {"latency": 1000, "latency-tolerance": 0.3}


def sharktank(url="https://example.com"):
    def part(name, **keys):
        return {"mlir": f"{url}/{name}.mlir", "real_weights": f"{url}/{name}.irpa", "device": "hip", **keys}

    goldens = {"golden_time_ms": {"mi300": 30, "mi308": 40}, "golden_time_tolerance_multiplier": {"mi300": 1.2}}
    return as_files(
        quality_tests__sd__clip_rocm=part("clip", tuner_file={"mi308": "spec.mlir"}),
        quality_tests__sd__vae_rocm=part("vae", compile_chip_expecting_to_fail=["gfx90a"], compile_only=True),
        benchmarks__sd__clip_rocm={"inputs": ["1xi64"], "function_run": "encode", **goldens},
        benchmarks__sd__e2e_rocm={"modules": ["sd_clip", "sd_vae"], "mlir_file_name": "all.mlir"},
    ) | {"tests/test_suite_files/spec.mlir": "", "tests/test_suite_files/all.mlir": ""}


def test_sharktanks_benchmarks_use_the_quality_tests_modules_and_the_targets_sku(tmp_path):
    found = listed(tmp_path, sharktank(), 'device = "rocm"\nchip = "gfx942"\nsku = "mi308"')
    older = listed(tmp_path, {}, 'device = "rocm"\nchip = "gfx90a"\nsku = "mi300"')

    clip, whole = found["benchmarks.sd.clip_rocm"], found["e2e_rocm"].options
    assert (clip.options.mlir, clip.options.function) == ("https://example.com/clip.mlir", "encode")
    assert clip.settings.compile_flags == [
        "--iree-codegen-transform-dialect-library=../../test_suite_files/spec.mlir",
        "--iree-rocm-target=gfx942",
    ]
    assert clip.options.golden.written() == {"latency": 40}
    assert older["benchmarks.sd.clip_rocm"].options.golden.written() == {"latency": 30, "latency-tolerance": 0.2}
    assert [module.mlir.rpartition("/")[2] for module in whole.modules] == ["clip.mlir", "vae.mlir", "all.mlir"]
    assert whole.weights == {"model": ["https://example.com/clip.irpa", "https://example.com/vae.irpa"]}
    assert found["vae_rocm"].options.compile_only
    assert [name for name, one in older.items() if one.options.skip] == ["e2e_rocm", "vae_rocm"]


def zoo_config(**outcomes):
    listed = {ZOO % f"{name}/{name}.onnx": outcome for name, outcome in outcomes.items()}
    flags = {"config_name": "cpu", "iree_compile_flags": CPU, "iree_run_module_flags": ["--device=local-sync"]}
    return {**flags, "tests_and_expected_outcomes": listed}


def test_the_zoos_models_are_those_of_all_its_configs(tmp_path):
    files = as_files(zoo__cpu=zoo_config(mnist="pass", vgg="fail-run"), zoo__gpu=zoo_config(yolo="pass"))
    found = {name: one.options for name, one in listed(tmp_path, files, 'iree-config = "tests/zoo/cpu.json"').items()}

    assert found["mnist"].onnx == "hf://onnxmodelzoo/legacy_models/vision/small/mnist/mnist.onnx"
    assert (found["vgg"].xfail.stages, bool(found["yolo"].skip), found["mnist"].skip) == (["run", "check"], True, False)


@pytest.mark.engines
def test_models_of_each_format_run_with_their_downloads(tmp_path, host):  # noqa: F811
    weights = archive(tmp_path / "w.irpa", scale=[1, 2, 3, 4])
    host.files |= {"/net.mlir": SCALED.encode(), "/w.irpa": weights, "/x.bin": floats(1, 1, 1, 1)}
    host.files["/y.npy"] = saved(np.save, np.array([1.4, 2, 3, 4], np.float32))
    part = {"mlir": f"{host.url}/net.mlir", "real_weights": f"{host.url}/w.irpa", "compiler_flags": CPU}
    part |= {
        "inputs": [{"source": f"{host.url}/x.bin", "value": "4xf32"}],
        "outputs": [{"source": f"{host.url}/y.npy"}],
    }
    ones = ", ".join(["1"] * 1024)
    graph = onnx_of(
        f"g (float[n, 1024] x) => (float[n, 1024] y) <float[1024] w = {{{ones}}}> {{ s = Mul(x, w)\n y = Sqrt(s) }}"
    )
    host.publish("onnxmodelzoo/legacy_models", {"vision/small/root/root.onnx": graph})
    files = torch_models(host.url) | as_files(quality_tests__sd__strict_cpu=part, zoo__cpu=zoo_config(root="pass"))

    results = run(tmp_path, config("iree", suite="tests") | files, mode="validate")

    found = heads(results)
    assert [passed(found[name]).checked.against for name in ("quality", "root")] == ["expected", "reference"]
    assert "--externalize-params" not in found["root"].facts["imported by"]
    assert "(got 1, expected 1.4)" in found["strict_cpu"].message
    assert "latency" in passed(found["speed"]).metrics
    assert [row.model for row in judge([results]).rows if "golden" in row.causes] == ["size"]
    update = plan_update(tmp_path / "head", [results], ["dispatch-count"])
    assert json.loads(update.texts[tmp_path / "head/tests/net/size.json"])["golden_dispatch_count"] == 1


@pytest.mark.parametrize(
    ("files", "keys", "message"),
    [
        (torch_models(golden_time=1), "", 'quality.json: the top level has no key "golden_time". Did you mean'),
        (torch_models(modules=["net/cpu"]), "", 'no folder above it has the module "net/cpu.json"'),
        ({"tests/a.json": '{"markers": ['}, "", "a.json: it is not valid JSON"),
        ({"c.json": CONFIG.replace("skip_run", "skip_ran")}, 'iree-config = "c.json"', 'Did you mean "skip_run_tests"'),
        ({"c.json": CONFIG.replace('"cpu",', '"cpu"')}, 'iree-config = "c.json"', "not valid JSON5: line 4"),
        ({"c.json": CONFIG}, 'iree-config = "c.json"\ndevice = "cuda"', 'Set device = "cpu"'),
        ({"c.json": json.dumps(zoo_config(vgg="pass"))}, 'iree-config = "c.json"', "which no suite has"),
        (sharktank(), 'device = "rocm"', 'lacks the key "chip"'),
        (sharktank(), 'device = "rocm"\nchip = "gfx942"\nsku = "MI300"', 'Did you mean "mi300"'),
        (onnx_op("test_a") | {"tests/onnx_ops/node/test_a/b.mlir": ""}, "", "has 2 files of MLIR"),
        (onnx_op("test_a"), '[models.test_a]\niree-config = "c.json"', 'only a target can set "iree-config"'),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, files, keys, message):
    with pytest.raises(InputError) as error:
        listed(tmp_path, {"tests/README": ""} | files, keys)
    assert message in str(error.value)


def test_other_json_in_a_suite_is_passed_over(tmp_path):
    files = {"tests/a.json": "{broken", "tests/b.json": '{"markers": []}', "tests/benchmarks/x/c_d.json": "[]"}

    assert listed(tmp_path, files) == {}


LISTS = ['{"a": []}', '{a: ["m"]}', "{\n a: [\n  'm', // One.\n ],\n}", '{"a": [\n  "m" // One.\n]}', '{/* "a": [ */}']
LISTS += ['{"a": ["b", "m", "y"], "b": {"a": 1}}', '{"a": ["m" // One.\n]}']


@pytest.mark.parametrize("text", LISTS)
@pytest.mark.parametrize("item", ["c", "m", "z", 'a "quoted" // é'])
def test_an_edit_of_json5_changes_one_item_and_keeps_the_comments(text, item):
    before = json5.loads(text)
    added = json_edit.with_item(text, "a", item)
    removed = json_edit.without_item(added, "a", item)

    assert json5.loads(added) == before | {"a": sorted({*before.get("a", []), item})}
    assert json5.loads(removed) == before | {"a": [other for other in before.get("a", []) if other != item]}
    assert (removed.count("// One."), removed.count("/*")) == (text.count("// One."), text.count("/*"))
