"""What abreast itself costs, and whether its latencies agree with IREE's own tool."""

import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from abreast.schema.results import read_results
from benchmarks.verdicts import networks, peers
from benchmarks.verdicts.tables import table

CONFIG = 'suites = ["{suite}"]\n[targets.cpu]\nengine = "iree"\n'
TURNS = 12


def seconds(*args: object, cwd: Path) -> float:
    began = time.monotonic()
    peers.output(sys.executable, "-m", "abreast", *args, cwd=cwd, ABREAST_CACHE=str(cwd.parent / "cache"))
    return time.monotonic() - began


def folder(path: Path, suite: str) -> Path:
    path.mkdir()
    (path / "abreast.toml").write_text(CONFIG.format(suite=suite))
    return path


def plan(home: Path) -> list[str]:
    root = folder(home / "plan", "abreast:smoke")
    took = statistics.median(seconds("plan", "--label", "benchmarks:cpu", cwd=root) for _ in range(9))
    return ["`abreast plan`, whole process", f"{took:.2f} s"]


def warm_run(home: Path) -> list[str]:
    base, head = (folder(home / side, "abreast:smoke") for side in ("base", "head"))
    run = ["run", "--target", "cpu", "--base", base, "--out", home / "out.json"]
    cold = seconds(*run, cwd=head)
    warm = statistics.median(seconds(*run, cwd=head) for _ in range(3))
    return [
        "`abreast:smoke` on IREE, cold and then warm",
        f"{cold:.1f} s, {warm:.2f} s: {cold / warm:.1f} times faster",
    ]


def agreement(home: Path, network: str) -> list[str]:
    """The two tools take many short turns on one core, since this host's speed drifts by more than the bar."""
    root, module = folder(home / network, "models"), peers.program(home, "iree", network, "unchanged")
    shape = "x".join([*map(str, networks.shape(network, "iree")), "f32"])
    (root / "models/net").mkdir(parents=True)
    source = module.with_suffix(".mlir").rename(root / "models/net/model.mlir")
    source.with_name("model.toml").write_text(f'mlir = "model.mlir"\ninputs = ["{shape}"]\n')
    tool = ["taskset", "-c", max(os.sched_getaffinity(0)), "iree-benchmark-module", f"--module={module}"]
    tool += ["--device=local-sync", f"--function={network}", f"--input={shape}=0.5", "--benchmark_format=json"]
    ratios = []
    for _ in range(TURNS):
        seconds("run", "--target", "cpu", "--out", home / "out.json", cwd=root)
        head = read_results(home / "out.json").benchmarks[0].head
        assert head is not None
        ours = statistics.fmean(head.metrics["latency"].samples)
        ratios.append(ours / json.loads(peers.output(*tool))["benchmarks"][0]["real_time"] - 1)
    error = statistics.stdev(ratios) / TURNS**0.5
    figure = f"{statistics.fmean(ratios):+.1%} (standard error {error:.1%})"
    return [f"Latency against `iree-benchmark-module`, {network}, {ours:.1f} ms", figure]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        rows = [plan(home), warm_run(home), *(agreement(home, network) for network in networks.NETWORKS)]
    print(table(["What", "Measured"], rows))


if __name__ == "__main__":
    main()
