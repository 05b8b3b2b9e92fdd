"""IREE's runtime."""

import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from iree import runtime as rt

from ..job import Job
from ..protocol import TaskError
from ..tensors import Tensor
from . import Session
from .iree_compile import MODULE_FILE

_DRIVERS = {"rocm": "hip", "cuda": "cuda", "vulkan": "vulkan"}
_ELEMENT_TYPES = {
    **{f"f{bits}": f"FLOAT_{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"INT_{bits}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"UINT_{bits}" for bits in (8, 16, 32, 64)},
    "bf16": "BFLOAT_16",
    "c64": "COMPLEX_64",
    "c128": "COMPLEX_128",
    "i1": "BOOL_8",
}
_DTYPES = {theirs: ours for ours, theirs in _ELEMENT_TYPES.items()}


def probe(job: Job) -> str:
    if job.device == "cpu":
        return ""
    return str(rt.get_driver(_DRIVERS[job.device]).query_available_devices()[0]["name"])


def load(job: Job, inputs: list[Tensor]) -> Session:
    driver, flags = _driver(job)
    rt.flags.parse_flags(*flags, *job.options["run-flags"])
    device = rt.get_device(driver)
    job.facts["driver"] = " ".join([driver, *flags]) if driver == "local-sync" else driver
    instance = rt.VmInstance()
    # A copy gets fresh pages in each process. A mapped file would give all of a side's processes the same luck.
    module = rt.VmModule.copy_buffer(instance, (job.path("module") / MODULE_FILE).read_bytes())
    context = rt.VmContext(instance, modules=[rt.create_hal_module(instance, device), module])
    return _Invocation(device, context, _entry(module, job.options["function"]), inputs)


def _driver(job: Job) -> tuple[str, list[str]]:
    if job.device != "cpu":
        return _DRIVERS[job.device], []
    threads = job.options["threads"]
    if threads == 1:
        return "local-sync", []
    # IREE's workers ignore the affinity that they inherit.
    cores = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []
    if len(cores) < threads:
        return "local-task", [f"--task_topology_group_count={threads}"]
    return "local-task", [f"--task_topology_cpu_ids={','.join(map(str, cores[:threads]))}"]


def _entry(module: Any, name: str | None) -> Any:
    names = [found for found in module.function_names if not found.startswith("__") and not found.endswith("$async")]
    name = name or (names[0] if len(names) == 1 else "main")
    if name not in names:
        raise TaskError(f'The module has no function "{name}". Set `function` to one of {", ".join(names)}.')
    return module.lookup_function(name)


class _Invocation(Session):
    def __init__(self, device: Any, context: Any, function: Any, inputs: list[Tensor]) -> None:
        self._device, self._context, self._function, self._given = device, context, function, inputs
        self._upload()

    def _upload(self) -> None:
        self._arguments = rt.VmVariantList(len(self._given))
        for tensor in self._given:
            buffer = self._device.allocator.allocate_buffer_copy(
                rt.MemoryType.DEVICE_LOCAL, rt.BufferUsage.DEFAULT, self._device, np.frombuffer(tensor.data, np.uint8)
            )
            kind = getattr(rt.HalElementType, _ELEMENT_TYPES[tensor.dtype])
            self._arguments.push_ref(rt.HalBufferView(buffer, list(tensor.shape), kind))

    def call(self) -> None:
        self._results = rt.VmVariantList(4)
        self._context.invoke(self._function, self._arguments, self._results)

    def outputs(self) -> list[Tensor]:
        return self._read_all(self._results)

    def restorer(self) -> Callable[[], None] | None:
        self.call()
        now = self._read_all(self._arguments)
        return self._upload if any(a.data != b.data for a, b in zip(now, self._given, strict=True)) else None

    def _read_all(self, values: Any) -> list[Tensor]:
        return [self._read(values.get_as_object(at, rt.HalBufferView)) for at in range(len(values))]

    def _read(self, view: Any) -> Tensor:
        """Through a staging buffer, which works for every device."""
        dtype = _DTYPES[rt.HalElementType(view.element_type).name.replace("SINT", "INT")]
        staging = self._device.allocator.allocate_buffer(
            rt.MemoryType.HOST_LOCAL | rt.MemoryType.DEVICE_VISIBLE,
            rt.BufferUsage.TRANSFER_TARGET | rt.BufferUsage.MAPPING_SCOPED,
            view.get_buffer().byte_length(),
        )
        semaphore = self._device.create_semaphore(0)
        self._device.queue_copy(view.get_buffer(), staging, [(semaphore, 0)], [(semaphore, 1)])
        semaphore.wait(1)
        return Tensor(dtype, tuple(view.shape), staging.map().asarray([view.byte_length], np.dtype(np.uint8)).tobytes())
