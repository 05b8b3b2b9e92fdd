"""The summary that ends a test run. Results travel on pytest's reports, so that they cross from xdist's workers."""

from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from abreast import terminal
from abreast.compare.judge import judge
from abreast.pytest_plugin.nodes import StageTest
from abreast.report.render import render
from abreast.run.driver import STAGES
from abreast.schema.files import write_record
from abreast.schema.results import Results


class Summary:
    def __init__(self, out: Path | None) -> None:
        self._out = out
        self._furthest: dict[str, Results] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if report.when == "call" and isinstance(item, StageTest) and item.results:
            report.abreast_results = item.results.model_dump_json()
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if sent := getattr(report, "abreast_results", None):
            results = Results.model_validate_json(sent)
            name = results.benchmarks[0].id
            self._furthest[name] = max(results, self._furthest.get(name, results), key=_reach)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._out and not hasattr(session.config, "workerinput"):  # One of xdist's workers has only its share.
            for file in self._files():
                write_record(self._out / f"{file.target}.json", file)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if files := self._files():
            terminalreporter.section("abreast")
            terminalreporter.write(terminal.inert(render(judge(files), "comment")))

    def _files(self) -> list[Results]:
        by_target: dict[str, list[Results]] = {}
        for name in sorted(self._furthest):
            by_target.setdefault(self._furthest[name].target, []).append(self._furthest[name])
        return [
            max(parts, key=_reach).model_copy(update={"benchmarks": [part.benchmarks[0] for part in parts]})
            for parts in by_target.values()
        ]


def _reach(results: Results) -> int:
    head = results.benchmarks[0].head
    return STAGES.index(head.stage) if head and head.stage else -1
