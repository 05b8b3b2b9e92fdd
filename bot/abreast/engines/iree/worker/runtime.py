"""IREE's runtime."""

import ctypes.util
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

from abreast.engines.iree.worker import assertions, signature, values
from abreast.engines.iree.worker.binding import rt
from abreast.engines.iree.worker.calling import Caller, Invocation, signature_of
from abreast.engines.iree.worker.generating import Generating
from abreast.engines.iree.worker.options import DeviceOptions, device_options, has_assertions, module_files
from abreast.engines.iree.worker.tasks import LoadModules
from abreast.worker import Artifact, Context, Session, TaskError, Tensor, memory, tensors
from abreast.worker.generation import Phase

_LIBRARIES = {"cuda": "cuda", "rocm": "amdhip64"}
_NEEDS = {
    "cpu": "Correct `--device` in `run-flags`",
    "rocm": "Install ROCm, and give this user or container /dev/kfd and /dev/dri",
    "cuda": "Install NVIDIA's driver, and give this user or container the GPU",
    "vulkan": "Install the Vulkan loader and a driver, such as Debian's mesa-vulkan-drivers",
}


def probe(kind: str, flags: Sequence[str]) -> str:
    options = device_options(kind, 1, flags)
    _open(kind, options)
    devices, path = rt.get_driver(options.uri).query_available_devices(), options.uri.partition("://")[2]
    chosen = [device for index, device in enumerate(devices) if path in (str(index), device["path"])]
    return str((chosen or devices)[0]["name"])


def load(model: LoadModules, context: Context) -> Session:
    cores = context.cores if sys.platform == "linux" else ()
    options = device_options(model.device, model.threads, model.flags, cores)
    device = _open(model.device, options)
    context.facts["run with"] = " ".join(options.as_flags())
    instance = rt.VmInstance()
    modules, asserts = [], False
    for file in module_files(model.modules.path):
        compiled = file.read_bytes()
        asserts |= has_assertions(compiled)
        # A copy gets fresh pages in each process. A mapped file would give all of a side's processes the same luck.
        modules.append(rt.VmModule.copy_buffer(instance, compiled))
        del compiled  # It would count towards the peak of memory.
    inputs = tensors.load(model.inputs.path)
    parameters = rt.create_io_parameters_module(instance, *_providers(model.weights, model.device))
    built_in = [parameters, rt.create_hal_module(instance, device)]
    if model.generates:
        graphs = {graph: entry_of(modules, graph) for graph in get_args(Phase)}
        return Generating(rt.VmContext(instance, modules=built_in + modules), device, graphs, inputs, model.phase)
    invocations = [Invocation(entry_of(modules, call.function), call.arguments) for call in model.calls]
    invocations = invocations or [Invocation(entry_of(modules, model.function), range(len(inputs)))]
    functions = [invocation.function for invocation in invocations]
    context.facts["function"] = ", ".join(f"{function.module_name}.{function.name}" for function in functions)
    if not model.calls and signature_of(functions[0]):
        context.facts["signature"] = signature_of(functions[0])
    if not asserts:
        vm = rt.VmContext(instance, modules=built_in + modules)
        return _Session(model.device, device, Caller(vm, device, invocations, len(inputs)), inputs)
    context.facts["assertions"] = "check.expect_*"
    noted = assertions.Assertions(device)
    vm = rt.VmContext(instance, modules=[*built_in, noted.module(), *modules])
    noted.verify()  # Those of the initializers.
    return _AssertingSession(noted, model.device, device, Caller(vm, device, invocations, len(inputs)), inputs)


def _open(kind: str, options: DeviceOptions) -> Any:
    try:
        rt.parse_flags(*options.flags)
    except ValueError as error:
        raise TaskError(f"IREE's runtime refuses `run-flags`: {_cause(error)}. Correct or remove that flag.") from None
    try:
        return rt.get_driver(options.uri).create_device_by_uri(options.uri, allocators=options.allocators)
    except (RuntimeError, ValueError, IndexError) as error:
        fix = "Correct `--device_allocator`" if "allocator" in str(error) else _link_to_make(kind) or _NEEDS[kind]
        raise TaskError(f"IREE cannot open the device {options.uri}: {_cause(error)}. {fix}.") from None


