"""GPUs, through stand-ins for their drivers."""

import subprocess
import sys
from itertools import chain, repeat
from types import SimpleNamespace
from unittest import mock

import pynvml
import pytest

from abreast import gpus
from abreast.api import Needs, Step
from abreast.build.sandbox import sandbox_for
from abreast.compare.judge import judge
from abreast.gpus import amd, choice, nvidia
from abreast.gpus.gpu import Gpu, Reading
from abreast.report.render import render
from abreast.run.preparation import lone_side
from abreast.schema.errors import InputError
from abreast.schema.settings.config import Config
from abreast.timing import gpu_watch, locks, placement
from abreast.worker.installation import Describe
from tests.support import DOUBLE, RIGHT, benchmark, command_model, config, heads, model, passed, run, write

# CUDA's order is not that of the bus here, as on a host with a faster card in a later slot.
LIBCUDA = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static const char *only(void) { return getenv("CUDA_VISIBLE_DEVICES"); }
int cuInit(int flags) { return 0; }
int cuDeviceGetCount(int *count) { *count = only() ? 1 : 2; return 0; }
int cuDeviceGet(int *device, int at) { *device = only() ? strcmp(only(), "0") != 0 : at; return 0; }
int cuDeviceGetPCIBusId(char *id, int size, int gpu) { return !sprintf(id, "0000:%s:00.0", gpu ? "3B" : "AF"); }
"""


@pytest.fixture
def nvml(monkeypatch, tmp_path):
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"], input=LIBCUDA.encode(), check=True
    )
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    state = SimpleNamespace(clock=1400, reasons=0)
    answers = {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetCount": lambda: 2,
        "nvmlDeviceGetHandleByIndex": lambda at: at,
        "nvmlDeviceGetPciInfo": lambda at: SimpleNamespace(busId=f"00000000:{['3B', 'AF'][at]}:00.0"),
        "nvmlDeviceGetName": lambda at: ["A100", "H100"][at],
        "nvmlDeviceGetUUID": lambda at: f"GPU-{at}abc",
        "nvmlSystemGetDriverVersion": lambda: "580.1",
        "nvmlDeviceGetMemoryInfo": lambda _: SimpleNamespace(total=1 << 30),
        "nvmlDeviceGetComputeRunningProcesses": lambda _: [],
        "nvmlDeviceGetClockInfo": lambda *_: state.clock,
        "nvmlDeviceGetMaxClockInfo": lambda *_: 1400,
        "nvmlDeviceGetCurrentClocksThrottleReasons": lambda _: state.reasons,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    nvidia.installed.cache_clear()
    yield state
    nvidia.installed.cache_clear()


def on_cuda(root, keys=""):
    return benchmark(root, RIGHT, config("iree", f'device = "cuda"\nchip = "sm_80"\n{keys}')["abreast.toml"])


@pytest.mark.needs("g++")
def test_every_way_to_name_a_gpu_takes_that_gpus_lock(tmp_path, nvml):
    assert locks.devices_of(on_cuda(tmp_path)) == ["gpu-0000:af:00.0"]
    flags = ["--cuda_default_index=1", "--device=cuda://1", "--device=cuda://GPU-0abc", "device_id=1"]
    ways = [f'run-flags = ["{flag}"]' for flag in flags]
    for keys in [*ways, 'env.CUDA_VISIBLE_DEVICES = "1"', 'env.CUDA_VISIBLE_DEVICES = "GPU-0abc"']:
        assert locks.devices_of(on_cuda(tmp_path, keys)) == ["gpu-0000:3b:00.0"]
    assert len(locks.devices_of(on_cuda(tmp_path), on_cuda(tmp_path, ways[0]))) == 2


@pytest.mark.needs("g++")
def test_results_name_the_real_gpu_and_its_driver_whatever_the_engine_knows(tmp_path, nvml):
    results = run(tmp_path, config(keys='device = "cuda"') | command_model("m"))
    assert (results.machine.device, results.machine.driver) == ("H100", "580.1")
    assert passed(heads(results)["m"]).facts["gpu clock"] == "1400 to 1400 MHz"


@pytest.mark.needs("g++")
@pytest.mark.parametrize(
    ("clock", "reasons", "why"),
    [(200, 0x1, None), (1200, 0x4, None), (900, 0x4, "its power cap"), (1300, 0x20, "heat"), (900, 0x24, "heat")],
)
def test_an_idle_gpu_and_one_a_little_under_its_power_cap_are_not_throttled(nvml, clock, reasons, why):
    nvml.clock, nvml.reasons = clock, reasons
    assert nvidia.installed()[0].read() == Reading(clock, why)


@pytest.mark.needs("g++")
def test_a_question_that_nvml_cannot_answer_stops_no_job(nvml, monkeypatch):
    for name in ("nvmlDeviceGetClockInfo", "nvmlDeviceGetComputeRunningProcesses"):
        monkeypatch.setattr(pynvml, name, mock.Mock(side_effect=pynvml.NVMLError(pynvml.NVML_ERROR_FUNCTION_NOT_FOUND)))
    gpu = nvidia.installed()[0]
    assert (gpu.read(), gpu.count_processes()) == (Reading(), 0)


def test_rocm_lists_the_gpus_that_a_container_has_and_applies_each_variable_in_turn(tmp_path, monkeypatch):
    kfd = "sys/class/kfd/kfd"
    files = {f"{kfd}/topology/nodes/0/properties": "gfx_target_version 0", f"{kfd}/proc/77/vram_12": "4096"}
    for node in (1, 2, 3, 10):
        facts = f"gfx_target_version 90402\nlocation_id {node << 8}\ndrm_render_minor {node}\nunique_id {node}"
        files |= {f"{kfd}/topology/nodes/{node}/properties": facts, f"{kfd}/topology/nodes/{node}/gpu_id": f"1{node}"}
    found = amd.installed(write(tmp_path, files | {f"dev/dri/renderD{node}": "" for node in (2, 3, 10)}))
    assert [(gpu.address[5:7], gpu.count_processes()) for gpu in found] == [("02", 1), ("03", 0), ("0a", 0)]
    variables = {"ROCR_VISIBLE_DEVICES": "GPU-000000000000000a, 0", "CUDA_VISIBLE_DEVICES": "1"}
    assert choice.visible_to_hip(found, variables) == [found[0]]

    amdsmi = mock.Mock(**{"amdsmi_get_clock_info.return_value": {"clk": 900, "max_clk": 2100}})
    amdsmi.amdsmi_get_gpu_metrics_info.return_value = {"throttle_status": True}
    monkeypatch.setattr(amd, "_library", lambda: amdsmi)
    assert found[0].read() == Reading(900, "its power or heat")


def with_a_gpu(monkeypatch, readings, **facts):
    monkeypatch.setattr(gpu_watch.time, "sleep", lambda _: None)
    monkeypatch.setattr(gpus, "used_by", lambda _: Gpu("0000:01:00.0", read=lambda: next(readings), **facts))


def test_a_throttled_pair_is_dropped_and_another_process_is_told_of(tmp_path, monkeypatch):
    with_a_gpu(monkeypatch, chain([Reading(600, "heat")], repeat(Reading(1400))), count_processes=lambda: 1)
    files = config(keys='device = "cuda"') | command_model("m", "echo >> runs")
    results = run(tmp_path, files)
    head = passed(heads(results)["m"])
    assert head.facts["throttled pairs dropped"] == "1"
    assert len((tmp_path / "head/runs").read_text()) == 1 + 1 + len(head.metrics["latency"].samples)
    assert "Another process was on the GPU" in render(judge([results]), "comment")


def test_a_gpu_that_is_always_throttled_is_the_runners_fault(tmp_path, monkeypatch):
    with_a_gpu(monkeypatch, repeat(Reading(600, "heat")))
    head = heads(run(tmp_path, config(keys='device = "cuda"') | command_model("m")))["m"]
    assert head.machine_fault and "throttled by heat" in head.message


def test_a_gpu_that_is_always_at_its_power_cap_is_timed_at_that_speed(tmp_path, monkeypatch):
    with_a_gpu(monkeypatch, repeat(Reading(900, "its power cap")))
    head = passed(heads(run(tmp_path, config(keys='device = "cuda"') | command_model("m")))["m"])
    assert head.facts["gpu clock"] == "900 to 900 MHz, held by its power cap"


def test_a_gpus_worker_gets_cores_for_the_drivers_threads_on_the_gpus_node(tmp_path, monkeypatch):
    cpus = [placement.Cpu(number, number // 8, str(number)) for number in range(16)]
    monkeypatch.setattr(placement, "topology", lambda: cpus)
    demand = placement.demand_of(on_cuda(tmp_path))
    count, order = placement.claim([demand], cpus, near=0)
    assert placement.divide(order[:count], demand, cpus) == [[4, 5, 6, 7]]


def test_iree_on_cuda_needs_a_chip(tmp_path):
    with pytest.raises(InputError, match="sm_60"):
        benchmark(tmp_path, RIGHT, config("iree", 'device = "cuda"')["abreast.toml"])


def test_no_library_that_may_start_cuda_is_imported_before_a_fork(tmp_path):
    found = on_cuda(tmp_path)
    step = Step(Describe(), Needs(preload=("diffusers.models.modeling_utils", "torch", "torchvision")))
    with lone_side(tmp_path, Config(), found.engine) as side:
        assert sandbox_for(step, found, side).server.startup.preload == ("torch",)


@pytest.mark.engines
def test_pytorch_has_tf32_off_for_products_too_unless_it_is_asked_for():
    code = """
