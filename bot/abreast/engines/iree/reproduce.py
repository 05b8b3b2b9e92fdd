"""The files of a failed or slower benchmark, and the lines that repeat it with IREE's own tools."""

import shlex
from pathlib import Path

from abreast.api import Failure
from abreast.api.kit import Kit
from abreast.engines.iree import compiling
from abreast.engines.iree.options import IreeBenchmark, IreeProgram
from abreast.engines.iree.worker import tool_flags
from abreast.engines.iree.worker.options import device_options, module_file, module_files
from abreast.worker import tensors

_PROFILE = ["--device_profiling_mode=host-execution", "--device_profiling_output=run.ireeprof"]


def lines(benchmark: IreeBenchmark, failure: Failure[IreeProgram], out: Path) -> list[str]:
    has_several_calls = benchmark.options.calls or benchmark.options.generates
    if has_several_calls and failure.stage != "compile":  # The tools invoke one function.
        return []
    kit, program = Kit(out), failure.program
    found = []
    for position, module in enumerate(program.modules):
        source, flags = kit.keep(module.file.path), compiling.flags_of(benchmark, program, module, kit.keep)
        found.append(shlex.join(["iree-compile", source, *flags, "-o", module_file(position)]))
    if failure.stage == "compile":
        return found
    if program.compiled:  # The lines compile anew, with whatever compiler is on the path.
        as_measured = Kit(out / "compiled")
        as_measured.folder.mkdir()
        for file in module_files(program.compiled.path):
            as_measured.keep(file)
    if "assertions" in failure.facts:
        found.append("# iree-run-module skips check.expect_*. iree-check-module, from a build of IREE, runs them.")
    flags = _run_flags(benchmark, failure, kit)
    if failure.outputs or failure.stage != "measure":
        return [*found, shlex.join(["iree-run-module", *flags, *(f"--output=@{file}" for file in failure.outputs)])]
    if benchmark.device != "cpu":
        return [*found, shlex.join(["iree-benchmark-module", *flags])]
    return [*found, shlex.join(["iree-benchmark-module", *flags, *_PROFILE]), "iree-profile dispatch run.ireeprof"]


def _run_flags(benchmark: IreeBenchmark, failure: Failure[IreeProgram], kit: Kit) -> list[str]:
    program = failure.program
    words = device_options(benchmark.device, benchmark.variant.threads, benchmark.options.run_flags).as_flags()
    words += tool_flags.of_weights(program.weights, kit.keep)
    words += [f"--module={module_file(position)}" for position in range(len(program.modules))]
    if function := failure.facts.get("function", "").partition(".")[2] or benchmark.options.function:
        words.append(f"--function={function}")
    if failure.inputs:
        words += tool_flags.of_inputs(tensors.load(failure.inputs.path), failure.facts.get("signature", ""), kit.folder)
    return words
