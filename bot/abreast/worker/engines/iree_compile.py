"""Running the side's `iree-compile`."""

import importlib.util
import json
import mmap
import os
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

from ..job import Job
from ..protocol import Message, TaskError
from ..sources import MLIR_FILE
from .iree_options import compile_units, module_file

_NAMES_A_PATH = re.compile(r"path|file|dir|from")
_DIAGNOSIS = re.compile(r"^.*(error|Unknown command line|Cannot find option|LLVM ERROR|Assertion).*$", re.MULTILINE)


def compile_module(job: Job, out: Path) -> Message:
    """Linked modules count as one: their figures add up."""
    program = job.path("program") / MLIR_FILE if "program" in job.paths else None
    metrics: Counter[str] = Counter()
    for at, (source, flags) in enumerate(compile_units(job.options, program)):
        if _links_objects(source):
            job.depends = None
        metrics.update(_compile(job, source, flags, out / module_file(at)))
    return {"metrics": dict(metrics)}


def _compile(job: Job, source: Path, flags: list[str], module: Path) -> dict[str, float]:
    statistics = module.with_suffix(".json")
    # The input's name enters the output, so it must not hold the checkout's path.
    command = [
        str(_compiler(job)),
        source.name,
        *(_with_absolute_paths(flag, job) for flag in flags),
        "-o",
        str(module),
    ]
    command += ["--iree-scheduling-dump-statistics-format=json", f"--iree-scheduling-dump-statistics-file={statistics}"]
    metrics = {"compile-time": _cpu_seconds(command, source.parent), "binary-size": module.stat().st_size}
    if statistics.exists():
        execution = json.loads(statistics.read_text())["stream-aggregate"]["execution"]
        metrics["dispatch-count"] = execution["dispatch-count"]
        metrics["transient-memory"] = execution["transient-memory-size"]
        statistics.unlink()
    return metrics


def _cpu_seconds(command: list[str], folder: Path) -> float:
    """Run the compiler. Its CPU time is steadier than the clock on a busy machine."""
    # Through a shell's `exec`, posix_spawn can change folder, and unlike Popen it leaves the footprint known:
    # `_compiler` has declared what the tool reads.
    reader, writer = os.pipe()
    script = ["sh", "-c", 'cd "$0" && exec "$@"', str(folder), *command]
    pid = os.posix_spawnp("sh", script, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, writer, 2)])
    os.close(writer)
    with os.fdopen(reader, errors="replace") as stream:
        diagnostics = stream.read(1 << 20)
        while stream.read(1 << 20):  # A failed pass may print the whole program.
            pass
    _, status, usage = os.wait4(pid, 0)
    print("\n".join(line[:400] for line in diagnostics.splitlines()[:28]), file=sys.stderr)
    if code := os.waitstatus_to_exitcode(status):
        first = _DIAGNOSIS.search(diagnostics)
        ended = f"was ended by signal {-code}" if code < 0 else f"ended with status {code}"
        raise TaskError(first[0][:500] if first else f"iree-compile {ended}.")
    return usage.ru_utime + usage.ru_stime


def _with_absolute_paths(flag: str, job: Job) -> str:
    """A flag may name files of the checkout, which is the worker's folder but not the compiler's."""
    name, equals, value = flag.partition("=")

    def absolute(word: str) -> str:
        # A bare word such as "cuda" is a value, even if the checkout has a folder of that name.
        if not (re.search(r"[./]", word) or _NAMES_A_PATH.search(name)) or not os.path.exists(word):  # noqa: PTH110
            return word
        path = Path(word).absolute()
        job.depend_on(path)
        if path.is_dir():
            job.depends = None
        return str(path)

    whole = absolute(value)
    return name + equals + (whole if whole != value else re.sub(r"[^=@,{}\s]+", lambda word: absolute(word[0]), value))


def _links_objects(source: Path) -> bool:
    """Whether the MLIR names object files, which the compiler finds by itself."""
    with source.open("rb") as file:
        if not source.stat().st_size:
            return False
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(b"executable.object") >= 0


def _compiler(job: Job) -> Path:
    """The tool that `setup` put into the environment, else the package's, else the one on PATH."""
    package = importlib.util.find_spec("iree") and importlib.util.find_spec("iree.compiler")
    if package and package.origin and not job.options["own-compiler"]:
        libraries = Path(package.origin).parent / "_mlir_libs"
        if (libraries / "iree-compile").exists():
            job.depend_on(*(file for file in libraries.rglob("*") if file.is_file() and file.suffix != ".pyc"))
            return libraries / "iree-compile"
    found = shutil.which("iree-compile")
    if found is None:
        raise TaskError("There is no iree-compile. Install abreast[iree], or have `setup` install iree-base-compiler.")
    job.depends = None  # A build of the repository's own may read anything.
    return Path(found)
