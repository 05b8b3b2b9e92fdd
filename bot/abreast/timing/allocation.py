"""Whether timing may quieten the heap, and whether that could hide what one side allocates more than the other."""

from collections.abc import Sequence

from abreast.api import StageFailed
from abreast.sides.servers import Slot
from abreast.timing.samplers import Contender, SideFailed
from abreast.worker.requests import CountAllocation, MapEveryBlock

_OWN_SETTINGS = ("MALLOC_MMAP_", "MALLOC_TRIM_", "MALLOC_TOP_PAD", "MALLOC_CONF", "THP_MEM_ALLOC_ENABLE")
_MILLISECONDS_FOR_A_PAGE = 0.002  # A fault in a virtual machine, and unmapping the page again. Most cost less.


def may_quieten(contender: Contender) -> bool:
    """The user's own allocator, or settings of it, are what is to be timed."""
    variables = dict(contender.loadable.sandbox.server.variables)
    if contender.benchmark.device != "cpu" or contender.benchmark.variant.allocator != "default":
        return False
    is_tuned = "glibc.malloc" in variables.get("GLIBC_TUNABLES", "") or "malloc" in variables.get("LD_PRELOAD", "")
    return not is_tuned and not any(name.startswith(_OWN_SETTINGS) for name in variables)


def pages_per_call(contender: Contender, cores: Sequence[int]) -> int:
    loadable = contender.loadable
    try:
        with loadable.fork(cores, Slot(0, 0)) as worker:
            worker.ask(MapEveryBlock())
            worker.ask(loadable.request(cores[: contender.benchmark.variant.threads]))
            return worker.ask(CountAllocation())
    except StageFailed as failure:
        raise SideFailed(contender, failure) from None


def could_hide(base_pages: int, head_pages: int, verdict: str, milliseconds: float, min_effect: float) -> bool:
    """Whether the page faults that a kept heap spares could be worth half the minimum effect, and are not yet told.

    Two counts of the same model differ by up to 1%. Even a call of page faults alone changes only as they do.
    """
    more, effect = head_pages - base_pages, max(min_effect, 0.005)
    if verdict == ("regressed" if more > 0 else "improved") or abs(more) < effect * base_pages:
        return False
    return abs(more) * _MILLISECONDS_FOR_A_PAGE > milliseconds * effect / 2
