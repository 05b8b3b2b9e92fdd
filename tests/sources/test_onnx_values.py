"""Every kind of value that an ONNX model takes and gives."""

import numpy as np
import pytest

from abreast.sources.onnx.worker.graph import describe
from abreast.worker import Tensor
from abreast.worker.declared import as_sequence
from tests.support import assert_matches, by_name, model, passed, project, run, saved

pytestmark = pytest.mark.engines

SUBTRACT = "g (float[n] a, float[n] b) => (float[n] y) { y = Sub(a, b) }"
JOIN = "g (seq(float[2]) parts) => (float[n] y) { y = ConcatFromSequence<axis = 0>(parts) }"
HAS = "g (optional(float[2]) extra, float[1] x) => (bool y) { y = OptionalHasElement(extra) }"

MATCHING = {
    "table": (SUBTRACT, 'inputs = { b = "1xf32=1", a = "1xf32=5" }\nexpected = "1xf32=4"'),
    "archive": (SUBTRACT, 'inputs = "x.npz"\nexpected = "1xf32=4"'),
    "sequence": (JOIN, 'inputs = [["2xf32=1,2", "2xf32=3,4"]]\nexpected = "4xf32=1,2,3,4"'),
    "empty-sequence": (
        "g (seq(float[2]) parts) => (int64 y) { y = SequenceLength(parts) }",
        'inputs = { parts = [] }\nexpected = "i64=0"',
    ),
    "optional-given": (HAS, 'inputs = ["2xf32", "1xf32"]\nexpected = "i1=1"'),
    "optional-left-out": (HAS, 'inputs = ["1xf32"]\nexpected = "i1=0"'),
    "text": (
        "g (string[2] x) => (float[2] y) { y = Cast<to = 1>(x) }",
        'inputs = "2xstr=1.5,2"\nexpected = "2xf32=1.5,2"',
    ),
    "float8": (
        "g (float8e5m2[2] x) => (float8e4m3fn[2] y) { wide = Cast<to = 1>(x) y = Cast<to = 17>(wide) }",
        'inputs = "2xf8E5M2=1.5,-2"\nexpected = "2xf8E4M3FN=1.5,-2"',
    ),
    "unsigned": ("g (uint8[1] x) => (uint8[1] y) { y = Add(x, x) }", 'inputs = "1xui8=100"\nexpected = "1xui8=200"'),
    "int4": (
        "g (int4[3] x) => (float[3] y) <float scale = {2.0}> { y = DequantizeLinear(x, scale) }",
        'inputs = "3xsi4=-8,1,7"\nexpected = "3xf32=-16,2,14"',
    ),
}
SEEDED = {
    "seeded-sequence": (JOIN, "", "2xf32 2xf32"),
    "seeded-text": ("g (string[n] x) => (int64[1] y) { y = Shape(x) }", "dims.n = 3", "3xstr"),
    "no-elements": ("g (float[0, n] x) => (int64[2] y) { y = Shape(x) }", "", "0x1xf32"),
}


def onnx_bytes(graph):
    import onnx

    opsets = '["" : 21, "ai.onnx.ml" : 3]'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: {opsets}> {graph}").SerializeToString()


def session_of(graph, *inputs):
    import onnxruntime

    from abreast.sources.onnx.worker.session import CPU, BoundSession, open_model

    return BoundSession(open_model(onnx_bytes(graph), onnxruntime.SessionOptions(), CPU), inputs, "cpu")


def called(session):
    session.call()
    return {tensor.name: tensor.array().tolist() for tensor in session.outputs()}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    archive = saved(np.savez, b=np.float32([1]), a=np.float32([5]))
    models = [
        model(name, f'onnx = "m.onnx"\n{toml}', m_onnx=onnx_bytes(graph), x_npz=archive)
        for name, (graph, toml, *_) in (MATCHING | SEEDED).items()
    ]
    return project(tmp_path_factory.mktemp("values"), *models)


@pytest.fixture(scope="module")
def on_ort(root):
    return by_name(run(root / "out", root, target="ort", mode="validate"))


@pytest.mark.parametrize("name", MATCHING)
def test_it_reaches_onnx_runtime(on_ort, name):
    gives_zero = name in ("empty-sequence", "optional-left-out")  # That passes, but is not counted as a match.
    assert_matches(on_ort[name], outputs=0 if gives_zero else 1)


@pytest.mark.parametrize("name", SEEDED)
def test_it_is_seeded_from_the_graph(on_ort, name):
    assert passed(on_ort[name].head).facts["inputs"] == SEEDED[name][2]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["table", "unsigned"])
def test_it_reaches_iree(root, name):
    assert_matches(by_name(run(root / "out", root, mode="validate", models=[name]))[name])


def test_outputs_of_every_kind_come_together_and_the_same_on_a_second_call():
    session = session_of(
        """g (string[2] words, float[1, 2] x, optional(float[1]) nothing)
        => (string[2] text, bfloat16[1, 2] half, seq(float[1, 1]) parts, seq(map(string, float)) odds,
            optional(float[1]) none) {
          text = Identity(words)
          half = Cast<to = 16>(x)
          parts = SplitToSequence<axis = 1>(x)
          odds = ai.onnx.ml.ZipMap<classlabels_strings = ["cat", "dog"]>(x)
          none = Identity(nothing)
        }""",
        Tensor.of(["Köln", "é" * 200]),
        Tensor.of([[1, 2]], "f32"),
    )
    wanted = {"text": ["Köln", "é" * 200], "half": [[1, 2]], "parts.0": [[1]], "parts.1": [[2]]}
    wanted |= {"odds.0.cat": 1, "odds.0.dog": 2}
    assert called(session) == called(session) == wanted


def test_fed_inputs_may_change_an_outputs_shape():
    session = session_of("g (float[3] x) => (int64[1, n] y) { y = NonZero(x) }", Tensor.of([0, 1, 0], "f32"))
    assert called(session) == {"y": [[1]]}
    session.feed([Tensor.of([1, 0, 1], "f32")])
    assert called(session) == {"y": [[0, 2]]}


def test_inputs_that_another_model_named_go_by_position():
    parts = as_sequence([Tensor.of([1, 2], "f32")], "renamed")
    assert called(session_of(JOIN, *parts)) == {"y": [1, 2]}


def test_random_operators_draw_the_same_numbers_in_each_session():
    graph = "g () => (float[4] y) { y = RandomNormal<shape = [4]>() }"
    assert called(session_of(graph)) == called(session_of(graph))


@pytest.mark.parametrize(
    ("body", "is_random"),
    [
        ("y = Neg(x)", False),
        ("y = RandomUniformLike(x)", True),
        ("y = Dropout(x)", False),
        ('off = Constant<value = bool {0}>() y = Dropout(x, "", off)', False),
        ('on = Constant<value = bool {1}>() y = Dropout(x, "", on)', True),
        ('y = Dropout(x, "", flag)', True),
        (
            "y = If(flag) <then_branch = t () => (float[1] a) { a = Bernoulli(x) }, "
            "else_branch = e () => (float[1] b) { b = Neg(x) }>",
            True,
        ),
    ],
)
def test_a_graph_tells_its_outputs_and_whether_it_is_random(tmp_path, body, is_random):
    (tmp_path / "m.onnx").write_bytes(onnx_bytes(f"g (float[1] x, bool flag) => (float[1] y) {{ {body} }}"))
    found = describe(tmp_path / "m.onnx")
    assert (found.output_names, found.is_random) == (("y",), is_random)
