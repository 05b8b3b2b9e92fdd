"""Other tools' verdicts on the same comparisons. Each uses its default rule."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from abreast.git import IDENTITY, Repository
from benchmarks.verdicts import networks
from benchmarks.verdicts.trials import MORE_BLOCKS, Trial

SUBJECT = Path(__file__).with_name("subject.py")
HOST_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]

_ASV_SUITE = """
import json, os, site, sys
site.addsitedir({packages!r})
from . import subject

class _Row:
    timeout = 3600
    def setup(self):
        self.call = subject.load(json.load(open(os.path.join(sys.prefix, "files.json")))[self.row])
"""
_ASV_ROW = """
class Row{row}(_Row):
    row, repeat = {row}, {repeat}
    def time_net(self):
        self.call()
"""
_ASV_ROUNDS = 2


@dataclass(frozen=True)
class Row:
    network: str
    change: str
    base: Path
    head: Path
    seconds: float | None = None  # For both sides together. With none, the tool takes as long as it does by default.

    def trial(self, verdict: str, change: float | None, began: float) -> Trial:
        return Trial(self.change, self.network, verdict, change, time.monotonic() - began)


def output(*command: object, cwd: Path | None = None, check: bool = True, **env: str) -> str:
    variables = {**os.environ, **env, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=variables, capture_output=True, text=True, check=False)
    if check and done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stdout}\n{done.stderr}")
    return done.stdout


def program(home: Path, engine: str, network: str, change: str) -> Path:
    """The network's file, made once."""
    blocks = networks.BLOCKS + MORE_BLOCKS[change]
    source = home / f"{engine}-{network}{blocks}.onnx"
    file = source.with_suffix(".vmfb") if engine == "iree" else source
    if not Path(f"{file}.shape").exists():
        home.mkdir(parents=True, exist_ok=True)
        networks.write_onnx(source, network, engine, blocks)
        if engine == "iree":
            output("iree-import-onnx", source, "-o", source.with_suffix(".mlir"))
            output("iree-compile", source.with_suffix(".mlir"), *HOST_FLAGS, "-o", file)
        Path(f"{file}.shape").write_text(json.dumps(networks.shape(network, engine)))
    return file


def small_row(home: Path, engine: str, network: str, change: str) -> Row:
    return Row(network, change, program(home, engine, network, "unchanged"), program(home, engine, network, change))


def _verdict(change: float, is_significant: bool) -> str:
    if not is_significant:
        return "unchanged"
    return "regressed" if change > 0 else "improved"


def means(_home: Path, rows: Sequence[Row]) -> Iterator[Trial]:
    for row in rows:
        began = time.monotonic()
        base, head = (float(output(sys.executable, SUBJECT, "mean", file)) for file in (row.base, row.head))
        yield row.trial(_verdict(head - base, abs(head / base - 1) >= 0.05), head / base - 1, began)


def torch_benchmark(_home: Path, rows: Sequence[Row]) -> Iterator[Trial]:
    """It has no rule of its own. Here the medians must be 2% apart, and the interquartile ranges must not meet."""
    for row in rows:
        began, sides = time.monotonic(), []
        for file in (row.base, row.head):
            printed = output(sys.executable, SUBJECT, "quartiles", file, (row.seconds or 0.4) / 2)
            sides.append([float(word) for word in printed.split()])
        base, head = sides
        change, are_apart = head[1] / base[1] - 1, head[0] > base[2] or head[2] < base[0]
        yield row.trial(_verdict(change, are_apart and abs(change) >= 0.02), change, began)


def pyperf(home: Path, rows: Sequence[Row]) -> Iterator[Trial]:
    home.mkdir(parents=True, exist_ok=True)
    base, head = home / "base.json", home / "head.json"
    for row in rows:
        began = time.monotonic()
        _run_pyperf(row.base, base, row.seconds)
        _run_pyperf(row.head, head, row.seconds)
        found = re.search(r"x (slower|faster)", output(sys.executable, "-m", "pyperf", "compare_to", base, head))
        yield row.trial({"slower": "regressed", "faster": "improved"}[found[1]] if found else "unchanged", None, began)


def _run_pyperf(file: Path, out: Path, seconds_for_both: float | None) -> None:
    """A first process, with the one that calibrates, shows how many more fit in the time."""

    def run(*options: str) -> None:
        inherited = "--inherit-environ=SUBJECT,ORT_DISABLE_TELEMETRY,PYTHONPATH"
        output(sys.executable, SUBJECT, inherited, f"--append={out}", *options, SUBJECT=str(file))

    out.unlink(missing_ok=True)
    if seconds_for_both is None:
        return run()
    began = time.monotonic()
    run("--processes=1")
    each = (time.monotonic() - began) / 2
    return run(f"--processes={max(1, round(seconds_for_both / 2 / each) - 2)}")


def asv(home: Path, rows: Sequence[Row]) -> Iterator[Trial]:
    """`asv continuous` over two commits. Making its environment is not counted."""
    root = _asv_project(home / "asv", rows)
    output("asv", "machine", "--yes", cwd=root, HOME=str(root))
    output("asv", "setup", cwd=root, check=False, HOME=str(root))  # It ends with status 1 even when it works.
    began = time.monotonic()
    text = output("asv", "continuous", "HEAD~1", "HEAD", cwd=root, check=False, HOME=str(root))
    seconds = (time.monotonic() - began) / len(rows)
    if "failed" in text or not re.search("CHANGED|PERFORMANCE", text):
        raise RuntimeError(f"asv did not finish:\n{text}")
    marks = {int(at): mark for mark, at in re.findall(r"^\W*?([+-]) .*Row(\d+)\.time_net", text, re.MULTILINE)}
    for at, row in enumerate(rows):
        verdict = {"+": "regressed", "-": "improved", "": "unchanged"}[marks.get(at, "")]
        yield Trial(row.change, row.network, verdict, None, seconds)


def _asv_project(root: Path, rows: Sequence[Row]) -> Path:
    shutil.rmtree(root, ignore_errors=True)
    (root / "suite").mkdir(parents=True)
    (root / "suite/__init__.py").touch()
    shutil.copy(SUBJECT, root / "suite")
    suite = _ASV_SUITE.format(packages=sysconfig.get_path("purelib"))
    for at, row in enumerate(rows):
        repeat = (2, 100_000, row.seconds / 2 / _ASV_ROUNDS) if row.seconds else 0
        suite += _ASV_ROW.format(row=at, repeat=repeat)
    (root / "suite/net.py").write_text(suite)
    install = """python -c "import shutil; shutil.copy('{build_dir}/files.json', '{env_dir}')" """
    config = {"version": 1, "project": "net", "repo": ".", "branches": ["main"], "environment_type": "virtualenv"}
    config |= {"benchmark_dir": "suite", "build_command": [], "uninstall_command": [], "install_command": [install]}
    (root / "asv.conf.json").write_text(json.dumps(config))
    repository = Repository(root)
    repository.run("init", "--quiet", "--initial-branch=main")
    for files in ([row.base for row in rows], [row.head for row in rows]):
        (root / "files.json").write_text(json.dumps(list(map(str, files))))
        repository.run("add", "--all")
        repository.run("commit", "--quiet", "--allow-empty", "-m", "Networks", env=IDENTITY)
    return root


PEERS = {"pyperf": pyperf, "asv": asv, "torch.utils.benchmark": torch_benchmark, "means 5% apart": means}
