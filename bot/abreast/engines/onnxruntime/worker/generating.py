"""A language model in ONNX Runtime, with a session for each of its two graphs."""

from collections.abc import Mapping, Sequence
from typing import Any

import onnxruntime as ort

from abreast.sources.onnx.worker.session import place_of
from abreast.worker import Tensor
from abreast.worker.generation import GraphSession, Phase


class Generating(GraphSession):
    def __init__(
        self, sessions: Mapping[Phase, Any], inputs: Sequence[Tensor], device: str, phase: Phase | None
    ) -> None:
        self._sessions, self._place = sessions, place_of(sessions["decode"], device)
        self._inputs = {graph: [one.name for one in session.get_inputs()] for graph, session in sessions.items()}
        self._outputs = {graph: [one.name for one in session.get_outputs()] for graph, session in sessions.items()}
        super().__init__(inputs, phase)

    def upload(self, tensor: Tensor) -> Any:
        return ort.OrtValue.ortvalue_from_numpy(tensor.array().copy(), *self._place)

    def download(self, value: Any) -> Tensor:
        return Tensor.of(value.numpy())

    def run(self, graph: Phase, given: Sequence[Any]) -> list[Any]:
        binding = self._sessions[graph].io_binding()
        for name, value in zip(self._inputs[graph], given, strict=True):
            binding.bind_ortvalue_input(name, value)
        for name in self._outputs[graph]:
            binding.bind_output(name, *self._place)
        self._sessions[graph].run_with_iobinding(binding)
        binding.synchronize_outputs()
        return list(binding.get_outputs())
