"""What abreast itself costs, and whether its latencies agree with IREE's own tool."""

import compileall
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from iree._runtime import libs

import abreast
from abreast.compare.stats import paired
from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.sides.checkout import Checkout
from abreast.timing import pairs
from abreast.timing.instances import Conditions, Sample
from benchmarks.verdicts import bars, networks, peers
from benchmarks.verdicts.tables import table

CONFIG = 'suites = ["{suite}"]\n[targets.cpu]\nengine = "iree"\n'
RUNS = 12


class Figure(NamedTuple):
    what: str
    text: str
    met: bool


def seconds(*args: object, cwd: Path) -> float:
    began = time.monotonic()
    peers.output(sys.executable, "-m", "abreast", *args, cwd=cwd, ABREAST_CACHE=str(cwd.parent / "cache"))
    return time.monotonic() - began


def folder(path: Path, suite: str) -> Path:
    path.mkdir()
    (path / "abreast.toml").write_text(CONFIG.format(suite=suite))
    return path


def plan(home: Path) -> Figure:
    root = folder(home / "plan", "abreast:smoke")
    took = statistics.median(seconds("plan", "--label", "benchmarks:cpu", cwd=root) for _ in range(9))
    return Figure("`abreast plan`, whole process", f"{took:.2f} s", took < 0.5)


def agreement(home: Path, network: str) -> Figure:
    """IREE's tool takes a turn on the same core after each process that abreast times, since a host's speed drifts."""
    root, module = folder(home / network, "models"), peers.program(home, "iree", network, "unchanged")
    values = "x".join([*map(str, networks.shape(network, "iree")), "f32=0.5"])
    (root / "models/net").mkdir(parents=True)
    source = module.with_suffix(".mlir").rename(root / "models/net/model.mlir")
    cases = "".join(f"[cases.run{at}]\n" for at in range(RUNS))
    source.with_name("model.toml").write_text(f'mlir = "model.mlir"\ninputs = ["{values}"]\n{cases}')
    tool = [Path(libs.library_path, "iree-benchmark-module"), f"--module={module}", "--device=local-sync"]
    tool += [f"--function={network}", f"--input={values}", "--benchmark_format=json", "--benchmark_min_time=20x"]
    tool += ["--benchmark_min_warmup_time=0.01"]
    theirs, time_together = [], pairs.time_together

    def in_turn(contenders: Any, conditions: Conditions, *rest: Any) -> list[Sample]:
        samples, cores = time_together(contenders, conditions, *rest), conditions.cores
        theirs.append(json.loads(peers.output("taskset", "-c", cores[0], *tool))["benchmarks"][0]["real_time"])
        return samples

    with mock.patch("abreast.timing.pairs.time_together", in_turn):
        results = run_target(RunRequest("cpu", Checkout(root), home / "out.json"))
    ours = [sample for row in results.benchmarks if row.head for sample in row.head.metrics["latency"].samples]
    error = statistics.stdev(paired.log_ratios(theirs, ours)) / len(ours) ** 0.5
    what = f"Latency against `iree-benchmark-module`, {network}, {statistics.fmean(ours):.1f} ms"
    apart = sum(ours) / sum(theirs) - 1
    return Figure(what, f"{apart:+.1%} (standard error {error:.1%})", abs(apart) <= 0.02)


def compile_abreast() -> None:
    compileall.compile_dir(Path(abreast.__file__).parent, quiet=1)  # As pip does when it installs a wheel.


def main() -> None:
    compile_abreast()
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        rows = [plan(home), *(agreement(home, network) for network in networks.NETWORKS)]
    print(table(["What", "Measured"], [[row.what, row.text] for row in rows]))
    bars.finish([row.what for row in rows if not row.met])


if __name__ == "__main__":
    main()
