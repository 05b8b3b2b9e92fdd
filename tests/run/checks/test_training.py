import pytest

from tests.run.checks.libraries import assert_fails, assert_passes, compared

pytestmark = pytest.mark.engines

LAYER = "init: self.layer = nn.Linear(8, 8)\n"
DROPS = f"{LAYER}return F.dropout(self.layer(x), 0.1, self.training)"
KEEPS = f"""{LAYER}init: self.dropout_keep = 0.9
y = self.layer(x)
return y * (torch.rand_like(y) < self.dropout_keep) / self.dropout_keep if self.training else y"""
FLIPS = "x = x * 1\nif x.requires_grad: x.register_hook(lambda gradient: -gradient)\nreturn"
BUGS = {
    "InputGradient": (f"{LAYER}return self.layer(x)", "return", FLIPS, "The gradient of input 0 is off by 200%"),
    "WrittenInput": (f"{LAYER}x.relu_()\nreturn self.layer(x)", "return", FLIPS, "The gradient of input 0"),
    "Frozen": (f"{LAYER}return self.layer(x)", "8)", "8)\ninit: self.layer.bias.requires_grad_(False)", "layer.bias"),
    "SmallBranch": (f"{LAYER}return x + 1e-5 * self.layer(x)", "layer(x)", "layer(x).detach()", "is missing"),
    "DropoutRate": (DROPS, "0.1", "0.5", "largest error"),
    "DropoutGone": (DROPS, "self.training", "False", "largest error"),
    "Momentum": (
        "init: self.norm = nn.BatchNorm1d(8)\nreturn self.norm(x)",
        "(8)",
        "(8, momentum=0.5)",
        "Buffer norm.",
    ),
}
RIGHT = {
    "Reordered": (f"{LAYER}y = self.layer(x)\nreturn dict(a=y, b=y.tanh())", "a=y, b=y.tanh()", "b=y.tanh(), a=y"),
    "Added": (f"{LAYER}y = self.layer(x)\nreturn dict(a=y.tanh())", "a=", "hidden=y, a="),
    "Unused": (
        f"{LAYER}init: self.unused = nn.Linear(2, 2)\nreturn self.layer(x)",
        "self.unused = nn.Linear(2, 2)",
        "pass",
    ),
    "Keeps": (KEEPS, "", ""),
    "Renamed": (DROPS, "layer", "projection"),
    "ResizesABuffer": (
        f"{LAYER}init: self.register_buffer('seen', torch.zeros(1))\nself.seen.resize_(99).zero_()\n"
        "return self.layer(x)",
        "",
        "",
    ),
    "ReadsItsInput": (f"{LAYER}return self.layer(x) * float(x.numpy().max())", "", ""),
}


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    changes = {name: bug[:3] for name, bug in BUGS.items()} | RIGHT
    return compared(tmp_path_factory.mktemp("job"), changes, keys='mode = "training"')[1]


@pytest.mark.parametrize("name", BUGS)
def test_a_bug_in_training_fails(rows, name):
    assert_fails(rows[name], "Against base", BUGS[name][3])


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_model_trains(rows, name):
    assert_passes(rows[name])


@pytest.mark.slow
def test_a_variant_with_masks_of_its_own_is_checked_without_them_and_base_still_sees_dropout(tmp_path):
    convolves = "init: self.layer = nn.Conv2d(4, 4, 1)\nreturn F.dropout(self.layer(x), 0.5, self.training)"
    changes = {"Same": (convolves, "", ""), "Rate": (convolves, "0.5", "0.4")}
    toml = dict.fromkeys(changes, 'inputs = ["2x4x5x5xf32"]')
    _, rows = compared(tmp_path, changes, toml=toml, keys='mode = "training"\nchannels-last = true', mode="measure")
    assert_passes(rows["Same"])
    assert rows["Same"].facts["dropout"].startswith("on, but off for the check")
    assert_fails(rows["Rate"], "Against base")
