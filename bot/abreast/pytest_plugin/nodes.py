"""abreast.toml → targets → benchmarks → stages, as pytest's tree."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from abreast.api import Skipped
from abreast.api.benchmark import AnyBenchmark
from abreast.compare.failures import fails_as_expected
from abreast.compare.judge import judge
from abreast.pytest_plugin.bench import Bench, stages_of
from abreast.run.request import RunRequest
from abreast.run.trial import Trial
from abreast.schema.errors import AbreastError
from abreast.schema.records import Stage
from abreast.schema.results import Results
from abreast.schema.settings.config import read_config
from abreast.sides.checkout import Checkout

_OF_PYTEST = ("skip", "skipif", "xfail", "parametrize", "usefixtures", "filterwarnings", "timeout")


class ConfigFile(pytest.File):
    def collect(self) -> Iterator[pytest.Collector]:
        out, settings = self.config.getoption("abreast_out"), self.config.getoption("abreast_set")
        try:
            for name in read_config(self.path).targets:
                request = RunRequest(
                    name, Checkout.at(self.path.parent), Path(out or ".", f"{name}.json"), settings=settings
                )
                yield TargetNode.from_parent(self, name=name, bench=Bench(request, keeps_failures=out is not None))
        except AbreastError as error:
            raise self.CollectError(str(error)) from None


class TargetNode(pytest.Collector):
    def __init__(self, *, bench: Bench, **rest: Any) -> None:
        super().__init__(**rest)
        self._bench = bench

    def collect(self) -> Iterator[pytest.Collector]:
        for benchmark in self._bench.benchmarks:
            axes = [f"{key}={value}" for key, value in sorted(benchmark.labels.items())]
            name = "/".join([benchmark.model, benchmark.case, *axes])
            yield BenchmarkNode.from_parent(self, name=name, bench=self._bench, benchmark=benchmark)

    def teardown(self) -> None:
        self._bench.close()


class BenchmarkNode(pytest.Collector):
    """It holds what the stages have made so far, for as long as its tests run."""

    def __init__(self, *, bench: Bench, benchmark: AnyBenchmark, **rest: Any) -> None:
        super().__init__(**rest)
        self.bench, self.benchmark = bench, benchmark
        self._trial: Trial | None = None
        for name in (benchmark.device, benchmark.engine.name, benchmark.target, *benchmark.options.tags):
            _mark(self, name)

    def collect(self) -> Iterator[pytest.Item]:
        for stage in stages_of(self.benchmark):
            yield StageTest.from_parent(self, name=stage, benchmark=self, stage=stage)

    @property
    def has_ended(self) -> bool:
        return self._trial is not None and not self._trial.ok

    def through(self, last: Stage) -> Trial:
        self._trial = self.bench.advance(self._trial or self.bench.begin(self.benchmark), last)
        return self._trial

    def teardown(self) -> None:
        self._trial = None


class StageTest(pytest.Item):
    def __init__(self, *, benchmark: BenchmarkNode, stage: Stage, **rest: Any) -> None:
        super().__init__(**rest)
        self._node, self._stage = benchmark, stage
        self.results: Results | None = None
        _mark(self, stage)
        if reason := benchmark.benchmark.options.skip:
            self.add_marker(pytest.mark.skip(reason=reason))
        elif benchmark.benchmark.engine.measures_itself:
            self.add_marker(pytest.mark.skip(reason="A command has no stages. Use `abreast run`."))

    def runtest(self) -> None:
        had_ended = self._node.has_ended
        trial = self._node.through(self._stage)
        self.results = self._node.bench.results(trial)
        xfail, failure = trial.benchmark.options.xfail, trial.failure
        if isinstance(trial.end, Skipped):
            if trial.end.by_runner and not had_ended:
                pytest.fail(str(trial.end), pytrace=False)
            pytest.skip(str(trial.end))
        if had_ended:
            pytest.skip(f"{trial.stage} failed")
        if xfail and fails_as_expected(trial.outcome()):
            pytest.xfail(xfail.reason)
        if failure:
            lead = f"It was expected to fail at {xfail.where}, but failed at" if xfail else "It failed at"
            lines = [f"{lead} {trial.stage}: {failure}", failure.log, *failure.commands]
            pytest.fail("\n".join(filter(None, lines)), pytrace=False)
        if xfail and xfail.stages[-1] == self._stage:
            pytest.fail(
                f"It was expected to fail at {xfail.where} ({xfail.reason}), but passed. Remove the xfail.",
                pytrace=False,
            )
        broken = [row for row in judge([self.results]).rows if "golden" in row.causes and row.stage == self._stage]
        if broken:
            pytest.fail("\n".join(str(row.message) for row in broken), pytrace=False)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return str(excinfo.value) if excinfo.errisinstance(AbreastError) else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self._node.benchmark.id} {self._stage}"


def _mark(node: pytest.Collector | pytest.Item, name: str) -> None:
    name = re.sub(r"[^\w.+-]", "_", name).lstrip("_")
    if name and name not in _OF_PYTEST:
        if (line := f"{name}: from abreast.toml") not in node.config.getini("markers"):
            node.config.addinivalue_line("markers", line)
        node.add_marker(name)
