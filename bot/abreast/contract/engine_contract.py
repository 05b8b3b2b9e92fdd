"""The contract, as a base class of tests."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import pytest

from abreast.api import registry
from abreast.contract import imports
from abreast.contract.workbench import Workbench
from abreast.schema import plugins
from abreast.schema.results import Outcome
from abreast.schema.settings.config import Target
from abreast.schema.settings.model import Model
from abreast.sources import SOURCES
from abreast.sources.samples import SAMPLES, Sample, Samples, TensorSamples


@dataclass(frozen=True)
class FirstRun:
    """All of one source's models, before the cache holds any product of the engine for them."""

    bench: Workbench
    samples: Samples
    models: Mapping[str, Sample]
    outcomes: Mapping[str, Outcome]

    def with_outputs(self, model: str) -> Outcome:
        if not isinstance(self.samples, TensorSamples):
            pytest.skip("A command has no outputs.")
        return self.outcomes[model]


class EngineContract:
    """Derive a class whose name starts with `Test`, and set `engine`. The engine's package must be installed."""

    engine: ClassVar[str]
    options: ClassVar[tuple[str, ...]] = ()
    """Lines of TOML, each of which sets one of the engine's keys to something other than its default."""
    target: ClassVar[str] = ""
    """Further lines for the target's table, such as `device = "cuda"`."""
    dtypes: ClassVar[tuple[str, ...]] = ("f32", "f16", "i32", "i64", "i1")
    sources: ClassVar[tuple[str, ...]] = tuple(SAMPLES)
    """The sources to try. Those whose formats the engine does not accept are left out."""

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "source" not in metafunc.fixturenames:
            return
        if self.engine not in plugins.names():
            metafunc.parametrize("source", self.sources[:1], scope="class")  # `installed` then says what is wrong.
            return
        accepted = set(registry.engine(self.engine).accepts)
        usable = [key for key in self.sources if accepted.intersection(SOURCES[key].formats)]
        if not usable:
            pytest.fail(f"{self.engine} takes no model of {', '.join(self.sources)}. Correct `accepts`.", pytrace=False)
        metafunc.parametrize("source", usable, scope="class")

    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def installed(cls) -> None:
        if cls.engine not in plugins.names():
            fix = f"Install its package, with an entry point in {plugins.GROUP}."
            pytest.fail(f'There is no engine "{cls.engine}". {fix}', pytrace=False)

    @pytest.fixture(scope="class")
    @classmethod
    def first(cls, source: str, tmp_path_factory: pytest.TempPathFactory) -> FirstRun:
        # A new cache must read every installed package, which takes long. So a session has one.
        cache = tmp_path_factory.getbasetemp() / "contract-cache"
        bench, samples = Workbench(cls.engine, cls.target, tmp_path_factory.mktemp(source), cache), SAMPLES[source]
        models = {"broken": samples.broken(), "right": samples.right()}
        if isinstance(samples, TensorSamples):
            models |= {"wrong": samples.wrong(), "several": samples.several(), "dtypes": samples.of_dtypes(cls.dtypes)}
        return FirstRun(bench, samples, models, bench.run(bench.checkout("first", models)))

    def test_its_module_imports_no_ml_package(self) -> None:
        loaded = imports.ml_packages_loaded_by(registry.engine(self.engine))
        assert not loaded, f"Planning would import {', '.join(loaded)}. Import it inside a method of worker code."

    def test_its_worker_code_imports_only_what_is_copied_to_a_side(self) -> None:
        found = imports.imports_that_no_side_has(registry.engine(self.engine))
        assert not found, "\n".join([*found, "A side has only abreast.worker and the engine's `workers`. Use those."])

    def test_its_keys_are_its_own_and_have_defaults(self) -> None:
        options = registry.engine(self.engine).Options
        taken = sorted(options.model_fields.keys() & {*Target.model_fields, *Model.model_fields})
        assert not taken, f"abreast has the keys {', '.join(taken)} already. Rename the engine's."
        required = [name for name, field in options.model_fields.items() if field.is_required()]
        assert not required, f"The options {', '.join(required)} have no default. Give each one."
        unknown = sorted({*options.axes, *options.paths, *options.shared}.difference(options.keys()))
        assert not unknown, f"`axes`, `paths` or `shared` names {', '.join(unknown)}. Use {', '.join(options.keys())}."

    def test_a_right_model_passes_and_is_timed(self, first: FirstRun) -> None:
        """The last timed call is checked, so this fails if a call changes its inputs and there is no `restorer`."""
        outcome = _passed(first.outcomes["right"])
        timed = [
            metric for name, metric in outcome.metrics.items() if name != "compile-time" and metric.kind != "exact"
        ]
        assert outcome.stage == "measure" and any(metric.samples for metric in timed), "The model was not timed."

    def test_a_right_models_outputs_are_compared(self, first: FirstRun) -> None:
        _compared(first.with_outputs("right"), 1)

    def test_a_wrong_model_fails_at_check(self, first: FirstRun) -> None:
        outcome = first.with_outputs("wrong")
        assert (outcome.status, outcome.stage) == ("failed", "check"), f"A wrong output was missed. {_told(outcome)}"

    def test_a_broken_model_fails_alone(self, first: FirstRun) -> None:
        outcome = first.outcomes["broken"]
        assert outcome.status == "failed" and outcome.message, f"A broken model did not fail. {_told(outcome)}"
        assert not outcome.machine_fault, f"The runner was blamed for a broken model. {_told(outcome)}"
        _passed(first.outcomes["right"])

    def test_several_inputs_and_outputs_keep_their_order(self, first: FirstRun) -> None:
        _compared(first.with_outputs("several"), 2)

    def test_each_dtype_goes_in_and_comes_out(self, first: FirstRun) -> None:
        _compared(first.with_outputs("dtypes"), len(self.dtypes))

    def test_fed_inputs_are_used_by_the_next_call(self, first: FirstRun) -> None:
        first.with_outputs("right")
        right = first.models["right"]
        keys = [line for line in right.keys if not line.startswith(("inputs", "expected"))]
        seeded = replace(right, keys=(*keys, 'inputs = ["2x3xf32=1..100"]'))
        [fed], [doubled] = first.bench.last_call(first.bench.checkout("seeded", {"right": seeded}))
        is_right = (abs(doubled.array() - 2 * fed.array()) < 1e-3).all()
        assert is_right, "A call after `feed` did not use the new inputs. Have `feed` replace them on the device."

    def test_cached_equals_uncached(self, first: FirstRun) -> None:
        again = first.bench.run(first.bench.checkout("first", first.models), mode="validate")
        for model, outcome in again.items():
            cached, uncached = _lasting(outcome), _lasting(first.outcomes[model])
            assert cached == uncached, f"From the cache, {model} gave {cached}, not {uncached}. {_told(outcome)}"

    def test_a_changed_model_is_built_again_and_is_never_identical(self, first: FirstRun) -> None:
        bench, before = first.bench, {"right": first.samples.right()}
        _passed(bench.run(bench.checkout("edited", before), mode="validate")["right"])
        head = bench.checkout("edited", {"right": first.samples.right(factor=3)})
        outcome = _passed(bench.run(head, bench.checkout("alone", before))["right"])
        assert not _is_identical(outcome), "A changed model was not timed. Give its loader the model's Artifact."

    def test_a_changed_option_is_never_identical(self, first: FirstRun) -> None:
        has_keys = bool(registry.engine(self.engine).Options.keys())
        assert self.options or not has_keys, "The engine has keys of its own. Set some in the test's `options`."
        bench, plain = first.bench, first.samples.right()
        for line in self.options:
            head = bench.checkout("with-option", {"right": plain.with_key(line)})
            outcome = _passed(bench.run(head, bench.checkout("alone", {"right": plain}))["right"])
            assert not _is_identical(outcome), f"`{line}` reaches no step. Make it a field of the loader or of a task."


def _told(outcome: Outcome) -> str:
    return f"It {outcome.status} at {outcome.stage}. {outcome.message or ''}\n{outcome.log or ''}"


def _passed(outcome: Outcome) -> Outcome:
    assert outcome.status == "passed", f"A right model did not pass. {_told(outcome)}"
    return outcome


def _compared(outcome: Outcome, count: int) -> None:
    checked = _passed(outcome).checked
    assert checked and checked.compared == count, f"{count} outputs were to be compared, and the check was {checked}."


def _is_identical(outcome: Outcome) -> bool:
    return "latency" in outcome.metrics and outcome.metrics["latency"].identical


def _lasting(outcome: Outcome) -> tuple[object, ...]:
    """What no clock and no cache may change."""
    failed_at = None
    if outcome.status == "failed":
        failed_at = outcome.stage
    return outcome.status, failed_at, outcome.checked
