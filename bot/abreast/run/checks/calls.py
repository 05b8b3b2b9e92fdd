"""A side's calls against the right ones, call by call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from abreast.api.agreement import agreement, first_nan
from abreast.run.trial import Call
from abreast.schema.results import TokenAgreement
from abreast.schema.settings.expectations import Tolerance
from abreast.worker import Tensor, tensors
from abreast.worker.recording import as_input

_WRITES = ("input", "argument", "buffer", "attribute", "changed")
_WHEN = ("", ", on a second call", ", on a call with other inputs")


@dataclass(frozen=True)
class Verdict:
    largest_error: float = 0
    compared: int = 0  # How many tensors are evidence.
    notes: tuple[str, ...] = ()
    problem: str | None = None
    right: Call | None = None  # The one that the problem is with.
    tokens: TokenAgreement | None = None


def judge(got: Sequence[Call], right: Sequence[Call], against: str, tolerance: Tolerance, precision: str) -> Verdict:
    """`against` names the right calls in a message. They may be fewer."""
    largest = 0.0
    proving: set[str] = set()
    blank: set[str] = set()
    added: dict[str, None] = {}
    notes, seen = [], set()
    for own, wanted, when in zip(got, right, _WHEN, strict=False):
        if (own, wanted) in seen:
            continue
        seen.add((own, wanted))
        if wanted.error or (when and not wanted.is_expected and first_nan(wanted.results())):
            why = f"raises {wanted.error}" if wanted.error else "gives a NaN"
            notes.append(f"Nothing was compared{when.removeprefix(',')}, where {against} {why.rstrip('.')}.")
            continue
        if own.error:
            return Verdict(largest, problem=f"Against {against}{when}: it raises {own.error}", right=wanted)
        found = agreement(*_comparable(own, wanted), tolerance, precision)
        if found.problem:
            return Verdict(found.largest_error, problem=f"Against {against}{when}: {found.problem}", right=wanted)
        largest = max(largest, found.largest_error)
        proving |= found.proving
        blank |= found.blank
        added |= dict.fromkeys(found.added)
    if blank := blank - proving:
        notes.append(f"{_some(sorted(blank))} is empty or all zeros on every input, which proves nothing.")
    if added:
        notes.append(f"{_some(list(added))} is not in {against}, so it was not compared.")
    return Verdict(largest, len(proving), tuple(notes))


def _some(titles: Sequence[str]) -> str:
    return f"{titles[0]}, like {len(titles) - 1} more," if titles[1:] else titles[0]


def _comparable(own: Call, right: Call) -> tuple[list[Tensor], list[Tensor]]:
    got, wanted = own.tensors(), right.tensors()
    if right.is_expected:
        wanted = as_named_for(got, wanted)
    if own.is_signless:
        got = _with_signs_of(wanted, got)
    if not (own.shows_writes and right.shows_writes):
        return _without(got, *_WRITES), _without(wanted, *_WRITES)
    if all(tensor.role != "input" for tensor in (*got, *wanted)):
        return got, wanted
    ours, theirs = _inputs_after(own, got), _inputs_after(right, wanted)
    if ours.keys() != theirs.keys():
        ours = dict(zip(theirs, ours.values(), strict=False))
    got, wanted = _without(got, "input"), _without(wanted, "input")
    for name, (tensor, is_written) in ours.items():
        if is_written or theirs[name][1]:
            got.append(replace(tensor, name=name))
            wanted.append(theirs[name][0])
    return got, wanted


def as_named_for(got: Sequence[Tensor], expected: Sequence[Tensor]) -> list[Tensor]:
    """A file's names may mean nothing to the model. Its arrays then go by position."""
    if {tensor.name for tensor in got if tensor.role == "output"}.isdisjoint(tensor.name for tensor in expected):
        return [replace(tensor, name="") for tensor in expected]
    return list(expected)


def _with_signs_of(right: Sequence[Tensor], got: Sequence[Tensor]) -> list[Tensor]:
    """MLIR's `i8` has no sign, and an imported model's unsigned outputs leave IREE as that."""
    by_name = {tensor.name: tensor for tensor in right if tensor.name}
    found = list(got)
    for position, tensor in enumerate(got[: len(right)]):
        counterpart = by_name.get(tensor.name, right[position])
        if counterpart.dtype == f"u{tensor.dtype}":
            found[position] = replace(tensor, dtype=counterpart.dtype)
    return found


def _without(found: Sequence[Tensor], *roles: str) -> list[Tensor]:
    return [tensor for tensor in found if tensor.role not in roles]


def _inputs_after(call: Call, found: Sequence[Tensor]) -> dict[str, tuple[Tensor, bool]]:
    """Each input as the call left it, and whether it was written."""
    given = [as_input(position, tensor) for position, tensor in enumerate(tensors.load(call.inputs.path))]
    written = {tensor.name: (tensor, True) for tensor in found if tensor.role == "input"}
    return {tensor.name: (tensor, False) for tensor in given} | written
