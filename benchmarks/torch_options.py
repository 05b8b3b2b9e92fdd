"""What each option of a PyTorch target does to two models: the table in benchmarks/README.md.

Each option is head, timed in alternation with a base that has none.

python -m benchmarks.torch_options [MODEL...]
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from abreast import shipped
from abreast.compare.stats import paired
from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.schema.results import BenchmarkResult
from abreast.sides.checkout import Checkout

MODELS = {
    "convnet": ("smoke", 'torch = "model.py:build"\ninputs = ["1x3x32x32xf32"]'),
    "graphsage": ("torch", 'torch = "model.py:GraphSage"\ninputs = ["1x1024x128xf32", "2x8192xi64=0..1024"]'),
}
OPTIONS = [
    "",
    'mode = "training"',
    'precision = "bf16"',
    'precision = "fp16"',
    'precision = "int8"',
    "channels-last = true",
    'compiler = "trace"',
    'compiler = "inductor"',
    "batch-size = 4",
    "threads = 2",
    'threads = 2, openmp = "intel"',
    "instances = 2",
    'allocator = "jemalloc"',
    'allocator = "tcmalloc"',
]
CONFIG = 'suites = ["."]\n[targets.cpu]\nengine = "torch"\nbudget = 1\ncheck = "reference"\n'


def checkout(root: Path, options: list[str]) -> Checkout:
    """Each option is a case, so that a benchmark has the same id on both sides."""
    cases = "".join(f"{number} = {{ {option} }}\n" for number, option in enumerate(options))
    for name, (suite, toml) in MODELS.items():
        shutil.copytree(shipped.folder("suites") / suite / name, root / name)
        (root / name / "model.toml").write_text(f"{toml}\n[cases]\n{cases}")
    (root / "abreast.toml").write_text(CONFIG)
    return Checkout(root)


def cells(result: BenchmarkResult) -> list[str]:
    assert result.head and result.base
    if result.head.status != "passed":
        return [result.head.status, "", ""]
    base, head = result.base.metrics, result.head.metrics
    found = paired.estimate(base["throughput"].samples, head["throughput"].samples, paired.REPORT_ALPHA)
    assert found.interval
    compiling = f", after {head['compile-time'].samples[0]:.0f} s to compile" if "compile-time" in head else ""
    return [
        f"{statistics.median(head['latency'].samples):.3g}{compiling}",
        f"{1 + found.change:.2f}× ({1 + found.interval[0]:.2f} to {1 + found.interval[1]:.2f})",
        f"{statistics.median(head['peak-memory'].samples) / 2**20:.0f}",
    ]


def main(models: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        head, base = checkout(home / "head", OPTIONS), checkout(home / "base", [""] * len(OPTIONS))
        results = run_target(RunRequest("cpu", head, home / "results.json", base, models=models))
    found = {(one.model, int(one.case)): one for one in results.benchmarks}
    print(f"{results.machine.hardware}, PyTorch {results.head.packages['torch']}\n")
    print("| Option |", " | ".join(f"{model}: ms | Throughput | MiB" for model in models), "|")
    print("|---|" + "--:|" * 3 * len(models))
    for number, option in enumerate(OPTIONS):
        row = [cell for model in models for cell in cells(found[model, number])]
        print("|", f"`{option}`" if option else "none", "|", " | ".join(row), "|")


if __name__ == "__main__":
    main(sys.argv[1:] or list(MODELS))
