"""What a call changes is put back between timed calls, and the last of them is checked."""

import pytest

from abreast.compare.judge import judge
from abreast.schema.plan import Plan
from tests.run.checks.libraries import assert_fails, assert_passes, compared
from tests.support import heads, takes

pytestmark = pytest.mark.engines

TICK = takes(5)
COUNTS = f"init: self.calls = 0\nself.calls += 1\n{TICK}\nreturn x * 2"
BUFFER = "init: self.register_buffer('held', torch.zeros(1))\n"
# Each of these takes 5 ms only if it meets the state that it would meet in use.
STATES = {
    "RawInput": f"{takes('5 if x[0, 0] != 7 else 1')}\nx.numpy()[0, 0] = 7\nreturn x",
    "ReshapedInput": f"{takes('5 if x.dim() == 2 else 1')}\nreturn x.unsqueeze_(0)",
    "RawBuffer": f"{BUFFER}{takes('1 if self.held else 5')}\nself.held.numpy()[0] += 1\nreturn x + self.held",
    "GrowingBuffer": f"{BUFFER}{takes('5 * len(self.held)')}\nself.held = self.held.repeat(2)[:9]\nreturn x",
    "FilledOnce": (
        f"init: self.register_buffer('table', None)\n{takes('50 if self.table is None else 5')}\n"
        "if self.table is None: self.table = torch.ones(8)\nreturn x * self.table"
    ),
    "FilledOnceInPlace": (
        f"{BUFFER}init: self.ready = False\n{TICK}\n"
        "if not self.ready: self.held += 2\nself.ready = True\nreturn x * self.held"
    ),
    "Samples": f"{TICK}\nreturn x + torch.randn_like(x)",
}
CHANGES = {name: (body, "", "") for name, body in STATES.items()} | {
    "WrongLater": (COUNTS, "x * 2", "x * (2 if self.calls < 5 else 3)"),
    "WritesNoMore": (COUNTS.replace("return", "x[0] = 1\nreturn x * 0 + 1 #"), "x[0]", "if self.calls < 5: x[0]"),
    "LateState": (COUNTS.replace("x * 2", "x * (self.calls < 5)"), "", ""),
    "HiddenState": (COUNTS.replace("x * 2", "x * self.calls"), "", ""),
    "Different": (COUNTS, "x * 2", "x * 3"),
    "Accepted": (COUNTS, "x * 2", "x * 3"),
}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return compared(tmp_path_factory.mktemp("job"), CHANGES, mode="measure", accepted_changes=["Accepted"])


@pytest.mark.parametrize("name", STATES)
def test_each_timed_call_meets_the_same_state(job, name):
    assert_passes(job[1][name])
    head = heads(job[0])[name]
    assert head.metrics["latency"].samples == pytest.approx([5] * len(head.metrics["latency"].samples))
    assert head.facts["last timed calls"] == "checked"


def test_a_model_that_goes_wrong_only_while_it_is_timed_fails(job):
    assert_fails(job[1]["WrongLater"], "on the last timed call: Output 0: largest error", stage="measure")
    assert_fails(job[1]["WritesNoMore"], "on the last timed call: Input 0 after the call", stage="measure")


@pytest.mark.parametrize("name", ["HiddenState", "LateState"])
def test_state_that_cannot_be_put_back_is_no_failure(job, name):
    assert_passes(job[1][name])
    assert heads(job[0])[name].facts["last timed calls"] == "not checked"


def test_a_difference_is_timed_only_if_it_is_accepted_and_fails_again_when_that_is_withdrawn(job):
    found = heads(job[0])
    assert "latency" in found["Accepted"].metrics and "latency" not in found["Different"].metrics
    assert (found["Accepted"].status, found["Different"].status) == ("passed", "failed")
    assert_fails(job[1]["Accepted"], "Against base")


def test_an_acceptance_that_comes_after_the_job_finds_its_timing(tmp_path):
    changes = {"Slower": (COUNTS, f"{TICK}\nreturn x * 2", f"{takes(10)}\nreturn x * 3")}
    results, rows = compared(tmp_path, changes, mode="measure", may_accept_later=True)
    assert_fails(rows["Slower"], "Against base")
    assert [row.metric for row in judge([results]).rows] == ["outputs"]
    accepted = judge([results], Plan(accepted_changes=["Slower"]))
    assert [(owed.claim, owed.metric) for owed in accepted.ledger if owed.blocks] == [("not-slower", "latency")]
