import json
import math
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abreast.schema.errors import InputError
from abreast.sources.torch.argument_strings import parse_arguments
from abreast.worker.arguments import fill, seeded_inputs, specs


def call(text):
    template = json.loads(json.dumps(parse_arguments(text, "here"), allow_nan=False))
    return fill(template, lambda spec: (spec["dtype"], spec["shape"], spec["strides"]), "torch.{}".format)


def test_tensors_constants_and_containers_keep_their_places():
    args = "(T([2, 3], f32, [1, 2]), [T([], b8), None], (1, -2.5), -inf, 'tanh')"
    assert call(f"({args}, {{'dtype': torch.bfloat16, 'out': T([0], u8)}})") == (
        [("f32", [2, 3], [1, 2]), [("i1", [], None), None], (1, -2.5), -math.inf, "tanh"],
        {"dtype": "torch.bfloat16", "out": ("ui8", [0], None)},
    )


@pytest.mark.parametrize("dtype", ["bf16", "f16", "f32", "f64", "c64", "c128", "i8", "i16", "i32", "i64", "u8", "b8"])
def test_every_dtype_of_backendbench_gives_a_tensor(dtype):
    (tensor,) = seeded_inputs(parse_arguments(f"([], {{'x': T([2, 128], {dtype})}})", "here"), seed=0)
    assert tensor.array().shape == (2, 128)
    assert len(set(tensor.array().flat)) > 1


def test_a_range_bounds_the_values():
    (tensor,) = seeded_inputs(parse_arguments("([T([500], torch.int64, range=(3, 6))], {})", "here"), seed=0)
    assert set(tensor.array()) == {3, 4, 5}


def test_code_in_a_string_is_refused_and_not_run(tmp_path):
    with pytest.raises(InputError, match="here: column 3 holds what is not allowed"):
        parse_arguments(f"([open({str(tmp_path / 'made')!r}, 'w')], {{}})", "here")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[T([2], f32)]", "must be a pair"),
        ("([T([2], f32)], {", "cannot be read"),
        ("([\0], {})", "cannot be read"),
        ("([T([2], f33)], {})", 'there is no dtype "f33"'),
        ("([T([2])], {})", "T takes a shape and a dtype"),
        ("([T([2], f32, shape=[3])], {})", "T takes a shape and a dtype"),
        ("([T([-1], f32)], {})", "whole numbers"),
        ("([T([2, 2], f32, [1])], {})", "has 1 strides"),
        ("([T([99999, 99999], f32)], {})", "more than 2147483648 elements"),
        ("([T([2], f32, [9999999999])], {})", "more than 2147483648 elements"),
        ("([T([2], i64, range=(0.5, 2))], {})", "range must be"),
        ("([T([2], f32, range=(0, inf))], {})", "range must be"),
        ("([T([2], i8, range=(0, 129))], {})", "i8 holds -128 to 127"),
        ("([T([2], u8, range=(-1, 256))], {})", "ui8 holds 0 to 255"),
        ("([], {1: 2})", "each keyword"),
        ("([], {**x})", "each keyword"),
        ("([9**9**9], {})", "not allowed"),
        (f"([0x{'f' * 500}], {{}})", "not allowed"),
        (f"([{'[' * 30}{']' * 30}], {{}})", "nested more than 20"),
        (f"([{'-' * 50_000}1], {{}})", "nested too deeply"),
        (" " * 100_001, "longer than the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_string_gets_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_arguments(text, "here")


ATOMS = st.sampled_from(
    [
        "0",
        "2",
        "-1",
        "1e999",
        "2.5",
        "1j",
        "9" * 30,
        "inf",
        "nan",
        "None",
        "True",
        "'a'",
        "b''",
        "...",
        "f32",
        "b8",
        "i64",
        "torch.strided",
        "T",
        "*x",
    ]
)
VALUES = st.recursive(
    ATOMS,
    lambda inner: st.builds(
        lambda form, parts: form.format(", ".join(parts)),
        st.sampled_from(
            ["[{}]", "({},)", "T({})", "T([{}], f32)", "T([2], i64, [{}])", "T([2], f32, range=({}))", "-{}", "{{{}}}"]
        ),
        st.lists(inner, max_size=3),
    ),
    max_leaves=8,
)


@settings(max_examples=600)
@given(st.text(max_size=40) | st.builds("([{}], {{'k': {}}})".format, VALUES, ATOMS))
def test_any_string_is_refused_clearly_or_gives_json_that_makes_tensors(text):
    with suppress(InputError):
        template = json.loads(json.dumps(parse_arguments(text, "here"), allow_nan=False))
        assert [list(tensor.shape) for tensor in seeded_inputs(template, 0)] == [
            spec["shape"] for spec in specs(template)
        ]
