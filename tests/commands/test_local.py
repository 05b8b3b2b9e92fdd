"""`abreast try` and `abreast run`, through the command line and real compiles."""

import json

import pytest

from tests.support import RESULTS, command_model, config, invoke, torch_model, write, writes

pytestmark = pytest.mark.engines

CONFIG = 'suites = ["abreast:smoke"]\n[targets.cpu]\nengine = "iree"\nbudget = 0.01\n'
QUICK = CONFIG + 'models = ["softmax-mlir"]\n'
# For where the engine is not the point.
PLAIN = config() | command_model("m", writes(step=1), RESULTS)


def rows(repo, *args, metric, status=0):
    report = json.loads(invoke("try", "--format", "json", *args, cwd=repo.root, status=status).stdout)
    return {row["benchmark"]: row for row in report["rows"] if row["metric"] == metric}


@pytest.mark.slow
def test_the_smoke_suite_is_right_on_every_engine(repo):
    repo.commit({"abreast.toml": CONFIG + '[targets.ort]\nengine = "onnxruntime"\n[targets.torch]\nengine = "torch"\n'})
    write(repo.root, {"body": "ci-exactly: all"})
    found = rows(repo, "--body-file", "body", "--check", metric="outputs")
    assert {row["verdict"] for row in found.values()} == {"passed"}
    assert [sum(row["target"] == name for row in found.values()) for name in ("cpu", "ort", "torch")] == [5, 4, 3]


def test_the_same_bytes_are_checked_and_not_timed_unless_asked(repo):
    repo.commit({"abreast.toml": QUICK})
    write(repo.root, {"notes.txt": "no model changes"})
    assert "1 identical · outputs match on 1 of 1" in invoke("try", cwd=repo.root).stdout
    (row,) = rows(repo, "--time-identical", metric="latency").values()
    assert row["interval"][0] < row["change"] < row["interval"][1]


@pytest.mark.slow
@pytest.mark.parametrize("change", ['env = { A = "1" }', 'run-flags = ["--device_allocator=caching"]'])
def test_other_options_make_the_same_module_worth_timing(repo, change):
    repo.commit({"abreast.toml": QUICK})
    write(repo.root, {"abreast.toml": QUICK + change})
    (row,) = rows(repo, metric="latency").values()
    assert row["verdict"] != "identical"
    assert row["head"] > 0


@pytest.mark.parametrize(
    ("args", "targets"),
    [(["--target", "cpu"], ["cpu"]), (["--target", "cpu", "--body-file", "body"], ["cpu", "other"])],
)
def test_naming_a_target_and_a_model_leaves_out_what_is_always_validated(repo, args, targets):
    keys = 'when = "always"\n[targets.other]\nengine = "command"\nwhen = "always"\nmodels = ["m"]'
    models = command_model("m", toml="measure = false") | command_model("unnamed")
    repo.commit(config(keys=keys) | models | {"body": "ci-extra: other"})
    found = rows(repo, *args, "--model", "m", metric="outputs")
    assert sorted(found) == [f"m/default/{target}" for target in targets]


def test_a_change_that_is_committed_on_main_gets_a_word_on_how_to_compare_it(repo):
    repo.commit(PLAIN)
    assert "--base HEAD~1" in invoke("try", cwd=repo.root).stderr


@pytest.mark.slow
def test_the_change_that_adopts_abreast_gets_a_comparison(repo):
    repo.commit({"README.md": ""})
    write(repo.root, {"abreast.toml": QUICK})
    comment = invoke("try", "--label", "benchmarks:cpu", "--check", cwd=repo.root).stdout
    assert "outputs match on 1 of 1" in comment
    assert "Base has no abreast.toml" in comment


def test_a_base_whose_config_is_wrong_is_named_and_head_is_timed(repo):
    repo.commit({"abreast.toml": "suits = []"})
    write(repo.root, PLAIN)
    comment = invoke("try", "--check", cwd=repo.root, status=1).stdout
    assert "Raw Latencies" in comment
    assert "suits" in comment
    invoke("try", "--check", "--accept-change", "*", cwd=repo.root)


