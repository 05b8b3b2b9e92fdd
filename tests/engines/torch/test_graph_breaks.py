import pytest

from abreast.compare.judge import judge
from tests.support import config, heads, passed, run, torch_model, verdicts

pytestmark = [pytest.mark.engines, pytest.mark.slow]

PLAIN = "return x.sin().cos()"
BRANCH = "y = x.sin()\nif y.isnan().any(): raise ValueError\nreturn y.cos()"
HELPER = "def helper(x):\n    torch._dynamo.graph_break()\n    return x.sin()\n"
CHANGES = {
    "branch": BRANCH,
    "loop": "for _ in range(3): print(end='')\nreturn torch.compile(lambda x: x.sin().cos(), backend='eager')(x)",
    "counter": f"self.calls = getattr(self, 'calls', 0) + 1\n{PLAIN}",
    "same": PLAIN,
    "helper": f"{HELPER}x = helper(x).cos()\nreturn helper(x).cos()",
}
UNTIMED = 'inputs = ["4x8xf32"]\nmeasure = false\n'


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    def side(changes):
        files = config("torch", 'compiler = "aot_eager"')
        for name, forward in changes.items():
            files |= torch_model(name, forward, UNTIMED)
        return files

    head = side(CHANGES) | torch_model("whole", BRANCH, f"{UNTIMED}fullgraph = true")
    # Only a dynamic size is a symbol while it is compiled.
    is_static = "torch.fx.experimental.symbolic_shapes.has_static_value(x.shape[0])"
    probe = f"assert not (torch.compiler.is_compiling() and {is_static})\nreturn x.sin()"
    head |= torch_model("dynamic", probe, f"{UNTIMED}dynamic = true") | torch_model("static", probe, UNTIMED)
    once = f"{HELPER}return helper(x).cos().sin().cos()"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("abreast.run.compile_time.worth_sampling", lambda _: [])
        return run(tmp_path_factory.mktemp("breaks"), head, side(dict.fromkeys(CHANGES, PLAIN) | {"helper": once}))


def test_more_graph_breaks_or_recompiles_than_base_is_a_regression(results):
    def regressed(metric):
        return {name for name, verdict in verdicts(results, metric).items() if verdict == "regressed"}

    assert regressed("graph-breaks") == {"branch", "loop", "helper"}
    assert regressed("recompiles") == {"counter"}


def test_each_has_its_source_line_and_its_reason(results):
    reasons = {(row.model, row.metric): row.reasons for row in judge([results]).rows}
    assert reasons["branch", "graph-breaks"] == ["models/branch/model.py:5: Data-dependent branching"]
    assert reasons["counter", "recompiles"][-1] == "models/counter/model.py:3: self.calls == 1"


def test_a_break_counts_once_for_each_caller(results):
    [row] = [row for row in judge([results]).rows if (row.model, row.metric) == ("helper", "graph-breaks")]
    assert (row.base, row.head) == (1, 2)


def test_fullgraph_refuses_a_break_and_dynamic_makes_sizes_symbols(results):
    outcomes = {name.partition("/")[0]: outcome for name, outcome in heads(results).items()}
    assert "Data-dependent branching" in outcomes["whole"].message
    assert passed(outcomes["dynamic"]).counts == {"graphs": 1}
    assert outcomes["static"].status == "failed"
