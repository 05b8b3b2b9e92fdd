"""abreast.toml → targets → benchmarks → stages, as pytest's tree."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from abreast.compare.failures import fails_as_expected
from abreast.compare.judge import judge
from abreast.pytest_plugin.bench import STAGES, Bench, stages_of
from abreast.run.attempt import Attempt
from abreast.run.request import RunRequest
from abreast.schema.config import read_config
from abreast.schema.errors import AbreastError
from abreast.schema.records import Stage
from abreast.schema.results import Results
from abreast.sides.checkout import Checkout
from abreast.suite.benchmark import Benchmark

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
        for one in self._bench.benchmarks:
            name = "/".join([one.model, one.case, *(f"{key}={one.labels[key]}" for key in sorted(one.labels))])
            yield BenchmarkNode.from_parent(self, name=name, bench=self._bench, benchmark=one)

    def teardown(self) -> None:
        self._bench.close()


class BenchmarkNode(pytest.Collector):
    """It holds what the stages have made so far, for as long as its tests run."""

    def __init__(self, *, bench: Bench, benchmark: Benchmark, **rest: Any) -> None:
        super().__init__(**rest)
        self.bench, self.benchmark = bench, benchmark
        self._attempt: Attempt | None = None
        self._taken: set[Stage] = set()
        for name in (benchmark.device, benchmark.engine, benchmark.target, *benchmark.options.tags):
            _mark(self, name)

    def collect(self) -> Iterator[pytest.Item]:
        for stage in stages_of(self.benchmark):
            yield StageTest.from_parent(self, name=stage, benchmark=self, stage=stage)

    @property
    def has_failed(self) -> bool:
        return bool(self._attempt and (self._attempt.failure or self._attempt.unable))

    def through(self, last: Stage) -> Attempt:
        """A stage that was selected without those before it takes them first."""
        self._attempt = self._attempt or self.bench.begin(self.benchmark)
        for stage in STAGES[: STAGES.index(last) + 1]:
            if self._attempt.ok and stage not in self._taken:
                self._taken.add(stage)
                self.bench.take(self._attempt, stage)
        return self._attempt

    def teardown(self) -> None:
        self._attempt = None
        self._taken.clear()


class StageTest(pytest.Item):
    def __init__(self, *, benchmark: BenchmarkNode, stage: Stage, **rest: Any) -> None:
        super().__init__(**rest)
        self._node, self._stage = benchmark, stage
        self.results: Results | None = None
        _mark(self, stage)
        is_command = benchmark.benchmark.engine == "command"
        if reason := benchmark.benchmark.options.skip or (is_command and "A command has no stages. Use `abreast run`."):
            self.add_marker(pytest.mark.skip(reason=reason))

    def runtest(self) -> None:
        earlier_failure = self._node.has_failed
        attempt = self._node.through(self._stage)
        self.results = self._node.bench.results(attempt)
        xfail, failure = attempt.benchmark.options.xfail, attempt.failure
        if reason := attempt.benchmark.options.skip:
            pytest.skip(reason)
        if earlier_failure:
            pytest.skip(attempt.unable or f"{attempt.stage} failed")
        if attempt.unable:
            pytest.fail(attempt.unable, pytrace=False)
        if xfail and fails_as_expected(attempt.outcome()):
            pytest.xfail(xfail.reason)
        if failure:
            lead = f"It was expected to fail at {xfail.stage}, but failed at" if xfail else "It failed at"
            lines = [f"{lead} {attempt.stage}: {failure}", failure.log, *failure.commands]
            pytest.fail("\n".join(filter(None, lines)), pytrace=False)
        if xfail and xfail.stage == self._stage:
            pytest.fail(
                f"It was expected to fail at {xfail.stage} ({xfail.reason}), but passed. Remove the xfail.",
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
