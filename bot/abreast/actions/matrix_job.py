"""A matrix job under Actions, in two steps: the one that has the token fetches, and the other runs the code.

The workspace holds the checkouts `head` and `base`. All else lies in `folder`, which no other job has used.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from abreast import __version__
from abreast.actions.wheels import unpack
from abreast.github.client import Client
from abreast.schema.errors import AbreastError, InputError, suggestion
from abreast.schema.files import read_text, write_atomic, write_record
from abreast.schema.plan import Leg, Origin, Plan, StoredWheels, read_plan
from abreast.schema.records import Mode, SideName
from abreast.schema.results import Results, SideFacts, read_results
from abreast.sides.checkout import Checkout

_NOTE = "note.txt"


def fetch(client: Client, name: str, folder: Path) -> None:
    """Download each side's wheels, if the target has any. The plan is in the folder already."""
    plan = read_plan(folder / "plan.json")
    leg, origin = _find(plan, name)
    sides = plan.wheels.get(leg.target, {})
    with _failure_recorded(leg, origin, folder):
        if "head" in sides:
            unpack(client, sides["head"], folder / "head-wheels")
        if "base" in sides:
            _fetch_base_wheels(client, sides["base"], leg.mode, folder / "base-wheels")


def run(name: str, workspace: Path, folder: Path) -> bool:
    """Whether no model failed."""
    from abreast.actions.leg import has_failures, run_leg
    from abreast.run.request import RunRequest

    def side(which: SideName, commit: str | None) -> Checkout:
        wheels = folder / f"{which}-wheels"
        if which not in plan.wheels.get(leg.target, {}):
            return Checkout(workspace / which, commit)
        note = read_text(wheels / _NOTE) if (wheels / _NOTE).exists() else None
        return Checkout(workspace / which, commit, wheels, note)

    plan = read_plan(folder / "plan.json")
    leg, origin = _find(plan, name)
    head = side("head", origin.checkout)
    base = side("base", plan.base) if plan.base else None
    request = RunRequest(
        leg.target,
        head,
        folder / "results.json",
        base,
        mode=leg.mode,
        shard=leg.shard,
        explain="all" if leg.explains else "findings",
        time_limit=leg.timeout_minutes * 60,
    )
    with _failure_recorded(leg, origin, folder):
        return not has_failures(run_leg(request, plan, leg=leg))


def _find(plan: Plan, name: str) -> tuple[Leg, Origin]:
    legs = {leg.id: leg for leg in plan.legs}
    if name not in legs or plan.origin is None:
        raise InputError(f'The plan has no matrix job "{name}". {suggestion(name, legs)}')
    return legs[name], plan.origin


def _fetch_base_wheels(client: Client, stored: StoredWheels, mode: Mode, into: Path) -> None:
    note = stored.note
    try:
        unpack(client, stored, into)
    except AbreastError as error:
        if mode != "validate" and not isinstance(error, InputError):
            raise
        note = str(error)  # With an empty folder base fails, and head is still validated.
    if note:
        write_atomic(into / _NOTE, note)


@contextmanager
def _failure_recorded(leg: Leg, origin: Origin, folder: Path) -> Iterator[None]:
    """The author reads the comment, not this job's log, so an error goes into the results too."""
    try:
        yield
    except Exception as error:
        out = folder / "results.json"
        why = str(error)
        if not isinstance(error, AbreastError):
            why = f"abreast crashed with {error!r}. See the job's log."
        tool, head = f"abreast {__version__}", SideFacts(commit=origin.checkout, error=why)
        blank = Results(format=2, tool=tool, target=leg.target, mode=leg.mode, shard=leg.shard, benchmarks=[])
        results = read_results(out) if out.exists() else blank
        if not results.head.error:
            write_record(out, results.model_copy(update={"head": head}))
        raise
