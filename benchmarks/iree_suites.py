"""IREE's own tests, from real checkouts: whether all load, and `onnx_ops` beside IREE's own pytest.

python -m benchmarks.iree_suites IREE_TEST_SUITES IREE [--sample N]

IREE's pytest needs the package pyjson5. Neither checkout is changed.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import click
import psutil
import tomlkit

from abreast.engines.iree.suites import configs, tool_flags
from abreast.schema.results import read_results
from abreast.suite import listing
from benchmarks.verdicts import bars
from benchmarks.verdicts.tables import table

_CONFIGS = Path("tests/external/iree-test-suites")
_CPU_CONFIG = "onnx_ops/onnx_ops_cpu_llvm_sync_O2.json"
_TESTS = Path("onnx/node/generated")
_SECONDS_FOR_A_TEST = 30  # As in IREE's CI.
_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


def loaded(suites: Path, iree_configs: Path, home: Path) -> Counter[str]:
    """How many tests of each kind some target has, with a target for each of IREE's configs and machines."""
    targets: dict[str, dict[str, Any]] = {"cpu": {}, "mi300": {"device": "rocm", "chip": "gfx942", "sku": "mi300"}}
    for kind in ("onnx_ops", "torch_ops", "onnx_models"):
        for file in sorted((iree_configs / kind).glob("*.json")):
            device = tool_flags.device_of(configs.read_config(file).iree_compile_flags)
            targets[file.stem] = {"device": device, "iree-config": str(file), "models": [f"tag:{kind}"]}
    folders = [suites / "onnx_ops", suites / "torch_ops", iree_configs]
    _write_config(home, folders, targets)
    tests = {benchmark.model: benchmark.options.tags[0] for benchmark in listing.benchmarks(home, [], [], [])}
    return Counter([*tests.values(), *["targets"] * len(targets)])


def _write_config(home: Path, suites: list[Path], targets: dict[str, dict[str, Any]]) -> None:
    with_engine = {name: {"engine": "iree", **keys} for name, keys in targets.items()}
    (home / "abreast.toml").write_text(tomlkit.dumps({"suites": list(map(str, suites)), "targets": with_engine}))


def _cpu_seconds(command: list[str], home: Path) -> float:
    """Of the whole machine, so that every process counts."""
    variables = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "ABREAST_CACHE": str(home / "cache")}
    before = psutil.cpu_times()
    done = subprocess.run(command, cwd=home, env=os.environ | variables, capture_output=True, text=True, check=False)
    after = psutil.cpu_times()
    if done.returncode > 1:
        raise click.ClickException(f"{command[2]} could not run:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return after.user + after.system - before.user - before.system


def by_abreast(home: Path, config: Path) -> tuple[dict[str, str], float]:
    _write_config(home, [home / "onnx_ops"], {"cpu": {"iree-config": str(config), "timeout": _SECONDS_FOR_A_TEST}})
    command = [sys.executable, "-m", "abreast", "run", "--target=cpu", "--mode=validate", "--out=results.json"]
    seconds, verdicts = _cpu_seconds(command, home), {}
    for result in read_results(home / "results.json").benchmarks:
        head = result.head
        if head and head.status == "passed":
            verdicts[result.model] = "passes"
        elif head and head.status == "failed":
            verdicts[result.model] = f"fails at {'run' if head.stage == 'check' else head.stage}"
    return verdicts, seconds


def by_pytest(home: Path, config: Path) -> tuple[dict[str, str], float]:
    options = ["--ignore-xfails", "--junitxml=junit.xml", "--numprocesses=auto", f"--config-files={config}"]
    seconds, verdicts = _cpu_seconds([sys.executable, "-m", "pytest", "onnx_ops", *options], home), {}
    for case in ElementTree.parse(home / "junit.xml").iter("testcase"):
        [folder] = [one.attrib["value"] for one in case.iter("property") if "directory" in one.attrib["name"]]
        verdict = "passes"
        if (failure := case.find("failure")) is not None:
            verdict = "fails at compile" if "invoking iree-compile" in (failure.text or "") else "fails at run"
        verdicts[Path(folder).name] = verdict
    return verdicts, seconds


@click.command()
@click.argument("suites", type=_FOLDER)
@click.argument("iree", type=_FOLDER)
@click.option("--sample", type=int, help="Run only this many of `onnx_ops`, which a fixed seed chooses.")
def main(suites: Path, iree: Path, sample: int | None) -> None:
    tests = sorted((suites / "onnx_ops" / _TESTS).glob("*/"))
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        print(table(["Loaded", "Count"], [[kind, str(n)] for kind, n in loaded(suites, iree / _CONFIGS, home).items()]))
        for test in random.Random(0).sample(tests, sample or len(tests)):
            shutil.copytree(test, home / "onnx_ops" / _TESTS / test.name)
        shutil.copy(suites / "onnx_ops" / "conftest.py", home / "onnx_ops")
        ours, our_seconds = by_abreast(home, iree / _CONFIGS / _CPU_CONFIG)
        theirs, their_seconds = by_pytest(home, iree / _CONFIGS / _CPU_CONFIG)
    kinds = sorted({*ours.values(), *theirs.values()})
    lines = [
        [tool, *(str(Counter(found.values())[kind]) for kind in kinds), f"{seconds:.0f}"]
        for tool, found, seconds in (("abreast", ours, our_seconds), ("IREE's pytest", theirs, their_seconds))
    ]
    print(f"\n{table(['Tool', *kinds, 'CPU seconds'], lines)}")
    unlike = [name for name in sorted({*ours, *theirs}) if ours.get(name) != theirs.get(name)]
    missed = [f"{name} {ours.get(name)} here and {theirs.get(name)} there" for name in unlike]
    if our_seconds > their_seconds:
        missed.append("CPU time")
    bars.finish(missed)


if __name__ == "__main__":
    main()
