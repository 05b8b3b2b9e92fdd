"""Real runs of one engine, which leave the user's cache alone."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from abreast import cache
from abreast.cache import places
from abreast.run import driver
from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.run.selection import choose
from abreast.schema.records import Mode
from abreast.schema.results import Outcome
from abreast.schema.settings.config import CONFIG_NAME
from abreast.sides.checkout import Checkout
from abreast.sides.side import Side
from abreast.sources.samples import Sample
from abreast.worker import Tensor, tensors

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

    def last_call(self, head: Checkout) -> tuple[list[Tensor], list[Tensor]]:
        """Of the checkout's one model: the inputs and the outputs of the last call that is checked."""
        selection = choose(RunRequest(_TARGET, head, self.folder / "results.json"))
        [benchmark] = selection.head
        with (
            self._own_cache(),
            cache.scratch() as home,
            closing(Side("head", head, None, selection.config.python_path, home, benchmark.engine.workers)) as side,
        ):
            trial = driver.advance(driver.begin(benchmark, side), "run")
            assert trial.outputs, f"The model did not run: {trial.end}"
            call = trial.outputs.calls[-1]
            return tensors.load(call.inputs.path), call.results()

    @contextmanager
    def _own_cache(self) -> Iterator[None]:
        if not self.cache.exists():  # The user's digests spare it reading every installed package again.
            digests = self.cache / "trusted" / "digests"
            digests.mkdir(parents=True)
            for index in (places.root() / "trusted" / "digests").glob("tree-*"):
                with suppress(FileNotFoundError):  # A job may be replacing it.
                    shutil.copy(index, digests)
        with mock.patch.dict(os.environ, ABREAST_CACHE=str(self.cache)):
            yield
