"""Invoking the functions that make up one call of a benchmark."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from abreast.engines.iree.worker import signature
from abreast.engines.iree.worker.binding import rt
from abreast.worker import TaskError


def signature_of(function: Any) -> str:
    return str(function.reflection.get("iree.abi.declaration", ""))


@dataclass(frozen=True)
class Invocation:
    function: Any
    arguments: Sequence[int | tuple[int, int]]  # The position of an input, or of an earlier call and of its result.

    @property
    def is_async(self) -> bool:
        """Such a function takes two more arguments: a fence to wait for, and one to signal."""
        return bool(self.function.reflection.get("iree.abi.model") == "coarse-fences")


class Caller:
    def __init__(self, context: Any, device: Any, invocations: Sequence[Invocation], inputs: int) -> None:
        self._context, self.invocations = context, invocations
        self.numbers = _numbers(invocations, inputs)
        self._is_async = [invocation.is_async for invocation in invocations]
        self._semaphore, self._time = device.create_semaphore(0) if any(self._is_async) else None, 0
        is_plain = len(invocations) == 1 and list(invocations[0].arguments) == list(range(inputs))
        self._only = invocations[0].function if is_plain and not self._is_async[0] else None

    def call(self, inputs: Any) -> list[Any]:
        """Gives each function's results, once the device has finished."""
        if self._only is not None:
            results = rt.VmVariantList(4)
            self._context.invoke(self._only, inputs, results)
            return [results]
        earlier: list[Any] = []
        for invocation, is_async in zip(self.invocations, self._is_async, strict=True):
            arguments = _arguments(invocation, inputs, earlier)
            earlier.append(rt.VmVariantList(4))
            if is_async:
                self._time += 1
                arguments.push_ref(rt.HalFence(0))
                arguments.push_ref(done := rt.HalFence.create_at(self._semaphore, self._time))
            self._context.invoke(invocation.function, arguments, earlier[-1])
            if is_async:
                done.wait()
        return earlier


def _numbers(invocations: Sequence[Invocation], inputs: int) -> list[int]:
    """The positions of the inputs that are passed as plain numbers."""
    found = []
    for invocation in invocations:
        name, given = invocation.function.name, invocation.arguments
        wanted = signature.inputs(signature_of(invocation.function))
        if wanted and len(wanted) != len(given):
            raise TaskError(f"{name} takes {len(wanted)} inputs, but got {len(given)}. Correct `inputs`.")
        for at, position in enumerate(given):
            if isinstance(position, int) and position >= inputs:
                raise TaskError(f"`calls` gives {name} the input {position}, but `inputs` has {inputs}. Count from 0.")
            if isinstance(position, int) and wanted and wanted[at].is_number:
                found.append(position)
    return found


def _arguments(invocation: Invocation, inputs: Any, earlier: Sequence[Any]) -> Any:
    arguments = rt.VmVariantList(len(invocation.arguments) + 2)
    for source in invocation.arguments:
        values, position = (inputs, source) if isinstance(source, int) else (earlier[source[0]], source[1])
        if position >= len(values):
            raise TaskError(f"`calls` names the result {position} of a call that gives {len(values)}. Count from 0.")
        value = values.get_variant(position)
        if isinstance(value, int):
            arguments.push_int(value)
        elif isinstance(value, float):
            arguments.push_float(value)
        else:
            arguments.push_ref(value)
    return arguments
