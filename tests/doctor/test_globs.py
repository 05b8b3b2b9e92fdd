"""`list` and `doctor` name each glob that matches nothing."""

import json
import re

import pytest

from abreast.doctor.config import check_config
from abreast.schema.settings.config import read_config
from tests.support import invoke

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
    done = invoke("list", "--format=json", cwd=root)
    assert [row["model"] for row in json.loads(done.stdout)["benchmarks"]] == ["m"]
    assert named(done.stderr) == IDLE
    assert len(done.stderr.splitlines()) == len(IDLE)


def test_list_names_all_of_them_where_some_are_errors(root):
    (root / "abreast.toml").write_text(CONFIG + PATCHES)
    done = invoke("list", "--model=idle-a", "--model=m", "--model=idle-b", cwd=root, status=2)
    assert named(done.stderr) == IDLE | {"idle-first", "idle-second", "idle-a", "idle-b"}


def test_doctor_names_all_of_them(root):
    (root / "abreast.toml").write_text(CONFIG + PATCHES)
    shown = invoke("doctor", cwd=root, status=2).stdout
    assert named(shown) == IDLE | {"idle-first", "idle-second"}
    assert 'error   abreast.toml: [targets.cpu] models: "idle-model*" matches no benchmark.' in shown


def test_doctor_names_the_files_of_models_that_skip_paths_hide(repo):
    config = 'suites = ["b"]\nskip-paths = ["docs/**", {}"**/*.md"]\n[targets.cpu]\nengine = "iree"\n'
    models = {"docs/m/model.toml": 'mlir = "../m.mlir"', "docs/m/README.md": "", "docs/m.mlir": "", "b/.keep": ""}
    repo.commit({"abreast.toml": config.format(""), **models})
    (repo.root / "b/m").symlink_to("../docs/m")

    def advice():
        findings = check_config(read_config(repo.root / "abreast.toml"), repo.root)
        return re.findall(r'Add ("!.*?")', " ".join(finding.text for finding in findings if finding.level == "error"))

    assert advice() == ['"!docs/m.mlir"', '"!docs/m/**"']
    repo.commit({"abreast.toml": config.format("".join(f"{pattern}, " for pattern in advice()))})
    assert advice() == []
