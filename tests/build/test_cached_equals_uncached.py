"""After any edit, a step's product from a warm cache is the one that doing the step again would give."""

import os
import shutil
import sqlite3
from contextlib import ExitStack, closing
from dataclasses import replace
from random import Random

import pytest

from abreast.api import StageFailed
from abreast.build.builder import StepBuilder
from abreast.run import driver
from abreast.run.preparation import lone_side
from abreast.schema.settings.config import read_config
from abreast.suite import listing
from abreast.worker import tensors
from tests.support import write

pytestmark = [pytest.mark.engines, pytest.mark.slow]

MODEL = """
import glob, os, sqlite3, subprocess, torch

def stored():
    if not os.path.exists("data/table.db"):
        return -1
    return sqlite3.connect("data/table.db").execute("select value from numbers").fetchone()[0]

def imported():
    try:
        from lib.fast import VALUE
    except ImportError:
        return -1
    return VALUE

def printed(file):
    return int(subprocess.run(["cat", file], capture_output=True).stdout or -1)

def build():
    seen = [
        imported(),
        os.path.exists("switch"),
        os.path.isdir("empty"),
        os.access("tool", os.X_OK),
        len(glob.glob("layers/*.txt")),
        stored(),
        printed("data/child.txt"),
        printed("linked/value.txt"),
        printed(os.path.join(os.path.dirname(__file__), "beside.txt")),
        int(os.environ.get("AMBIENT", -1)),
        int(os.environ.get("GIVEN", -1)),
    ]
    return torch.nn.Identity(), [torch.tensor(seen, dtype=torch.int64)]
"""
MLIR = """
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = arith.addf %x, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
"""
SPEC = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%all: !transform.any_op {transform.readonly}) {
    transform.annotate %all "test.edit_NUMBER" : !transform.any_op
    transform.yield
  }
}
"""
SPEC_FLAG = "--iree-preprocessing-transform-spec-filename="
PLACES = ["import", "exists", "folder", "mode", "listing", "sqlite", "child", "link", "beside", "ambient", "given"]
FLAG_PLACES = ["pre.mlir", "models/m/pre.mlir", "specs/pre.mlir", "flags.txt", "models/m/flags.txt", "more.txt"]


def edits(places, values, seed):
    """Each place gets each value, and then again, in a seeded order. The value None deletes."""
    found = [(place, value) for place in places for value in values] * 2
    Random(seed).shuffle(found)
    return found


def edit_code(root, place, value, state):
    text = None if value is None else str(value)
    files = {
        "import": {"lib/fast.py": text and f"VALUE = {text}"},
        "exists": {"switch": text},
        "listing": {"layers/1.txt": text, "layers/2.txt": "" if value == 2 else None},
        "child": {"data/child.txt": text},
        "link": {"../outside/value.txt": text},
        "beside": {"models/m/beside.txt": text},
    }.get(place, {})
    for name, content in files.items():
        (root / name).unlink(missing_ok=True)
        if content is not None:
            write(root, {name: content})
    if place == "folder":
        shutil.rmtree(root / "empty", ignore_errors=True)
        if value:
            (root / "empty").mkdir()
    elif place == "mode":
        (root / "tool").chmod(0o755 if value else 0o644)
    elif place == "sqlite":
        (root / "data/table.db").unlink(missing_ok=True)
        if value:
            with closing(sqlite3.connect(root / "data/table.db")) as table, table:
                table.execute(f"create table numbers as select {value} as value")
    state[place] = value


@pytest.fixture
def sides(tmp_path, monkeypatch):
    """A side as a new job would have it. Its fork servers are kept, since starting them takes seconds."""
    monkeypatch.setenv("ABREAST_CACHE_SCOPE", tmp_path.name.replace("_", "-").strip("-"))
    made = {}
    with ExitStack() as stack:

        def side_for(benchmark, ambient=None):
            if ambient not in made:
                monkeypatch.setattr(os, "environ", os.environ | ({"AMBIENT": str(ambient)} if ambient else {}))
                config = read_config(benchmark.root / "abreast.toml")
                made[ambient] = stack.enter_context(lone_side(benchmark.root, config, benchmark.engine))
                os.environ.pop("AMBIENT", None)
            made[ambient].memory.clear()
            return made[ambient]

        yield side_for


def only_benchmark(root, settings=()):
    (benchmark,) = listing.benchmarks(root, ["t"], [], settings)
    return benchmark


@pytest.mark.parametrize("depends", [None, '["lib", "data/**", "layers", "linked"]'])
def test_what_a_models_code_reads_is_never_stale(tmp_path, sides, depends):
    root = write(
        tmp_path / "repo",
        {
            "abreast.toml": 'suites = ["models"]\n[targets.t]\nengine = "torch"\n',
            "models/m/model.toml": 'torch = "model.py:build"\n' + (f"depends = {depends}" if depends else ""),
            "models/m/model.py": MODEL,
            **dict.fromkeys(["lib/__init__.py", "tool", "data/keep", "layers/keep", "../outside/keep"], ""),
        },
    )
    (root / "linked").symlink_to("../outside")
    state, keys, asked = {}, set(), []
    for place, value in edits(PLACES, [None, 1, 2], seed=str(depends)):
        edit_code(root, place, value, state)
        benchmark = only_benchmark(root, ["env.GIVEN=1"] if state.get("given") else [])
        trial = driver.advance(driver.begin(benchmark, sides(benchmark, state.get("ambient") and 1)), "fetch")
        builder = trial.builder(trial.model.program)
        step = benchmark.source.example_inputs(benchmark, trial.model.program)
        cached = builder.perform(step)
        # With no `depends`, the truth is what the model gives when nothing is hidden from it.
        uncached = builder.perform_afresh(step if depends else replace(step, cacheable=False))
        assert values_in(cached) == values_in(uncached), f"after {place} became {value}"
        keys.add(cached.key)
        asked.append(tuple(values_in(cached)))

    assert None not in keys
    assert len(keys) < len(asked), "the cache was never used"
    varied = [place for place, seen in zip(PLACES, zip(*asked, strict=True), strict=True) if len(set(seen)) > 1]
    assert set(PLACES) - set(varied) == ({"exists", "folder", "mode"} if depends else set())


def values_in(product):
    return tensors.load(product.files[tensors.FILE].path)[0].array().tolist()


def edit_flags(root, place, value):
    (root / place).unlink(missing_ok=True)
    if value and place.endswith(".mlir"):
        write(root, {place: SPEC.replace("NUMBER", str(value)) if value < 3 else "This is not MLIR."})
    elif value:
        contents = {1: f"{SPEC_FLAG}pre.mlir", 2: f"{SPEC_FLAG}specs/pre.mlir", 3: "@more.txt"}
        write(root, {place: contents[min(value, 2) if place == "more.txt" else value]})


def test_what_a_compile_flag_names_is_never_stale(tmp_path, sides):
    root = write(
        tmp_path / "repo",
        {
            "abreast.toml": 'suites = ["models"]\n[targets.t]\nengine = "iree"\n',
            "models/m/model.toml": 'mlir = "m.mlir"\ncompile-flags = ["--compile-to=preprocessing"]',
            "models/m/m.mlir": MLIR,
        },
    )
    found = []

    def outcome(perform, step):
        try:
            return perform(step).files["module-0.vmfb"].path.read_text()
        except StageFailed:
            return "failed"

    for place, value in edits(FLAG_PLACES, [None, 1, 2, 3], seed=0):
        edit_flags(root, place, value)
        flag = "@flags.txt" if place.endswith(".txt") else SPEC_FLAG + place.removeprefix("models/m/")
        benchmark = only_benchmark(root, [f"compile-flags={flag}"])
        trial = driver.advance(driver.begin(benchmark, sides(benchmark)), "import", to_run=False)
        builder = StepBuilder(benchmark, trial.side)
        step = benchmark.engine.compile(benchmark, trial.imported.program)
        assert step.cacheable
        found.append(outcome(builder.perform, step))
        assert found[-1] == outcome(builder.perform_afresh, step), f"after {place} became {value}"

    seen = {word for word in ("edit_1", "edit_2", "failed") if any(word in text for text in found)}
    assert seen == {"edit_1", "edit_2", "failed"}
