"""A change to a library, when only validating: each bug fails with its cause, and each refactor passes."""

import pytest

from abreast.compare.judge import judge
from abreast.schema.plan import Plan
from tests.run.checks.libraries import assert_fails, assert_passes, compared

pytestmark = pytest.mark.engines

LINEAR = "init: self.layer = nn.Linear(8, 8)\nreturn self.layer(x)"
TWO_LAYERS = "init: self.up = nn.Linear(8, 8)\ninit: self.down = nn.Linear(8, 8)\nreturn self.down(self.up(x).relu())"
SWAP = "up = nn.Linear(8, 8)\ninit: self.down", "down = nn.Linear(8, 8)\ninit: self.up"
COUNTER = "init: self.register_buffer('seen', torch.zeros(8))\nself.seen += x[0]\nreturn x * 2"
EMBED = "init: self.embed = nn.Linear(8, 8)"
ENCODE = "init: self.encode = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 8), 2)"
LAYERS = "init: self.layers = nn.Sequential(*[nn.Linear(8, 8) for _ in range(2)])\nreturn self.layers(x)"
MEMO = "init: self.memo = {}\nself.memo[KEY] = x * 2\nreturn self.memo[KEY]"
STALE = "self.memo[KEY] =", "if KEY not in self.memo: self.memo[KEY] ="

# Each has a body, an edit, and the words that the comment must have room for.
BUGS = {
    "Negated": (LINEAR, "return self", "return -self", "Against base: Output 0: largest error"),
    "SecondCall": (
        "init: self.sum = [torch.ones(4, 8)]\nreturn self.sum[0] + x",
        " + x",
        ".add_(x)",
        "on a second call",
    ),
    "StaleByShape": (*(text.replace("KEY", "x.shape") for text in (MEMO, *STALE)), "with other inputs"),
    "StaleByAddress": (*(text.replace("KEY", "x.data_ptr()") for text in (MEMO, *STALE)), "with other inputs"),
    "RaisesLater": (
        "init: self.calls = 0\nself.calls += 1\nreturn x",
        "return x",
        "return [0, x][self.calls]",
        "on a second call: it raises IndexError",
    ),
    "LostWrite": ("y = x * 2\nx.numpy()[0] = 7\nreturn y", "x.numpy()[0] = 7", "", "Input 0 after the call: largest"),
    "NewWrite": ("return x.relu()", "relu", "relu_", "Input 0 after the call"),
    "LostBuffer": (COUNTER, "self.seen += x[0]", "", "Buffer seen after the call: largest error"),
    "WrongBuffer": (COUNTER, "+= x[0]", "+= x[1]", "Buffer seen after the call: largest error"),
    "SwappedKeys": ("return dict(a=x - 1, b=x + 1)", "a=x - 1, b=", "b=x - 1, a=", "largest error 2"),
    "LostOutput": ("return dict(a=x, b=x + 1)", ", b=x + 1", "", "Output 1 (b) is missing"),
    "Number": ("return x, 0.5", "0.5", "0.6", "Output 1: largest error 0.1"),
    "Text": ("return x, 'cat'", "cat", "dog", "(got 'dog', expected 'cat')"),
    "TokenIds": ("return x, torch.arange(4) + 9000", "9000", "9001", "4 of 4 values differ, the first at [0]"),
    "ReorderedAndNegated": (TWO_LAYERS, SWAP[0], SWAP[1].replace("\n", "\nx = -x\n"), "largest error"),
    "Derived": (
        "init: self.layer = nn.Linear(8, 8)\ninit: self.fast = self.layer.weight.detach().t()\nreturn x @ self.fast",
        ".t()",
        "",
        "largest error",
    ),
    "NoLongerLoaded": (f"{LINEAR}\ninit: self.layer.weight.data.fill_(1)", ".fill_(1)", "", "largest error"),
    "Tied": (LAYERS, "[nn.Linear(8, 8) for _ in range(2)]", "[nn.Linear(8, 8)] * 2", "largest error"),
    "Rescaled": (f"{LINEAR}\ninit: self.layer.weight.data *= 0.5", "0.5", "-2", "largest error"),
    "RenamedAndWrong": (COUNTER, "seen', torch.zeros(8))\nself.seen +", "sum', torch.zeros(8))\nself.sum -", "Buffer"),
    "LostAttribute": ("init: self.kept = torch.zeros(4, 8)\nself.kept += x\nreturn x", "+= x", "", "Attribute kept"),
    "LateBuffer": ("self.register_buffer('last', x * 2)\nreturn x", "* 2", "* 3", "Buffer last"),
    "InAnObject": ("return types.SimpleNamespace(y=x, score=0.5)", "0.5", "0.9", "Output 1 (score)"),
    "BeyondExpected": ("return x * 2, x + 1", "+ 1", "- 1", "Output 1: largest error 2"),
    "LostBeyondExpected": ("return x * 2, x + 1", ", x + 1", "", "is missing"),
    "SeedsItself": (*(text.replace("KEY", "x.shape") for text in (MEMO, *STALE)), "with other inputs"),
    "LostInAContainer": ("more[0]['kept'] = x * 2\nreturn x", "more[0]['kept'] = x * 2", "", "Argument 1.kept"),
    "OtherShapes": (f"init: self.rows = 4\n{LINEAR}", "4\ninit:", "5\nx = -x\ninit:", "largest error"),
    "TouchedFile": (LINEAR, "return self", "return -self", "largest error"),
    "Commented": (LINEAR, "return self", "return -self", "Against base"),
    "RedefinedAndBroken": (LINEAR, "return self", "return -self", "Against base"),
}
REFACTORS = {
    "Reordered": (TWO_LAYERS, *SWAP),
    "ReorderedWithItsOwnSeed": (f"init: torch.manual_seed(7)\n{TWO_LAYERS}", *SWAP),
    "ReorderedAttributes": (
        "init: self.a = torch.randn(8)\ninit: self.b = torch.randn(8)\nreturn x * self.a + self.b",
        "a = torch.randn(8)\ninit: self.b",
        "b = torch.randn(8)\ninit: self.a",
    ),
    "ReorderedCopies": (
        f"{EMBED}\n{ENCODE}\nreturn self.encode(self.embed(x))",
        f"{EMBED}\n{ENCODE}",
        f"{ENCODE}\n{EMBED}",
    ),
    "OtherInit": (LINEAR, "8)", "8)\ninit: nn.init.normal_(self.layer.weight)"),
    "Uninitialised": (
        "init: self.register_buffer('cache', torch.rand(9, 8) * id(self))\nself.cache[:4] = x\nreturn x",
        "",
        "",
    ),
    "FilledLater": (
        "init: self.register_buffer('table', torch.ones(8))\nreturn x * self.table",
        "torch.ones(8))",
        "None)\nself.table = torch.ones(8)",
    ),
    "Named": ("return x, dict(b=x + 1)", "x, dict(b=x + 1)", "dict(a=x, b=x + 1)"),
    "ReorderedKeys": ("return dict(a=x - 1, b=x + 1)", "a=x - 1, b=x + 1", "b=x + 1, a=x - 1"),
    "RenamedBuffer": (COUNTER, "seen", "total"),
    "CountsItsCalls": (
        "init: self.calls = 0\nself.calls += 1\nreturn x * self.calls",
        "x * self.calls",
        "self.calls * x",
    ),
    "Samples": ("return x + torch.randn_like(x) * random.random()", "return x +", "return 0 + x +"),
    "RefusesOtherInputs": ("assert x[0, 0] == self.__dict__.setdefault('first', x[0, 0].item())\nreturn x", "", ""),
}
OTHERS = {
    "Added": ("return dict(a=x)", "a=x", "extra=x + 1, a=x"),
    "Empty": ("return x[x > 100].exp()", "exp", "neg"),
    "Zeros": ("return x.exp() * 0", "exp", "abs"),
    "SharedNan": ("return x.log()", "", ""),
    "Redefined": (LINEAR, "", ""),
}
FACTORIES = {
    "SeedsItself": "torch.manual_seed(0); return net, torch.randn(4, 8)",
    "LostInAContainer": "return net, (torch.randn(4, 8), {})",
    "OtherShapes": "return net, torch.randn(net.rows, 8)",
    "TouchedFile": "return net, torch.ones(4, 8)",
}
HALVED = "from lib import {0} as Whole\nclass {0}(Whole):\n    def forward(self, x): return super().forward(x) / 2\n"
HEAD_FILES = {
    "models/OtherShapes/README.md": "About this model.",
    "checkpoint.txt": "1\n",
    "models/Negated/README.md": "About this model.",
    "models/Commented/model.py": "from lib import Commented  # The library's.\nUNUSED = 1\n",
    "models/Redefined/model.py": HALVED.format("Redefined"),
    "models/RedefinedAndBroken/model.py": HALVED.format("RedefinedAndBroken"),
}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    changes = {name: bug[:3] for name, bug in BUGS.items()} | REFACTORS | OTHERS
    toml = {"TokenIds": 'inputs = ["4x8xf32"]\ntolerance = { rtol = 0.01, atol = 2 }'}
    toml |= dict.fromkeys(["BeyondExpected", "LostBeyondExpected"], 'inputs = "2xf32=1,2"\nexpected = "2xf32=2,4"')
    toml |= dict.fromkeys(FACTORIES, "") | {"TouchedFile": 'weights.file = "//checkpoint.txt"'}
    files = {"checkpoint.txt": "1"}
    for name, built in FACTORIES.items():
        files[f"models/{name}/model.py"] = f"import lib, torch\ndef {name}(**_):\n    net = lib.{name}()\n    {built}\n"
    return compared(tmp_path_factory.mktemp("job"), changes, toml=toml, files=files, head_files=HEAD_FILES)


