"""Comparisons of pretrained models, with work planted in head, for abreast and for its peers to judge."""

import json
import pickle
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest import mock

import click
import tomlkit

from abreast.run import compile_time, driver
from abreast.run.job import run_target
from abreast.run.preparation import lone_side
from abreast.run.request import RunRequest
from abreast.schema.files import write_atomic
from abreast.schema.settings.config import CONFIG_NAME, read_config
from abreast.sides import machine
from abreast.sides.checkout import Checkout
from abreast.suite import listing
from benchmarks.verdicts import peers
from benchmarks.verdicts.trials import REPORT_ROWS, Trial, trial_of

MODELS = {
    "e5-small-v2": ("intfloat/e5-small-v2", "1x128xi64=1000..20000"),
    "resnet-50": ("microsoft/resnet-50", "1x3x224x224xf32"),
    "wav2vec2-base": ("facebook/wav2vec2-base-960h", "1x4000xf32"),
    "distilgpt2": ("distilbert/distilgpt2", "1x32xi64=0..50000"),
}
_INPUTS_ON_IREE = {"resnet-50": "1x3x112x112xf32", "wav2vec2-base": "1x1600xf32"}  # Else a call takes over 500 ms.
CHANGES = {"unchanged": 0, "+3%": 0.03, "+5%": 0.05, "+10%": 0.1}

_ROWS = "64x256xf32"
_LAYERS_TO_WEIGH = 64
_TELLS = {"unchanged": "milliseconds", "+10%": "layers"}

Planted = tuple[str, str]  # A change and a model.


@dataclass(frozen=True)
class Bench:
    home: Path
    engine: str
    threads: int

    def judged_by_abreast(self, rows: Sequence[Planted]) -> list[Trial]:
        named = {f"row{position:02}": row for position, row in enumerate(rows)}
        base = self._checkout("base", {name: self._case(model, 0) for name, (_, model) in named.items()})
        head = self._checkout("head", {name: self._planted(*row) for name, row in named.items()})
        share = len(rows) / REPORT_ROWS
        # Planted layers lengthen the compile too, and confirming that would take longer than all the timing.
        with mock.patch.object(compile_time, "worth_sampling", return_value=[]):
            results = run_target(RunRequest("bench", head, self._results, base, time_identical=True, share=share))
        return [trial_of(results, position, *named[result.case]) for position, result in enumerate(results.benchmarks)]

    @contextmanager
    def for_peers(self, trials: Sequence[Trial]) -> Iterator[list[peers.Row]]:
        """The same comparisons, each with the seconds that abreast took. A peer loads them as abreast's worker does."""
        wanted = {(change, trial.network) for trial in trials for change in ("unchanged", trial.planted)}
        named = {f"row{position:02}": row for position, row in enumerate(sorted(wanted))}
        root = self._checkout("head", {name: self._planted(*row) for name, row in named.items()}).path
        benchmarks, files = listing.benchmarks(root, ["bench"], [], []), {}
        with lone_side(root, read_config(root / CONFIG_NAME), benchmarks[0].engine) as side:
            for benchmark in benchmarks:
                outputs = driver.advance(driver.begin(benchmark, side), "run").outputs
                assert outputs is not None
                request = outputs.loadable.request(machine.cores()[-self.threads :])
                file = files[named[benchmark.case]] = self.home / f"{benchmark.case}.pickle"
                file.write_bytes(pickle.dumps((request, [str(root)])))
            yield [
                peers.Row(t.network, t.planted, files["unchanged", t.network], files[t.planted, t.network], t.seconds)
                for t in trials
            ]

    def to_learn_from(self, rows: Sequence[Planted]) -> list[Planted]:
        """Those of the rows that must come first, because they tell how much work to plant in the others."""
        for change, figure in _TELLS.items():
            if first := [row for row in rows if row[0] == change and not self._file(figure, row[1]).exists()]:
                return list(dict.fromkeys(first))
        return []

    def learn(self, trials: Sequence[Trial]) -> None:
        for trial in trials:
            if trial.planted in _TELLS and not (file := self._file(_TELLS[trial.planted], trial.network)).exists():
                figure = fmean(trial.base)
                if CHANGES[trial.planted] and trial.change:
                    figure = self._planted(trial.planted, trial.network)["args"]["layers"] / trial.change
                write_atomic(file, json.dumps(figure))

    @property
    def _results(self) -> Path:
        return self.home / "results.json"

    def _planted(self, change: str, model: str) -> dict[str, Any]:
        return self._case(model, round(self._layers_in_a_call(model) * CHANGES[change]) if CHANGES[change] else 0)

    def _layers_in_a_call(self, model: str) -> float:
        """How many layers of ballast take as long as the model. Separate timings give only a first guess."""
        if self._file("layers", model).exists():
            return float(self._file("layers", model).read_text())
        return self._milliseconds(model) / self._milliseconds("ballast") * _LAYERS_TO_WEIGH

    def _file(self, figure: str, model: str) -> Path:
        return self.home / f"{figure}-{self.engine}-{self.threads}-{model}.json"

    def _milliseconds(self, model: str) -> float:
        file = self._file("milliseconds", model)
        if not file.exists():
            ballast = {"torch": "model.py:Ballast", "args": {"layers": _LAYERS_TO_WEIGH}, "inputs": [_ROWS]}
            head = self._checkout("alone", {"alone": ballast if model == "ballast" else self._case(model, 0)})
            [result] = run_target(RunRequest("bench", head, self._results, settings=["budget=0.1"])).benchmarks
            if result.head is None or result.head.status != "passed":
                raise click.ClickException(f"{model} did not run: {result.head}")
            write_atomic(file, json.dumps(fmean(result.head.metrics["latency"].samples)))
        return float(file.read_text())

    def _checkout(self, name: str, cases: Mapping[str, dict[str, Any]]) -> Checkout:
        root = self.home / name
        shutil.rmtree(root, ignore_errors=True)
        folder = root / "models" / "net"
        folder.mkdir(parents=True)
        shutil.copy(Path(__file__).with_name("pretrained_models.py"), folder / "model.py")
        (folder / "model.toml").write_text(tomlkit.dumps({"depends": ["models/net/model.py"], "cases": cases}))
        target = {"engine": self.engine, "threads": self.threads}
        (root / CONFIG_NAME).write_text(tomlkit.dumps({"suites": ["models"], "targets": {"bench": target}}))
        return Checkout(root)

    def _case(self, model: str, layers: int) -> dict[str, Any]:
        repository, inputs = MODELS[model]
        if self.engine == "iree":
            inputs = _INPUTS_ON_IREE.get(model, inputs)
        weights = {"folder": f"hf://{repository}/"}
        return {"torch": "model.py:build", "args": {"layers": layers}, "weights": weights, "inputs": [inputs, _ROWS]}
