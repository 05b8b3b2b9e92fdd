"""pyperf, asv and the rule "means 5% apart", each at its defaults, on the same networks."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from abreast.git import IDENTITY, Repository
from benchmarks.verdicts import networks
from benchmarks.verdicts.trials import MORE_BLOCKS, Trial

Rows = Sequence[tuple[str, str]]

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

class Net:
    params = {params}
    def setup(self, row):
        self.call = subject.load(json.load(open(os.path.join(sys.prefix, "files.json")))[row])
    def time_net(self, row):
        self.call()
"""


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


def means(home: Path, engine: str, rows: Rows) -> Iterator[Trial]:
    for network, change in rows:
        files, began = [program(home, engine, network, one) for one in ("unchanged", change)], time.monotonic()
        base, head = (float(output(sys.executable, SUBJECT, "mean", file)) for file in files)
        verdict = "unchanged" if abs(head / base - 1) < 0.05 else "regressed" if head > base else "improved"
        yield Trial(change, network, verdict, head / base - 1, time.monotonic() - began)


def pyperf(home: Path, engine: str, rows: Rows) -> Iterator[Trial]:
    """One run of base serves the head just before it and the one just after it, and its time counts in each."""

    def run(file: Path, out: Path) -> float:
        out.unlink(missing_ok=True)
        began = time.monotonic()
        output(sys.executable, SUBJECT, "--inherit-environ=SUBJECT,ORT_DISABLE_TELEMETRY", "-o", out, SUBJECT=str(file))
        return time.monotonic() - began

    base, head, base_seconds = home / "base.json", home / "head.json", 0.0
    for at, (network, change) in enumerate(rows):
        seconds = run(program(home, engine, network, change), head)
        if at % 2 == 0:
            base_seconds = run(program(home, engine, network, "unchanged"), base)
        found = re.search(
            r"([\d.]+)x (slower|faster)", output(sys.executable, "-m", "pyperf", "compare_to", base, head)
        )
        verdict = {"slower": "regressed", "faster": "improved"}[found[2]] if found else "unchanged"
        yield Trial(change, network, verdict, None, base_seconds + seconds)


def asv(home: Path, engine: str, rows: Rows) -> Iterator[Trial]:
    """`asv continuous` over two commits. Making its environment is not counted."""
    root = home / "asv"
    shutil.rmtree(root, ignore_errors=True)
    (root / "benchmarks").mkdir(parents=True)
    (root / "benchmarks/__init__.py").touch()
    shutil.copy(SUBJECT, root / "benchmarks")
    suite = _ASV_SUITE.format(params=list(range(len(rows))), packages=sysconfig.get_path("purelib"))
    (root / "benchmarks/net.py").write_text(suite)
    install = """python -c "import shutil; shutil.copy('{build_dir}/files.json', '{env_dir}')" """
    config = {"version": 1, "project": "net", "repo": ".", "branches": ["main"], "environment_type": "virtualenv"}
    config |= {"build_command": [], "uninstall_command": [], "install_command": [install]}
    (root / "asv.conf.json").write_text(json.dumps(config))
    repository = Repository(root)
    repository.run("init", "--quiet", "--initial-branch=main")
    for planted in (False, True):
        files = [str(program(home, engine, network, change if planted else "unchanged")) for network, change in rows]
        (root / "files.json").write_text(json.dumps(files))
        repository.run("add", "--all")
        repository.run("commit", "--quiet", "-m", "Networks", env=IDENTITY)
    output("asv", "machine", "--yes", cwd=root, HOME=str(root))
    output("asv", "setup", cwd=root, check=False, HOME=str(root))  # It ends with status 1 even when it works.
    began = time.monotonic()
    text = output("asv", "continuous", "HEAD~1", "HEAD", cwd=root, check=False, HOME=str(root))
    seconds = (time.monotonic() - began) / len(rows)
    if "failed" in text or not re.search("CHANGED|PERFORMANCE", text):
        raise RuntimeError(f"asv did not finish:\n{text}")
    marks = {int(row): mark for mark, row in re.findall(r"^\W*?([+-]) .*time_net\((\d+)\)", text, re.MULTILINE)}
    for at, (network, change) in enumerate(rows):
        yield Trial(
            change, network, {"+": "regressed", "-": "improved", "": "unchanged"}[marks.get(at, "")], None, seconds
        )


PEERS = {"pyperf": pyperf, "asv": asv, "means 5% apart": means}
