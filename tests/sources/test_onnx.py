import shutil

import numpy as np
import pytest

from tests.support import assert_matches, by_name, model, onnx_of, project, run

pytestmark = [pytest.mark.engines, pytest.mark.slow]

WEIGHT = np.random.RandomState(0).standard_normal((64, 256)).astype(np.float32)
OLD = """
onnx = "../../common/old.onnx"
[cases.default]
inputs = "3x64xf32"
[cases.no-shape]
"""
NOT_ON_IREE = '\non.engine.iree.skip = "ONNX Runtime alone."'


def save_old(path, weight):
    """Opset 11, a dynamic dimension, and external data."""
    import onnx

    graph = onnx.parser.parse_model(
        '<ir_version: 6, opset_import: ["" : 11]> old (float[n, 64] x) => (float[n, 256] y) '
        "{ z = MatMul(x, w) y = Softmax<axis = 1>(z) }"
    )
    graph.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    shutil.rmtree(path.parent, ignore_errors=True)
    path.parent.mkdir(parents=True)
    onnx.save(graph, path, save_as_external_data=True, location="old.data")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    home = tmp_path_factory.mktemp("onnx")
    save_old(home / "common/old.onnx", WEIGHT)
    narrow = onnx_of("g (bfloat16[2] x) => (bfloat16[2] y, float[2] z) { y = Identity(x) z = Cast<to = 1>(x) }")
    pieces = onnx_of("g (float[2] x) => (seq(float[1]) y) { y = SplitToSequence(x) }")
    return project(
        home,
        model("old", OLD),
        model(
            "bf16",
            'onnx = "m.onnx"\ninputs = "2xbf16=1,2"\nexpected = ["2xbf16=1,2", "2xf32=1,2"]' + NOT_ON_IREE,
            m_onnx=narrow,
        ),
        model(
            "pieces",
            'onnx = "m.onnx"\ninputs = "2xf32=1,2"\nexpected = ["1xf32=1", "1xf32=2"]' + NOT_ON_IREE,
            m_onnx=pieces,
        ),
    )


@pytest.fixture(scope="module")
def on_iree(root):
    return by_name(run(root / "out", root, mode="validate"))


@pytest.fixture(scope="module")
def on_ort(root):
    return by_name(run(root / "out", root, target="ort", mode="validate"))


def test_an_old_opset_with_a_dynamic_dimension_and_external_data_runs_on_iree(on_iree):
    head = on_iree["old"].head
    assert_matches(on_iree["old"])
    assert head.metrics["binary-size"].samples[0] < WEIGHT.nbytes
    assert head.facts["imported by"].startswith("iree-import-onnx old.onnx --opset-version 17")
    assert "iree-base-compiler 3." in head.facts["imported by"]


def test_a_dynamic_dimension_is_one_with_no_inputs(on_iree):
    assert_matches(on_iree["old/no-shape"])
    assert on_iree["old/no-shape"].head.facts["inputs"] == "1x64xf32"


def test_new_external_data_is_seen_and_costs_no_new_compile(on_iree, root, tmp_path):
    head = shutil.copytree(root, tmp_path / "head")
    save_old(head / "common/old.onnx", -WEIGHT)
    result = by_name(
        run(tmp_path / "out", head, root, models=["old/default/*"], settings=["check='base'", "measure=false"])
    )
    assert "largest error" in result["old"].head.checked.changed
    assert result["old"].head.metrics["binary-size"].identical


def test_bf16_and_sequences_pass_through_onnx_runtime(on_ort):
    assert_matches(on_ort["bf16"], outputs=2)
    assert_matches(on_ort["pieces"], outputs=2)
