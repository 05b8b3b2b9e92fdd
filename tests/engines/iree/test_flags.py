import json

import pytest

from abreast.engines.iree.targets import foreign_cpu
from abreast.schema.errors import InputError
from tests.support import benchmark

LOCAL = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
HOST = "--iree-llvmcpu-target-cpu=host"


def on(root, target, flags=()):
    config = f'suites = ["models"]\n[targets.cpu]\nengine = "iree"\n{target}'
    return benchmark(root, f'mlir = "m"\ncompile-flags = {json.dumps(flags)}', config)


@pytest.mark.parametrize(
    ("target", "given", "defaults"),
    [
        ("", ["--iree-opt-level=O3"], [*LOCAL, HOST]),
        ('chip = "znver4"', [], [*LOCAL, "--iree-llvmcpu-target-cpu=znver4"]),
        ("", ["-iree-llvmcpu-target-cpu", "generic"], LOCAL),
        ("", ["--iree-llvmcpu-target-triple=aarch64-none-linux-android29"], LOCAL),
        ("", ["--iree-llvmcpu-target-cpu-features=+avx2"], LOCAL),
        ("", ["--iree-hal-target-backends=llvm-cpu"], [HOST]),
        ('device = "rocm"\nchip = "gfx942"', [], ["--iree-hal-target-device=hip", "--iree-rocm-target=gfx942"]),
        ('device = "rocm"\nchip = "gfx942"', ["--iree-hip-target=gfx90a"], ["--iree-hal-target-device=hip"]),
        ('device = "cuda"\nchip = "sm_80"', ["--iree-hal-target-device=cuda[0]"], ["--iree-cuda-target=sm_80"]),
        ('device = "vulkan"', [], ["--iree-hal-target-device=vulkan"]),
    ],
)
def test_a_default_flag_gives_way_to_one_that_sets_or_contradicts_it(tmp_path, target, given, defaults):
    assert on(tmp_path, target, given).settings.compile_flags == [*defaults, *given]


def test_rocm_with_no_chip_is_refused(tmp_path):
    with pytest.raises(InputError, match=r'\[targets.cpu\] lacks the key "chip"'):
        on(tmp_path, 'device = "rocm"')


@pytest.mark.parametrize(
    ("machine", "chip", "problem"),
    [
        ("x86_64", "neoverse-n1", "Its code is for aarch64, and this machine is x86_64."),
        ("arm64", "neoverse-n1", None),
        ("aarch64", "riscv64", "Its code is for riscv64, and this machine is aarch64."),
        ("x86_64", "generic", None),
    ],
)
def test_code_for_another_architecture_is_known_not_to_run(tmp_path, monkeypatch, machine, chip, problem):
    monkeypatch.setattr("platform.machine", lambda: machine)
    assert foreign_cpu(on(tmp_path, f'chip = "{chip}"')) == problem
