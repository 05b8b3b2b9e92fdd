import json

from tests.plan.example import TEXT, USUAL
from tests.support import abreast, invoke, write


def test_the_plan_is_printed_as_json_from_files_as_windows_saves_them(tmp_path):
    write(tmp_path, {"abreast.toml": TEXT.encode("utf-8-sig"), "pr é.md": "é\r\nbenchmarks: cuda\r\n".encode()})
    done = invoke(
        "plan", "--body-file", "pr é.md", "--label=benchmarks:x86_64", "--changed=compiler/rocm/##[a", cwd=tmp_path
    )
    plan = json.loads(done.stdout)
    assert (plan["format"], plan["jobs"], plan["benchmarks"]) == (2, [*USUAL, "test_amd_mi300"], ["cuda", "x86_64"])
    assert (
        plan["matrix"]["include"][1].items()
        >= {"id": "cuda", "runs-on": ["self-hosted", "cuda"], "shard": "1/1"}.items()
    )
    assert "test_amd_mi300 runs: compiler/rocm/##[a changed." in plan["notes"]
    assert "##[" not in done.stdout


def test_the_plan_names_the_commit_of_the_configs_repository(repo, tmp_path_factory):
    commit = repo.commit({"abreast.toml": TEXT})
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    write(elsewhere, {"abreast.toml": TEXT})
    assert json.loads(invoke("plan", "--config", repo.root / "abreast.toml", cwd=elsewhere).stdout)["head"] == commit
    assert json.loads(invoke("plan", cwd=elsewhere).stdout)["head"] is None


def test_a_mistake_ends_with_status_2_and_one_line(tmp_path):
    write(tmp_path, {"abreast.toml": TEXT})
    done = invoke("plan", "--label", "benchmarks:cdua", cwd=tmp_path, status=2)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert 'Did you mean "cuda"?' in done.stderr


def test_planning_imports_nothing_heavy(tmp_path):
    write(tmp_path, {"abreast.toml": TEXT})
    imports = abreast("plan", "--changed=a.c", cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in imports.splitlines()}
    assert "pydantic" in packages
    assert not packages & {"github", "requests", "numpy", "scipy", "torch", "jinja2"}
