"""One real job, in which each row is a trial of a planted cause."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import tomlkit

from abreast.compare.judge import judge
from abreast.report import causes
from abreast.report.table import Code
from abreast.run import compile_time
from abreast.run.explaining import findings
from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.schema.report import Row
from abreast.schema.settings.config import CONFIG_NAME
from abreast.sides.checkout import Checkout
from benchmarks.causes.plans import MODELS, Plan

_HERE = Path(__file__).parent
_MODEL = """
import transformers
import bugs, planted

def build(bug=None, **args):
    return planted.build(**args, **bugs.BUGS.get(bug, {}))
"""
_SMALLER_ON_IREE = {"resnet-50": "1x3x112x112xf32"}  # As in the benchmark of verdicts.


@dataclass(frozen=True)
class Trial:
    kind: str
    model: str
    planted: str
    named: str | None  # Empty if it named a kind of operation, and None if it named nothing.
    change: float | None
    seconds: float
    line: str

    @property
    def is_right(self) -> bool:
        return self.named == self.planted

    @property
    def blames_another_layer(self) -> bool:
        """A layer that contains the planted one is less exact, and is not wrong."""
        return bool(self.named) and not f"{self.planted}.".startswith(f"{self.named}.")


def run(home: Path, engine: str, plans: Sequence[Plan]) -> list[Trial]:
    """They are all of bugs, or none is."""
    base, head = (_checkout(home / side, engine, plans, side == "head") for side in ("base", "head"))
    is_timed = not plans[0].kind.endswith("bug")
    request = RunRequest(
        "bench", head, home / "results.json", base, "measure" if is_timed else "validate", explain="findings"
    )
    # A job explains only its worst few findings, and would spend longer on confirming compile times than on all else.
    with (
        mock.patch.object(findings, "MOST_OF_A_KIND", len(plans)),
        mock.patch.object(compile_time, "worth_sampling", return_value=[]),
    ):
        rows = judge([run_target(request)]).rows
    wanted = {row.case: row for row in rows if row.metric == "outputs"}
    wanted |= {row.case: row for row in rows if row.metric == "latency"}
    return [_trial(plan, wanted[f"row{position:02}"]) for position, plan in enumerate(plans)]


def _trial(plan: Plan, row: Row) -> Trial:
    found, named = row.explanation, None
    if found and found.divergence:
        named = found.divergence.first.layer
    elif found and found.profile and found.profile.cause:
        named = found.profile.cause.layer
    elif found and found.profile and found.profile.several:
        named = found.profile.several[0].layer
    line = "".join(f"`{word.text}`" if isinstance(word, Code) else word for word in causes.line(row))
    line = " ".join([line, *found.problems]) if found else f"Not explained: {row.verdict}. {row.message or ''}"
    return Trial(plan.kind, plan.model, plan.layer, named, row.change, found.seconds if found else 0, line)


def _checkout(root: Path, engine: str, plans: Sequence[Plan], is_head: bool) -> Checkout:
    """A change to a model's own files or arguments may change its outputs, so a bug goes into the library."""
    shutil.rmtree(root, ignore_errors=True)
    folder = root / "models" / "net"
    folder.mkdir(parents=True)
    shutil.copy(_HERE / "planted.py", root)
    shutil.copy(_HERE / "engine_faults.py", root / "sitecustomize.py")
    cases, bugs = {}, {}
    for position, plan in enumerate(plans):
        name, (repository, inputs) = f"row{position:02}", MODELS[plan.model]
        if engine == "iree" and plan.kind != "real":
            inputs = _SMALLER_ON_IREE.get(plan.model, inputs)
        args = plan.args if is_head else {}
        if plan.kind == "model's bug":
            bugs[name], args = args, {"bug": name}
        cases[name] = {"args": args, "weights": {"folder": f"hf://{repository}/"}, "inputs": [inputs]}
        cases[name] |= plan.keys if is_head else {}
    (root / "bugs.py").write_text(f"BUGS = {bugs}\n")
    (folder / "model.py").write_text(_MODEL)
    (folder / "model.toml").write_text(
        tomlkit.dumps({"torch": "model.py:build", "depends": ["planted.py", "bugs.py"], "cases": cases})
    )
    target = {"engine": engine, "explain-budget": 3600}
    (root / CONFIG_NAME).write_text(tomlkit.dumps({"suites": ["models"], "targets": {"bench": target}}))
    return Checkout(root)
