"""The checkouts' `sitecustomize`: engines that scale one layer's weights by 5%, while the model stays as it is.

A flag names the layer. It looks like an absolute path, so that its step is not cached and runs in the checkout.
"""

import importlib.abc
import importlib.util
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

FLAG = "--faulty.layer=/"


def _spoil_onnxruntime(module: Any) -> None:
    make = module.InferenceSession.__init__

    def made(self: Any, path: Any, options: Any, **others: Any) -> None:
        layer, self.spoilt = "", []
        with suppress(RuntimeError):  # It has no such entry.
            layer = options.get_session_config_entry("faulty.layer").lstrip("/")
        for name, values in _weights_of(layer, path).items() if layer else ():
            self.spoilt.append(module.OrtValue.ortvalue_from_numpy(values * 1.05))
            options.add_external_initializers([name], self.spoilt[-1:])
        make(self, path, options, **others)

    module.InferenceSession.__init__ = made


def _weights_of(layer: str, path: str) -> dict[str, Any]:
    import onnx

    graph = onnx.load(path, load_external_data=False).graph
    own = [node for node in graph.node if any(entry.value == layer for entry in node.metadata_props)]
    read = {node.input[1] for node in own if node.op_type in ("Conv", "MatMul", "Gemm")}
    weights = [weight for weight in graph.initializer if weight.name in read]
    return {weight.name: onnx.numpy_helper.to_array(weight, str(Path(path).parent)) for weight in weights}


def _spoil_iree(module: Any) -> None:
    run = module.run_compiler

    def miscompile(command: list[str], folder: Path) -> Any:
        tool, source, *flags = command
        layer = next((flag.removeprefix(FLAG) for flag in flags if flag.startswith(FLAG)), "")
        load = rf"(%\S+) = (util.global.load @weights.{re.escape(layer)}.weight) : (\S+)"
        scaled = r"%right = \2 : \3 %by = arith.constant dense<1.05> : \3 \1 = arith.mulf %right, %by : \3"
        with tempfile.NamedTemporaryFile("w", suffix=".mlir") as spoilt:
            spoilt.write(re.sub(load, scaled, (folder / source).read_text()))
            spoilt.flush()
            return run([tool, spoilt.name, *(flag for flag in flags if not flag.startswith(FLAG))], folder)

    module.run_compiler = miscompile


class _AfterImport(importlib.abc.MetaPathFinder):
    def __init__(self) -> None:
        self._waiting = {"onnxruntime": _spoil_onnxruntime, "abreast.engines.iree.worker.compiler": _spoil_iree}

    def find_spec(self, name: str, *_: Any) -> Any:
        if (spoil := self._waiting.pop(name, None)) is None:
            return None
        spec: Any = importlib.util.find_spec(name)
        run = spec.loader.exec_module

        def run_and_spoil(module: Any) -> None:
            run(module)
            spoil(module)

        spec.loader.exec_module = run_and_spoil
        return spec


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _AfterImport())
