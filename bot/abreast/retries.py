"""Trying again after a failure of the network that may pass."""

import time
from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from abreast import terminal
from abreast.schema.errors import MachineError

TRIES = 5
LONGEST_WAIT_SECONDS = 15 * 60

T = TypeVar("T")


class TransientError(Exception):
    """Another try may work. `wait_seconds` is how long the server asked for, if it did."""

    def __init__(self, message: str, wait_seconds: float | None = None) -> None:
        super().__init__(message)
        self.wait_seconds = wait_seconds


def with_retries(
    attempt: Callable[[], T],
    *,
    first_wait: float = 1,
    sleep: Callable[[float], None] = time.sleep,
    failure: type[MachineError] = MachineError,
) -> T:
    """Call `attempt` until it raises no `TransientError`, or else raise `failure`."""
    backoff = wait_exponential(multiplier=first_wait)

    def wait(state: RetryCallState) -> float:
        error = _error_of(state)
        if error.wait_seconds is None:
            return backoff(state)
        if error.wait_seconds > LONGEST_WAIT_SECONDS:
            raise failure(f"{error} Run this again in {error.wait_seconds / 60:.0f} minutes.")
        return error.wait_seconds

    retrying = Retrying(
        retry=retry_if_exception_type(TransientError),
        stop=stop_after_attempt(TRIES),
        wait=wait,
        sleep=sleep,
        before_sleep=_announce,
        reraise=True,
    )
    try:
        return retrying(attempt)
    except TransientError as error:
        raise failure(f"{error} That was try {TRIES}. Check the network, or run this again later.") from None


def _announce(state: RetryCallState) -> None:
    terminal.log(f"{_error_of(state)} Trying again in {state.upcoming_sleep:.0f} s.")


def _error_of(state: RetryCallState) -> TransientError:
    assert state.outcome is not None
    error = state.outcome.exception()
    assert isinstance(error, TransientError)
    return error
