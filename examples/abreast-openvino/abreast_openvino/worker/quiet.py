"""Importing OpenVINO without its telemetry."""

import importlib
import sys
from typing import Any

# `import openvino` imports its model converter, which reports the import to its maker. It goes on without either.
_REPORTERS = ("openvino.tools.ovc", "openvino_telemetry")


def import_openvino() -> Any:
    modules: dict[str, Any] = sys.modules
    for name in _REPORTERS:
        modules.setdefault(name, None)  # Importing it now raises ImportError.
    return importlib.import_module("openvino")
