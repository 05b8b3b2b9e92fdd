"""The table in benchmarks/README.md: what becomes of each shipped model on each engine, and when compiled for two GPUs.

    python benchmarks/suite_table.py DIR

It runs each target of suites/abreast.toml that has no results in DIR yet, and then rewrites the table. It exits
with status 1 if a model is absent, fails with no xfail or passes with one, or if under 80% pass on IREE.
"""

import re
import sys
from pathlib import Path

from abreast.compare.judge import judge
from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.schema.results import Outcome, Results, read_results
from abreast.schema.settings.config import CONFIG_NAME, read_config
from abreast.sides.checkout import Checkout
from abreast.suite import listing

HERE = Path(__file__).resolve().parent / "suites"
PAGE = HERE.parent / "README.md"
COLUMNS = {"iree": "IREE", "onnxruntime": "ONNX Runtime", "torch": "PyTorch", "gfx942": "gfx942", "sm_80": "sm_80"}
PACKAGES = ("iree-base-compiler", "onnxruntime", "torch", "transformers", "diffusers")
LEAST_SHARE = 0.8


def gather(folder: Path) -> list[Results]:
    files = [read_results(file) for file in sorted(folder.glob("*.json"))]
    for name, target in read_config(HERE / CONFIG_NAME).targets.items():
        if all(file.target != name for file in files):
            mode = "validate" if target.device == "cpu" else "compile"
            files.append(run_target(RunRequest(name, Checkout.at(HERE), folder / f"{name}.json", mode=mode)))
    return files


def cell(head: Outcome | None, verdict: str) -> str:
    if head is None or verdict != "passed":
        return f"xfail at {head.stage}" if head and verdict == "xfailed" else f"**{verdict}**"
    parts = [f"{head.checked.largest_error:.0e}" if head.checked.compared else "runs"] if head.checked else []
    count = head.metrics.get("dispatch-count")
    return ", ".join([*parts, *([f"{count.samples[0]:.0f}"] if count else [])])


def main(folder: Path) -> int:
    files, benchmarks = gather(folder), listing.benchmarks(HERE, [], [], [])
    heads = {result.id: result.head for file in files for result in file.benchmarks}
    verdicts = {row.benchmark: row.verdict for file in files for row in judge([file]).rows if row.metric == "outputs"}
    rows: dict[str, dict[str, str]] = {}
    for one in benchmarks:
        name = f"{one.model}/{one.case}".removesuffix("/default")
        rows.setdefault(name, {})[one.target] = cell(heads.get(one.id), verdicts.get(one.id, "missing"))
    on_iree = [verdicts.get(one.id) == "passed" for one in benchmarks if one.target == "iree"]
    versions = ", ".join(f"{name} {files[0].head.packages[name]}" for name in PACKAGES)
    lines = [f"{sum(on_iree)} of {len(on_iree)} pass through IREE on the CPU. {files[0].machine.cpu}; {versions}.", ""]
    lines += [f"| Model | {' | '.join(COLUMNS.values())} |", "|---|" + "--:|" * len(COLUMNS)]
    lines += [f"| {name} | {' | '.join(row.get(target, '–') for target in COLUMNS)} |" for name, row in rows.items()]
    table = "\n".join(lines)
    print(table)
    PAGE.write_text(re.sub(r"(?s)(?<=<!-- table -->\n).*(?=<!-- end -->)", lambda _: f"{table}\n", PAGE.read_text()))
    settled = all(verdicts.get(one.id) in ("passed", "xfailed") for one in benchmarks)
    return 0 if settled and sum(on_iree) >= LEAST_SHARE * len(on_iree) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()) if len(sys.argv) == 2 else __doc__)
