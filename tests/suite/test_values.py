import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abreast.engines.iree.reproduce import store
from abreast.schema.errors import InputError
from abreast.suite import values
from abreast.worker.tensors import DTYPES, Tensor, seeded
from tests.suite.host import sha256
from tests.support import benchmark, saved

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
        ("x.npy", saved(np.save, np.array(["a"])), "cannot pass a tensor of str"),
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
        item = values.parse(f"{shape}{dtype}={''.join(words)}")
        assert item.file or values._filled(item, [0]).signature == shape + dtype