def _link_to_make(kind: str) -> str | None:
    """IREE opens a driver's library only by the name with no version, which an install for running alone lacks."""
    name = _LIBRARIES.get(kind)
    versioned = name and ctypes.util.find_library(name)
    if not versioned:
        return None
    try:
        ctypes.CDLL(f"lib{name}.so")
    except OSError:
        other = ", or set IREE_HIP_DYLIB_PATH=file:PATH" if kind == "rocm" else ""
        return f"{versioned} is there, but IREE looks for lib{name}.so. Make a link of that name beside it{other}"
    return None


def _cause(error: Exception) -> str:
    """IREE's message, less the place in its own source."""
    return re.sub(r"^.*?\b[A-Z_]{4,}; ", "", str(error).partition("\n")[0]).rstrip(": .")


def _providers(weights: Mapping[str, Sequence[Artifact]], kind: str) -> list[Any]:
    size = sum(archive.path.stat().st_size for archives in weights.values() for archive in archives)
    copied = kind == "cpu" and memory.worth_copying(size)  # Another device makes its own copy.
    providers = []
    for scope, archives in weights.items():
        index = rt.ParameterIndex()
        for archive in archives:
            index.load(str(archive.path), format=None if archive.path.suffix else "irpa", mmap=not copied)
        providers.append(index.create_provider(scope=scope))
    return providers


def entry_of(modules: list[Any], wanted: str | None) -> Any:
    """A function of the last module, or `module.function` of any."""
    names = [name for name in modules[-1].function_names if not name.startswith("__") and not name.endswith("$async")]
    if wanted is None:
        wanted = names[0] if len(names) == 1 else "main"
    if wanted in modules[-1].function_names:
        return modules[-1].lookup_function(wanted)
    for module in reversed(modules):
        name = wanted.removeprefix(f"{module.name}.")
        if name != wanted and name in module.function_names:
            return module.lookup_function(name)
    raise TaskError(f'The module has no function "{wanted}". Set `function` to one of {", ".join(names)}.')


class _Session(Session):
    def __init__(self, kind: str, device: Any, caller: Caller, inputs: list[Tensor]) -> None:
        self._kind, self._device, self._caller, self._plain = kind, device, caller, caller.numbers
        self.feed(inputs)

    def feed(self, inputs: Sequence[Tensor]) -> None:
        self._given = inputs
        self._upload()

    def _upload(self) -> None:
        self._arguments = values.upload(self._device, self._given, self._plain)

    def call(self) -> None:
        self._results = []  # The last call's must not count towards this one's memory.
        self._results = self._caller.call(self._arguments)

    def outputs(self) -> list[Tensor]:
        found: list[Tensor] = []
        for invocation, results in zip(self._caller.invocations, self._results, strict=True):
            found += values.read_back(self._device, results, signature.outputs(signature_of(invocation.function)))
        if len(self._results) > 1:  # Several calls of one function would give the same names.
            return [replace(tensor, name="") for tensor in found]
        return found

    def written(self) -> list[Tensor]:
        found = []
        for at, given in enumerate(self._given):
            data = given.data
            if at not in self._plain:
                data = values.read(self._device, self._arguments.get_variant(at)).data
            found.append(replace(given, data=data, role="input"))
        return found

    def restorer(self) -> Callable[[], None] | None:
        if not self._has_written():  # No call may have been made yet.
            self.call()
        return self._upload if self._has_written() else None

    def _has_written(self) -> bool:
        return any(now.data != given.data for now, given in zip(self.written(), self._given, strict=True))

    def usage(self) -> dict[str, tuple[float, str]]:
        allocator = self._device.allocator
        peak = allocator.statistics["device_bytes_peak"] if self._kind != "cpu" and allocator.has_statistics else 0
        return {"peak-device-memory": (peak, "B")} if peak else {}


class _AssertingSession(_Session):
    """A call whose outputs are asked for must have passed its assertions."""

    def __init__(self, noted: assertions.Assertions, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._noted = noted

    def call(self) -> None:
        self._noted.clear()
        super().call()

    def outputs(self) -> list[Tensor]:
        self._noted.verify()
        return super().outputs()
