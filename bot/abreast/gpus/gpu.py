"""A GPU of any maker."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

POWER_CAP = "its power cap"
POWER_OR_HEAT = "its power or heat"  # AMD's reading does not tell which.
USUAL_UNDER_LOAD = 0.75  # Of the highest clock. A busy GPU is often at its power cap. nvbench has the same threshold.


@dataclass(frozen=True)
class Reading:
    megahertz: int | None = None
    throttled: str | None = None  # Why.


@dataclass(frozen=True)
class Gpu:
    address: str  # On the PCI bus, as in "0000:3b:00.0". It is the same in every container and under every variable.
    name: str = ""
    uuid: str = ""
    driver: str = ""
    memory: int = 0
    chip: str = ""
    read: Callable[[], Reading] = field(default=Reading, compare=False)
    count_processes: Callable[[], int] = field(default=int, compare=False)

    @property
    def node(self) -> int | None:
        """The NUMA node that it is attached to."""
        file = Path("/sys/bus/pci/devices", self.address, "numa_node")
        number = int(file.read_text()) if file.exists() else -1
        return None if number < 0 else number
