import numpy as np
import pytest

from abreast.run.batching import at_batch_size
from abreast.schema.errors import InputError
from abreast.worker.tensors import Tensor
from tests.support import benchmark, fetch

ROW, TABLE, SCALAR = Tensor.of([[1, 2, 3]]), Tensor.of([[0, 1], [1, 0]]), Tensor.of(7)


def resized(tmp_path, toml, **given):
    found = at_batch_size(benchmark(tmp_path, f'mlir = "m.mlir"\n{toml}'), given["inputs"], given.get("expected", []))
    return {key: [tensor.array().tolist() for tensor in tensors] for key, tensors in zip(given, found, strict=False)}


def test_only_inputs_that_start_with_the_batch_grow_and_their_samples_differ(tmp_path):
    found = resized(tmp_path, "batch-size = 2", inputs=[SCALAR, ROW, TABLE])
    assert found == {"inputs": [7, [[1, 2, 3], [3, 1, 2]], [[0, 1], [1, 0]]]}


def test_stored_outputs_are_repeated_with_their_inputs(tmp_path):
    found = resized(tmp_path, "batch-size = 2", inputs=[ROW], expected=[Tensor.of([[6]])])
    assert found == {"inputs": [[[1, 2, 3], [1, 2, 3]]], "expected": [[[6], [6]]]}


def test_a_model_can_say_which_inputs_are_batched_and_a_batch_can_shrink(tmp_path):
    assert resized(tmp_path, "batch-size = 1\nbatched = [1]", inputs=[TABLE, TABLE])["inputs"] == [
        [[0, 1], [1, 0]],
        [[0, 1]],
    ]


def test_bf16_stays_bf16(tmp_path):
    given = [Tensor.of(np.ones((1, 2)), "bf16")]
    assert at_batch_size(benchmark(tmp_path, 'mlir = "m"\nbatch-size = 3'), given, [])[0][0].signature == "3x2xbf16"


@pytest.mark.parametrize("toml", ["", "batched = []", "batched = [4]"])
def test_a_model_with_no_batch_dimension_is_told_what_to_do(tmp_path, toml):
    with pytest.raises(InputError, match="List their names or positions in `batched`"):
        resized(tmp_path, f"batch-size = 2\n{toml}", inputs=[SCALAR])


def test_arguments_are_refused_where_they_would_be_ignored(tmp_path):
    with pytest.raises(InputError, match="only a `torch` model or an `operator`"):
        fetch(benchmark(tmp_path, 'mlir = "m"\narguments = "([], {})"'))


def test_batched_takes_names(tmp_path):
    inputs = [Tensor.of([1], name="table"), Tensor.of(["a"], name="words")]
    assert resized(tmp_path, 'batch-size = 2\nbatched = ["words"]', inputs=inputs) == {"inputs": [[1], ["a", "a"]]}
    with pytest.raises(InputError, match=r'batched: there is no input "word"\. Did you mean "words"'):
        resized(tmp_path, 'batch-size = 2\nbatched = ["word"]', inputs=inputs)
