"""Real runs of one engine, which leave the user's cache alone."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

from abreast import cache
from abreast.contract import worker
from abreast.contract.models import Sample
from abreast.run import driver, stages
from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.run.selection import choose
from abreast.schema.records import Mode
from abreast.schema.results import Outcome
from abreast.schema.settings.config import CONFIG_NAME
from abreast.sides.checkout import Checkout
from abreast.sides.side import Side
from abreast.worker import Loader, Tensor, tensors

_TARGET = "contract"
_CONFIG = """
suites = ["models"]

[targets.{target}]
engine = "{engine}"
budget = 0.1
{keys}
"""


@dataclass(frozen=True)
class Workbench:
    engine: str
    target_keys: str
    folder: Path
    cache: Path

    def checkout(self, name: str, models: Mapping[str, Sample]) -> Checkout:
        """A name that is used again gives the same checkout, edited."""
        root = self.folder / name
        for model, sample in models.items():
            sample.write(root / "models" / model)
        (root / CONFIG_NAME).write_text(_CONFIG.format(target=_TARGET, engine=self.engine, keys=self.target_keys))
        return Checkout.at(root)

    def run(self, head: Checkout, base: Checkout | None = None, mode: Mode = "measure") -> dict[str, Outcome]:
        """Head's outcomes, by model."""
        with self._own_cache():
            results = run_target(RunRequest(_TARGET, head, self.folder / "results.json", base, mode))
        assert not results.head.error, results.head.error
        outcomes = {}
        for result in results.benchmarks:
            assert result.head, f"{result.id} did not run."
            assert not base or (result.base and result.base.status == "passed"), f"Base did not pass: {result.base}"
            outcomes[result.model] = result.head
        return outcomes

    def first_and_later_outputs(
        self, head: Checkout, later_state: Callable[[Loader], Loader] = worker.AfterTiming
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Of the checkout's one model: those of the call that is checked, and those of a call in a later state."""
        selection = choose(RunRequest(_TARGET, head, self.folder / "results.json"))
        [benchmark] = selection.head
        workers = [*benchmark.engine.workers, worker.__name__]
        later = self.folder / tensors.FILE
        with (
            self._own_cache(),
            cache.scratch() as home,
            closing(Side("head", head, None, selection.config.python_path, home, workers)) as side,
        ):
            trial = driver.advance(driver.begin(benchmark, side), "run")
            assert trial.outputs and trial.outputs.values, f"The model did not run: {trial.end}"
            loadable = trial.outputs.loadable
            step = replace(loadable.step, work=later_state(loadable.step.work))
            stages.call_once(replace(loadable, step=step), later, {})
            return tensors.load(trial.outputs.values.path), tensors.load(later)

    @contextmanager
    def _own_cache(self) -> Iterator[None]:
        with mock.patch.dict(os.environ, ABREAST_CACHE=str(self.cache)):
            yield
