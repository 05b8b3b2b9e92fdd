"""When the sides stop taking turns call by call, and run at once on their one core. docs/verdicts.md says why."""

import math
import statistics
from collections.abc import Sequence

from abreast.compare.stats import paired
from abreast.timing.instances import Instances

_SHORTEST_CALL_NS = 20e6  # Shorter calls alternate as quickly as slices would.
_LEAST_SCATTER = 0.01  # Sharing leaves about this much.


def is_unsteady(first: Sequence[float], second: Sequence[float], min_effect: float) -> bool:
    """Whether both sides' calls scatter by more than the minimum effect, and their ratio does too.

    If only one side's do, the model is the cause and not the machine.
    """
    if min(*first, *second) <= 0 or statistics.median([*first, *second]) < _SHORTEST_CALL_NS:
        return False
    logarithms = [list(map(math.log, first)), list(map(math.log, second)), paired.log_ratios(first, second)]
    return min(map(statistics.stdev, logarithms)) > max(min_effect, _LEAST_SCATTER)


class Sharing:
    """One benchmark's choice. It begins with turns, and changes at most once."""

    def __init__(self, min_effect: float, is_allowed: bool) -> None:
        self._min_effect, self._is_open = min_effect, is_allowed
        self.is_on = False

    def begins(self, first: Instances, second: Instances) -> bool:
        """After a round of turns."""
        if not self._is_open or max(first.call_ns, second.call_ns) < _SHORTEST_CALL_NS / 2:
            return False
        if not is_unsteady(first.call_times(), second.call_times(), self._min_effect):
            return False
        self._is_open = False
        answers = [first.only_computes(), second.only_computes()]  # Both call, so that they stay in step.
        self.is_on = all(answers)
        return self.is_on
