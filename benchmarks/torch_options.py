"""What each option of a PyTorch target does to two models: the table in docs/pytorch.md.

python -m benchmarks.torch_options
"""

import statistics
import tempfile
from pathlib import Path

from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.schema.results import Outcome
from abreast.sides.checkout import Checkout

MODELS = ["convnet", "graphsage"]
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
    "",
]
CONFIG = """
suites = ["abreast:smoke", "abreast:torch"]
[targets.cpu]
engine = "torch"
budget = 1
[targets.cpu.variants]
"""


def cells(outcome: Outcome, plain: Outcome) -> list[str]:
    if outcome.status != "passed":
        return [outcome.status, "", ""]

    def median(of: Outcome, metric: str) -> float:
        return statistics.median(of.metrics[metric].samples)

    compiling = f" (compiles in {median(outcome, 'compile-time'):.1f} s)" if "compile-time" in outcome.metrics else ""
    return [
        f"{median(outcome, 'latency'):.3g}{compiling}",
        f"{median(outcome, 'throughput') / median(plain, 'throughput'):.2f}×",
        f"{median(outcome, 'peak-memory') / 2**20:.0f}",
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        variants = "".join(f"{number} = {{ {option} }}\n" for number, option in enumerate(OPTIONS))
        (root / "abreast.toml").write_text(CONFIG + variants)
        results = run_target(RunRequest("cpu", Checkout(root), root / "results.json", models=MODELS))
    found = {(one.model, int(one.variant["variant"])): one.head for one in results.benchmarks if one.head}
    print(f"{results.machine.hardware}, PyTorch {results.head.packages['torch']}\n")
    print("| Option |", " | ".join(f"{model}: ms | throughput | MiB" for model in MODELS), "|")
    print("|---|" + "--:|" * 3 * len(MODELS))
    for number, option in enumerate(OPTIONS):
        row = [cell for model in MODELS for cell in cells(found[model, number], found[model, 0])]
        print("|", f"`{option}`" if option else "none, again" if number else "none", "|", " | ".join(row), "|")


if __name__ == "__main__":
    main()
