"""The time that explaining may take."""

import time
from dataclasses import replace

from abreast.run.trial import Trial


class OutOfTime(Exception):
    def __init__(self) -> None:
        super().__init__(
            "The time for explaining ran out. Raise the target's `explain-budget`, or its `timeout-minutes`."
        )


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return self._end - time.monotonic()

    def check(self) -> None:
        if self.left <= 0:
            raise OutOfTime

    def bound(self, trial: Trial) -> Trial:
        """The trial, with no request to a worker allowed to take longer than is left now."""
        self.check()
        options = trial.benchmark.options
        options = options.model_copy(update={"timeout": min(options.timeout, self.left)})
        return replace(trial, benchmark=replace(trial.benchmark, options=options))