@pytest.mark.slow
def test_a_target_whose_device_is_missing_is_compiled_and_fails_the_check_unless_it_is_optional(repo):
    toml = QUICK.replace("[targets.cpu]", "[targets.gpu]") + 'device = "rocm"\nchip = "gfx942"\n'
    toml += 'env = { ROCR_VISIBLE_DEVICES = "-1" }\n'
    repo.commit({"abreast.toml": toml})
    done = invoke("try", "--check", "--format", "json", cwd=repo.root, status=1)
    report = json.loads(done.stdout)
    assert "gpu cannot run here" in report["reasons"][0]["text"]
    assert "dispatch-count" in {row["metric"] for row in report["rows"]}
    repo.commit({"abreast.toml": toml + "required = false"})
    invoke("try", "--check", cwd=repo.root)


@pytest.mark.slow
def test_what_main_did_after_the_branch_was_cut_is_not_the_branchs_doing(repo):
    fork = repo.commit({"abreast.toml": QUICK})
    repo.commit({"abreast.toml": QUICK + 'env = { FASTER = "1" }'})
    repo.git("checkout", "--quiet", "-b", "change", fork)
    repo.commit({"notes.txt": ""})
    assert f"(vs. base {fork[:7]}) · 1 identical" in invoke("try", "--base", "main", cwd=repo.root).stdout


@pytest.mark.slow
def test_a_module_that_the_model_imports_is_never_hidden_by_the_cache(repo):
    model = torch_model("m", "return x * library.FACTOR", 'inputs = ["4xf32=1"]\nexpected = ["4xf32=2"]')
    model["models/m/model.py"] = "import library\n" + model["models/m/model.py"]
    repo.commit({"abreast.toml": CONFIG.replace("abreast:smoke", "models"), "library.py": "FACTOR = 2", **model})
    write(repo.root, {"library.py": "FACTOR = 3"})
    (row,) = rows(repo, "--check", metric="outputs", status=1).values()
    assert (row["verdict"], row["stage"]) == ("failed", "check")
    assert "largest error 1 at [0]" in row["message"]


@pytest.mark.slow
def test_run_needs_no_git_and_its_status_says_whether_a_model_failed(tmp_path):
    write(tmp_path, {"abreast.toml": QUICK})
    command = ["run", "--target", "cpu", "--mode", "compile", "--out", "out/r.json"]
    assert invoke(*command, cwd=tmp_path).stdout == ""
    metrics = json.loads((tmp_path / "out/r.json").read_text())["benchmarks"][0]["head"]["metrics"]
    assert all(metrics[name]["samples"][0] > 0 for name in ("dispatch-count", "binary-size", "compile-time"))
    invoke(*command, "--set", "compile-flags=--no-such-flag", cwd=tmp_path, status=1)


@pytest.mark.slow
def test_calibrate_tells_the_noise_and_what_it_lets_one_find(tmp_path):
    write(tmp_path, {"abreast.toml": QUICK})
    table = invoke("calibrate", "--target", "cpu", cwd=tmp_path).stdout.splitlines()
    name, _, pairs, noise, _, findable = table[1].split()
    assert (name, int(pairs) >= 6) == ("softmax-mlir/default/cpu", True)
    assert float(findable[:-1]) > float(noise[:-1]) / int(pairs) ** 0.5
    assert f"finds a change of {findable}" in table[3]


@pytest.mark.parametrize(
    ("files", "args", "message"),
    [
        ({"abreast.toml": QUICK + "chips = 1"}, [], 'abreast.toml: [targets.cpu] has no key "chips"'),
        ({"abreast.toml": QUICK}, ["--base", "mian"], '"mian" is not a commit'),
        (
            config("torch") | {"models/m/model.toml": "torch = 1"},
            [],
            "models/m/model.toml: torch cannot",
        ),
        ({}, [], "abreast init"),
    ],
)
def test_wrong_input_gets_status_2_and_one_message(repo, files, args, message):
    repo.commit(files)
    done = invoke("try", *args, cwd=repo.root, status=2)
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)
    assert message in done.stderr
    assert "scratch" not in done.stderr
