"""A reference that runs head's code cannot vouch for it, so exports and variants are held to base too."""

import pytest

from abreast.compare.judge import judge
from abreast.schema.plan import Plan
from tests.run.checks.libraries import assert_fails, assert_passes, compared, side
from tests.support import run

pytestmark = [pytest.mark.engines, pytest.mark.slow]

LINEAR = "init: self.layer = nn.Linear(8, 8)\nreturn self.layer(x)"
CHANGES = {
    "Scaled": (LINEAR, "(x)", "(x) * 1.01"),  # It is far inside the noise of bf16.
    "LostWrite": (f"x[0] = 7\n{LINEAR.replace('(x)', '(x[1:])')}", "x[0] = 7", ""),
    "Reordered": (
        "init: self.a = nn.Linear(8, 8)\ninit: self.b = nn.Linear(8, 8)\nreturn dict(y=self.b(self.a(x)), n=3)",
        "a = nn.Linear(8, 8)\ninit: self.b",
        "b = nn.Linear(8, 8)\ninit: self.a",
    ),
    "SecondCall": (f"init: self.calls = 0\nself.calls += 1\n{LINEAR} * 2", "* 2", "* (2 if self.calls == 1 else 3)"),
    "Stateful": (f"init: self.register_buffer('sum', torch.ones(8))\nself.sum += 1\n{LINEAR} * self.sum", "", ""),
}
TARGETS = {
    "iree": ("iree", ""),
    "onnxruntime": ("onnxruntime", ""),
    "bf16": ("torch", 'precision = "bf16"'),
    "compiled": ("torch", 'compiler = "aot_eager"'),
    "traced": ("torch", 'compiler = "trace"'),
}


@pytest.mark.parametrize("target", TARGETS)
def test_a_change_to_the_library_is_seen_when_only_validating(tmp_path, target):
    engine, keys = TARGETS[target]
    _, rows = compared(tmp_path, CHANGES, engine=engine, keys=keys)
    assert_fails(rows["Scaled"], "Against base: Output 0: largest error")
    assert_fails(rows["LostWrite"], "Against base: Input 0 after the call")
    assert_fails(rows["SecondCall"], "on a second call" if target != "traced" else "Output 0")
    assert_passes(rows["Reordered"])
    assert_passes(rows["Stateful"])


def test_wrong_integers_under_bf16_name_the_first_that_differs(tmp_path):
    body = LINEAR.replace("return", "y =") + "\nreturn y, torch.arange(1024)"
    changes = {"Positions": (body, "(1024)", "(1024).to(y.dtype).long()")}
    _, rows = compared(tmp_path, changes, keys='precision = "bf16"')
    assert_fails(rows["Positions"], "Against the reference: Output 1", "the first at [257] (got 256, expected 257)")


def test_outputs_are_unproven_while_base_cannot_be_set_up(tmp_path):
    head = side({"Net": LINEAR}, {}, "torch", "")
    results = run(tmp_path, head, side({"Net": LINEAR}, {}, "torch", 'setup = "false"'), mode="validate")
    [blocking] = [owed for owed in judge([results]).ledger if owed.blocks]
    assert blocking.why == "its outputs could not be compared with base's: base could not run"
    assert judge([results], Plan(accepted_changes=["Net"])).passed


def test_neither_a_shared_failure_nor_an_idle_option_hides_a_new_fault(tmp_path):
    off_in_bf16 = LINEAR.replace("return", "y =") + "\nreturn y * (2 if y.dtype == torch.bfloat16 else 1)"
    stored = "init: self.known = {}\n" + LINEAR.replace("return", "if 0 not in self.known: self.known[0] =")
    changes = {
        "Shared": (off_in_bf16, "", ""),
        "Worse": (off_in_bf16, "(x)", "(x) + 1"),
        "Stored": (f"{stored}\nreturn self.known.pop(0)", ".pop(0)", "[0]"),
        "PartlyStored": (f"{stored}\nreturn x + self.known.pop(0)", ".pop(0)", "[0]"),
    }
    results, rows = compared(tmp_path, changes, keys='precision = "bf16"')
    assert rows["Shared"].causes == ["shared-failure"]
    assert_fails(rows["Worse"], "Against base: Output 0")
    assert_fails(rows["Stored"], "on a call with other inputs")

    def blocking(**plan):
        return {owed.subject.partition("/")[0] for owed in judge([results], Plan(**plan)).ledger if owed.blocks}

    assert blocking() - blocking(accepted_changes=["Worse"]) == {"Worse"}
    assert rows["PartlyStored"].loosened == ["newly skipped: bf16 changes no operator of this model"]
