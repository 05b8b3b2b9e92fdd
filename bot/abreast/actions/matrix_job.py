"""A matrix job under Actions, in two steps: the one that has the token fetches, and the other runs the code.

The workspace holds the checkouts `head` and `base`. All else lies in `folder`, which the runner empties for each job.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from abreast import __version__
from abreast.actions import bundle
from abreast.actions.wheels import fetch_nearest_wheels, fetch_run_wheels
from abreast.github import code, runs
from abreast.github.client import Client
from abreast.schema.errors import AbreastError, InputError, MachineError, suggestion
from abreast.schema.files import read_text, write_atomic, write_record
from abreast.schema.plan import Leg, Origin, Plan, read_plan
from abreast.schema.records import Mode
from abreast.schema.results import Results, SideFacts, read_results
from abreast.schema.settings.config import CONFIG_NAME, Wheels, read_config
from abreast.sides.checkout import Checkout

_NOTE = "note.txt"


def fetch(client: Client, run: int, name: str, workspace: Path, folder: Path) -> None:
    """Download the plan, and each side's wheels if the target has any."""
    artifact = bundle.current(runs.artifacts(client, run)).get(bundle.PLAN)
    if artifact is None:
        raise MachineError("This run's plan is gone, as an artifact that has expired. Re-run all jobs.")
    plan = bundle.fetch_plan(client, artifact)
    write_record(folder / "plan.json", plan)
    leg, origin = _find(plan, name)
    with _failure_recorded(leg, origin, folder):
        config = read_config(workspace / "head" / CONFIG_NAME)
        if source := config.target(leg.target).wheels or config.wheels:
            _fetch_head_wheels(client, source, origin, folder / "head-wheels")
            if plan.base and not leg.history:
                _fetch_base_wheels(client, source, plan.base, leg.mode, folder / "base-wheels")


def run(name: str, workspace: Path, folder: Path) -> bool:
    """Whether no model failed."""
    from abreast.actions.leg import has_failures, run_leg
    from abreast.run.request import RunRequest

    def side(which: str, commit: str | None) -> Checkout:
        wheels = folder / f"{which}-wheels"
        if not wheels.exists():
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
        explain="findings",
        time_limit=leg.timeout_minutes * 60,
    )
    with _failure_recorded(leg, origin, folder):
        return not has_failures(run_leg(request, plan))


def _find(plan: Plan, name: str) -> tuple[Leg, Origin]:
    legs = {leg.id: leg for leg in plan.legs}
    if name not in legs or plan.origin is None:
        raise InputError(f'The plan has no matrix job "{name}". {suggestion(name, legs)}')
    return legs[name], plan.origin


def _fetch_head_wheels(client: Client, source: Wheels, origin: Origin, into: Path) -> None:
    """Never an ancestor's, since they would lack the change."""
    if fetch_run_wheels(client, source, [origin.run, *origin.earlier_runs], into):
        return
    if origin.pull_request or not origin.checkout:
        raise InputError(
            f'{CONFIG_NAME}: wheels: this run has no artifact "{source.artifact}". '
            "Name the job that uploads it in the target's needs, and in those of the job that calls abreast."
        )
    fetch_nearest_wheels(client, source, [origin.checkout], into)


def _fetch_base_wheels(client: Client, source: Wheels, base: str, mode: Mode, into: Path) -> None:
    note: str | None
    try:
        note = fetch_nearest_wheels(client, source, code.ancestors(client, base), into)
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
