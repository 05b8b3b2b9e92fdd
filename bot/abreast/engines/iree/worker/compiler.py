"""Running the side's `iree-compile`."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from abreast.engines.iree.worker import tools
from abreast.engines.iree.worker.options import module_file
from abreast.engines.iree.worker.tasks import Unit
from abreast.worker import Context, TaskError

_DIAGNOSIS = re.compile(r"^.*(error|Unknown command line|Cannot find option|LLVM ERROR|Assertion).*$", re.MULTILINE)


def compile_units(units: Sequence[Unit], context: Context) -> dict[str, float]:
    """Linked modules count as one: their figures add up."""
    tool = tool_of(context)
    metrics: Counter[str] = Counter()
    for position, unit in enumerate(units):
        metrics.update(_compile(tool, context.stage / unit.source, unit.flags, context.out / module_file(position)))
    return dict(metrics)


def _compile(tool: Path, source: Path, flags: Sequence[str], module: Path) -> dict[str, float]:
    statistics = module.with_suffix(".json")
    # The input's name enters the output, so it must not hold a local path.
    command = [str(tool), source.name, *flags, "-o", str(module)]
    command += ["--iree-scheduling-dump-statistics-format=json", f"--iree-scheduling-dump-statistics-file={statistics}"]
    metrics = {"compile-time": run_compiler(command, source.parent), "binary-size": module.stat().st_size}
    if statistics.exists():
        execution = json.loads(statistics.read_text())["stream-aggregate"]["execution"]
        metrics["dispatch-count"] = execution["dispatch-count"]
        metrics["transient-memory"] = execution["transient-memory-size"]
        statistics.unlink()
    return metrics


def run_compiler(command: list[str], folder: Path) -> float:
    """Gives its CPU time, which is steadier than the clock on a busy machine."""
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True, errors="replace") as process:
        assert process.stderr is not None
        diagnostics = process.stderr.read(1 << 20)
        while process.stderr.read(1 << 20):  # A failed pass may print the whole program.
            pass
        _, status, usage = os.wait4(process.pid, 0)
        code = process.returncode = os.waitstatus_to_exitcode(status)
    print("\n".join(line[:400] for line in diagnostics.splitlines()[:28]), file=sys.stderr)
    if code == 0:
        return usage.ru_utime + usage.ru_stime
    if first := _DIAGNOSIS.search(diagnostics):
        raise TaskError(first[0][:500])
    ended = f"was ended by signal {-code}" if code < 0 else f"ended with status {code}"
    raise TaskError(f"iree-compile {ended}.")


def tool_of(context: Context) -> Path:
    """The tool that `setup` put into the environment, else the package's, else the one on PATH."""
    if packaged := tools.packaged("iree-compile"):
        return packaged
    found = shutil.which("iree-compile")
    if found is None:
        raise TaskError("There is no iree-compile. Install abreast[iree], or have `setup` install iree-base-compiler.")
    context.cacheable = False  # It is no part of an installed package, and may run or read anything.
    return Path(found)
