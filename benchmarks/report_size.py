"""Time and memory of `abreast report`, as a whole process, on 1,000 and on 10,000 rows.

    python benchmarks/report_size.py

It exits with status 1 if 10,000 rows take 10 s or 500 MB, or over twelve times what 1,000 take.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PAIRS, BATCHES = 12, 8
SECONDS, MEGABYTES, GROWTH = 10, 500, 12


def outcome(draw: random.Random, latency: float, every_metric: bool) -> dict[str, object]:
    samples = [latency * draw.lognormvariate(0, 0.005) for _ in range(PAIRS)]
    batches = [
        {
            "calls": [4] * BATCHES,
            "wall": [int(4e6 * sample * draw.uniform(0.99, 1.01)) for _ in range(BATCHES)],
            "queued": [draw.randrange(9000) for _ in range(BATCHES)],
        }
        for sample in samples
    ]
    metrics: dict[str, object] = {"latency": {"unit": "ms", "kind": "paired", "samples": samples, "batches": batches}}
    if every_metric:
        rates = [1000 / sample for sample in samples]
        metrics |= {
            "throughput": {"unit": "samples/s", "kind": "paired", "samples": rates, "follows": "latency"},
            "peak-memory": {"unit": "B", "kind": "paired", "samples": [draw.gauss(1e8, 1e5) for _ in samples]},
            "compile-time": {"unit": "s", "kind": "paired", "samples": [draw.uniform(2, 3)]},
            "dispatch-count": {"unit": "", "kind": "exact", "samples": [83]},
            "binary-size": {"unit": "B", "kind": "exact", "samples": [412_000]},
            "transient-memory": {"unit": "B", "kind": "exact", "samples": [1 << 20]},
        }
    return {"status": "passed", "checked": {"against": "reference", "compared": 1}, "metrics": metrics}


def write(path: Path, count: int, every_metric: bool) -> None:
    """One results file in which every tenth benchmark is 10% slower. It is streamed, since a child's peak memory
    starts from its parent's."""
    draw = random.Random(0)
    with path.open("w") as file:
        file.write('{"format": 1, "tool": "abreast", "target": "cpu", "base": {}, "benchmarks": [')
        for index in range(count):
            benchmark = {
                "id": f"model-{index}/default/cpu",
                "model": f"model-{index}",
                "target": "cpu",
                "base": outcome(draw, 10, every_metric),
                "head": outcome(draw, 10 if index % 10 else 11, every_metric),
            }
            file.write("," * bool(index) + json.dumps(benchmark, separators=(",", ":")))
        file.write("]}")


def cost(path: Path, format: str) -> tuple[float, float]:
    """Seconds of wall time, and megabytes at the peak."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "abreast", "report", str(path), "--format", format]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def main() -> int:
    met = True
    print("| Rows | Format | 1,000 rows | 10,000 rows | Growth in time |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.json"), Path(folder, "large.json")
        for title, rows_each in (("8 for each benchmark", 8), ("Counting latencies only", 1)):
            write(small, 1000 // rows_each, rows_each > 1)
            write(large, 10_000 // rows_each, rows_each > 1)
            for format in ("comment", "full", "html", "json"):
                (few_seconds, few_megabytes), (seconds, megabytes) = cost(small, format), cost(large, format)
                growth = seconds / few_seconds
                met &= seconds < SECONDS and megabytes < MEGABYTES and max(growth, megabytes / few_megabytes) <= GROWTH
                print(
                    f"| {title} | `{format}` | {few_seconds:.1f} s, {few_megabytes:.0f} MB"
                    f" | {seconds:.1f} s, {megabytes:.0f} MB | {growth:.1f}× |",
                    flush=True,
                )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
