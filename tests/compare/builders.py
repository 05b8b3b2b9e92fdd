"""Results as `abreast run` writes them, made up from a few figures."""

import random

from abreast.schema.plan import Leg, Matrix, Plan
from abreast.schema.results import (
    Batches,
    BenchmarkResult,
    Checked,
    Machine,
    Manifest,
    Metric,
    Outcome,
    Results,
    SideFacts,
    sealed,
)

HEAD, BASE = "3f2a9c1" + "0" * 33, "91be04d" + "0" * 33


def timing(mean, *, noise=0.002, pairs=12, seed=0, batches=0, unit="ms", **fields):
    """A paired metric, with a log-normal sample for each process."""
    draw = random.Random(f"{seed}/{mean}")
    samples = [mean * draw.lognormvariate(0, noise) for _ in range(pairs)]
    raw = [
        Batches(
            calls=[4] * batches,
            wall=[int(4e6 * sample * draw.lognormvariate(0, noise)) for _ in range(batches)],
            queued=[0] * batches,
        )
        for sample in (samples if batches else [])
    ]
    return Metric(unit=unit, samples=samples, kind="paired", batches=raw, **fields)


def exact(value, unit="", **fields):
    return Metric(unit=unit, samples=[value], kind="exact", **fields)


def passed(metrics=None, **fields):
    metrics = {"latency": metrics} if isinstance(metrics, Metric) else metrics or {}
    defaults = {"stage": "measure", "checked": Checked(against="reference", compared=1)}
    return Outcome(status="passed", metrics=metrics, **defaults | fields)


def failed(stage="check", message="output 0 is off by 0.5 at [0, 3]", **fields):
    return Outcome(status="failed", stage=stage, message=message, **fields)


def benchmark(model, base, head, *, target="cpu", case="default", variant=None, **fields):
    name = "/".join([model, case, target, *(f"{key}={value}" for key, value in sorted((variant or {}).items()))])
    return BenchmarkResult(
        id=name, model=model, case=case, target=target, variant=variant or {}, base=base, head=head, **fields
    )


def timed(model, base, head, *, noise=0.002, pairs=12, batches=0, **fields):
    """A benchmark that passes on both sides, with these mean latencies."""
    sides = [
        mean and passed(timing(mean, noise=noise, pairs=pairs, batches=batches, seed=model + side))
        for side, mean in (("base", base), ("head", head))
    ]
    return benchmark(model, *sides, **fields)


def results(*benchmarks, target="cpu", **fields):
    defaults = {
        "head": SideFacts(commit=HEAD),
        "base": SideFacts(commit=BASE),
        "machine": Machine(cpu="AMD EPYC 7763", cores=2),
    }
    return Results(tool="abreast 0.1.0", target=target, benchmarks=list(benchmarks), **defaults | fields)


def job(*benchmarks, manifest=None, **fields):
    """The results of a job that finished, with the manifest that they fulfil, but for the keys in `manifest`."""
    file = results(*benchmarks, **fields)
    own = [result.id for result in benchmarks if result.head]
    owed = {
        "target": file.target,
        "mode": file.mode,
        "shard": file.shard,
        "head": file.head.commit,
        "base": file.base and file.base.commit,
        "on_head": own,
        "on_base": [result.id for result in benchmarks if result.base],
        "own": own,
        "timed": own if file.mode == "measure" else [],
    }
    return sealed(file.model_copy(update={"format": 2, "manifest": Manifest(**owed | (manifest or {}))}))


def leg(target="cpu", mode="measure", shard="1/1", **fields):
    return Leg(id=f"{target}-{mode}-{shard}", target=target, runs_on=["self-hosted"], mode=mode, shard=shard, **fields)


def plan(*legs, **fields):
    return Plan(matrix=Matrix(include=list(legs)), **fields)


def row(report, model, metric="latency"):
    [found] = [row for row in report.rows if row.model == model and row.metric == metric]
    return found


def causes(report):
    return [reason.cause for reason in report.reasons]
