"""The results file, which is rewritten whole after each benchmark, so that a run cut short keeps what it finished.

It has the manifest from the start, and a tally only once the job has nothing more to say.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from abreast import __version__, terminal
from abreast.compare.failures import fails_as_expected, fails_unexpectedly
from abreast.run import machine
from abreast.run.manifest import manifest_of
from abreast.run.request import RunRequest
from abreast.run.selection import Selection
from abreast.schema.errors import InputError
from abreast.schema.files import write_record
from abreast.schema.results import BenchmarkResult, Outcome, Results, SideFacts, read_results, sealed
from abreast.suite.benchmark import Benchmark


class Journal:
    def __init__(self, request: RunRequest, selection: Selection) -> None:
        self.out = request.out
        # The first shard tells of what head has removed.
        gone = selection.base.gone if selection.base and request.shard.startswith("1/") else []
        self._order = [benchmark.id for benchmark in (*selection.head, *gone)]
        self._done: dict[str, BenchmarkResult] = {}
        self.results = Results(
            format=2,
            tool=f"abreast {__version__}",
            target=request.target,
            mode=request.mode,
            shard=request.shard,
            required=selection.config.target(request.target).required,
            started=datetime.now(UTC),
            manifest=manifest_of(request, selection),
            machine=machine.describe(),
            head=SideFacts(commit=request.head.commit),
            base=SideFacts(commit=request.base.commit, error=selection.base_error) if request.base else None,
            benchmarks=[],
        )
        for benchmark in gone:
            before = Outcome(status="skipped", message="Head no longer has it.", options=benchmark.options.written())
            self._done[benchmark.id] = _result(benchmark, None, before, None)
        self.note(*selection.notes, request.head.note)

    def note(self, *notes: str | None) -> None:
        self.update(notes=list(dict.fromkeys([*self.results.notes, *filter(None, notes)])))

    def seal(self, results: Results) -> Results:
        """The last write. `results` are the journal's, with whatever was added to them."""
        self.results = sealed(results)
        write_record(self.out, self.results)
        return self.results

    def update(self, **fields: object) -> None:
        fields["benchmarks"] = [self._done[name] for name in self._order if name in self._done]
        fields["pending"] = [name for name in self._order if name not in self._done]
        self.results = self.results.model_copy(update=fields)
        write_record(self.out, self.results)

    def expect(self, ids: Sequence[str], in_place_of: Sequence[str] = ()) -> None:
        """Benchmarks that only running has shown, such as kernels, are pending too."""
        self._order = [name for name in (*self._order, *ids) if name not in in_place_of]
        self.update()

    def record(
        self, benchmark: Benchmark, head: Outcome | None, base: Outcome | None, incomparable: str | None
    ) -> None:
        if benchmark.id not in self._order:
            self._order.append(benchmark.id)
        earlier = self._done.get(benchmark.id)
        self._done[benchmark.id] = _result(benchmark, head, base, incomparable)
        self.update()
        now, before = _in_brief(head), _in_brief(base)
        terminal.log(f"{benchmark.id}: {now}" + (f" (base: {before})" if base and before != "identical" else ""))
        # Where both say the same, head's is enough.
        failures = {outcome.message: outcome for outcome in (base, head) if outcome and fails_unexpectedly(outcome)}
        if earlier and earlier.head:
            failures.pop(earlier.head.message, None)
        for outcome in failures.values():
            terminal.log("\n".join(filter(None, [outcome.message, outcome.log, *outcome.commands])))


def unseal(out: Path) -> None:
    """An earlier job's results must not pass for those of a job that stops before its first write."""
    if not out.is_file():
        return
    try:
        earlier = read_results(out)
    except InputError:
        return  # What cannot be read as results cannot pass for them.
    if earlier.tally is None:
        return
    try:
        write_record(out, earlier.model_copy(update={"tally": None}))
    except OSError:
        out.unlink()
        raise


def _result(one: Benchmark, head: Outcome | None, base: Outcome | None, incomparable: str | None) -> BenchmarkResult:
    return BenchmarkResult(
        id=one.id,
        model=one.model,
        case=one.case,
        target=one.target,
        variant=one.labels,
        base=base,
        head=head,
        incomparable=incomparable,
    )


def _in_brief(outcome: Outcome | None) -> str:
    if outcome is None:
        return "missing"
    if outcome.status == "failed":
        return f"failed at {outcome.stage}" + ", as expected" * fails_as_expected(outcome)
    if outcome.machine_fault:
        return f"not run. {outcome.message}"
    latency = outcome.metrics.get("latency")
    if latency and latency.samples:
        return f"{sum(latency.samples) / len(latency.samples):.4g} ms"
    return "identical" if latency else outcome.status
