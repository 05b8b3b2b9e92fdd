"""Results and lines of commits to build histories from."""

from datetime import UTC, datetime, timedelta
from itertools import count

from abreast.git import Repository
from abreast.history.summary import stored_run
from abreast.schema.results import BenchmarkResult, Machine, Metric, Outcome, Results, SideFacts

ZEN = Machine(cpu="Zen", cores=8)
XEON = Machine(cpu="Xeon", cores=8)

_clock = count()


def timed(value, unit="ms", **more):
    return Metric(unit=unit, samples=[value], kind="paired", **more)


def counted(value):
    return Metric(unit="", samples=[value], kind="exact")


def results(commit, models, machine=ZEN, target="cpu", **more):
    """`models` maps a name to its latency, its metrics, or its whole outcome."""

    def outcome(given):
        if isinstance(given, Outcome):
            return given
        return Outcome(status="passed", metrics=given if isinstance(given, dict) else {"latency": timed(given)})

    return Results(
        tool="abreast",
        target=target,
        started=datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=next(_clock)),
        machine=machine,
        head=SideFacts(commit=commit),
        benchmarks=[
            BenchmarkResult(id=f"{name}/default/{target}", model=name, target=target, head=outcome(given))
            for name, given in models.items()
        ],
        **more,
    )


def run(commit, models, **more):
    return stored_run(results(commit, models, **more), commit)


def abreast_of(commit, base, before, after, name="a"):
    """A run that timed its base too. `before` and `after` hold a latency for each pair of processes."""
    made = results(commit, {name: {"latency": Metric(unit="ms", samples=list(after), kind="paired")}})
    other = Outcome(status="passed", metrics={"latency": Metric(unit="ms", samples=list(before), kind="paired")})
    benchmarks = [one.model_copy(update={"base": other}) for one in made.benchmarks]
    return stored_run(made.model_copy(update={"base": SideFacts(commit=base), "benchmarks": benchmarks}), commit)


def extend(root, amount, subject="Change {}".format, hours_apart=6):
    """Add empty commits to main, quickly. Returns their ids, oldest first."""
    repository = Repository(root)
    tip = repository.find("main")
    done = len(repository.ancestors(tip)) if tip else 0
    script = ""
    for number in range(done, done + amount):
        message, when = subject(number), 1_780_000_000 + number * hours_apart * 3600
        script += f"commit refs/heads/main\ncommitter abreast <abreast@example.com> {when} +0000\n"
        script += f"data {len(message.encode())}\n{message}\n" + (f"from {tip}\n" if tip and number == done else "")
    repository.run("fast-import", "--quiet", stdin=script.encode())
    return repository.ancestors("main", amount)[::-1]
