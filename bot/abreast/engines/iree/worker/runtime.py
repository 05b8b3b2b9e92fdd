"""IREE's runtime."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from abreast.engines.iree.worker import assertions, signature, values
from abreast.engines.iree.worker.binding import rt
from abreast.engines.iree.worker.options import DeviceOptions, device_options, module_files
from abreast.engines.iree.worker.tasks import LoadModules
from abreast.worker import Artifact, Context, Session, TaskError, Tensor, memory, tensors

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
    modules, has_assertions = [], False
    for file in module_files(model.modules.path):
        compiled = file.read_bytes()
        has_assertions |= assertions.are_in(compiled)
        # A copy gets fresh pages in each process. A mapped file would give all of a side's processes the same luck.
        modules.append(rt.VmModule.copy_buffer(instance, compiled))
        del compiled  # It would count towards the peak of memory.
    function = entry_of(modules, model.function)
    context.facts["function"] = f"{function.module_name}.{function.name}"
    if signature_of(function):
        context.facts["signature"] = signature_of(function)
    parameters = rt.create_io_parameters_module(instance, *_providers(model.weights, model.device))
    built_in = [parameters, rt.create_hal_module(instance, device)]
    inputs = tensors.load(model.inputs.path)
    if not has_assertions:
        return _Invocation(model.device, device, rt.VmContext(instance, modules=built_in + modules), function, inputs)
    context.facts["assertions"] = "check.expect_*"
    noted = assertions.Assertions(device)
    vm = rt.VmContext(instance, modules=[*built_in, noted.module(), *modules])
    noted.verify()  # Those of the initializers.
    return _AssertingInvocation(noted, model.device, device, vm, function, inputs)


def _open(kind: str, options: DeviceOptions) -> Any:
    try:
        rt.parse_flags(*options.flags)
    except ValueError as error:
        raise TaskError(f"IREE's runtime refuses `run-flags`: {_cause(error)}. Correct or remove that flag.") from None
    try:
        return rt.get_driver(options.uri).create_device_by_uri(options.uri, allocators=options.allocators)
    except (RuntimeError, ValueError, IndexError) as error:
        fix = "Correct `--device_allocator`" if "allocator" in str(error) else _NEEDS[kind]
        raise TaskError(f"IREE cannot open the device {options.uri}: {_cause(error)}. {fix}.") from None


def _cause(error: Exception) -> str:
    """IREE's message, less the place in its own source."""
    return re.sub(r"^.*?\b[A-Z_]{4,}; ", "", str(error).partition("\n")[0]).rstrip(": .")


def _providers(weights: Mapping[str, Artifact], kind: str) -> list[Any]:
    files = {scope: archive.path for scope, archive in weights.items()}
    # Another device makes its own copy.
    copied = kind == "cpu" and memory.worth_copying(sum(file.stat().st_size for file in files.values()))
    providers = []
    for scope, file in files.items():
        index = rt.ParameterIndex()
        index.load(str(file), format=None if file.suffix else "irpa", mmap=not copied)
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


def signature_of(function: Any) -> str:
    return str(function.reflection.get("iree.abi.declaration", ""))


class _Invocation(Session):
    def __init__(self, kind: str, device: Any, context: Any, function: Any, inputs: list[Tensor]) -> None:
        self._kind, self._device, self._context, self._function = kind, device, context, function
        wanted = signature.inputs(signature_of(function))
        if wanted and len(wanted) != len(inputs):
            raise TaskError(f"{function.name} takes {len(wanted)} inputs, but got {len(inputs)}. Correct `inputs`.")
        self._plain = [at for at, value in enumerate(wanted) if value.is_number]
        self.feed(inputs)

    def feed(self, inputs: Sequence[Tensor]) -> None:
        self._given = inputs
        self._upload()

    def _upload(self) -> None:
        self._arguments = values.upload(self._device, self._given, self._plain)

    def call(self) -> None:
        self._results = rt.VmVariantList(4)
        self._context.invoke(self._function, self._arguments, self._results)

    def outputs(self) -> list[Tensor]:
        return list(values.read_back(self._device, self._results, signature.outputs(signature_of(self._function))))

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


class _AssertingInvocation(_Invocation):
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
