"""Less evidence never passes more."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abreast.compare.judge import judge
from abreast.schema.gate import GatePolicy
from abreast.schema.results import KernelFinding, Metric, Outcome, SideFacts
from abreast.schema.settings.expectations import Golden, Xfail
from tests.compare.builders import BASE, HEAD, benchmark, exact, failed, job, leg, passed, plan, timing

OTHER = "abcdef1" + "0" * 33
MODELS = ["a", "b", "c"]


def _works(latency, noise=0.002, **fields):
    return passed({"latency": timing(latency, pairs=8, noise=noise), "dispatch-count": exact(5)}, **fields)


_SKIPPED = Outcome(status="skipped", message="too slow")
_KNOWN = failed(xfail=Xfail(stage="check", reason="known"))
_FAULT = failed("compile", machine_fault=True)
HARMLESS = [
    *[(_works(10), _works(10))] * 4,
    (_works(10), _works(5)),
    (_works(10, noise=0.2), _works(10.1, noise=0.2)),
    (None, _works(10)),
    (failed(), _works(10)),
    (failed(), failed()),
    (_SKIPPED, _SKIPPED),
    (_KNOWN, _KNOWN),
]
HARMFUL = [
    (_works(10), _works(20)),
    (_works(10), failed()),
    (_works(10), None),
    (_works(10), passed(timing(10, pairs=8))),
    (_works(10), _works(10, golden=Golden(latency=1))),
    (_works(10), _works(10, xfail=Xfail(stage="check", reason="mended"))),
    (_works(10), passed(Metric(unit="ms", samples=[float("nan")], kind="paired"))),
    (_works(10), _SKIPPED),
    (_FAULT, _FAULT),
    (_FAULT, _works(10)),
]
KERNELS = [KernelFinding(name="relu", operator="aten.relu", status=status) for status in ("passed", "passed", "failed")]
POLICIES = [
    GatePolicy(),
    GatePolicy(),
    GatePolicy(fail_on=["missing", "failure"]),
    GatePolicy(fail_on=[*GatePolicy().fail_on, "shared-failure", "inconclusive"]),
]


@st.composite
def runs(draw):
    """A plan, and the results of all its jobs."""
    sides = st.sampled_from(HARMLESS + HARMFUL * draw(st.booleans()))
    legs, files = [], []
    for target in draw(st.sampled_from([["cpu"], ["cpu", "cuda"]])):
        required = target == "cpu" or draw(st.booleans())
        globs = draw(st.sampled_from([[], [], [], [], ["*"], ["*", "a"], ["*", "typo"]]))
        for mode in draw(st.sampled_from([["measure"], ["measure"], ["validate"], ["compile", "validate"]])):
            every = [benchmark(model, *draw(sides), target=target) for model in MODELS[: draw(st.integers(1, 3))]]
            listed = {
                "models": globs,
                "on_head": [result.id for result in every if result.head],
                "on_base": [result.id for result in every if result.base],
            }
            count = draw(st.integers(1, 2))
            for index in range(count):
                where = {"target": target, "mode": mode, "shard": f"{index + 1}/{count}", "required": required}
                kernels = draw(st.lists(st.sampled_from(KERNELS), max_size=1))
                legs.append(leg(**where, models=globs))
                files.append(job(*every[index::count], **where, kernels=kernels, manifest=listed))
    due = plan(
        *legs,
        head=HEAD,
        base=BASE,
        gate=draw(st.sampled_from(POLICIES)),
        accepted=draw(st.sampled_from([[], ["a"], ["*"]])),
        accepted_changes=draw(st.sampled_from([[], ["a"], ["*"]])),
        author_can_write=draw(st.booleans()),
    )
    return due, files


def changed(record, **fields):
    return record.model_copy(update=fields)


def without(items, index):
    return [*items[:index], *items[index + 1 :]]


def lesser_outcomes(outcome):
    yield None
    for name, metric in outcome.metrics.items():
        yield changed(outcome, metrics={other: kept for other, kept in outcome.metrics.items() if other != name})
        for length in {0, len(metric.samples) // 2, len(metric.samples) - 1}:
            yield changed(outcome, metrics=outcome.metrics | {name: changed(metric, samples=metric.samples[:length])})


def losses(file):
    """Each way to lose some of the file, by kind. A way is the list of the files that stand in its place."""
    found = file.benchmarks
    sides = []
    for index, result in enumerate(found):
        for side in ("base", "head"):
            for lesser in lesser_outcomes(getattr(result, side)) if getattr(result, side) else []:
                sides.append([*found[:index], changed(result, **{side: lesser}), *found[index + 1 :]])
    stops = [
        changed(file, benchmarks=found[:done], pending=pending, tally=None)
        for done in range(len(found) + 1)
        for pending in ([], [result.id for result in found[done:]])
    ]
    other = SideFacts(commit=OTHER)
    return {
        "the file": [[]],
        "a benchmark": [[changed(file, benchmarks=without(found, index))] for index in range(len(found))],
        "a side, a metric or samples": [[changed(file, benchmarks=benchmarks)] for benchmarks in sides],
        "a kernel": [[changed(file, kernels=[])] for _ in file.kernels],
        "the manifest": [[changed(file, manifest=None)], [changed(file, manifest=None, tally=None)]],
        "the job stops": [[stopped] for stopped in stops],
        "another commit": [
            [changed(file, head=other)],
            [changed(file, head=SideFacts())],
            [changed(file, base=other)],
            [changed(file, head=other, manifest=changed(file.manifest, head=OTHER))],
            [changed(file, base=other, manifest=changed(file.manifest, base=OTHER))],
        ],
        "another shard": [
            [changed(file, shard=shard, manifest=manifest)]
            for shard in ("1/1", "1/2", "2/2", "2/3")
            for manifest in (file.manifest, changed(file.manifest, shard=shard))
            if shard != file.shard
        ],
        "another target": [[changed(file, target="rocm")]],
    }


def duplicates(file):
    return {
        "the file twice": [[file, file], [file, changed(file, head=SideFacts(commit=OTHER))]],
        "a benchmark twice": [[changed(file, benchmarks=[*file.benchmarks, result])] for result in file.benchmarks],
    }


def numberless(file):
    return file.model_dump_json(exclude={"shard": True, "manifest": {"shard"}})


@pytest.mark.slow
@settings(max_examples=2500, derandomize=True, deadline=None)
@given(runs(), st.data())
def test_damaged_evidence_never_turns_the_gate_green_and_only_waived_evidence_can_be_spared(run, data):
    due, files = run
    before = judge(files, due)
    victims = data.draw(st.lists(st.sampled_from(range(len(files))), min_size=1, max_size=2, unique=True))
    damaged = [file for index, file in enumerate(files) if index not in victims]
    for index in victims:
        kinds = [ways for ways in (losses(files[index]) | duplicates(files[index])).values() if ways]
        damaged += data.draw(st.sampled_from(kinds).flatmap(st.sampled_from))
    # Two shards that trade their numbers still hold all the evidence.
    swapped = sorted(map(numberless, damaged)) == sorted(map(numberless, files)) and len(victims) == 2

    after = judge(damaged, due)

    assert before.passed or not after.passed
    if any(files[index].required for index in victims) and not swapped:
        assert not after.passed
    assert after.passed == all(entry.status in ("proven", "waived") for entry in after.ledger)
    assert all(entry.by for entry in after.ledger if entry.status == "waived")


def test_the_runs_that_are_drawn_both_pass_and_fail():
    verdicts = []

    @settings(max_examples=200, derandomize=True, deadline=None)
    @given(runs())
    def record(run):
        verdicts.append(judge(run[1], run[0]).passed)

    record()
    assert 0.2 < sum(verdicts) / len(verdicts) < 0.8
