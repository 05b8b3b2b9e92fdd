"""A test skips without its tool, and the check of that notices when one does not."""

import os
import subprocess

import pytest

from tests import tools
from tests.support import write
from tests.without_tools import problems_without


@pytest.mark.parametrize(("required", "ending"), [("", pytest.skip.Exception), ("1", pytest.fail.Exception)])
def test_a_missing_tool_skips_a_test_unless_tools_are_required(monkeypatch, tmp_path, required, ending):
    monkeypatch.setattr(tools, "PATH", str(tmp_path))
    monkeypatch.setenv("REQUIRE_TOOLS", required)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match=r"needs chromium.*needs act") as raised:
        tools.require(["chromium", "act"])
    assert raised.type is ending


def test_a_tool_with_no_tests_is_a_problem():
    [problem] = problems_without("chromium", [])
    assert 'No test is marked needs("chromium")' in problem


@pytest.mark.slow
@pytest.mark.needs("unshare")
def test_hidden_files_are_absent_for_the_command_alone(tmp_path):
    folder = write(tmp_path / "a, b: c", {"gone": "", "kept": "", "inner/gone": "", "inner/kept": "", "whole/a": ""})
    hidden = [folder / "inner/gone", folder / "gone", folder / "gone", folder / "whole"]
    command = [tools.ROOT / ".ci/hide", *hidden, "--", "find", folder, "-mindepth", "1", "-printf", r"%P\n"]
    assert sorted(subprocess.check_output(command, text=True).split()) == ["inner", "inner/kept", "kept"]
    assert all(map(os.path.exists, hidden))


@pytest.mark.slow
@pytest.mark.needs("unshare")
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("subprocess.run(['g++', '--version'])", "FileNotFoundError"),
        ("pass", "test_it did not skip"),
        ("pytest.skip('Another reason')", "test_it did not skip"),
    ],
)
def test_a_test_that_does_not_skip_for_its_hidden_tool_is_a_problem(tmp_path, body, expected):
    write(tmp_path, {"test_it.py": f"import subprocess, pytest\ndef test_it(): {body}\n"})
    [problem] = problems_without("g++", [f"{tmp_path}/test_it.py::test_it"])
    assert expected in problem
