"""Inputs and outputs of PyTorch models, as people write them."""

import numpy as np
import pytest

from tests.support import heads, passed, run, saved, torch_factory

pytestmark = pytest.mark.engines

NET = """
import collections, dataclasses
@dataclasses.dataclass
class Record:
    y: torch.Tensor
    unused: object = None
class Cache:
    def __init__(self, y):
        self.layers, self._kind, self.dtype = [Record(y)], "static", y.dtype
Pair = collections.namedtuple("Pair", "y count")
class Net(nn.Module):
    def forward({signature}):
        return {result}
A, B = torch.tensor([5.0, 7.0]), torch.tensor([1.0, 2.0])
def build():
    return {built}
"""
GAP = 'expected = ["2xf32=4,5"]'
TABLE = f'inputs = {{ b = "2xf32=1,2", a = "2xf32=5,7" }}\n{GAP}'


def net(name, signature, result, built="Net()", toml=GAP):
    return torch_factory(name, NET.format(signature=f"self, {signature}", result=result, built=built), toml)


INPUTS = {
    "keywords": ("a, b", "a - b", "Net(), dict(b=B, a=A)"),
    "flags": ("a, mask, negate, b", "b - a if not negate or mask else a - b", "Net(), (A, None, True, B)"),
    "nested": ("batch", "batch['a'] - batch['more'][0]", "Net(), ({'a': A, 'more': [B], 'name': 'x'},)"),
    "batch": ("batch", "batch['a'] - batch['b']", "Net(), dict(a=A, b=B)"),
    "pair": ("a, *, b, scale", "(a - b) * scale", "Net(), ((A,), dict(b=B, scale=1))"),
    "triple": ("a, *, b", "a - b", "Net(), (A,), dict(b=B)"),
    "objects": ("a, cache", "a.y - cache.layers[0].y", "Net(), (Record(A), Cache(B))"),
    "grows": ("a, b, seen", "seen.append(1) or (a - b) * len(seen)", "Net(), (A, B, [])"),
    "sparse": ("a, b", "a - b.coalesce().values()", "Net(), (A, B.to_sparse())"),
    "table": ("a, b", "a - b", "Net()", TABLE),
    "table-and-flag": ("a, b, on=False", "(a - b) * on", "Net(), dict(a=B, b=B, on=True)", TABLE),
    "npz": ("a, b", "a - b", "Net()", f'inputs = "//given.npz"\n{GAP}'),
    "npz-of-other-names": ("p, q", "q - p", "Net()", f'inputs = "//given.npz"\n{GAP}'),
}
OUTPUTS = {
    "dataclass": ("Record(a - b)", {"y": [4, 5]}),
    "named-tuple": ("Pair(a - b, 2.0)", {"count": 2, "y": [4, 5]}),
    "cache": ("dict(past=Cache(a - b), y=a)", {"y": [5, 7], "past.layers.0.y": [4, 5]}),
    "ranked": ("torch.stack([a, b]).max(0)", {"values": [5, 7]}),
}


def project(inputs, outputs):
    files = {"given.npz": saved(np.savez, b=np.float32([1, 2]), a=np.float32([5, 7]))}
    for name in inputs:
        files |= net(name, *INPUTS[name])
    for name in outputs:
        result, right = OUTPUTS[name]
        files |= net(name, "a, b", result, "Net(), (A, B)", 'expected = "right.npz"')
        files[f"models/{name}/right.npz"] = saved(np.savez, **{key: np.float32(value) for key, value in right.items()})
    return files


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    misspelt = net("misspelt", "a, b, **rest", "a - b", "Net()", TABLE.replace("b =", "c ="))
    files = project(INPUTS, OUTPUTS) | misspelt | net("opaque", "a", "object()", "Net(), A")
    return heads(run(tmp_path_factory.mktemp("job"), files, engine="torch", mode="validate"))


@pytest.mark.parametrize("name", INPUTS)
def test_each_way_to_give_inputs_reaches_the_right_argument(outcomes, name):
    assert passed(outcomes[name]).checked.compared == 1


@pytest.mark.parametrize("name", OUTPUTS)
def test_each_kind_of_output_is_matched_by_name(outcomes, name):
    assert passed(outcomes[name]).checked.compared == len(OUTPUTS[name][1])


def test_a_misspelt_input_is_refused_though_the_model_takes_any_keyword(outcomes):
    assert outcomes["misspelt"].message == 'inputs: the model has no input "c". It takes a, b.'


def test_a_result_with_no_tensor_is_refused(outcomes):
    assert "which holds no tensor" in outcomes["opaque"].message


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["iree", "onnxruntime"])
def test_an_export_keeps_the_names(tmp_path, engine):
    found = heads(
        run(tmp_path, project(["objects", "table"], ["named-tuple", "cache"]), engine=engine, mode="validate")
    )
    compared = {name: passed(outcome).checked.compared for name, outcome in found.items()}
    assert compared == {"objects": 1, "table": 1, "named-tuple": 2, "cache": 2}
