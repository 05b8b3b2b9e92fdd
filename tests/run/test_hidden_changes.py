"""Changes that a cache or a short cut could hide."""

import os
import struct
import sysconfig

import numpy as np
import pytest

from abreast.api.agreement import agreement
from abreast.cache import places
from abreast.engines.torch.kernels.inspector import KernelInspector
from abreast.engines.torch.tolerances import compare
from abreast.schema.results import read_results
from abreast.schema.settings.expectations import Limits, Tolerance
from abreast.sides import machine
from abreast.sides.variables import without_secrets
from abreast.worker.tensors import Tensor
from tests.run.checkouts import CONFIG, model, run
from tests.suite.scenes import DOUBLE, RIGHT

IREE = CONFIG.replace("torch", "iree")
MLIR = {"models/m/model.toml": RIGHT, "models/m/model.mlir": DOUBLE}
VALUES = np.random.RandomState(0).standard_normal((16, 16)).astype(np.float32)


@pytest.mark.parametrize("mask", [-1e4, -1e9, np.finfo(np.float32).min])
def test_a_mask_does_not_widen_the_tolerance_of_the_other_values(mask):
    right, near, wrong = ([Tensor.of(np.where(np.tri(16), v, mask), "f32")] for v in (VALUES, VALUES + 1e-5, -VALUES))
    assert agreement(near, right, Tolerance()).problem is None
    assert "largest error" in agreement(wrong, right, Tolerance()).problem
    assert "is off by" in compare(wrong, right, "bf16", Tolerance()).problem


def test_an_outputs_own_limits_hold_in_low_precision_too():
    got, right = [Tensor.of(VALUES + 0.2 * VALUES.T)], [Tensor.of(VALUES)]
    assert compare(got, right, "int8", Tolerance()).problem is None
    assert "cosine" in compare(got, right, "int8", Tolerance(outputs={"0": Limits(cosine=0.9999)})).problem
    assert "no output" in compare(got, right, "int8", Tolerance(outputs={"typo": Limits(top_k=1)})).problem


def test_secrets_are_known_by_their_names():
    secrets = ["GITHUB_TOKEN", "NPMTOKEN", "PGPASSWORD", "DEPLOY_KEY", "GH_PAT", "SSH_AUTH_SOCK", "AWS_ACCESS_KEY_ID"]
    secrets += ["GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_0", "GIT_CONFIG_VALUE_0"]
    secrets += ["HF_TOKEN2", "API_KEYS"]
    plain = ["PATH", "LD_LIBRARY_PATH", "TOKENIZERS_PARALLELISM", "MAX_TOKENS", "CUDA_VISIBLE_DEVICES"]
    assert list(without_secrets(dict.fromkeys(secrets + plain, "x"))) == plain


@pytest.mark.engines
def test_weights_that_native_code_reads_from_elsewhere_in_the_checkout_count(tmp_path):
    header = b'{"w":{"dtype":"F32","shape":[],"data_offsets":[0,4]}}'
    forward = "import safetensors.numpy\nreturn x * float(safetensors.numpy.load_file('w.safetensors')['w'])"
    files = model("m", forward, 'inputs = ["4xf32"]\ncheck = "reference"\nmeasure = false')
    base, head = (
        files | {"w.safetensors": struct.pack("<Q", len(header)) + header + struct.pack("<f", w)} for w in (2, 3)
    )
    config = {"abreast.toml": IREE}
    found, _ = run(tmp_path, head | config, base | config, mode="compile")
    assert found["m"].head.status == "passed"
    assert not found["m"].head.metrics["binary-size"].identical


