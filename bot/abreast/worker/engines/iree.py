"""IREE's runtime."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import weights
from ..job import Job
from ..protocol import TaskError
from ..tensors import Tensor
from . import Session, iree_values
from .iree_binding import rt
from .iree_options import DeviceOptions, declared, device_options, module_files, scalars

_NEEDS = {
    "cpu": "Correct `--device` in `run-flags`",
    "rocm": "Install ROCm, and give this user or container /dev/kfd and /dev/dri",
    "cuda": "Install NVIDIA's driver, and give this user or container the GPU",
    "vulkan": "Install the Vulkan loader and a driver, such as Debian's mesa-vulkan-drivers",
}


def probe(job: Job) -> str:
    if job.device == "cpu":
        return ""
    options = device_options(job.device, 1, job.options["run-flags"])
    _open(job, options)
    found, path = rt.get_driver(options.uri).query_available_devices(), options.uri.partition("://")[2]
    chosen = [one for at, one in enumerate(found) if path in (str(at), one["path"])]
    return str((chosen or found)[0]["name"])


def load(job: Job, inputs: list[Tensor]) -> Session:
    cores = job.options.get("own-cores", []) if sys.platform == "linux" else []
    options = device_options(job.device, job.options["threads"], job.options["run-flags"], cores)
    device = _open(job, options)
    job.facts["run with"] = " ".join(options.as_flags())
    instance = rt.VmInstance()
    # A copy gets fresh pages in each process. A mapped file would give all of a side's processes the same luck.
    modules = [rt.VmModule.copy_buffer(instance, file.read_bytes()) for file in module_files(job.path("module"))]
    function = _entry(modules, job.options["function"])
    job.facts["function"] = f"{function.module_name}.{function.name}"
    if _signature(function):
        job.facts["signature"] = _signature(function)
    system = [rt.create_io_parameters_module(instance, *_providers(job)), rt.create_hal_module(instance, device)]
    return _Invocation(job.device, device, rt.VmContext(instance, modules=[*system, *modules]), function, inputs)


def _open(job: Job, options: DeviceOptions) -> Any:
    try:
        rt.parse_flags(*options.flags)
    except ValueError as error:
        raise TaskError(f"IREE's runtime refuses `run-flags`: {_cause(error)}. Correct or remove that flag.") from None
    try:
        return rt.get_driver(options.uri).create_device_by_uri(options.uri, allocators=options.allocators)
    except (RuntimeError, ValueError, IndexError) as error:
        fix = "Correct `--device_allocator`" if "allocator" in str(error) else _NEEDS[job.device]
        raise TaskError(f"IREE cannot open the device {options.uri}: {_cause(error)}. {fix}.") from None


def _cause(error: Exception) -> str:
    """IREE's message, less the place in its own source."""
    return re.sub(r"^.*?\b[A-Z_]{4,}; ", "", str(error).partition("\n")[0]).rstrip(": .")


def _providers(job: Job) -> list[Any]:
    files = weights.archives(job.path("weights")) if "weights" in job.paths else {}
    files |= {scope: Path(file) for scope, file in job.options.get("weights", {}).items()}
    # Another device makes its own copy.
    copied = job.device == "cpu" and weights.worth_copying(sum(file.stat().st_size for file in files.values()))
    providers = []
    for scope, file in files.items():
        index = rt.ParameterIndex()
        index.load(str(file), format=None if file.suffix else "irpa", mmap=not copied)
        providers.append(index.create_provider(scope=scope))
    return providers


def _entry(modules: list[Any], wanted: str | None) -> Any:
    """A function of the last module, or `module.function` of any."""
    names = [name for name in modules[-1].function_names if not name.startswith("__") and not name.endswith("$async")]
    wanted = wanted or (names[0] if len(names) == 1 else "main")
    for module in reversed(modules):
        name = wanted if module is modules[-1] and wanted in names else wanted.removeprefix(f"{module.name}.")
        if name in module.function_names and (name != wanted or module is modules[-1]):
            return module.lookup_function(name)
    raise TaskError(f'The module has no function "{wanted}". Set `function` to one of {", ".join(names)}.')


def _signature(function: Any) -> str:
    return str(function.reflection.get("iree.abi.declaration", ""))


class _Invocation(Session):
    def __init__(self, kind: str, device: Any, context: Any, function: Any, inputs: list[Tensor]) -> None:
        self._kind, self._device, self._context, self._function, self._given = kind, device, context, function, inputs
        wanted = declared(_signature(function), "input")
        if wanted and len(wanted) != len(inputs):
            raise TaskError(f"{function.name} takes {len(wanted)} inputs, but got {len(inputs)}. Correct `inputs`.")
        self._plain = scalars(_signature(function), "input")
        self._upload()

    def _upload(self) -> None:
        self._arguments = iree_values.upload(self._device, self._given, self._plain)

    def call(self) -> None:
        self._results = rt.VmVariantList(4)
        self._context.invoke(self._function, self._arguments, self._results)

    def outputs(self) -> list[Tensor]:
        types = declared(_signature(self._function), "output")
        return list(iree_values.read_back(self._device, self._results, types))

    def restorer(self) -> Callable[[], None] | None:
        self.call()
        states = enumerate(zip(iree_values.read_back(self._device, self._arguments), self._given, strict=True))
        changed = any(now.data != given.data for at, (now, given) in states if at not in self._plain)
        return self._upload if changed else None

    def usage(self) -> dict[str, tuple[float, str]]:
        allocator = self._device.allocator
        peak = allocator.statistics["device_bytes_peak"] if self._kind != "cpu" and allocator.has_statistics else 0
        return {"peak-device-memory": (peak, "B")} if peak else {}
