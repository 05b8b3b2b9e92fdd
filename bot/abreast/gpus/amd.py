"""AMD's GPUs: listed by the kernel's driver, and watched through amdsmi if that is installed."""

import importlib
import os
import platform
from functools import cache, partial
from pathlib import Path
from typing import Any

from abreast import terminal
from abreast.gpus.gpu import POWER_OR_HEAT, USUAL_UNDER_LOAD, Gpu, Reading

_KFD = "sys/class/kfd/kfd"


def installed(root: Path = Path("/")) -> list[Gpu]:
    """In ROCr's order. A container sees all in the topology, but can open only those that it was given."""
    found = []
    for node in sorted((root / _KFD).glob("topology/nodes/*"), key=lambda node: int(node.name)):
        facts = {key: int(value) for key, value in map(str.split, _text(node / "properties").splitlines())}
        render = f"renderD{facts.get('drm_render_minor')}"
        if facts.get("gfx_target_version") and os.access(root / "dev/dri" / render, os.R_OK | os.W_OK):
            found.append(_described(root, node, facts, root / "sys/class/drm" / render / "device"))
    return found


def _described(root: Path, node: Path, facts: dict[str, int], device: Path) -> Gpu:
    version, place = facts["gfx_target_version"], facts.get("location_id", 0)
    chip = f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
    address = f"{facts.get('domain', 0):04x}:{place >> 8:02x}:{place >> 3 & 31:02x}.{place & 7}"
    return Gpu(
        address=address,
        name=_text(device / "product_name") or chip,
        uuid=f"GPU-{facts.get('unique_id', 0):016x}",
        driver=_text(root / "sys/module/amdgpu/version") or platform.release(),
        memory=int(_text(device / "mem_info_vram_total") or 0),
        chip=chip,
        read=partial(_read, address),
        count_processes=partial(_count_processes, root, _text(node / "gpu_id")),
    )


def _count_processes(root: Path, gpu: str) -> int:
    return sum(_text(file) not in ("", "0") for file in (root / _KFD).glob(f"proc/*/vram_{gpu}"))


@cache
def _library() -> Any:
    """It comes with ROCm, whose version it must have."""
    try:
        library = importlib.import_module("amdsmi")
        library.amdsmi_init()
    except Exception as error:  # noqa: BLE001 - It raises whatever its search for ROCm's library runs into.
        terminal.log(f"The GPU's clock is not watched, since amdsmi does not load: {error}")
        return None
    return library


def _read(address: str) -> Reading:
    if (library := _library()) is None:
        return Reading()
    try:
        handle = library.amdsmi_get_processor_handle_from_bdf(address)
        clock = library.amdsmi_get_clock_info(handle, library.AmdSmiClkType.GFX)
        status = library.amdsmi_get_gpu_metrics_info(handle).get("throttle_status")
    except library.AmdSmiException:  # A virtual GPU refuses these questions.
        return Reading()
    now, highest = clock["clk"], clock["max_clk"]
    if not isinstance(now, int):  # It says "N/A".
        return Reading()
    is_slow = isinstance(highest, int) and now < USUAL_UNDER_LOAD * highest
    if is_slow and status not in (None, False, "N/A"):
        return Reading(now, POWER_OR_HEAT)
    return Reading(now)


def _text(file: Path) -> str:
    """A kernel's file can exist and still refuse to be read."""
    try:
        return file.read_text().strip()
    except OSError:
        return ""
