"""Copied into a checkout as sitecustomize.py, this plants a change in the runtime itself.

FAULT is `ENGINE:every:N` (10% more CPU work, all of it on every N-th call), `ENGINE:wait:1` (a sleep of a tenth of the
call) or `ENGINE:none:1` (the wrapper alone, for base).
"""

import ctypes
import itertools
import os
import time
from collections.abc import Callable
from typing import Any

_SET_TIMER_SLACK = 29


def _oversleep() -> float:
    start = time.perf_counter()
    time.sleep(2e-4)
    return time.perf_counter() - start - 2e-4


def _faulty(call: Callable[..., Any], kind: str, period: int) -> Callable[..., Any]:
    numbers, late = itertools.count(1), sorted(_oversleep() for _ in range(41))[20]

    def wrapper(*args: Any) -> Any:
        start = time.thread_time()
        result = call(*args)
        now = time.thread_time()
        extra = (now - start) * 0.1 * period
        if kind == "wait":
            time.sleep(max(0, extra - late))
        elif kind == "every" and next(numbers) % period == 0:
            while time.thread_time() < now + extra:
                pass
        return result

    return wrapper


if fault := os.environ.get("FAULT"):
    engine, kind, period = fault.split(":")
    ctypes.CDLL(None).prctl(_SET_TIMER_SLACK, 1, 0, 0, 0)  # Else each sleep is 50 µs longer than asked.
    if engine == "iree":
        from iree._runtime.libs import _runtime as native

        native.VmContext.invoke = _faulty(native.VmContext.invoke, kind, int(period))
    else:
        from onnxruntime import InferenceSession

        InferenceSession.run_with_iobinding = _faulty(InferenceSession.run_with_iobinding, kind, int(period))