@pytest.mark.engines
@pytest.mark.parametrize("folder", ["layers", "."])
def test_a_new_or_removed_file_in_a_folder_that_the_model_lists_counts(tmp_path, folder):
    forward = f"import glob\nreturn x * len(glob.glob('{folder}/*.txt'))"
    fewer = model("m", forward) | {"abreast.toml": IREE, f"{folder}/a.txt": "", "docs/index.md": ""}
    base = fewer | {f"{folder}/b.txt": ""}
    heads = {"fewer": fewer, "same": base | {"docs/notes.md": ""}, "more": base | {f"{folder}/c.txt": ""}}
    found = {name: run(tmp_path / name, head, base, mode="compile")[0]["m"].head for name, head in heads.items()}
    assert [name for name, one in found.items() if one.metrics["binary-size"].identical] == ["same"]


@pytest.mark.engines
def test_an_environment_from_setup_uses_the_cache_unless_it_has_its_own_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("ABREAST_CACHE", str(tmp_path / "cache"))
    real = os.path.join(sysconfig.get_path("scripts"), "iree-compile")  # noqa: PTH118
    script = f"""
        cd "$VIRTUAL_ENV"
        echo '{sysconfig.get_path("purelib")}' > $(echo lib/*/site-packages)/engines.pth
        echo "#!$VIRTUAL_ENV/bin/python -m iree.compiler" > bin/iree-compile
        [ ! -e "$OLDPWD/own" ] || printf '#!/bin/sh\\nexec {real} --no-such-flag "$@"' > bin/iree-compile
        chmod +x bin/iree-compile
    """
    files = MLIR | {"abreast.toml": f'setup = ". ./setup.sh"\n{IREE}', "setup.sh": script}
    run(tmp_path / "first", files, mode="compile")
    entries = list(places.root().glob("trusted/entries/*/*/"))
    found, _ = run(tmp_path / "second", files | {"own": ""}, files, mode="compile")
    assert list(places.root().glob("trusted/entries/*/*/")) == entries
    assert (found["m"].base.status, found["m"].head.status) == ("passed", "failed")


@pytest.mark.engines
def test_trouble_with_one_model_or_with_base_stops_nothing_else(tmp_path):
    head = model("m", toml='inputs = ["4xf32"]\nmeasure = false')
    head |= model("crowd", toml=f'inputs = ["4xf32"]\ninstances = {len(machine.cores()) + 1}')
    head |= {"models/folder/model.toml": 'torch = "pkg:build"', "models/folder/pkg/__init__.py": ""}
    base = {"abreast.toml": CONFIG.replace('"models"', '{ git = "./gone.git", rev = "main" }')}
    found, results = run(tmp_path, head, base)
    assert {name: one.head.status for name, one in found.items()} == {
        "crowd": "skipped",
        "folder": "failed",
        "m": "passed",
    }
    assert "gone.git" in results.base.error


@pytest.mark.engines
def test_a_crash_in_the_first_timed_pair_is_not_taken_for_a_lack_of_memory(tmp_path):
    once = """
        self.calls = getattr(self, "calls", 0) + 1
        if self.calls == 2 and not os.path.exists("crashed"):
            open("crashed", "w")
            os.abort()
        return x * 2
    """
    found, _ = run(tmp_path, model("m", once), model("m"))
    assert (found["m"].head.stage, found["m"].head.message) == ("measure", "The worker crashed (SIGABRT).")


@pytest.mark.engines
def test_a_run_that_ends_while_examining_kernels_shows_them_as_pending(tmp_path, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(KernelInspector, "examine", interrupted)
    files = {"abreast.toml": CONFIG + 'kernels = "k"', "k/abs/abs_implementation.py": "abs_kernel_impl = None"}
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, files | model("m"), mode="compile")
    assert read_results(tmp_path / "results.json").pending == ["kernel:*/default/cpu"]


def test_a_command_on_base_may_not_find_heads_package(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "head/src"))
    files = {"abreast.toml": CONFIG.replace("torch", "command"), "src/library.py": ""}
    files["models/m/model.toml"] = 'command = ["python", "-c", "import library"]\nmeasure = false'
    found, _ = run(tmp_path, files, files)
    assert found["m"].head.status == "passed"
    assert "from head's checkout" in found["m"].base.message
