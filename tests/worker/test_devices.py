import json
import platform
import re
import struct
import subprocess

import numpy as np
import pytest

from abreast.run.preparation import MissingDeviceError
from tests.suite.scenes import SCALED, archive, assert_matches, model, project, run
from tests.support import abreast
from tests.tools import iree_devices

pytestmark = pytest.mark.engines

ELF_MACHINES = {"aarch64": 183, "riscv64": 243}
CHIPS = {
    "gfx942": "rocm",
    "gfx90a": "rocm",
    "gfx1100": "rocm",
    "sm_80": "cuda",
    "neoverse-n1": "cpu",
    "aarch64": "cpu",
    "riscv64": "cpu",
}
TOML = """
mlir = "model.mlir"
weights = { model = "w.irpa" }
inputs = "4xf32=1,2,3,4"
budget = 0.1
cases.right = { expected = "4xf32=2,4,6,8" }
cases.wrong = { expected = "4xf32=2,4,6,9" }
"""


def config(device, chip=None, engine="iree"):
    return f'suites = ["models"]\n[targets.t]\nengine = "{engine}"\ndevice = "{device}"\n' + f'chip = "{chip}"' * bool(
        chip
    )


def scaled(root, device, chip=None):
    weights = archive(root / "w.irpa", scale=np.full(4, 2))
    return project(root, model("m", TOML, model_mlir=SCALED, w_irpa=weights), config=config(device, chip))


def has_onnx_provider(device):
    import onnxruntime

    names = {"cuda": ("CUDA",), "rocm": ("MIGraphX", "ROCM")}[device]
    return any(provider.startswith(names) for provider in onnxruntime.get_available_providers())


@pytest.mark.parametrize("chip", CHIPS)
def test_a_four_line_target_compiles_for_its_chip_with_no_such_hardware(tmp_path, monkeypatch, chip):
    monkeypatch.setenv("ABREAST_CACHE", str(tmp_path / "cache"))
    head = run(scaled(tmp_path, CHIPS[chip], chip), "t", "compile", models=["m/right/t"])["m/right"].head
    assert (head.status, head.stage, head.metrics["dispatch-count"].samples) == ("passed", "compile", [1])
    module = next(tmp_path.glob("cache/**/*.vmfb")).read_bytes()
    if CHIPS[chip] == "cpu":
        [machine] = struct.unpack_from("<H", module, module.index(b"\x7fELF") + 18)
        assert machine == ELF_MACHINES.get(chip, ELF_MACHINES["aarch64"])
    else:
        assert chip.encode() in module


def whole_path(root, device, chip=None):
    results = run(scaled(root, device, chip), "t", "measure")
    assert_matches(results["m/right"])
    assert min(results["m/right"].head.metrics["latency"].samples) > 0
    assert "largest error 1 at [3]" in results["m/wrong"].head.message
    assert json.loads((root / "out/r.json").read_text())["machine"]["device"]
    return results["m/right"].head


@pytest.mark.needs("vulkan-loader", "vulkan-driver")
def test_vulkan_uploads_runs_reads_back_checks_and_times(tmp_path):
    assert whole_path(tmp_path, "vulkan").facts["run with"] == "--device=vulkan"


def test_cuda_uploads_runs_reads_back_checks_and_times(tmp_path):
    if not iree_devices("cuda"):
        pytest.skip("There is no NVIDIA GPU.")
    whole_path(tmp_path, "cuda", "sm_80")


def test_rocm_uploads_runs_reads_back_checks_and_times(tmp_path):
    if not iree_devices("hip"):
        pytest.skip("There is no AMD GPU.")

    whole_path(tmp_path, "rocm", re.search(r"gfx\w+", subprocess.check_output(["rocminfo"], text=True))[0])


@pytest.mark.parametrize("device", ["cuda", "rocm"])
def test_onnx_runtime_on_a_gpu_matches_its_cpu_provider(tmp_path, device):
    if not has_onnx_provider(device):
        pytest.skip(f"This onnxruntime has no provider for {device}.")
    project(tmp_path, config=config(device, engine="onnxruntime").replace('"models"', '"abreast:smoke"'))
    result = run(tmp_path, "t", models=["mlp-onnx"])["mlp-onnx"]
    assert_matches(result)
    assert result.head.facts["provider"] != "CPUExecutionProvider"


@pytest.mark.parametrize(
    ("engine", "device", "missing"),
    [
        ("iree", "rocm", "libamdhip64.so.*Install ROCm"),
        ("iree", "cuda", "libcuda.so.*Install NVIDIA's driver"),
        ("onnxruntime", "cuda", "Install onnxruntime-gpu"),
        ("onnxruntime", "rocm", "Install onnxruntime-migraphx"),
    ],
)
def test_a_missing_device_fails_at_once_and_says_what_is_missing(tmp_path, engine, device, missing):
    if iree_devices("hip" if device == "rocm" else device) or has_onnx_provider(device):
        pytest.skip(f"This machine has {device}.")
    project(tmp_path, model("m", 'onnx = "m.onnx"', m_onnx="not even a model"), config=config(device, "gfx942", engine))
    with pytest.raises(MissingDeviceError, match=missing):
        run(tmp_path, "t")


def test_vulkan_with_no_loader_or_no_driver_says_what_to_install(tmp_path, monkeypatch):
    for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"):  # Loaders before 1.3.207 know only the second.
        monkeypatch.setenv(name, str(tmp_path / "no-driver.json"))
    with pytest.raises(MissingDeviceError, match="Install the Vulkan loader and a driver"):
        run(scaled(tmp_path, "vulkan"), "t")


@pytest.mark.skipif(platform.machine() == "riscv64", reason="It would run here.")
def test_try_only_compiles_for_another_architecture(repo):
    scaled(repo.root, "cpu", "riscv64")
    repo.commit({})
    done = abreast("try", "--model=m/right/t", "--format=json", "--check", cwd=repo.root, status=1)
    assert "Its code is for riscv64" in done.stderr
    assert {row["metric"] for row in json.loads(done.stdout)["rows"]} >= {"dispatch-count", "binary-size"}
