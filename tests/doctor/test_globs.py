"""`list` and `doctor` name each glob that matches nothing."""

import json
import re

import pytest

from tests.support import abreast

CONFIG = """
suites = ["b"]
skip-paths = ["b/**", "idle-docs/**"]
[jobs.lint]
paths = ["*.toml", "!b/m", "!idle-exception"]
[targets.cpu]
engine = "command"
models = ["m", "idle-model*", "tag:idle-tag"]
paths = ["idle-path/**"]
"""
IDLE = {"idle-docs", "idle-exception", "idle-model", "idle-tag", "idle-path"}
PATCHES = '[models."idle-first*"]\n[models.idle-second]\n'


@pytest.fixture
def root(repo):
    repo.commit({"abreast.toml": CONFIG, "b/m/model.toml": 'command = ["true"]'})
    return repo.root


def named(text):
    return set(re.findall(r"idle-\w+", text))


def test_list_names_them_apart_from_its_results(root):
    done = abreast("list", "--format=json", cwd=root)
    assert [row["model"] for row in json.loads(done.stdout)["benchmarks"]] == ["m"]
    assert named(done.stderr) == IDLE
    assert len(done.stderr.splitlines()) == len(IDLE)


def test_list_names_all_of_them_where_some_are_errors(root):
    (root / "abreast.toml").write_text(CONFIG + PATCHES)
    done = abreast("list", "--model=idle-a", "--model=m", "--model=idle-b", cwd=root, status=2)
    assert named(done.stderr) == IDLE | {"idle-first", "idle-second", "idle-a", "idle-b"}


def test_doctor_names_all_of_them(root):
    (root / "abreast.toml").write_text(CONFIG + PATCHES)
    shown = abreast("doctor", cwd=root, status=2).stdout
    assert named(shown) == IDLE | {"idle-first", "idle-second"}
    assert 'error   abreast.toml: [targets.cpu] models: "idle-model*" matches no benchmark.' in shown
