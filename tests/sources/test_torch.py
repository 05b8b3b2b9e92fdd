import shutil

import pytest

from abreast import shipped
from tests.support import assert_matches, by_name, project, run, write

pytestmark = [pytest.mark.engines, pytest.mark.slow]


def test_an_onnx_export_is_the_same_bytes_in_another_checkout(tmp_path):
    for side in ("base", "head"):
        folder = shutil.copytree(shipped.folder("suites") / "smoke/lstm", tmp_path / side / "models/lstm")
        write(project(tmp_path / side), {folder / "side.txt": side})
    result = by_name(run(tmp_path / "out", tmp_path / "head", tmp_path / "base", target="ort"))["lstm"]
    assert_matches(result)
    assert result.head.metrics["latency"].identical