import torch
from abreast.engines.torch.worker import sessions
sessions.probe = print
for asked in (False, True):
    sessions.prepare_device("cuda", 1, asked)
    assert torch.backends.cuda.matmul.allow_tf32 == torch.backends.cudnn.allow_tf32 == asked
"""
    subprocess.run(["env", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE=1", sys.executable, "-c", code], check=True)


@pytest.mark.engines
def test_iree_names_the_link_that_a_driver_lacks(monkeypatch):
    from abreast.engines.iree.worker import runtime

    monkeypatch.setattr(runtime.ctypes.util, "find_library", lambda name: f"lib{name}.so.7")
    monkeypatch.setattr(runtime.ctypes, "CDLL", mock.Mock(side_effect=OSError))
    assert "libamdhip64.so.7 is there, but IREE looks for libamdhip64.so" in runtime._link_to_make("rocm")


# A device in exclusive mode: it refuses a second process.
EXCLUSIVE = """
import fcntl, os
from abreast.worker import requests
load = requests.Load.answer
def answer(self, process):
    process.held = open(os.environ["DEVICE"], "w")
    try:
        fcntl.flock(process.held, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        raise RuntimeError("all CUDA-capable devices are busy or unavailable") from None
    return load(self, process)
requests.Load.answer = answer
"""


@pytest.mark.engines
@pytest.mark.slow
@pytest.mark.needs("vulkan-loader", "vulkan-driver")
def test_sides_that_a_device_refuses_together_take_turns(tmp_path):
    keys = f'device = "vulkan"\nmin-effect = 1\nenv.DEVICE = "{tmp_path}/device"'
    files = config("iree", keys) | model("m", RIGHT, model_mlir=DOUBLE) | {"sitecustomize.py": EXCLUSIVE}
    assert passed(heads(run(tmp_path, files, files))["m"]).facts["sides"] == "one at a time"
