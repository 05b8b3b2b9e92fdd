"""IREE's config of one device, for `onnx_ops`, `torch_ops` or `onnx_models`: flags, skips and expected failures."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

import json5
from pydantic import Field

from abreast.engines.iree.suites import json_edit
from abreast.engines.iree.suites.operators import OperatorTest
from abreast.engines.iree.suites.tests import Upstream, goldens
from abreast.schema.errors import InputError
from abreast.schema.files import read_text
from abreast.schema.records import parse
from abreast.suite.layers import Table

OUTCOMES, DEFAULT = "tests_and_expected_outcomes", "default"

_FAILING_OUTCOMES = {"fail-import": ["import"], "fail-compile": ["compile"], "fail-run": ["run", "check"]}


class IreeConfig(Upstream):
    config_name: str
    iree_compile_flags: list[str]
    iree_run_module_flags: list[str]
    skip_compile_tests: list[str] = []
    skip_run_tests: list[str] = []
    expected_compile_failures: list[str] = []
    expected_run_failures: list[str] = []
    golden_times_ms: dict[str, Annotated[float, Field(ge=0)]] = {}
    tolerance_factor: Annotated[float, Field(ge=1)] = 1.1
    tests_and_expected_outcomes: dict[str, Literal["pass", "skip", "fail-import", "fail-compile", "fail-run"]] = {}

    def of_operator(self, test: OperatorTest, name: str) -> Table:
        """`name` is that of the config's file."""
        if test.id in self.skip_compile_tests:
            return {"skip": f"{name} has it in skip_compile_tests"}
        table = goldens({"latency": self.golden_times_ms.get(test.id)}, self.tolerance_factor)
        if test.id in self.skip_run_tests:
            table = {"compile-only": True}
        for key, stages in _failures(test).items():
            if test.id in getattr(self, key):
                return table | {"xfail": {"stage": stages, "reason": f"{name} has it in {key}"}}
        return table

    def outcome_of(self, test: str) -> str:
        outcomes = self.tests_and_expected_outcomes
        return outcomes.get(test, outcomes.get(DEFAULT, "skip"))

    def of_model(self, test: str, name: str) -> Table:
        outcome = self.outcome_of(test)
        reason = f"{name} gives it the outcome {outcome}"
        if outcome in _FAILING_OUTCOMES:
            return {"xfail": {"stage": _FAILING_OUTCOMES[outcome], "reason": reason}}
        return {"skip": reason} if outcome == "skip" else {}


def read_config(file: Path) -> IreeConfig:
    return _parsed(read_text(file), file)


@lru_cache(maxsize=32)
def _parsed(text: str, file: Path) -> IreeConfig:
    try:
        data = json5.loads(text, allow_duplicate_keys=False)
    except (ValueError, RecursionError) as error:
        place = str(error).replace("<string>:", "line ")
        raise InputError(f"{file}: it is not valid JSON5: {place}. Correct it.") from None
    return parse(IreeConfig, data, file)


def _failures(test: OperatorTest) -> dict[str, list[str]]:
    return {"expected_compile_failures": ["compile"], "expected_run_failures": test.running}


def with_operators_failure(text: str, test: OperatorTest, stage: str | None) -> str | None:
    """With no stage the test passes. None if a config cannot expect a failure there."""
    if stage and not any(stage in stages for stages in _failures(test).values()):
        return None
    for key, stages in _failures(test).items():
        edit = json_edit.with_item if stage in stages else json_edit.without_item
        text = edit(text, key, test.id)
    return text


def with_models_failure(text: str, test: str, stage: str | None) -> str | None:
    outcomes: dict[Any, str] = {own: name for name, stages in _FAILING_OUTCOMES.items() for own in stages}
    outcome = (outcomes | {None: "pass"}).get(stage)
    return outcome and json_edit.with_value(text, (OUTCOMES, test), outcome)
