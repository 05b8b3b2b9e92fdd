"""What a target's options mean to IREE. This imports none of it, so the lines that repeat a failure use it too."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_DRIVERS = {"rocm": "hip", "cuda": "cuda", "vulkan": "vulkan"}
_SETS_THE_THREADS = ("--task_topology_group_count", "--task_topology_cpu_ids")


@dataclass(frozen=True)
class DeviceOptions:
    """IREE's tools read `--device` and `--device_allocator` themselves. Its Python binding takes them as arguments."""

    uri: str
    allocators: list[str]
    flags: list[str]

    def as_flags(self) -> list[str]:
        return [f"--device={self.uri}", *(f"--device_allocator={name}" for name in self.allocators), *self.flags]


def device_options(device: str, threads: int, run_flags: Sequence[str], cores: Sequence[int] = ()) -> DeviceOptions:
    given = [flag.partition("=")[::2] for flag in run_flags]
    flags = [flag for flag in run_flags if flag.partition("=")[0] not in ("--device", "--device_allocator")]
    has_workers = threads > 1 or any(flag.startswith("--task_") for flag in flags)
    uris = [_DRIVERS.get(device, "local-task" if has_workers else "local-sync")]
    uris += [value for name, value in given if name == "--device"]
    if uris[-1].startswith("local-task") and not any(name in _SETS_THE_THREADS for name, _ in given):
        # IREE's workers ignore the affinity that they inherit. Given only their number, they may run anywhere.
        pinned = f"--task_topology_cpu_ids={','.join(map(str, cores))}"
        flags.insert(0, pinned if len(cores) == threads else f"--task_topology_group_count={threads}")
    return DeviceOptions(uris[-1], [value for name, value in given if name == "--device_allocator"], flags)


def module_file(position: int) -> str:
    return f"module-{position}.vmfb"


def module_files(folder: Path) -> list[Path]:
    """In the order in which they are linked."""
    return [folder / module_file(at) for at, _ in enumerate(folder.glob("*.vmfb"))]


def has_assertions(compiled: bytes) -> bool:
    return b"check.expect_" in compiled
