"""Made-up profiles with seeded noise. tests/run/test_explaining.py has real ones."""

from random import Random

import pytest

from abreast.explain import profiles, traces
from abreast.worker import Span, Spans

BLOCK = [("attention.query", "matmul", 2.0), ("attention", "softmax", 1.0), ("mlp.up", "matmul", 4.0)]
BLOCK += [("mlp", "gelu", 0.5), ("mlp.down", "matmul", 4.0)]
MODEL = [(f"layer.{number}.{layer}", operation, ms) for number in range(8) for layer, operation, ms in BLOCK]


def profiled(model, seed, nodes=None, source=""):
    """The machine's speed differs by a tenth from call to call."""
    random = Random(seed)

    def call():
        speed = random.lognormvariate(0, 0.1)
        noisy = [(layer, name, ms * speed * random.lognormvariate(0, 0.05)) for layer, name, ms in model]
        return [Span(name, round(ms * 1e6), layer) for layer, name, ms in noisy]

    return [Spans([call() for _ in range(12)], nodes or {}, source) for _ in range(3)]


def slower(is_slow, factor):
    return [(layer, name, ms * factor if is_slow(layer, name) else ms) for layer, name, ms in MODEL]


def compared(head, seed=0, measured=None, **sides):
    if measured is None:
        measured = sum(ms for *_, ms in head) / sum(ms for *_, ms in MODEL) - 1
    return profiles.compared(profiled(MODEL, f"base{seed}", **sides), profiled(head, seed, **sides), measured, True)


@pytest.mark.parametrize(
    ("is_slow", "layer", "operation"),
    [
        (lambda layer, _: layer == "layer.5.mlp.up", "layer.5.mlp.up", "matmul"),
        (lambda layer, _: layer.startswith("layer.5.mlp"), "layer.5.mlp", "matmul"),
        (lambda layer, _: layer.endswith("mlp.down"), "layer.*.mlp.down", "matmul"),
        (lambda _, name: name == "softmax", "", "softmax"),
    ],
)
def test_the_smallest_part_that_holds_the_slowdown_is_named(is_slow, layer, operation):
    for seed in range(10):
        cause = compared(slower(is_slow, 3), seed).cause
        assert (cause.layer, cause.operation) == (layer, operation)
        assert cause.share > 0.85
        assert cause.head / cause.base == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize("factor", [1.03, 1.2, 5])
def test_a_uniform_slowdown_blames_no_layer(factor):
    found = [compared(slower(lambda *_: True, factor), seed) for seed in range(20)]
    assert {(profile.finding, profile.cause) for profile in found} == {("spread", None)}


def test_a_slowdown_that_the_profiles_lack_is_not_called_spread():
    assert compared(MODEL, measured=2.0).finding == "not-seen"


def test_time_that_fusion_moves_to_a_neighbour_is_no_cause():
    times = {"layer.2.mlp.up": 8.3, "layer.2.mlp.down": 0.0}
    moved = [(layer, name, times.get(layer, ms) * 1.02) for layer, name, ms in MODEL]
    assert compared(moved).cause is None


@pytest.mark.parametrize(
    ("is_the_same_model", "changes"), [(True, {"split": 1, "fused": 1}), (False, {"added": 1, "removed": 1})]
)
def test_operations_are_split_or_fused_only_if_their_layer_is_as_it_was(is_the_same_model, changes):
    head = [*MODEL[:3], *MODEL[4:], ("layer.7.mlp.up", "add", 20.0)]
    assert compared(head, nodes={layer: 2 for layer, *_ in MODEL if is_the_same_model}).changes == changes


def test_an_operation_with_another_name_is_matched_by_its_layer():
    head = [(layer, "mmt4d", 20.0) if layer == "layer.1.mlp.up" else (layer, name, ms) for layer, name, ms in MODEL]
    first = compared(head).parts[0]
    assert (first.layer, first.before, first.operation, first.change) == (
        "layer.1.mlp.up",
        "matmul",
        "mmt4d",
        "replaced",
    )
    assert first.base == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize(("source", "layer"), [("same", "line 9"), ("edited", "")])
def test_a_line_stands_for_a_layer_only_in_the_same_file(source, layer):
    def side(milliseconds, source):
        return [
            Spans(
                [[Span("add", 10**6, place="line 3"), Span("conv", milliseconds * 10**6, place="line 9")]] * 3,
                source=source,
            )
        ]

    cause = profiles.compared(side(1, "same"), side(9, source), 4.0, True).cause
    assert (cause.layer, cause.operation) == (layer, "conv")


def test_a_trace_has_each_operation_inside_its_layers():
    call = [Span("matmul", 2000, "a.b"), Span("add", 1000, "a"), Span("copy", 500)]
    events = [event for event in traces.trace_of("head", [Spans([call])])["traceEvents"] if event["ph"] != "M"]
    assert [(event["ph"], event["name"], event["ts"]) for event in events] == [
        *[("B", "a", 0), ("B", "a.b", 0), ("B", "matmul", 0), ("E", "matmul", 2), ("E", "a.b", 2)],
        *[("B", "add", 2), ("E", "add", 3), ("E", "a", 3), ("B", "copy", 3), ("E", "copy", 3.5)],
    ]


def test_a_few_slower_layers_are_not_called_spread():
    slow = {"layer.0.mlp.up", "layer.2.attention.query", "layer.5.mlp.down", "layer.7.attention"}
    found = compared([(layer, name, ms + 5 * (layer in slow)) for layer, name, ms in MODEL])
    assert (found.finding, {part.layer for part in found.several}) == ("several", slow)


def test_a_layer_that_is_slow_in_only_some_processes_is_neither_named_nor_called_spread():
    head = [*profiled(slower(lambda layer, _: layer == "layer.5.mlp.up", 6), 0)[:2]]
    head += profiled(slower(lambda layer, _: layer == "layer.5.mlp.up", 0.9), 1)[:1]
    assert profiles.compared(profiled(MODEL, 2), head, 0.2, True).finding == "unclear"
