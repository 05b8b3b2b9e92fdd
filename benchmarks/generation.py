"""Language models, on pretrained weights: abreast beside a bare loop, and two faults of a cache.

python -m benchmarks.generation [MODEL_ID]
"""

import os
import tempfile
import time
from pathlib import Path
from statistics import median

import click
import torch
import transformers

from abreast.compare.judge import judge
from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.schema.report import FIRST_TOKEN, OUTPUTS, PER_TOKEN, Row
from abreast.sides.checkout import Checkout
from benchmarks.verdicts import bars
from benchmarks.verdicts.tables import table

_PROMPT, _NEW = 32, 16
_ROUNDS, _LOOPS = 2, 6
_CODE = """
import transformers

def build(pretrained, offset=0, use_cache=True):
    model = transformers.AutoModelForCausalLM.from_pretrained(pretrained, dtype="float32", use_cache=use_cache)
    length = transformers.DynamicCache.get_seq_length
    if offset:
        transformers.DynamicCache.get_seq_length = lambda *a, **k: length(*a, **k) and length(*a, **k) + offset
    return model
"""


def side(folder: Path, source: str) -> Checkout:
    (folder / "models/m").mkdir(parents=True)
    (folder / "abreast.toml").write_text('suites = ["models"]\n[targets.cpu]\nengine = "torch"\nbudget = 10\n')
    keys = f'task = "generate"\nprompt-length = {_PROMPT}\nnew-tokens = {_NEW}\n'
    (folder / "models/m/model.toml").write_text(keys + source)
    (folder / "models/m/model.py").write_text(_CODE)
    return Checkout.at(folder)


def rows_of(head: Checkout, base: Checkout | None = None) -> dict[str, Row]:
    results = run_target(RunRequest("cpu", head, head.path / "results.json", base))
    return {row.metric: row for row in judge([results]).rows}


def bare_loop(model: torch.nn.Module) -> float:
    """The milliseconds for each token after the first."""
    with torch.no_grad():
        result = model(torch.randint(1000, (1, _PROMPT)), use_cache=True)
        began = time.perf_counter()
        for _ in range(_NEW - 1):
            result = model(result.logits[:, -1:].argmax(-1), past_key_values=result[1], use_cache=True)
        return (time.perf_counter() - began) * 1000 / (_NEW - 1)


def bare_loops(model: torch.nn.Module) -> list[float]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    times = [bare_loop(model) for _ in range(_LOOPS + 1)][1:]
    os.sched_setaffinity(0, cores)
    return times


@click.command()
@click.argument("name", default="distilbert/distilgpt2")
def main(name: str) -> None:
    torch.set_num_threads(1)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    for weight in model.parameters():  # As abreast does. Where the file's mapping leaves them, a call is far slower.
        weight.data = weight.data.clone()
    plain, ours = f'huggingface = "{name}"\n', []
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        base, bare = side(home / "base", plain), bare_loops(model)
        for _ in range(_ROUNDS):
            ours.append(rows_of(base)[PER_TOKEN].head or 0)
            bare += bare_loops(model)
        recomputing = rows_of(side(home / "recomputing", plain + "args = { use_cache = false }"), base)
        own_code = f'torch = "model.py:build"\nweights = {{ pretrained = "hf://{name}/" }}\nargs = {{ offset = 1 }}'
        shifted = rows_of(side(home / "shifted", own_code))[OUTPUTS]
    excess, first, each = median(ours) / median(bare) - 1, recomputing[FIRST_TOKEN], recomputing[PER_TOKEN]
    lines = [
        ["Time per token", f"{median(ours):.1f} ms, and {median(bare):.1f} ms in a bare loop ({excess:+.1%})"],
        *([f"With no cache: {row.metric}", f"{row.verdict}, {row.change:+.1%}"] for row in (first, each)),
        ["A position off by one", f"{shifted.verdict} at {shifted.stage}: {shifted.message}"],
    ]
    print(table([name, "Found"], lines))
    checks = {
        "within 10% of a bare loop": abs(excess) <= 0.1,
        "only time-per-token regresses": each.verdict == "regressed" and not first.is_worse,
        "a wrong position fails": (shifted.verdict, shifted.stage) == ("failed", "check"),
    }
    bars.finish([bar for bar, is_met in checks.items() if not is_met])


if __name__ == "__main__":
    main()
