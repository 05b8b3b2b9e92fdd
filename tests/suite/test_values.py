import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abreast.engines.iree.worker.tool_flags import store
from abreast.schema.errors import InputError
from abreast.suite import values
from abreast.suite.values import entries
from abreast.worker.tensors import DTYPES, Tensor, seeded
from tests.suite.host import sha256
from tests.support import IREE_AND_ORT, benchmark, saved

FLOATS, INTEGERS = np.arange(6, dtype=np.float32).reshape(2, 3), np.array([7, 8], np.int64)


@pytest.fixture
def read(tmp_path):
    def tensors(written, extra="", **files):
        text = written if isinstance(written, str) and written[0] == "{" else json.dumps(written)
        return values.tensors("inputs", benchmark(tmp_path, f'mlir = "m"\ninputs = {text}\n{extra}', **files))

    return tensors


def test_seeded_inputs_repeat_and_differ_by_position_and_by_seed(read):
    first, second = read(["8xf32", "8xf32"])
    assert first == read(["8xf32"])[0]
    assert len({first.data, second.data, read(["8xf32"], "seed = 1")[0].data}) == 3


def test_a_range_leaves_out_its_upper_end(read):
    assert set(read(["200xi32=-1..3"])[0].array()) == {-1, 0, 1, 2}


@pytest.mark.parametrize(
    ("written", "wanted"),
    [
        ("i64=9007199254740993", 9007199254740993),
        ("2xui64=18446744073709551615", [(1 << 64) - 1] * 2),
        ("2x2xf16=1 2, 3,4", [[1, 2], [3, 4]]),
        ("1xbf16=1.5", [1.5]),
        ("2xi1=1,0", [True, False]),
        ("0x3xf32", []),
        ("2xsi8=-128,127", [-128, 127]),
        ("3xi4=-8,7,-1", [-8, 7, -1]),
        ("5xui2=3,0,1,2,3", [3, 0, 1, 2, 3]),
        ("2xf8E5M2=-1.5,inf", [-1.5, np.inf]),
        ("1xcf64=2", [2]),
        ("str=well, well", "well, well"),
        ("2xstr=a cat, a dog", ["a cat", "a dog"]),
        ('2xstr="a, b", ""', ["a, b", ""]),
    ],
)
def test_constants_are_exact(read, written, wanted):
    assert read([written])[0].array().tolist() == wanted


def test_an_archive_gives_its_arrays_in_order(read):
    found = read("all.npz", all_npz=saved(np.savez, z=FLOATS, a=INTEGERS))
    assert found == [Tensor.of(FLOATS, name="z"), Tensor.of(INTEGERS, name="a")]


def test_one_npy_file_may_hold_several_arrays_in_any_layout(read):
    content = saved(np.save, np.asfortranarray(FLOATS)) + saved(np.save, INTEGERS.astype(">i8"))
    assert read(["x.npy"], x_npy=content) == [Tensor.of(FLOATS), Tensor.of(INTEGERS)]


def test_a_raw_file_from_a_url_has_its_shape_beside_it(read, host):
    host.files["/x.bin"] = content = FLOATS.tobytes()
    entry = f'{{ url = "{host.url}/x.bin", sha256 = "{sha256(content)}", shape = "2x3xf32" }}'
    assert read(entry) == [Tensor.of(FLOATS)]


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_stored_tensor_reads_back(read, tmp_path, dtype):
    tensor = seeded(dtype, [2, 3], [0])
    assert read([store(tensor, tmp_path, "x").replace("@", "@../../")]) == [tensor]


