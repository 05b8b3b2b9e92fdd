"""`onnx_models`: models of the ONNX Model Zoo. IREE lists them in Python, so they are taken from its configs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from abreast.engines.iree.suites import configs
from abreast.engines.iree.suites.tests import Hardware, Test
from abreast.schema.errors import InputError
from abreast.suite.layers import Table

MARK = configs.OUTCOMES.encode()

_ZOO = "hf://onnxmodelzoo/legacy_models"
_ID = re.compile(r"tests/model_zoo/(.+)_models_test\.py::test_models\[(.+)\.onnx\]")


@dataclass(frozen=True)
class OnnxModel(Test):
    pytest_id: str

    kind = "onnx_models"

    @property
    def id(self) -> str:
        return self.pytest_id

    def options(self, hardware: Hardware) -> Table:
        onnx = f"{_ZOO}/{'/'.join(self.path)}.onnx"
        return {"onnx": onnx, "inline-weights": True, "input-range": [0, 1], "measure": False}


def tests_in(suite: Path, file: Path) -> Iterator[Test]:
    for test in configs.read_config(file).tests_and_expected_outcomes:
        if found := _ID.fullmatch(test):
            yield OnnxModel(suite, file, PurePosixPath(found[1], found[2]).parts, test)
        elif test != configs.DEFAULT:
            raise InputError(
                f'{file}: "{test}" names no model of the zoo. '
                "Write tests/model_zoo/FOLDER_models_test.py::test_models[PATH.onnx]."
            )
