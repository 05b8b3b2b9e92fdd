import json

import pytest

from abreast.commands.scaffold import NO_HOME, Home, initialise, installed_from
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
    assert [path.name for path in after.keys() - before.keys()] == ["abreast-comment.yml"]


def test_a_home_that_is_given_later_is_filled_in_and_edits_stay(repo, monkeypatch):
    monkeypatch.setattr("abreast.commands.scaffold.installed_from", lambda: None)
    assert "abreast init --from" in "".join(initialise(repo.root, None, ["bisect"]))
    own = repo.root / ".github/workflows/ci.yaml"
    text = "# Café\r\njobs:\r\n  plan:\r\n    uses: '{}/.github/workflows/plan.yml@{}'\r\n"
    own.write_bytes(text.format(NO_HOME, "SHA").encode())

    assert "Named abreast's repository in .github/workflows/abreast-bisect.yml" in initialise(repo.root, HOME, [])
    assert own.read_bytes() == text.format(HOME.repository, HOME.ref).encode()
    assert not any(NO_HOME.encode() in content for content in contents(repo).values())


def test_nothing_is_written_if_something_cannot_be(repo):
    write(repo.root, {"benchmarks": "a script"})
    with pytest.raises(InputError, match="benchmarks is a file"):
        initialise(repo.root, HOME, [])
    with pytest.raises(InputError, match='Did you mean "history"'):
        initialise(repo.root, HOME, ["histroy"])
    with pytest.raises(InputError, match="OWNER/REPOSITORY@REF"):
        Home.parse("example/abreast")
    assert len(contents(repo)) == 1


@pytest.mark.parametrize(
    ("record", "home"),
    [
        ({"url": "https://github.com/example/abreast.git", "vcs_info": {"commit_id": HOME.ref}}, HOME),
        ({"url": "https://example.com/abreast-1.whl", "archive_info": {}}, None),
    ],
)
def test_the_home_is_where_abreast_was_installed_from(repo, tmp_path, monkeypatch, record, home):
    write(tmp_path / "abreast-1.dist-info", {"METADATA": "Name: abreast", "direct_url.json": json.dumps(record)})
    monkeypatch.syspath_prepend(tmp_path)
    assert installed_from() == home
    assert any(NO_HOME in line for line in initialise(repo.root, None, [])) == (home is None)


@pytest.mark.slow
@pytest.mark.engines
def test_init_and_one_commit_give_a_summary_with_checked_outputs(repo):
    abreast("init", cwd=repo.root)
    repo.commit({})
    assert "outputs match on 1 of 1" in abreast("try", "--check", cwd=repo.root).stdout
