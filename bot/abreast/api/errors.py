"""The two ways in which a stage can end without its value."""

from collections.abc import Sequence


class StageFailed(Exception):
    """The benchmark failed. With `machine_fault` the runner did, and nothing is known of the model."""

    def __init__(self, message: str, log: str = "", commands: Sequence[str] = (), machine_fault: bool = False) -> None:
        super().__init__(message)
        self.log, self.commands, self.machine_fault = log, tuple(commands), machine_fault


class Skipped(Exception):
    """The benchmark is not to run: its settings say so or, with `by_runner`, this machine cannot do it justice."""

    def __init__(self, reason: str, by_runner: bool = False) -> None:
        super().__init__(reason)
        self.by_runner = by_runner
