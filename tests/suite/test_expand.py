import pytest

from abreast.schema.errors import InputError
from abreast.schema.settings.config import read_config
from abreast.schema.settings.variants import Axes, Variant
from abreast.suite import select
from abreast.suite.expand import check_names, expand
from abreast.suite.find import find_models
from tests.support import write

MLIR, TORCH = 'mlir = "m.mlir"\n', 'torch = "m.py:build"\n'


@pytest.fixture
def benchmarks(tmp_path):
    def benchmarks(target, settings=(), engine="iree", **models):
        files = {f"models/{name}/model.toml": text for name, text in models.items()}
        write(tmp_path, {"abreast.toml": f'suites = ["models"]\n[targets.t]\nengine = "{engine}"\n{target}', **files})
        config = read_config(tmp_path / "abreast.toml")
        found = find_models(config, tmp_path)
        check_names(config, found)
        return expand(config, "t", found, tmp_path, settings)

    return benchmarks


def ids(benchmarks):
    return [one.id for one in benchmarks]


def test_every_axis_can_be_written():
    assert {*Axes.model_fields, "prompt_length"} == {*Variant.model_fields, "exclude"}  # That one is a model's key.


def test_axes_multiply_and_exclude_drops_combinations(benchmarks):
    target = "threads = [1, 4]\nchannels-last = [false, true]\nexclude = [{ threads = 4, channels-last = true }]"
    assert ids(benchmarks(target, engine="torch", m=TORCH)) == [
        "m/default/t/channels-last=false/threads=1",
        "m/default/t/channels-last=true/threads=1",
        "m/default/t/channels-last=false/threads=4",
    ]


def test_adding_a_value_to_an_axis_renames_nothing(benchmarks):
    assert set(ids(benchmarks("threads = 1", m=MLIR))) < set(ids(benchmarks("threads = [1, 2]", m=MLIR)))


def test_named_variants_hold_options_that_are_lists(benchmarks):
    found = benchmarks('[targets.t.variants.plain]\n[targets.t.variants.o3]\ncompile-flags = ["--o3"]', m=MLIR)
    assert {one.id: "--o3" in one.settings.compile_flags for one in found} == {
        "m/default/t/variant=plain": False,
        "m/default/t/variant=o3": True,
    }


def test_options_layer_in_the_documented_order(benchmarks):
    tables = ["on.target.t", "on.engine.iree.device.cpu", "on.device.cpu", "on.engine.iree", "on.device.rocm"]
    model = MLIR + 'run-flags = ["model"]\nenv = { A = "model", B = "model" }\ntimeout = 2\n'
    model += "".join(f'[{table}]\nrun-flags = ["{table}"]\n' for table in tables)
    target = (
        'run-flags = ["target"]\nenv = { A = "target", C = "target" }\ntimeout = 1\n[models.m]\nrun-flags = ["config"]'
    )
    (one,) = benchmarks(target, ["run-flags=--set", "env.B=1"], m=model)
    assert one.options.run_flags == ["target", "model", *tables[3::-1], "config", "--set"]
    assert (one.options.env, one.options.timeout) == ({"A": "model", "B": "1", "C": "target"}, 2)


def test_a_case_takes_the_models_keys_and_its_own(benchmarks):
    model = MLIR + 'function = "a"\n[cases.one]\n[cases.two]\nfunction = "b"\n[on.target.t.cases.two]\nmeasure = false'
    found = [(one.case, one.options.function, one.options.measure) for one in benchmarks("", m=model)]
    assert found == [("one", "a", True), ("two", "b", False)]


def test_a_minimum_effect_is_set_per_target_model_and_metric(benchmarks):
    (one,) = benchmarks("min-effect = 0.05", m=MLIR + "min-effect = { binary-size = 0.1 }")
    assert [one.min_effect(name) for name in ("latency", "binary-size", "peak-memory")] == [0.05, 0.1, None]


