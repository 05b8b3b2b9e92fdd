"""A model run by `iree-run-module` and timed by `iree-benchmark-module`, for a build with no Python binding."""

import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from abreast.engines.iree.worker import signature, tool_flags, tools
from abreast.engines.iree.worker.options import device_options, has_assertions, module_files
from abreast.engines.iree.worker.tasks import LoadModules
from abreast.worker import Context, Evidence, Session, TaskError, Tensor, tensors

_RESULT = re.compile(r"^result\[\d+\]: (?:hal\.buffer_view\n)?((?:\d+x)*)([^=\n]*)", re.MULTILINE)
_DEVICE = re.compile(r"^# --device=(\S+)\n#\s+(.*)", re.MULTILINE)
_TIMING = ("--benchmark_min_warmup_time=0.05", "--benchmark_min_time=0.1s", "--benchmark_format=json")


def probe(kind: str, flags: Sequence[str]) -> str:
    options = device_options(kind, 1, flags)
    driver, _, path = options.uri.partition("://")
    devices = _DEVICE.findall(tools.run("iree-run-module", [*options.flags, f"--dump_devices={driver}"]))
    chosen = [name for at, (uri, name) in enumerate(devices) if path in ("", str(at), uri.partition("://")[2])]
    if not chosen:
        raise TaskError(f"iree-run-module finds no device {options.uri}. Check the driver, and `run-flags`.")
    return str(chosen[0])


class Invocation:
    """The flags with which either tool calls the model."""

    def __init__(self, model: LoadModules, context: Context) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=context.out))
        files = module_files(model.modules.path)
        self.function, self.declaration = signature.entry_in(files[-1].read_bytes(), model.function)
        device = device_options(model.device, model.threads, model.flags, context.cores).as_flags()
        context.facts["run with"] = " ".join(device)
        self._flags = [*device, *tool_flags.of_weights(model.weights), *(f"--module={file}" for file in files)]
        self.feed(tensors.load(model.inputs.path))

    def feed(self, inputs: Sequence[Tensor]) -> None:
        given = tool_flags.of_inputs(inputs, self.declaration, self.folder)
        self._inputs = [flag.replace("=@", f"=@{self.folder}/") for flag in given]

    def run(self, tool: str, *flags: str) -> str:
        return tools.run(tool, [*self._flags, f"--function={self.function}", *self._inputs, *flags])


class Running(Session):
    """Each call is a process of its own."""

    def __init__(self, model: LoadModules, context: Context) -> None:
        if any(has_assertions(file.read_bytes()) for file in module_files(model.modules.path)):
            raise TaskError('iree-run-module would skip the model\'s check.expect_*. Give it runtime = "python".')
        self._invocation = Invocation(model, context)
        context.facts["runtime"] = str(tools.find("iree-run-module"))
        context.facts["function"] = f"module.{self._invocation.function}"
        context.facts["signature"] = self._invocation.declaration

    def feed(self, inputs: Sequence[Tensor]) -> None:
        self._invocation.feed(inputs)

    def call(self) -> None:
        """The tool prints shapes or writes values, never both."""
        invocation = self._invocation
        results = _RESULT.findall(invocation.run("iree-run-module", "--output_max_element_count=0"))
        for position, (_, spelling) in enumerate(results):
            if spelling not in tensors.SPELLINGS:
                raise TaskError(f'Result {position} is {spelling}, which needs runtime = "python".')
        files = [invocation.folder / f"output-{position}.bin" for position in range(len(results))]
        if files:
            invocation.run("iree-run-module", *(f"--output=@{file}" for file in files))
        names = dict(enumerate(value.name for value in signature.outputs(invocation.declaration)))
        self._outputs = []
        for position, ((dims, spelling), file) in enumerate(zip(results, files, strict=True)):
            shape = tuple(map(int, dims.split("x")[:-1]))
            self._outputs.append(Tensor(tensors.SPELLINGS[spelling], shape, file.read_bytes(), names.get(position, "")))
            file.unlink()

    def outputs(self) -> list[Tensor]:
        return self._outputs


class Benchmarking(Session):
    def __init__(self, model: LoadModules, context: Context) -> None:
        self._invocation = Invocation(model, context)

    def call(self) -> None:
        self._printed = self._invocation.run("iree-benchmark-module", *_TIMING)

    def outputs(self) -> list[Tensor]:
        return []

    def evidence(self) -> Evidence:
        run = json.loads(self._printed)["benchmarks"][0]
        if run.get("error_occurred"):
            raise TaskError(f"iree-benchmark-module failed: {run.get('error_message')}")
        return Evidence(call_seconds=run["real_time"] * tools.NANOSECONDS[run["time_unit"]] / 1e9)
