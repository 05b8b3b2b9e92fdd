"""`abreast doctor --self-test`: proof on a runner's own device that its verdicts can be believed."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from abreast import cache
from abreast.actions.wheels import fetch_wheels
from abreast.api import registry
from abreast.compare.judge import judge
from abreast.doctor.finding import Finding
from abreast.git import Repository
from abreast.run import driver
from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.run.selection import choose
from abreast.schema.errors import InputError
from abreast.schema.report import OUTPUTS, Row
from abreast.schema.settings.config import CONFIG_NAME, Config
from abreast.sides.checkout import Checkout
from abreast.sides.side import Side
from abreast.sources import SOURCES
from abreast.sources.samples import SAMPLES, Sample, TensorSamples
from abreast.suite import layers
from abreast.timing import locks
from abreast.worker.waiting import TimeTheWait

_SIZES = {"cpu": 128, "vulkan": 64}  # Vulkan's device may be software.
_SIZE_FOR_A_GPU = 1024
_DEPTH, _DEPTH_WHEN_SLOWER = 24, 36
_MIN_EFFECT = 0.1
_BUDGET = 120  # A quiet device needs few of these seconds, and a software one most of them.
_ABOUT_THE_DEVICE = ("chip", "env", "run-flags", "compile-flags", "default-flags", "runtime", "timeout")


@dataclass(frozen=True)
class Bench:
    """The target's engine, device and environment, with models whose right verdicts are known."""

    config: Config
    target: str
    root: Path
    home: Path

    def model(self, depth: int = _DEPTH, expected: int = 1) -> Sample:
        target = self.config.target(self.target)
        accepted = registry.engine(target.engine).accepts
        usable = [SAMPLES[key] for kind in accepted for key in SAMPLES if SOURCES[key].formats[0] is kind]
        if not usable or not isinstance(usable[0], TensorSamples):
            raise InputError(f"--self-test: {self.target} runs commands, which do their own checking and timing.")
        return usable[0].of_products(_SIZES.get(target.device, _SIZE_FOR_A_GPU), depth, expected)

    def checkout(self, name: str, models: Mapping[str, Sample]) -> Checkout:
        target, folder = self.config.target(self.target), self.home / name
        for model, sample in models.items():
            sample.write(folder / "models" / model)
        table = layers.of_target(target, None)
        keys = {key: table[key] for key in _ABOUT_THE_DEVICE if key in table}
        keys |= {"engine": target.engine, "device": target.device, "min-effect": _MIN_EFFECT, "budget": _BUDGET}
        keys["python-path"] = [str(self.root / entry) for entry in target.python_path or self.config.python_path]
        if setup := target.setup or self.config.setup:
            keys["setup"] = f"cd {shlex.quote(str(self.root))}\n{setup}"
        (folder / CONFIG_NAME).write_text(tomlkit.dumps({"suites": ["models"], "targets": {self.target: keys}}))
        source, wheels = target.wheels or self.config.wheels, self.home / "wheels"
        if source and not wheels.exists():
            repository = Repository(self.root)
            fetch_wheels(source, repository, repository.resolve("HEAD"), wheels)
        return Checkout(folder, None, wheels if source else None)


def self_test(config: Config, target: str, root: Path) -> Iterator[Finding]:
    with cache.scratch() as home:
        bench = Bench(config, target, root, home)
        yield from check_verdicts(bench)
        yield check_the_clock(bench)


def check_verdicts(bench: Bench) -> Iterator[Finding]:
    plain = bench.model()
    base = bench.checkout("base", {"slower": plain, "same": plain})
    models = {"slower": bench.model(_DEPTH_WHEN_SLOWER), "same": plain, "wrong": bench.model(expected=2)}
    head = bench.checkout("head", models)
    results = run_target(RunRequest(bench.target, head, bench.home / "results.json", base, time_identical=True))
    if results.head.error:
        yield Finding("error", f"{bench.target} cannot run: {results.head.error}")
        return
    rows = {(row.model, row.metric): row for row in judge([results]).rows}
    wrong, slower, same = (rows.get((name, "latency"), rows[name, OUTPUTS]) for name in ("wrong", "slower", "same"))
    yield _finding("A wrong output fails", (wrong.verdict, wrong.stage) == ("failed", "check"), wrong)
    yield _finding("Half as much work again is found", slower.verdict == "regressed", slower)
    yield _finding("An unchanged model is cleared", same.verdict == "unchanged", same)


def _finding(claim: str, holds: bool, row: Row) -> Finding:
    seen = row.verdict if row.change is None else f"{row.verdict}, {row.change:+.1%}"
    if holds:
        return Finding("ok", f"{claim} ({seen}).")
    why = row.message or "Give the runner no other work, and see `abreast calibrate`."
    return Finding("error", f"Not proven: {claim.lower()} ({seen}). {why}")


def check_the_clock(bench: Bench) -> Finding:
    checkout = bench.checkout("clock", {"clock": bench.model()})
    [benchmark] = choose(RunRequest(bench.target, checkout, bench.home / "clock.json")).head
    target, home = bench.config.target(bench.target), bench.home / "side"
    home.mkdir()
    keys = tomlkit.parse((checkout.path / CONFIG_NAME).read_text()).unwrap()["targets"][bench.target]
    side = Side("head", checkout, keys.get("setup"), keys["python-path"], home, benchmark.engine.workers)
    with closing(side), locks.reserve(0, locks.devices_of(benchmark)):
        trial = driver.advance(driver.begin(benchmark, side), "run")
        if trial.outputs is None:
            return Finding("error", f"Not proven: the clock waits for the device. The model did not run: {trial.end}")
        with trial.outputs.loadable.fork() as worker:
            worker.ask(trial.outputs.loadable.request())
            waits = worker.ask(TimeTheWait())
    seen = f"a call took {waits.call * 1000:.3g} ms, and left {max(0, waits.left_over) * 1000:.3g} ms of work"
    if waits.left_over < waits.call / 2:
        return Finding("ok", f"The clock waits for the device ({seen}).")
    return Finding(
        "error", f"The clock does not wait for the device: {seen}. Believe no timing of {target.engine} here."
    )
