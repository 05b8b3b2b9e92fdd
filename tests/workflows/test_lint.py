"""What must hold of the YAML, and what act ignores: permissions, pins and triggers."""

import re
import shutil
import subprocess

import pytest
import yaml

from abreast.sides.variables import without_secrets
from tests import tools
from tests.support import invoke

OWN = sorted((tools.ROOT / ".github/workflows").glob("*.yml"))
CALLERS = sorted((tools.ROOT / "workflows").glob("*.yml"))


def run(name, *args, cwd=tools.ROOT):
    command = [tools.program(name), *args]
    done = subprocess.run(command, cwd=cwd, env={"PATH": tools.PATH}, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def jobs(path):
    return yaml.load(path.read_text(), yaml.BaseLoader)["jobs"]


@pytest.fixture
def user(repo):
    invoke("init", "--with=history", "--with=bisect", cwd=repo.root)
    return repo.root


@pytest.mark.needs("actionlint", "shellcheck")
def test_actionlint_and_shellcheck_are_clean(user):
    run("actionlint")
    run("actionlint", cwd=user)
    scripts = [path for path in (tools.ROOT / ".ci").iterdir() if re.match(rb"#!.*sh\b", path.read_bytes())]
    run("shellcheck", *scripts)


@pytest.mark.needs("zizmor")
def test_zizmor_is_clean(user):
    run("zizmor", "--offline", "--strict-collection", ".github")
    run("zizmor", "--offline", "--strict-collection", ".github", cwd=user)


@pytest.mark.parametrize("path", OWN, ids=lambda path: path.name)
def test_actions_are_pinned_and_no_expression_stands_in_a_shell_line(path):
    for step in (step for job in jobs(path).values() for step in job.get("steps", [])):
        assert "${{" not in step.get("run", "")
        assert "uses" not in step or re.fullmatch(r"[\w/-]+@[0-9a-f]{40}", step["uses"])


@pytest.mark.parametrize("name", ["abreast.yml", "plan.yml", "comment.yml", "commands.yml", "status.yml", "ci.yml"])
def test_a_job_that_checks_code_out_can_write_nothing_and_keeps_no_credentials(name):
    for job in jobs(tools.ROOT / ".github/workflows" / name).values():
        checkouts = [step for step in job.get("steps", []) if step.get("uses", "").startswith("actions/checkout")]
        assert not checkouts or set(job["permissions"].values()) == {"read"}
        assert all(step["with"]["persist-credentials"] == "false" for step in checkouts)


def test_the_step_that_runs_models_has_no_token_and_the_gate_always_runs():
    found = jobs(tools.ROOT / ".github/workflows/abreast.yml")
    [step] = [step for step in found["run"]["steps"] if "abreast ci run" in step.get("run", "")]
    assert "needs.plan.outputs.secrets == 'true' &&" in step["env"].pop("ABREAST_HF_TOKEN")
    assert "token" not in str([step, found["run"]["env"]]).lower()
    assert found["run"]["strategy"]["fail-fast"] == "false"
    assert (found["gate"]["name"], found["gate"]["if"]) == ("gate", f"always() && {found['plan']['if']}")
    assert found["plan"]["if"] == "github.event.pull_request.state != 'closed'"


def test_the_job_that_ends_an_overdue_one_joins_its_group():
    found = jobs(tools.ROOT / ".github/workflows/abreast.yml")
    assert found["expire"]["concurrency"] == {"group": found["run"]["concurrency"], "cancel-in-progress": "true"}


@pytest.mark.parametrize("path", OWN, ids=lambda path: path.name)
def test_a_sparse_checkout_works_again_in_a_workspace_that_has_had_one(path, repo):
    repo.commit({"abreast.toml": "", "src/a.c": ""})
    for step in (step for job in jobs(path).values() for step in job.get("steps", [])):
        if pattern := step.get("with", {}).get("sparse-checkout"):
            mode = "--no-cone" if step["with"].get("sparse-checkout-cone-mode") == "false" else "--cone"
            repo.git("sparse-checkout", "set", mode, pattern)
            assert (repo.root / "abreast.toml").exists() and not (repo.root / "src").exists()


@pytest.mark.parametrize(("name", "job"), [("abreast.yml", "run"), ("bisect.yml", "bisect")])
def test_git_works_for_a_sides_setup_and_trusts_a_containers_checkout(name, job):
    [step] = [step for step in jobs(tools.ROOT / ".github/workflows" / name)[job]["steps"] if "EXTRAS" in str(step)]
    command = [shutil.which("git"), "config", "safe.directory"]
    assert subprocess.check_output(command, env=without_secrets(step["env"]), text=True) == "*\n"


@pytest.mark.parametrize("caller", CALLERS, ids=lambda path: path.name)
def test_a_caller_grants_exactly_what_the_called_jobs_ask_for(caller):
    for call in jobs(caller).values():
        called = jobs(tools.ROOT / re.search(r"\.github/.*(?=@)", call["uses"])[0])
        asked = sorted(pair for job in called.values() for pair in job.get("permissions", {}).items())
        assert call["permissions"] == dict(asked)  # "write" sorts after "read", and so stands.


@pytest.mark.parametrize("path", OWN, ids=lambda path: path.name)
def test_every_step_that_installs_abreast_takes_the_pinned_versions_and_the_plug_ins(path):
    for step in (step for job in jobs(path).values() for step in job.get("steps", [])):
        if "uvx" in step.get("run", ""):
            assert "/constraints.txt" in step["run"]
            assert '--with="$PLUGINS"' in step["run"]
            assert step["env"]["PLUGINS"] == "${{ inputs.plugins }}"
