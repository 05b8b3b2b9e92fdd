"""A language model in IREE: one module, with a function for each of its two graphs."""

from collections.abc import Mapping, Sequence
from typing import Any

from abreast.engines.iree.worker import values
from abreast.engines.iree.worker.binding import rt
from abreast.engines.iree.worker.calling import Caller, Invocation
from abreast.worker import Tensor
from abreast.worker.generation import GraphSession, Phase


class Generating(GraphSession):
    def __init__(
        self, vm: Any, device: Any, functions: Mapping[Phase, Any], inputs: Sequence[Tensor], phase: Phase | None
    ) -> None:
        self._vm, self._device, self._functions = vm, device, functions
        self._callers: dict[Phase, Caller] = {}
        super().__init__(inputs, phase)

    def upload(self, tensor: Tensor) -> Any:
        return values.upload(self._device, [tensor], ()).get_as_ref(0)

    def download(self, value: Any) -> Tensor:
        return values.read(self._device, value)

    def run(self, graph: Phase, given: Sequence[Any]) -> list[Any]:
        if graph not in self._callers:
            invocation = Invocation(self._functions[graph], range(len(given)))
            self._callers[graph] = Caller(self._vm, self._device, [invocation], len(given))
        arguments = rt.VmVariantList(len(given))
        for value in given:
            arguments.push_ref(value)
        [results] = self._callers[graph].call(arguments)
        return [results.get_as_ref(at) for at in range(len(results))]
