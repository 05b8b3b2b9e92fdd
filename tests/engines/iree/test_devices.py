import json
import platform
import re
import struct
import subprocess

import numpy as np
import pytest

from abreast.run.preparation import MissingDeviceError
from tests.support import SCALED, archive, assert_matches, by_name, config, invoke, model, run, write
from tests.tools import iree_devices

pytestmark = [pytest.mark.engines, pytest.mark.slow]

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


def scaled(root, device, chip=None):
    keys = f'device = "{device}"'
    if chip:
        keys += f'\nchip = "{chip}"'
    weights = archive(root / "w.irpa", scale=np.full(4, 2))
    return write(root, config("iree", keys) | model("m", TOML, model_mlir=SCALED, w_irpa=weights))


@pytest.mark.parametrize("chip", CHIPS)
def test_a_four_line_target_compiles_for_its_chip_with_no_such_hardware(tmp_path, cold_cache, chip):
    head = by_name(run(tmp_path / "out", scaled(tmp_path, CHIPS[chip], chip), mode="compile", models=["m/right/cpu"]))[
        "m/right"
    ].head
    assert (head.status, head.stage, head.metrics["dispatch-count"].samples) == ("passed", "compile", [1])
    module = next(cold_cache.glob("**/*.vmfb")).read_bytes()
    if CHIPS[chip] == "cpu":
        [machine] = struct.unpack_from("<H", module, module.index(b"\x7fELF") + 18)
        assert machine == ELF_MACHINES.get(chip, ELF_MACHINES["aarch64"])
    else:
        assert chip.encode() in module


def whole_path(root, device, chip=None):
    results = by_name(run(root / "out", scaled(root, device, chip)))
    assert_matches(results["m/right"])
    assert min(results["m/right"].head.metrics["latency"].samples) > 0
    assert "largest error 1 at [3]" in results["m/wrong"].head.message
    assert json.loads((root / "out/results.json").read_text())["machine"]["device"]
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


@pytest.mark.parametrize(
    ("device", "driver", "missing"),
    [("rocm", "hip", "libamdhip64.so.*Install ROCm"), ("cuda", "cuda", "libcuda.so.*Install NVIDIA's driver")],
)
def test_a_missing_device_fails_at_once_and_says_what_is_missing(tmp_path, device, driver, missing):
    if iree_devices(driver):
        pytest.skip(f"This machine has {device}.")
    files = config("iree", f'device = "{device}"\nchip = "gfx942"')
    files |= model("m", 'onnx = "m.onnx"', m_onnx="not even a model")
    with pytest.raises(MissingDeviceError, match=missing):
        run(tmp_path, files, mode="validate")


def test_vulkan_with_no_loader_or_no_driver_says_what_to_install(tmp_path, monkeypatch):
    for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"):  # Loaders before 1.3.207 know only the second.
        monkeypatch.setenv(name, str(tmp_path / "no-driver.json"))
    with pytest.raises(MissingDeviceError, match="Install the Vulkan loader and a driver"):
        run(tmp_path / "out", scaled(tmp_path, "vulkan"), mode="validate")


@pytest.mark.skipif(platform.machine() == "riscv64", reason="It would run here.")
def test_try_only_compiles_for_another_architecture(repo):
    scaled(repo.root, "cpu", "riscv64")
    repo.commit({})
    done = invoke("try", "--model=m/right/cpu", "--format=json", "--check", cwd=repo.root, status=1)
    assert "Its code is for riscv64" in done.stderr
    assert {row["metric"] for row in json.loads(done.stdout)["rows"]} >= {"dispatch-count", "binary-size"}
