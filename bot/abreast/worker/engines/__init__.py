"""One module for each engine, named after it, with `probe(job)` and `load(job, inputs)`."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from ..protocol import Message
from ..tensors import Tensor


class Session(ABC):
    """A loaded model, with its inputs already on the device."""

    @abstractmethod
    def call(self) -> None:
        """Run the model, and return once the device has finished. This, and nothing else, is timed."""

    @abstractmethod
    def outputs(self) -> list[Tensor]:
        """What the last call gave."""

    def restorer(self) -> Callable[[], None] | None:
        """If a call changes its inputs, a function that puts them back. It runs between calls, untimed."""
        return None

    def evidence(self) -> Message:
        """After the checked call: "facts" that prove the options took effect, and whatever else the check reads."""
        return {}

    def usage(self) -> dict[str, tuple[float, str]]:
        """Further figures of this process, by metric, each with its unit."""
        return {}
