"""Running the side's `iree-compile`."""

import importlib.util
import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from ..job import Job
from ..protocol import Message, TaskError
from ..sources import MLIR_FILE

MODULE_FILE = "module.vmfb"


def compile_module(job: Job, out: Path) -> Message:
    source = job.path("program") / MLIR_FILE if "program" in job.paths else Path(job.options["mlir"])
    statistics = out / "statistics.json"
    flags = [_with_absolute_path(flag, job) for flag in job.options["compile-flags"]]
    # The input's name enters the output, so it must not hold the checkout's path.
    command = [str(_compiler(job)), source.name, *flags]
    line = f"cd {shlex.quote(str(source.parent))} && {shlex.join([*command, '-o', MODULE_FILE])}"
    command += ["--iree-scheduling-dump-statistics-format=json", f"--iree-scheduling-dump-statistics-file={statistics}"]
    seconds = _cpu_seconds([*command, "-o", str(out / MODULE_FILE)], source.parent, line)
    metrics = {"compile-time": seconds, "binary-size": (out / MODULE_FILE).stat().st_size}
    if statistics.exists():
        execution = json.loads(statistics.read_text())["stream-aggregate"]["execution"]
        metrics["dispatch-count"] = execution["dispatch-count"]
        metrics["transient-memory"] = execution["transient-memory-size"]
        statistics.unlink()
    return {"metrics": metrics}


def _cpu_seconds(command: list[str], folder: Path, line: str) -> float:
    """Run the compiler. Its CPU time is steadier than the clock on a busy machine."""
    # Through a shell's `exec`, posix_spawn can change folder, and unlike Popen it leaves the footprint known:
    # `_compiler` has declared what the tool reads.
    reader, writer = os.pipe()
    script = ["sh", "-c", 'cd "$0" && exec "$@"', str(folder), *command]
    pid = os.posix_spawnp("sh", script, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, writer, 2)])
    os.close(writer)
    with os.fdopen(reader, errors="replace") as stream:
        diagnostics = stream.read()
    _, status, usage = os.wait4(pid, 0)
    print(diagnostics[:20_000], file=sys.stderr)
    if code := os.waitstatus_to_exitcode(status):
        first = re.search(r"^.*(error|Unknown command line).*$", diagnostics, re.MULTILINE)
        raise TaskError(first[0][:500] if first else f"iree-compile ended with status {code}.", [line])
    return usage.ru_utime + usage.ru_stime


def _with_absolute_path(flag: str, job: Job) -> str:
    """A flag may name a file of the checkout, which is the worker's folder but not the compiler's."""
    name, _, value = flag.partition("=")
    if not value or not os.path.isfile(value):  # noqa: PTH113 - Unlike Path, this takes any text.
        return flag
    job.depend_on(Path(value).absolute())
    return f"{name}={Path(value).absolute()}"


def _compiler(job: Job) -> Path:
    """The tool that `setup` put into the environment, else the package's, else the one on PATH."""
    own = Path(sys.prefix, "bin", "iree-compile")
    package = importlib.util.find_spec("iree") and importlib.util.find_spec("iree.compiler")
    if package and package.origin and not (own.exists() and b"iree.compiler" not in _start_of(own)):
        libraries = Path(package.origin).parent / "_mlir_libs"
        if (libraries / "iree-compile").exists():
            job.depend_on(*(file for file in libraries.rglob("*") if file.is_file() and file.suffix != ".pyc"))
            return libraries / "iree-compile"
    found = shutil.which("iree-compile")
    if found is None:
        raise TaskError("There is no iree-compile. Install abreast[iree], or have `setup` install iree-base-compiler.")
    job.depends = None  # A build of the repository's own may read anything.
    return Path(found)


def _start_of(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(1024)
