import subprocess
import sys
import zipfile

import pytest

from abreast.commands import vendoring
from abreast.commands.scaffold import NO_HOME, Home, initialise
from abreast.schema.errors import InputError
from tests.support import abreast, write

HOME = Home("example/abreast", "a" * 40)


def contents(repo):
    return {path: path.read_bytes() for path in repo.root.rglob("*") if path.is_file() and ".git" not in path.parts}


def test_the_callers_name_abreasts_home_and_the_default_branch(repo):
    repo.git("symbolic-ref", "HEAD", "refs/heads/trunk")
    (repo.root / "deep").mkdir()
    said = initialise(repo.root / "deep", HOME, ["history"])
    caller = (repo.root / ".github/workflows/abreast.yml").read_text()
    assert f"uses: example/abreast/.github/workflows/abreast.yml@{HOME.ref}" in caller
    assert "branches: [trunk]" in caller
    assert not any(NO_HOME.encode() in content for content in contents(repo).values())
    assert "Wrote .github/workflows/abreast-history.yml" in said
    assert "--with bisect" in said[-1]


def test_nothing_is_overwritten_and_a_config_of_ones_own_gets_no_first_model(repo):
    write(repo.root, {"abreast.toml": "# mine", ".github/workflows/abreast.yml": "# mine"})
    before = contents(repo)
    assert "Kept  abreast.toml" in initialise(repo.root, HOME, [])
    after = contents(repo)
    assert before.items() <= after.items()
    new = ["abreast-commands.yml", "abreast-comment.yml", "abreast-status.yml"]
    assert sorted(path.name for path in after.keys() - before.keys()) == new


def test_by_default_the_repository_holds_all_that_its_jobs_need_even_if_git_ignores_wheels(repo, tmp_path):
    write(repo.root, {".gitignore": "*.whl\ndist/\n"})
    initialise(repo.root, None, ["history", "bisect"])
    repo.commit({})
    [wheel] = [name for name in repo.git("ls-files").split() if name.endswith(".whl")]
    for path in (repo.root / ".github/workflows").iterdir():
        text = path.read_text()
        assert NO_HOME not in text and "workflow_repository" not in text and "vars.ABREAST_SOURCE" not in text
        assert (wheel in text) == path.name.startswith("_")

    # The wheel is a whole abreast, which makes the same wheel again.
    zipfile.ZipFile(repo.root / wheel).extractall(tmp_path / "site")
    code = "from abreast.commands import vendoring as v; print(v.__file__, v.files()[0])"
    again = subprocess.check_output([sys.executable, "-Bc", code], cwd=tmp_path / "site", text=True)
    assert again.split() == [str(tmp_path / "site/abreast/commands/vendoring.py"), wheel.rpartition("/")[2]]


def test_an_upgrade_renews_abreasts_files_and_keeps_the_users(repo, monkeypatch):
    monkeypatch.setattr("abreast.__version__", "0.0.1")
    initialise(repo.root, None, [])
    monkeypatch.undo()
    caller = repo.root / ".github/workflows/abreast.yml"
    write(repo.root, {caller: caller.read_text() + "# Mine.\n", "abreast.toml": "# Mine."})
    before = contents(repo)
    initialise(repo.root, None, [])
    assert contents(repo) == before
    with pytest.raises(InputError, match="Add --upgrade"):
        initialise(repo.root, None, ["history"])

    initialise(repo.root, None, [], upgrade=True)
    changed = {path.name for path, _ in before.items() ^ contents(repo).items()}
    assert all(name.startswith("_abreast") or name.endswith(".whl") for name in changed) and "_abreast.yml" in changed
    assert [wheel.name for wheel in repo.root.rglob("*.whl")] == [vendoring.files()[0]]


@pytest.mark.parametrize(("place", "upgrade"), [(NO_HOME, False), ("example/abreast", True)])
def test_a_caller_of_another_place_is_pointed_at_the_copy_and_keeps_every_other_byte(repo, place, upgrade):
    text = "# Café\r\njobs:\r\n  abreast:\r\n    uses: '{}'\r\n"
    write(repo.root, {".github/workflows/ci.yaml": text.format(f"{place}/.github/workflows/abreast.yml@SHA").encode()})
    assert "Updated .github/workflows/ci.yaml" in initialise(repo.root, None, [], upgrade)
    folder = repo.root / ".github/workflows"
    assert (folder / "ci.yaml").read_bytes() == text.format("./.github/workflows/_abreast.yml").encode()
    assert (folder / "_abreast.yml").exists() and not (folder / "abreast.yml").exists()


def test_nothing_is_written_if_something_cannot_be(repo):
    write(repo.root, {"benchmarks": "a script"})
    with pytest.raises(InputError, match="benchmarks is a file"):
        initialise(repo.root, HOME, [])
    with pytest.raises(InputError, match='Did you mean "history"'):
        initialise(repo.root, HOME, ["histroy"])
    with pytest.raises(InputError, match="OWNER/REPOSITORY@REF"):
        Home.parse("example/abreast")
    assert len(contents(repo)) == 1


@pytest.mark.slow
@pytest.mark.engines
def test_init_and_one_commit_give_a_summary_with_checked_outputs(repo):
    abreast("init", cwd=repo.root)
    repo.commit({})
    assert "outputs match on 1 of 1" in abreast("try", "--check", cwd=repo.root).stdout
