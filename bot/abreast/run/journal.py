"""The results file, which is rewritten whole after each benchmark, so that a run cut short keeps what it finished."""

from collections.abc import Sequence
from datetime import UTC, datetime

from abreast import __version__, terminal
from abreast.compare.failures import fails_as_expected, fails_unexpectedly
from abreast.run import machine
from abreast.run.request import RunRequest
from abreast.run.selection import Selection
from abreast.schema.files import write_record
from abreast.schema.results import BenchmarkResult, Outcome, Results, SideFacts
from abreast.suite.benchmark import Benchmark


class Journal:
    def __init__(self, request: RunRequest, selection: Selection) -> None:
        self.out = request.out
        self._order = [one.id for one in (*selection.head, *selection.gone)]
        self._done: dict[str, BenchmarkResult] = {}
        base = request.base if request.mode != "validate" else None
        self.results = Results(
            tool=f"abreast {__version__}",
            target=request.target,
            mode=request.mode,
            shard=request.shard,
            required=selection.config.target(request.target).required,
            started=datetime.now(UTC),
            machine=machine.describe(),
            head=SideFacts(commit=request.head.commit),
            base=SideFacts(commit=base.commit, error=selection.base_error) if base else None,
            notes=[*selection.notes, *(side.note for side in (request.head, base) if side and side.note)],
            benchmarks=[],
        )
        for one in selection.gone:
            self._done[one.id] = _result(one, None, Outcome(status="skipped", message="Head no longer has it."), None)
        self.update()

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
        self._done[benchmark.id] = _result(benchmark, head, base, incomparable)
        self.update()
        now, before = _in_brief(head), _in_brief(base)
        terminal.log(f"{benchmark.id}: {now}" + (f" (base: {before})" if base and before != "identical" else ""))
        # Where both say the same, head's is enough.
        for outcome in {one.message: one for one in (base, head) if one and fails_unexpectedly(one)}.values():
            terminal.log("\n".join(filter(None, [outcome.message, outcome.log, *outcome.commands])))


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
    latency = outcome.metrics.get("latency")
    if latency and latency.samples:
        return f"{sum(latency.samples) / len(latency.samples):.4g} ms"
    return "identical" if latency else outcome.status