@pytest.mark.parametrize("name", BUGS)
def test_a_bug_fails_and_the_message_says_what_and_against_what(job, name):
    assert_fails(job[1][name], "Against base", BUGS[name][3])


@pytest.mark.parametrize("name", REFACTORS)
def test_a_refactor_passes(job, name):
    assert_passes(job[1][name])


def test_an_added_output_is_a_note(job):
    assert_passes(job[1]["Added"])
    assert job[1]["Added"].message == "Output 0 (extra) is not in base, so it was not compared."


@pytest.mark.parametrize("name", ["Empty", "Zeros"])
def test_an_empty_or_zero_output_is_no_match(job, name):
    assert_passes(job[1][name], "not-compared")
    assert "proves nothing" in job[1][name].message


def test_a_nan_that_base_shares_is_no_proof(job):
    row = job[1]["SharedNan"]
    assert (row.verdict, row.causes) == ("failed", ["shared-failure"]) and "NaN" in row.message


def test_a_new_definition_excuses_what_it_explains(job):
    assert_passes(job[1]["Redefined"], "changed")


def test_accept_change_excuses_a_difference_and_is_listed_as_a_waiver(job):
    report = judge([job[0]], Plan(accepted_changes=["Negated"]))
    rows = {row.model: row for row in report.rows if row.metric == "outputs"}
    assert_passes(rows["Negated"], "changed")
    assert_fails(rows["LostOutput"])
    [waiver] = [owed for owed in report.ledger if owed.subject.startswith("Negated/")]
    assert (waiver.status, waiver.by) == ("waived", "the author (accept-change)")
