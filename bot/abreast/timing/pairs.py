"""One pair of fresh processes, timed in alternation."""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from random import Random

from abreast.timing import locks, placement
from abreast.timing.instances import Conditions, Instances, Sample, shares_of
from abreast.timing.samplers import Contender
from abreast.timing.schedule import Rounds

_CALL_THAT_FILLS_THE_CACHES_NS = 20e6  # A longer one finds the other side's data there on every turn.


def time_together(
    contenders: Sequence[Contender], conditions: Conditions, random: Random, rounds: Callable[[float, float], Rounds]
) -> list[Sample]:
    """Set the sides up in the order given, then let them take turns. `rounds` gets a call's time, and the set-up's."""
    for loadable in (contender.loadable for contender in contenders):
        loadable.side.servers.get(loadable.sandbox.server, conditions.slot)  # New ones start side by side.
    with ExitStack() as stack:
        sides, setup_ns = _set_up(contenders, conditions, stack)
        plan = rounds(max(side.call_ns for side in sides), setup_ns)
        for side in sides:
            if len(sides) > 1 and side.call_ns < _CALL_THAT_FILLS_THE_CACHES_NS:
                side.time(1, keep=False)  # The core's caches hold nothing of this side yet.
        for _ in range(plan.batches // 2):
            order = random.sample(sides, len(sides))
            for side in (*order, *reversed(order)):
                side.time(plan.calls)
        return [side.finish() for side in sides]


def _set_up(contenders: Sequence[Contender], conditions: Conditions, stack: ExitStack) -> tuple[list[Instances], int]:
    """Loading and warming up are half of a pair's cost, so on the CPU the sides do as much of it at once as they can.

    On a GPU they never do, since an engine may choose its kernels there by timing them.
    """
    shares = [share for contender in contenders for share in shares_of(contender, conditions)]
    on_cpu = all(contender.benchmark.device == "cpu" for contender in contenders)
    may_borrow = on_cpu and len(contenders) == 2 and shares == [shares[0]] * 2 and len(shares[0]) == 1
    near = []
    if may_borrow and sys.platform == "linux":
        near = placement.neighbours(shares[0][0], placement.topology())
    with locks.borrow(near) as spare:
        # Both fork before either loads, so that no server is still starting while the first side warms up.
        sides = [Instances(contender, conditions, stack, None) for contender in contenders[:-1]]
        sides.append(Instances(contenders[-1], conditions, stack, spare))
        began = time.perf_counter_ns()
        loads_at_once = spare is not None or (on_cpu and min(map(len, shares)) > 1)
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