def test_a_target_takes_what_its_engine_loads_less_large_models(benchmarks):
    models = {"a": TORCH, "b": MLIR, "c": TORCH + 'tags = ["large"]'}
    assert ids(benchmarks("", engine="torch", **models)) == ["a/default/t"]
    assert ids(benchmarks('models = ["tag:large", "b*"]', **models)) == ["b/default/t", "c/default/t"]


@pytest.mark.parametrize(
    ("name", "glob"), [("cafe\u0301", "CAF\xe9"), ("caf\xe9", "cafe\u0301*"), ("\xb5net", "\u03bcnet")]
)
def test_a_glob_finds_a_name_however_its_letters_are_encoded(benchmarks, name, glob):
    assert [one.model for one in select.narrowed(benchmarks("", **{name: MLIR, "other": MLIR}), [glob])] == [name]


def test_shards_are_balanced_and_hold_each_benchmark_once(benchmarks):
    every = benchmarks("threads = [1, 2]", **{f"m{at}": MLIR for at in range(7)})
    shards = [ids(select.shard(every, index, 3)) for index in (1, 2, 3)]
    assert sorted(name for shard in shards for name in shard) == sorted(ids(every))
    assert sorted(map(len, shards)) == [4, 4, 6]


@pytest.mark.parametrize(
    ("target", "model", "message"),
    [
        ("", "", r"m/model.toml: it does not say what the model is\. Set exactly one of torch"),
        ("", MLIR + TORCH, "it has torch and mlir"),
        ("", MLIR + "input = []", r'm/model.toml: the top level has no key "input"\. Did you mean "inputs"\?'),
        ("", MLIR + "[cases.decode]\n[on.device.cpu.cases.decod]", 'Did you mean "decode"'),
        ("[models.mm]", MLIR, r'\[models.mm\] names no model\. Did you mean "m"'),
        ("[models.m.on.target.tt]", MLIR, r'\[models.m.on.target.tt\] names no target\. Did you mean "t"'),
        ("exclude = [{ thread = 1 }]", MLIR, 'Did you mean "threads"'),
        ("threads = []", MLIR, "empty list"),
        ('precision = "bf16"', MLIR, r'abreast.toml: \[targets.t\] "precision" is an option of the engine torch alone'),
        (f"threads = {list(range(1, 50))}\ninstances = {list(range(1, 50))}", MLIR, "2401 variants, over the limit"),
        ("min-effect = { latncy = 0.1 }", MLIR, 'Did you mean "latency"'),
    ],
)
def test_mistakes_are_named_with_their_fix(benchmarks, target, model, message):
    with pytest.raises(InputError, match=message):
        benchmarks(target, m=model)


def test_only_a_models_own_flags_append(benchmarks):
    (one,) = benchmarks("", ["args.run-flags=a", "args.run-flags=[2]"], m=MLIR)
    assert one.options.args == {"run-flags": [2]}


def test_a_folder_whose_name_has_a_stray_byte_is_refused(benchmarks):
    with pytest.raises(InputError, match=r"caf\\udce9.*Rename it"):
        benchmarks("", **{"caf\udce9": MLIR})


def test_a_setting_with_a_stray_byte_is_refused(benchmarks):
    with pytest.raises(InputError, match="not valid UTF-8"):
        benchmarks("", ["chip=\udcff"], m=MLIR)


@pytest.mark.parametrize(("setting", "message"), [("threads", "KEY=VALUE"), ("thread=2", 'Did you mean "threads"')])
def test_a_wrong_setting_is_named(benchmarks, setting, message):
    with pytest.raises(InputError, match=f"--set {setting}: .*{message}"):
        benchmarks("", [setting], m=MLIR)


def test_a_chips_layer_comes_after_the_devices_and_follows_a_named_variant(benchmarks):
    toml = f"{MLIR}\non.device.cpu.seed = 1\non.chip.znver4.seed = 2"
    found = benchmarks('chip = "znver4"\nvariants = { new = {}, old = { chip = "znver2" } }', m=toml)

    assert {one.labels["variant"]: one.options.seed for one in found} == {"new": 2, "old": 1}
