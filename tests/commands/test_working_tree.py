"""`abreast try` tests the working tree as the user sees it."""

import json
import os

import numpy as np
import pytest

from abreast.sides.loans import LARGEST_COPY
from tests.support import Repo, abreast, invoke, write

CONFIG = 'suites = ["b"]\n[targets.cpu]\nengine = "command"\nmeasure = false\nbudget = 0.01\n'
PASSES, FAILS = 'command = ["true"]', 'command = ["false"]'


def shell(line):
    return f"command = {json.dumps(['sh', '-c', line])}"


def outcomes(repo, status=0):
    """How each model ended on base and on head."""
    out = repo.root.parent / "out"
    invoke("try", "--check", "--out", out, cwd=repo.root, status=status)
    found = json.loads((out / "cpu-measure.json").read_text())["benchmarks"]
    return {row["model"]: tuple((row.get(side) or {}).get("status") for side in ("base", "head")) for row in found}


def test_an_edit_in_a_submodule_fails_the_check_and_no_git_folder_changes(repo, tmp_path):
    inner = Repo.create(tmp_path / "inner")
    inner.commit({"run.sh": "exit 0"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", str(inner.root), "sub")
    repo.commit({"abreast.toml": CONFIG, "b/m/model.toml": shell("sh sub/run.sh")})
    write(repo.root, {"sub/run.sh": "exit 1", "weights.bin": os.urandom(1000)})
    before = sorted((repo.root / ".git").rglob("*"))
    assert outcomes(repo, status=1) == {"m": ("passed", "failed")}
    assert sorted((repo.root / ".git").rglob("*")) == before


def test_history_is_fetched_into_the_scratch_clone(repo, tmp_path):
    origin = Repo.create(tmp_path / "origin")
    origin.git("checkout", "--quiet", "-b", "abreast-data")
    origin.commit({"runs/README": ""})
    repo.git("remote", "add", "origin", "../origin")
    repo.commit({"abreast.toml": CONFIG + 'base = "history"', "b/m/model.toml": PASSES})
    before = sorted((repo.root / ".git").rglob("*"))
    invoke("try", cwd=repo.root)
    assert sorted((repo.root / ".git").rglob("*")) == before


def test_the_cache_may_lie_in_the_working_tree(repo):
    repo.commit({"abreast.toml": CONFIG, "b/m/model.toml": PASSES})
    abreast("try", "--check", cwd=repo.root, env={"ABREAST_CACHE": str(repo.root / "cache")})


def test_each_side_gets_the_ignored_data_that_it_names_and_no_other(repo):
    files = {"abreast.toml": CONFIG, ".gitignore": "data/\n*.bin\n"}
    repo.commit(files | {"b/m/model.toml": shell("test -f data/old.bin")})
    check = 'test -f data/new.bin && test -f "$ABREAST_MODEL_DIR/own.bin" && test $(ls d?ta | wc -l) = 1'
    write(repo.root, {"b/m/model.toml": shell(check), "b/m/own.bin": ""})
    write(repo.root, dict.fromkeys(["data/old.bin", "data/new.bin", "data/other.bin"], ""))
    assert outcomes(repo) == {"m": ("passed", "passed")}


def test_a_command_cannot_change_large_data_and_an_ignored_link_leads_where_it_did(repo, tmp_path):
    model = shell("test -s big.bin && echo more >> big.bin && test -f store/w.bin")
    repo.commit({"abreast.toml": CONFIG, ".gitignore": "big.bin\nstore\n", "b/m/model.toml": model})
    with (repo.root / "big.bin").open("wb") as file:
        file.truncate(LARGEST_COPY + 1)
    write(tmp_path, {"elsewhere/w.bin": ""})
    (repo.root / "store").symlink_to("../elsewhere")
    assert outcomes(repo) == {"m": ("passed", "passed")}
    assert (repo.root / "big.bin").stat().st_size == LARGEST_COPY + 1


def test_ignored_data_and_unnamed_code_leave_a_shared_failure_excused(repo):
    models = {"b/m/model.toml": PASSES, "b/n/model.toml": FAILS}
    repo.commit({"abreast.toml": CONFIG, ".gitignore": "*.bin\nbuild/\nvenv/\n", **models})
    write(repo.root, dict.fromkeys(["b/n/w.bin", "build/lib/a.py", "venv/pyvenv.cfg", "venv/a.py"], ""))
    assert outcomes(repo)["n"] == ("failed", "failed")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tracked", "file", "right", "wrong"),
    [
        ({"abreast.toml": CONFIG.replace('"b"', '"b", "gen"')}, "gen/m/model.toml", PASSES, FAILS),
        ({}, "b/gen/m/model.toml", PASSES, FAILS),
        ({"b/m/model.toml": shell("sh gen/run.sh")}, "gen/run.sh", "exit 0", "exit 1"),
        ({"b/m/model.toml": shell("python -c 'import gen.lib'")}, "gen/lib.py", "", "1 / 0"),
        (
            {"abreast.toml": CONFIG + 'python-path = ["gen"]', "b/m/model.toml": shell("python -c 'import a.b.c'")},
            "gen/a/b/c.py",
            "",
            "1 / 0",
        ),
    ],
    ids=["a suite", "a model", "a script", "a module", "python-path"],
)
def test_ignored_code_runs_on_both_sides_and_its_failure_is_not_excused(repo, tracked, file, right, wrong):
    repo.commit({"abreast.toml": CONFIG, ".gitignore": "gen/", "b/other/model.toml": PASSES} | tracked)
    write(repo.root, {file: right})
    assert outcomes(repo)["m"] == ("passed", "passed")
    write(repo.root, {file: wrong})
    assert outcomes(repo, status=1)["m"] == ("failed", "failed")


def test_an_ignored_config_is_heads(repo):
    repo.commit({".gitignore": "abreast.toml", "b/m/model.toml": PASSES})
    write(repo.root, {"abreast.toml": CONFIG})
    assert outcomes(repo) == {"m": ("passed", "passed")}


@pytest.mark.slow
def test_what_setup_makes_is_never_the_working_trees_old_build(repo):
    config = 'setup = "sh local.sh"\n' + CONFIG
    model = shell('test "$(ls build)" = $ABREAST_SIDE && test -f w.bin')
    repo.commit({"abreast.toml": config, ".gitignore": "build/\nw.bin\nlocal.sh\n", "b/m/model.toml": model})
    write(repo.root, {"build/old": "", "w.bin": "", "local.sh": "mkdir build && touch build/$ABREAST_SIDE"})
    assert outcomes(repo) == {"m": ("passed", "passed")}
    assert [path.name for path in (repo.root / "build").iterdir()] == ["old"]


@pytest.mark.slow
@pytest.mark.parametrize("target", ["../common/real", "{root}/common/real", "../../{root.name}/common/real"])
def test_each_side_has_its_own_version_of_a_linked_model(repo, target):
    write(repo.root, {"abreast.toml": CONFIG, "b/README": "", "common/real/model.toml": PASSES})
    (repo.root / "b/linked").symlink_to(target.format(root=repo.root))
    repo.commit({})
    write(repo.root, {"common/real/model.toml": FAILS})
    assert outcomes(repo, status=1) == {"linked": ("passed", "failed")}


@pytest.mark.slow
@pytest.mark.parametrize("place", ["../outside", "ignored"])
def test_a_link_may_lead_to_a_model_that_git_does_not_have(repo, place):
    write(repo.root, {"abreast.toml": CONFIG, ".gitignore": "ignored", "b/README": "", f"{place}/model.toml": PASSES})
    (repo.root / "b/linked").symlink_to(f"../{place}")
    repo.commit({})
    assert outcomes(repo) == {"linked": ("passed", "passed")}
    write(repo.root, {f"{place}/model.toml": FAILS})
    assert outcomes(repo, status=1) == {"linked": ("failed", "failed")}


def test_link_loops_in_a_suite_and_in_a_model_end(repo):
    write(repo.root, {"abreast.toml": CONFIG, "b/m/model.toml": PASSES, "other/n/model.toml": FAILS})
    for link, target in {"b/here": ".", "b/up": "..", "b/me": "me", "b/m/a": ".", "b/m/b": "..", "b/m/c": "c"}.items():
        (repo.root / link).symlink_to(target)
    repo.commit({})
    assert outcomes(repo) == {"m": ("passed", "passed")}


@pytest.mark.slow
@pytest.mark.engines
def test_ignored_kernels_are_heads_alone_and_ignored_inputs_are_both_sides(repo):
    repo.commit(
        {
            "abreast.toml": CONFIG.replace("command", "torch") + 'kernels = "generated"',
            ".gitignore": "generated/\n*.npy\n",
            "b/m/model.toml": 'torch = "model.py:ReLU"\ninputs = ["//x.npy"]',
            "b/m/model.py": "from torch.nn import ReLU",
        }
    )
    np.save(repo.root / "x.npy", np.array([-1, 2], np.float32))
    kernel = "generated/relu/relu_implementation.py"
    write(repo.root, {kernel: "def relu_kernel_impl(x): return x.abs()"})
    assert outcomes(repo, status=1)["m"] == ("passed", "failed")
    write(repo.root, {kernel: "def relu_kernel_impl(x): return x.clamp(min=0)"})
    assert outcomes(repo)["m"] == ("passed", "passed")


def test_a_target_that_is_always_timed_does_not_keep_the_default_preset_from_being_timed(repo):
    always = '[targets.always]\nengine = "command"\nmeasure = false\nwhen = "always"\nalways-time = true\n'
    repo.commit({"abreast.toml": CONFIG + always, "b/m/model.toml": PASSES})
    assert outcomes(repo) == {"m": ("passed", "passed")}
