"""python -m benchmarks.mutations [--quick] [--target NAME]… [--compiler BACKEND]"""

import copy
import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import torch
from huggingface_hub import snapshot_download

from abreast.compare.judge import judge
from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.schema.report import Row
from abreast.sides.checkout import Checkout
from benchmarks.mutations import library
from benchmarks.mutations.library import CHANGES, Change
from benchmarks.verdicts import bars
from benchmarks.verdicts.tables import table

_SOURCES = {
    "minilm": ("sentence-transformers/all-MiniLM-L6-v2", ["1x16xi64=1000..20000", "1x16xi64", "4x384xf32"]),
    "resnet-50": ("microsoft/resnet-50", ["1x3x96x96xf32"]),
    "distilgpt2": ("distilbert/distilgpt2", ["1x16xi64=0..50000"]),
}
_TARGETS = {
    "eager": 'engine = "torch"',
    "bf16": 'engine = "torch"\nprecision = "bf16"',
    "compiled": 'engine = "torch"\ncompiler = "{compiler}"',
    "onnxruntime": 'engine = "onnxruntime"',
    "iree": 'engine = "iree"',
}
_EXPORTS = ("onnxruntime", "iree")
_RTOL = 1e-4  # abreast's default for fp32.


def applies(change: Change, target: str) -> bool:
    """An exported graph does not train, and holds none of Python's state, so such a bug is not in it."""
    return target not in _EXPORTS or change.kind in ("value", "refactor")


def write_side(root: Path, names: Sequence[str], target: str, compiler: str, planted: bool) -> Checkout:
    code = Path(library.__file__).read_text()
    root.mkdir(parents=True)
    (root / "library.py").write_text(code.replace("\nPLANTED = False", f"\nPLANTED = {planted}"))
    (root / "abreast.toml").write_text(
        f'suites = ["models"]\n[targets.t]\n{_TARGETS[target].format(compiler=compiler)}'
    )
    for name in names:
        change, folder = CHANGES[name], root / "models" / name
        repository, inputs = _SOURCES[change.model]
        folder.mkdir(parents=True)
        (folder / "model.py").write_text("import transformers\nfrom library import build\n")
        lines = ['torch = "model.py:build"', f'args.change = "{name}"', f'weights.folder = "hf://{repository}/"']
        lines.append(f"inputs = {json.dumps(inputs)}")
        if change.kind == "training":
            lines.append('mode = "training"')
        (folder / "model.toml").write_text("\n".join(lines))
    return Checkout.at(root)


def by_abreast(names: Sequence[str], target: str, compiler: str) -> dict[str, Row]:
    """Only validating, with default settings."""
    with tempfile.TemporaryDirectory() as home:
        base = write_side(Path(home, "base"), names, target, compiler, planted=False)
        head = write_side(Path(home, "head"), names, target, compiler, planted=True)
        results = run_target(RunRequest("t", head, Path(home, "results.json"), base, mode="validate"))
    return {row.model: row for row in judge([results]).rows if row.metric == "outputs"}


def on_one_call(name: str) -> tuple[bool, bool]:
    """Whether assert_close tells head's first eager call from base's, and whether that moves beyond the tolerance."""
    change = CHANGES[name]
    folder = snapshot_download(_SOURCES[change.model][0], allow_patterns=["config.json", "model.safetensors"])
    torch.manual_seed(0)
    inputs = {
        "minilm": [torch.randint(1000, 20000, (1, 16)), torch.randint(2, (1, 16)), torch.randn(4, 384)],
        "resnet-50": [torch.randn(1, 3, 96, 96)],
        "distilgpt2": [torch.randint(50000, (1, 16))],
    }[change.model]
    outputs, effects = [], []
    for planted in (True, False):
        torch.manual_seed(0)
        net, given = library.build(name, folder, planted).train(change.kind == "training"), copy.deepcopy(inputs)
        with torch.no_grad():
            output = net(*given)
        outputs.append(output)
        effects.append([*(output.values() if isinstance(output, dict) else [output]), *given, *net.buffers()])
    is_beyond = change.kind != "value" or any(map(_is_beyond, *effects))
    try:
        torch.testing.assert_close(*outputs)
    except AssertionError:
        return True, is_beyond
    return False, is_beyond


def _is_beyond(got: Any, right: Any) -> bool:
    size = right.double().abs().flatten()
    return bool(((got - right).abs().flatten() > _RTOL * (size + size.quantile(0.9))).any())


def is_caught(row: Row) -> bool:
    """A failure for any other reason than the outputs, or one that base shares, is no catch."""
    return (
        row.verdict == "failed" and row.stage == "check" and row.causes == ["failure"] and "Against" in str(row.message)
    )


@click.command()
@click.option("--quick", is_flag=True, help="Only eager PyTorch.")
@click.option("--target", "targets", multiple=True, type=click.Choice(list(_TARGETS)))
@click.option("--change", "only", multiple=True, type=click.Choice(list(CHANGES)))
@click.option("--compiler", default="inductor", show_default=True, help="The backend of torch.compile.")
def main(quick: bool, targets: Sequence[str], only: Sequence[str], compiler: str) -> None:
    peer = {name: on_one_call(name) for name in only or CHANGES}
    refactors = [name for name in peer if CHANGES[name].kind == "refactor"]
    bugs = [name for name, (_, is_beyond) in peer.items() if is_beyond and name not in refactors]
    outcomes = {"`assert_close` on one eager call": {name: fails for name, (fails, _) in peer.items()}}
    missed = []
    for target in targets or (["eager"] if quick else _TARGETS):
        rows = by_abreast([name for name in peer if applies(CHANGES[name], target)], target, compiler)
        fails = {name: row.verdict != "passed" if name in refactors else is_caught(row) for name, row in rows.items()}
        outcomes[f"abreast, {target}"] = fails
        for name, row in rows.items():
            print(f"{target} {name}: {row.verdict}. {row.message or ''}", file=sys.stderr)
            if fails[name] if name in refactors else name in bugs and not fails[name]:
                missed.append(f"{name} on {target}")
    lines = []
    for tool, fails in outcomes.items():
        tried = [name for name in bugs if name in fails]
        passed, refused = [name for name in tried if not fails[name]], [name for name in refactors if fails[name]]
        counts = [f"{len(tried) - len(passed)} of {len(tried)}", f"{len(refused)} of {len(refactors)}"]
        lines.append([tool, *counts, ", ".join(passed + refused) or "–"])
    print(table(["Check", "Bugs that fail", "Refactors that fail", "Wrong on"], lines))
    print(f"\nWithin the tolerance, and not counted: {', '.join(sorted(peer.keys() - {*bugs, *refactors})) or 'none'}.")
    bars.finish(missed)


main()
