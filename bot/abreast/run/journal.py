"""The results file. It has the manifest from the start, and a tally only once the job has nothing more to say.

It is rewritten whole as the job goes on, so that one that is killed keeps most of what it had finished.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from types import TracebackType
from typing import Self

from abreast import __version__, terminal
from abreast.compare.failures import fails_as_expected, fails_unexpectedly
from abreast.run.manifest import manifest_of
from abreast.run.request import RunRequest
from abreast.run.rows import result_of
from abreast.run.selection import Selection
from abreast.schema.errors import InputError
from abreast.schema.files import write_record
from abreast.schema.report import LATENCIES
from abreast.schema.results import BenchmarkResult, KernelFinding, Outcome, Results, SideFacts, read_results, sealed
from abreast.sides import machine

_FREELY_WRITTEN_BYTES = 16 << 20
_UNSAVED_SHARE = 1 / 8
"""After that many bytes, the file is written only once this share of it is new. Those writes add up to nine files."""


class Journal:
    def __init__(self, request: RunRequest, selection: Selection) -> None:
        self.out = request.out
        self._header = Results(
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
        self._rows: dict[str, BenchmarkResult | None] = {benchmark.id: None for benchmark in selection.head}
        if selection.base and request.shard.startswith("1/"):  # The first shard tells of what head has removed.
            for gone in selection.base.gone:
                before = Outcome(status="skipped", message="Head no longer has it.", options=gone.options.written())
                self._rows[gone.id] = result_of(gone, None, before)
        self._notes = dict.fromkeys(filter(None, [*selection.notes, request.head.note]))
        self._kernels: list[KernelFinding] = []
        self._saved_bytes = self._unsaved_bytes = self._written_bytes = 0
        self._write(self.results)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if error and self._unsaved_bytes:
            try:
                self._write(self.results)
            except OSError as failure:
                terminal.log(f"The last results could not be written: {failure}")

    @property
    def results(self) -> Results:
        found = {
            "benchmarks": [row for row in self._rows.values() if row],
            "pending": [name for name, row in self._rows.items() if row is None],
            "notes": list(self._notes),
            "kernels": list(self._kernels),
        }
        return self._header.model_copy(update=found)

    def seal(self, results: Results) -> Results:
        """The last write. `results` are the journal's, with whatever was added to them."""
        results = sealed(results)
        self._write(results)
        return results

    def update(self, **fields: object) -> None:
        """For the facts of the machine and the sides."""
        self._header = self._header.model_copy(update=fields)
        self._write(self.results)

    def note(self, *notes: str | None) -> None:
        new = [note for note in notes if note and note not in self._notes]
        self._notes |= dict.fromkeys(new)
        self._changed(sum(map(len, new)))

    def add_kernel(self, finding: KernelFinding) -> None:
        self._kernels.append(finding)
        self._changed(len(finding.model_dump_json()))

    def expect(self, ids: Sequence[str], in_place_of: Sequence[str] = ()) -> None:
        """Benchmarks that only running has shown, such as kernels, are pending too."""
        for name in in_place_of:
            del self._rows[name]
        self._rows |= dict.fromkeys(ids)
        self._changed(sum(map(len, [*ids, *in_place_of])))

    def record(self, results: Sequence[BenchmarkResult]) -> None:
        for result in results:
            _log(result, self._rows.get(result.id))
            self._rows[result.id] = result
        self._changed(sum(len(result.model_dump_json()) for result in results))

    def _changed(self, size: int) -> None:
        self._unsaved_bytes += size
        is_due = self._unsaved_bytes >= self._saved_bytes * _UNSAVED_SHARE
        if size and (is_due or self._written_bytes < _FREELY_WRITTEN_BYTES):
            self._write(self.results)

    def _write(self, results: Results) -> None:
        write_record(self.out, results)
        self._saved_bytes, self._unsaved_bytes = self.out.stat().st_size, 0
        self._written_bytes += self._saved_bytes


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


def _log(result: BenchmarkResult, earlier: BenchmarkResult | None) -> None:
    line, of_base = f"{result.id}: {_in_brief(result.head)}", _in_brief(result.base)
    if result.base and of_base != "identical":
        line += f" (base: {of_base})"
    if earlier and (earlier.base, _in_brief(earlier.head)) == (result.base, _in_brief(result.head)):
        return
    terminal.log(line)
    # Where both say the same, head's is enough.
    failures = {side.message: side for side in (result.base, result.head) if side and fails_unexpectedly(side)}
    if earlier and earlier.head:
        failures.pop(earlier.head.message, None)
    for outcome in failures.values():
        terminal.log("\n".join(filter(None, [outcome.message, outcome.log, *outcome.commands])))


def _in_brief(outcome: Outcome | None) -> str:
    if outcome is None:
        return "missing"
    if fails_as_expected(outcome):
        return f"failed at {outcome.stage}, as expected"
    if outcome.status == "failed":
        return f"failed at {outcome.stage}"
    if outcome.machine_fault:
        return f"not run. {outcome.message}"
    latencies = [outcome.metrics[name] for name in LATENCIES if name in outcome.metrics]
    if latencies and latencies[0].samples:
        return " + ".join(f"{sum(latency.samples) / len(latency.samples):.4g} ms" for latency in latencies)
    return "identical" if latencies else outcome.status
