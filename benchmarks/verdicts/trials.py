"""One real run of abreast, in which each row is a trial of a planted change."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tomlkit

from abreast.compare.judge import judge
from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.schema.results import Results
from abreast.sides.checkout import Checkout
from benchmarks.verdicts import networks

REPORT_ROWS = 100

MORE_BLOCKS = {"unchanged": 0, "+1%": 1, "+3%": 3, "+10%": 10}
FAULTS = {"+10%, every 5th call": "every:5", "+10%, every 15th call": "every:15", "+10%, a wait": "wait:1"}

_RUNTIMES = {"iree": ["iree-base-runtime", "iree-base-compiler"], "onnxruntime": ["onnxruntime"], "torch": ["torch"]}


@dataclass(frozen=True)
class Trial:
    planted: str
    network: str
    verdict: str
    change: float | None
    seconds: float
    base: Sequence[float] = ()
    head: Sequence[float] = ()


def run(home: Path, engine: str, counts: Mapping[str, int], options: Mapping[str, Any]) -> list[Trial]:
    """`counts` says how many rows each change gets. Every row is judged as one of a hundred."""
    changes = [(change, networks.NETWORKS[at % 2]) for change, count in counts.items() for at in range(count)]
    rows = {f"row{at:04}": row for at, row in enumerate(changes)}
    base, head = (checkout(home / side, engine, rows, options, side == "head") for side in ("base", "head"))
    out = home / "results.json"
    share = len(rows) / REPORT_ROWS
    results = run_target(RunRequest("bench", head, out, base, time_identical=True, share=share))
    return [trial_of(results, at, *rows[one.case]) for at, one in enumerate(results.benchmarks)]


def trial_of(results: Results, at: int, planted: str, network: str) -> Trial:
    one = results.benchmarks[at]
    if not (one.base and one.head and one.base.status == one.head.status == "passed"):
        raise RuntimeError(f"{one.id} did not run: {one}")
    row = next(row for row in judge([results.model_copy(update={"benchmarks": [one]})]).rows if row.metric == "latency")
    seconds = float(one.head.facts["measured for"].split()[0])
    base, head = one.base.metrics["latency"].samples, one.head.metrics["latency"].samples
    return Trial(planted, network, row.verdict, row.change, seconds, base, head)


def checkout(
    root: Path, engine: str, rows: Mapping[str, tuple[str, str]], options: Mapping[str, Any], planted: bool
) -> Checkout:
    shutil.rmtree(root, ignore_errors=True)
    folder = root / "models" / "net"
    folder.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("runtime_fault.py"), root / "sitecustomize.py")
    cases = {}
    for name, (change, network) in rows.items():
        blocks = networks.BLOCKS + MORE_BLOCKS.get(change, 0) * planted
        file = folder / f"{network}{blocks}.{'py' if engine == 'torch' else 'onnx'}"
        if not file.exists() and engine == "torch":
            networks.write_torch(file, network, blocks)
        elif not file.exists():
            networks.write_onnx(file, network, engine, blocks)
        case: dict[str, Any] = {"torch": f"{file.name}:build"} if engine == "torch" else {"onnx": file.name}
        case["inputs"] = ["x".join([*map(str, networks.shape(network, engine)), "f32"])]
        if change in FAULTS:
            case["env"] = {"FAULT": f"{engine}:{FAULTS[change] if planted else 'none:1'}"}
        cases[name] = case
    (folder / "model.toml").write_text(tomlkit.dumps({"check": "runs", "cases": cases}))
    # Each side gets its own copy of the runtime, as it would of one that it had built.
    packages = " ".join(f"{name}=={version(name).partition('+')[0]}" for name in ["numpy", *_RUNTIMES[engine]])
    target = {"engine": engine, "setup": f"pip install -q {packages}", **options}
    # Compile time is not what is tried here.
    target["min-effect"] = {"compile-time": 1.0, **target.get("min-effect", {})}
    (root / "abreast.toml").write_text(tomlkit.dumps({"suites": ["models"], "targets": {"bench": target}}))
    return Checkout(root)
