"""The job `progress`: showing results as they come, and giving up on jobs that no runner takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

from abreast.actions import bundle, collect
from abreast.actions.bundle import Bundle
from abreast.github import runs
from abreast.github.actions import Trigger
from abreast.github.client import Client
from abreast.plan.reuse import leg_key
from abreast.schema.plan import Leg

DEADLINE_SECONDS = 330 * 60  # A hosted job may last six hours.
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 10.0, 180.0
_MOST_LEGS_TO_SHOW = 100  # Each costs a request here and again in the gate, and the token has 1,000 an hour.


@dataclass(frozen=True)
class Watched:
    expired: list[str]  # The keys of the matrix jobs that are to be cancelled.
    so_far: Bundle | None = None  # If the gate is still a long way off.


def watch(client: Client, trigger: Trigger, show: Callable[[Bundle], object]) -> Watched:
    """Until the gate can take over, or waiting has no point."""
    plan, fetch = collect.stored_plan(client, trigger), cache(partial(bundle.fetch_results, client))
    pause, waited, shown = _FIRST_PAUSE_SECONDS, 0.0, 0
    served: dict[tuple[str, ...], float] = {}  # When a job with these labels was last seen to get anywhere.
    before: dict[str, str] = {}
    while plan:
        jobs = runs.jobs(client, trigger.run)
        legs = [leg for leg in plan.matrix.include if leg.id in jobs]
        states = {leg.id: jobs[leg.id].status for leg in legs}
        queued = [leg for leg in legs if states[leg.id] not in ("in_progress", "completed")]
        is_running, shows = "in_progress" in states.values(), 1 < len(plan.legs) <= _MOST_LEGS_TO_SHOW
        if not queued and not (is_running and shows):
            break
        served |= {tuple(leg.runs_on): waited for leg in legs if _has_moved(leg, states, before)}
        overdue = _overdue(queued, served, waited - plan.queue_timeout * 60)
        if waited >= DEADLINE_SECONDS or (overdue == queued and not is_running):
            so_far = collect.gather(client, plan, fetch, waiting=True) if shows and is_running else None
            return Watched([leg_key(leg, plan) for leg in overdue], so_far)
        finished = list(states.values()).count("completed") + len(plan.reused)
        if shows and finished > shown:
            show(collect.gather(client, plan, fetch, waiting=True))
            shown = finished
        client.sleep(pause)
        before, waited, pause = states, waited + pause, min(pause * 1.5, _LONGEST_PAUSE_SECONDS)
    return Watched([])


def _has_moved(leg: Leg, states: Mapping[str, str], before: Mapping[str, str]) -> bool:
    return states[leg.id] == "in_progress" or (states[leg.id] == "completed" and before.get(leg.id) != "completed")


def _overdue(queued: Sequence[Leg], served: Mapping[tuple[str, ...], float], cutoff: float) -> list[Leg]:
    """A job that waits behind another of this run is not overdue."""
    return [leg for leg in queued if served.get(tuple(leg.runs_on), 0) <= cutoff]