@pytest.mark.parametrize(
    ("written", "content", "message"),
    [
        ("1xi8=300", b"", "i8 holds -128 to 127"),
        ("1xf16=-1e9", b"", "f16 holds at most 65504, or inf"),
        ("1xf32=0..1e308", b"", "f32 holds at most 3.4028e+38"),
        ("1xi32=1.5", b"", "write a whole number"),
        ("4xi32=3..3", b"", "leaves out its upper end"),
        ("4xf32=1,2", b"", "one number, or all 4"),
        ("99999x99999xf32", b"", "more than 2147483648 elements"),
        ("2x2xf32=@x.bin", bytes(15), "has 15 bytes, but its shape takes 16"),
        ("3x2xf32=@x.npy", saved(np.save, FLOATS), "holds 2x3xf32"),
        ("1x" * 33 + "f32", b"", "more than 32 dimensions"),
        ("9" * 14 + "xf32", b"", "more than 2147483648 elements"),
        ("x.npy", b"version https://git-lfs.github.com/spec/v1\n", "only a Git LFS pointer"),
        ("x.bin", b"", "2x3xf32=@x.bin"),
        ("x.npy", saved(np.save, FLOATS)[:-1], "not a whole .npy"),
        ("x.npy", b"", "not a whole .npy"),
        ("x.npy", saved(np.savez, FLOATS)[:-9], "not a whole .npy"),
        ("x.npy", saved(np.save, np.array([{}])), "not a whole .npy"),
        ("x.npy", saved(np.save, np.array(["2026-01-01"], "M8[D]")), "cannot pass a tensor of datetime64"),
        ("x.npy", saved(np.save, np.zeros(2, "V1")), 'Write "2xf8E4M3FN=@x.npy"'),
        ("1xf8E4M3FN=500", b"", "f8E4M3FN holds at most 448."),
        ("1xf8E4M3FN=inf", b"", "f8E4M3FN holds at most 448."),
        ("1xf8E8M0FNU=0", b"", "only positive numbers"),
        ("1xsi4=8", b"", "i4 holds -8 to 7"),
        ("1xf8e5m2", b"", 'Did you mean "f8E5M2"?'),
        ("1xfloat32=@x.npy", b"", 'Did you mean "f32"?'),
        ("3xstr=a,b", b"", "one text, or all 3"),
        ('2xstr="a", b', b"", "double quotes"),
        ("2xstr=@x.bin", b"ab", "cannot hold text"),
        ([], b"", "an empty sequence needs its name"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_entry_is_named_with_its_fix(read, written, content, message):
    with pytest.raises(InputError, match=r"^models/m/model\.toml: inputs: ") as raised:
        read([written], x_bin=content, x_npy=content)
    assert message in str(raised.value)


_WORDS = ["", "0", "2", "-1", "9" * 25, "1e999", "nan", "inf", "x", ".", "..", ",", " ", "=", "@", "\n", "\0", "٣"]


@given(
    st.sampled_from(["", "2x", "0x2x"]), st.sampled_from(list(DTYPES)), st.lists(st.sampled_from(_WORDS), max_size=4)
)
def test_any_entry_is_filled_or_refused(shape, dtype, words):
    with suppress(InputError), np.errstate(all="ignore"):
        item = entries.parse(f"{shape}{dtype}={''.join(words)}")
        assert item.file or entries.filled(item, [0]).signature == shape + dtype


def test_an_archives_automatic_names_are_no_names(read):
    assert [tensor.name for tensor in read("all.npz", all_npz=saved(np.savez_compressed, FLOATS, a=FLOATS))] == [
        "a",
        "",
    ]


def test_text_comes_from_an_array_of_unicode_or_from_the_seed(read):
    stored, made = read(["x.npy", "2x3xstr"], x_npy=saved(np.save, np.array(["Köln", "東京"])))
    assert stored.array().tolist() == ["Köln", "東京"]
    assert len(set(made.array().flat)) == 6


@pytest.mark.engines
@pytest.mark.parametrize("dtype", ["bf16", "f8E4M3FN", "f8E5M2", "f8E5M2FNUZ", "i4", "ui2"])
def test_what_ml_dtypes_saves_is_read(read, dtype):
    import ml_dtypes

    array = np.array([[1, 0, 3], [2, 2, 1]]).astype(getattr(ml_dtypes, DTYPES[dtype])).T
    files = {"x_npy": saved(np.save, array), "x_npz": saved(np.savez, array)}
    written = [f"3x2x{dtype}=@x.npy", f"3x2x{dtype}=@x.npz"]
    if dtype in ("bf16", "f8E5M2"):
        written += ["x.npy", "x.npz"]
    assert set(read(written, **files)) == {Tensor.of([[1, 2], [0, 2], [3, 1]], dtype)}


def test_a_named_input_has_the_same_values_wherever_it_stands(read):
    a, b = read('{ a = "8xf32", b = "8xf32" }')
    assert read('{ b = "8xf32", a = "8xf32" }') == [b, a]
    assert (a.name, b.name) == ("a", "b")
    assert a.data != b.data


def test_names_may_have_dots_and_sequences_count_their_items(read):
    found = read('{ past.0.key = "f32=1", url = "str=http://a", frames = ["f32=2", "f32=3"] }')
    assert [(tensor.name, tensor.item) for tensor in found] == [
        ("past.0.key", None),
        ("url", None),
        ("frames.0", 0),
        ("frames.1", 1),
    ]


def test_a_name_picks_its_array_from_an_archive(read):
    content = saved(np.savez, mask=FLOATS, ids=INTEGERS)
    assert read('{ ids = "all.npz" }', all_npz=content) == [Tensor.of(INTEGERS, name="ids")]
    with pytest.raises(InputError, match=r'none is called "masks"\. Did you mean "mask"'):
        read('{ masks = "all.npz" }', all_npz=content)


DOWNLOAD = f'{{ url = "https://example.com/x.bin", sha256 = "{"0" * 64}", shape = "2xf8E5M2" }}'


@pytest.mark.parametrize(
    ("weaker", "stronger", "names"),
    [
        ('{ a = "f32", b = "f32" }', '{ b = "i8", c = "i8" }', {"a": "f32", "b": "i8", "c": "i8"}),
        ('{ a = "f32", b = "f32" }', "{ b = false }", {"a": "f32"}),
        (f"{{ a = {DOWNLOAD} }}", '{ a = "i8" }', {"a": "i8"}),
        (DOWNLOAD, '{ a = "i8" }', {"a": "i8"}),
        ('["f32"]', '{ a = "i8" }', {"a": "i8"}),
        ('{ a = "f32" }', '["i8"]', {"": "i8"}),
    ],
)
def test_a_stronger_table_changes_only_the_inputs_that_it_names(tmp_path, weaker, stronger, names):
    config = f"{IREE_AND_ORT}[models.m]\ninputs = {stronger}"
    found = values.tensors("inputs", benchmark(tmp_path, f'mlir = "m"\ninputs = {weaker}', config))
    assert {tensor.name: tensor.dtype for tensor in found} == names


def test_a_download_replaces_a_table(tmp_path):
    one = benchmark(tmp_path, f'mlir = "m"\ninputs = {{ a = "f32" }}\non.target.cpu.inputs = {DOWNLOAD}')
    assert one.options.inputs.url == "https://example.com/x.bin"


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ('{ url = "https://example.com/x.npy", sha265 = "0" }', 'Did you mean "sha256"'),
        ('{ x = { url = "https://example.com/x.npy", sha265 = "0" } }', 'Did you mean "sha256"'),
        ("{ x = 4 }", "inputs.x cannot be 4. It must be a string"),
        ('{ a.b = "f32", "a.b" = "f32" }', 'has "a.b" twice'),
    ],
)
def test_a_wrong_table_is_explained(read, written, message):
    with pytest.raises(InputError, match=message):
        read(written)
