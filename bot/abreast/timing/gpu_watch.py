"""A GPU's clock while pairs are timed on it, and whether anything else is using it."""

import time

from abreast.api import StageFailed
from abreast.gpus.gpu import POWER_CAP, POWER_OR_HEAT, Gpu
from abreast.schema.results import OTHER_PROCESSES

_DROPS_BEYOND_THOSE_KEPT = 6
_SECONDS_TO_COOL = 1.0
_SECONDS_TO_LET_GO = 0.2  # The driver may list a process for a moment after its end.


class GpuWatch:
    """With no GPU it sees nothing."""

    def __init__(self, gpu: Gpu | None) -> None:
        self._gpu = gpu
        self._clocks: list[int] = []
        self._throttled: str | None = None
        self._dropped = self._others = 0
        self._usual_cap: str | None = None

    def begin_pair(self) -> None:
        """None of abreast's processes is on the device now. Counting them needs no ids, which a container hides."""
        self._throttled = None
        if self._gpu and self._gpu.count_processes() > self._others:
            time.sleep(_SECONDS_TO_LET_GO)
            self._others = max(self._others, self._gpu.count_processes())

    def look(self) -> None:
        """Straight after timed calls."""
        if self._gpu:
            reading = self._gpu.read()
            self._clocks += filter(None, [reading.megahertz])
            if reading.throttled and self._throttled in (None, POWER_CAP):  # Any other reason counts for more.
                self._throttled = reading.throttled

    def drops_the_pair(self, kept: int) -> bool:
        """It raises StageFailed for a GPU that is throttled more often than not, unless by its power cap alone.

        A card of little power, such as a T4, runs every large model far below its highest clock. That is its speed.
        """
        is_usual = self._dropped >= kept + _DROPS_BEYOND_THOSE_KEPT
        if self._throttled in (POWER_CAP, POWER_OR_HEAT) and is_usual:
            self._usual_cap = self._throttled
        if self._throttled in (None, self._usual_cap):
            return False
        self._dropped += 1
        if is_usual:
            message = f"The GPU was throttled by {self._throttled} in {self._dropped} of {self._dropped + kept} pairs."
            raise StageFailed(f"{message} Lock its clock lower, or improve its cooling.", machine_fault=True)
        time.sleep(_SECONDS_TO_COOL)
        return True

    def facts(self) -> dict[str, str]:
        if self._gpu is None:
            return {}
        facts = {"gpu": self._gpu.address, "gpu clock": "not known"}
        if self._clocks:
            facts["gpu clock"] = f"{min(self._clocks)} to {max(self._clocks)} MHz"
            if self._usual_cap:
                facts["gpu clock"] += f", held by {self._usual_cap}"
            facts["throttled pairs dropped"] = str(self._dropped)
        if self._others:
            facts[OTHER_PROCESSES] = str(self._others)
        return facts
