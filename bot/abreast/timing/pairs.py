"""One pair of fresh processes, timed in alternation or at once."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from random import Random

from abreast.timing import locks, placement
from abreast.timing.instances import Conditions, Instances, Sample, shares_of
from abreast.timing.samplers import Contender, SideFailed
from abreast.timing.schedule import Rounds
from abreast.timing.sharing import Sharing

_CALL_THAT_FILLS_THE_CACHES_NS = 20e6  # A longer one finds the other side's data there on every turn.


def time_together(
    contenders: Sequence[Contender],
    conditions: Conditions,
    random: Random,
    rounds: Callable[[float, float], Rounds],
    sharing: Sharing,
    after_a_round: Callable[[], None],
) -> list[Sample]:
    """Set the sides up in the order given, then time them. `rounds` gets a call's nanoseconds, and the set-up's."""
    for loadable in (contender.loadable for contender in contenders):
        loadable.side.servers.get(loadable.sandbox.server, conditions.slot)  # New ones start side by side.
    with ExitStack() as stack:
        try:
            sides, setup_ns = _set_up(contenders, conditions, stack)
        except SideFailed as failed:
            failed.was_loading = True
            raise
        plan = rounds(max(side.call_ns for side in sides), setup_ns)
        can_share = _common_core(contenders, conditions) is not None
        if not (can_share and sharing.is_on):
            for _ in _turns(sides, plan, random):
                after_a_round()
                if can_share and sharing.begins(*sides):
                    break
        if can_share and sharing.is_on:
            _share(sides, plan, random)
        return [side.finish() for side in sides]


def _turns(sides: Sequence[Instances], plan: Rounds, random: Random) -> Iterator[None]:
    """It yields after each round."""
    for side in sides:
        if len(sides) > 1 and side.call_ns < _CALL_THAT_FILLS_THE_CACHES_NS:
            side.fill_the_caches()
    for _ in range(plan.batches // 2):
        order = random.sample(sides, len(sides))
        _do([partial(side.begin_timing, plan.calls) for side in (*order, *reversed(order))], at_once=False)
        yield


def _share(sides: Sequence[Instances], plan: Rounds, random: Random) -> None:
    for side in sides:
        side.share_the_core()
    for _ in range(plan.batches // 2):
        order = random.sample(sides, len(sides))
        for starters in (order, order[::-1]):
            _do([partial(side.begin_timing, plan.calls) for side in starters], at_once=True)


def _common_core(contenders: Sequence[Contender], conditions: Conditions) -> int | None:
    """The one core on which both sides do all their work, if that is how they run."""
    shares = [share for contender in contenders for share in shares_of(contender, conditions)]
    if sys.platform != "linux" or len(contenders) != 2 or not _are_on_the_cpu(contenders):
        return None
    return shares[0][0] if len(shares[0]) == 1 and shares == [shares[0]] * 2 else None


def _are_on_the_cpu(contenders: Sequence[Contender]) -> bool:
    return all(contender.benchmark.device == "cpu" for contender in contenders)


def _set_up(contenders: Sequence[Contender], conditions: Conditions, stack: ExitStack) -> tuple[list[Instances], int]:
    """Loading and warming up are half of a pair's cost, so on the CPU the sides do as much of it at once as they can.

    On a GPU they never do, since an engine may choose its kernels there by timing them.
    """
    core = _common_core(contenders, conditions)
    near = [] if core is None else placement.neighbours(core, placement.topology())
    fewest_cores = min(len(share) for contender in contenders for share in shares_of(contender, conditions))
    with locks.borrow(near) as spare:
        # Both fork before either loads, so that no server is still starting while the first side warms up.
        sides = [Instances(contender, conditions, stack, None) for contender in contenders[:-1]]
        sides.append(Instances(contenders[-1], conditions, stack, spare))
        began = time.perf_counter_ns()
        loads_at_once = spare is not None or (_are_on_the_cpu(contenders) and fewest_cores > 1)
        _do([side.begin_loading for side in sides], loads_at_once)
        _do([side.begin_warming_up for side in sides], spare is not None)
        sides[-1].leave_the_spare_core()
    return sides, time.perf_counter_ns() - began


def _do(work: Sequence[Callable[[], Callable[[], object]]], at_once: bool) -> None:
    if at_once:
        for wait in [begin() for begin in work]:
            wait()
    else:
        for begin in work:
            begin()()
