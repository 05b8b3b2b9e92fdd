"""Running tests with optional tools really hidden, on a machine that has them.

Usage: python -m tests.without_tools [COMMAND...]

With no command, it runs each tool's tests with that tool hidden, and fails unless they all skip for lack of it.
With a command, it runs that with every tool hidden.
"""

import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests import tools


class Collector:
    """A pytest plug-in that notes the ids of each tool's tests."""

    def __init__(self):
        self.tests = defaultdict(list)

    def pytest_itemcollected(self, item):
        for name in set(tools.needed_by(item)):
            self.tests[name].append(item.nodeid)


def run_without(names, command, **options):
    files = [file for name in names for file in tools.OPTIONAL[name].files()]
    variables = {name: value for name, value in os.environ.items() if name != "REQUIRE_TOOLS"}
    hidden = [tools.ROOT / ".ci/hide", *files, "--", *command]
    return subprocess.run(hidden, cwd=tools.ROOT, env=variables, check=False, **options)


def problems_without(name, tests):
    """What is wrong with how these tests end when the tool is hidden."""
    if not tests:
        return [f'No test is marked needs("{name}"). Mark its tests, or remove it from tests/tools.py.']
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.xml")
        command = [sys.executable, "-m", "pytest", "--quiet", "-p", "no:cacheprovider", f"--junitxml={report}", *tests]
        done = run_without([name], command, capture_output=True, text=True)
        if done.returncode:
            return [f"Its tests ended with exit status {done.returncode}:\n{done.stdout}{done.stderr}"]
        cases = ElementTree.parse(report).findall(".//testcase")
    problems = []
    if len(cases) != len(tests):
        problems.append(f"pytest reported {len(cases)} of its {len(tests)} tests.")
    for case in cases:
        skip = case.find("skipped")
        if skip is None or tools.absence(name) not in skip.get("message"):
            problems.append(f"{case.get('classname')}.{case.get('name')} did not skip for lack of it.")
    return problems


def check_each_tool():
    collector = Collector()
    arguments = ["--collect-only", "-qqq", "--assert=plain", "-m", "needs", str(tools.ROOT / "tests")]
    status = pytest.main(arguments, plugins=[collector])
    if status:
        return status
    names = list(tools.OPTIONAL)
    tests = [collector.tests[name] for name in names]
    with ThreadPoolExecutor(max_workers=2) as pool:
        for name, problems in zip(names, pool.map(problems_without, names, tests), strict=True):
            if problems:
                print(f"Without {name}: FAILED", *problems, sep="\n  ", flush=True)
                status = 1
            else:
                print(f"Without {name}: {len(collector.tests[name])} skipped", flush=True)
    return status


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(run_without(tools.OPTIONAL, sys.argv[1:]).returncode)
    sys.exit(check_each_tool())
