import math

from abreast.explain import divergence
from abreast.schema.explanations import MOST_POINTS
from abreast.worker import Tensor
from abreast.worker.nodes import Node


def node(key, *inputs):
    return Node(key, key, "op", inputs, is_input=not inputs)


ATTENTION = [node("x"), node("norm", "x"), node("query", "norm"), node("key", "norm"), node("scores", "query", "key")]


def test_a_right_value_clears_only_what_feeds_it():
    errors = {"key": 1e-7, "scores": 0.1}
    wrong = divergence.first_wrong(ATTENTION, errors, 1e-6)
    assert [one.key for one in divergence.suspects(ATTENTION, errors, wrong)] == ["query"]


def test_rounding_is_not_wrong_whatever_the_precision():
    errors = {"norm": 4e-3, "query": 0.02, "key": 0.6, "scores": 0.5}
    assert divergence.first_wrong(ATTENTION, errors, divergence.rounding_of("bf16", [])).key == "key"
    assert divergence.first_wrong(ATTENTION, errors, divergence.rounding_of("fp32", [])).key == "norm"
    assert divergence.first_wrong(ATTENTION, dict.fromkeys(errors, 2e-6), 1e-6) is None


def test_a_nan_or_another_shape_is_wrong_unless_the_right_value_has_it():
    right = [Tensor.of([1, math.nan], "f32", name) for name in "abc"]
    got = [right[0], Tensor.of([math.nan] * 2, "f32", "b"), Tensor.of([1], "f32", "c"), Tensor.of([1], "f32", "d")]
    assert divergence.errors_of(got, right) == {"a": 0, "b": math.inf, "c": math.inf}


def test_a_long_models_plot_keeps_the_first_wrong_value_apart():
    nodes = [node(str(at), "x") for at in range(5000)]
    errors = {str(at): 1e-7 if at < 3333 else 0.01 * at for at in range(5000)}
    found = divergence.record(nodes, errors, nodes[3333], "base")
    assert len(found.points) <= MOST_POINTS
    assert next(point for point in found.points if point.error > 1e-7) == found.first
    assert (found.first.layer, found.error_before) == ("3333", 1e-7)


def test_an_error_that_the_next_node_undoes_is_not_the_first_wrong_one():
    nodes = [*ATTENTION, Node("out", "out", "op", ("scores",), is_output=True)]
    errors = {"norm": 0, "query": 0.75, "key": 0, "scores": 1e-7, "out": 5e-4}
    assert divergence.first_wrong(nodes, divergence.lasting(nodes, errors, 1e-6), 1e-6).key == "out"
