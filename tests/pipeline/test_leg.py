import json

from abreast.schema.results import read_results
from tests.support import abreast

CONFIG = 'suites = ["models"]\n[targets.tool]\nengine = "command"\nbase = "history"\nbudget = 0.1\n'
MODEL = 'command = ["cp", "size.json", "figures.json"]\nresults = "figures.json"\n'


def sized(value):
    return {"size.json": json.dumps([{"name": "code", "unit": "bytes", "value": value}])}


def test_a_target_takes_its_base_from_what_an_earlier_run_stored(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("ABREAST_HISTORY", str(tmp_path / "history"))
    files = {"abreast.toml": CONFIG, ".gitignore": "figures.json", "models/a/model.toml": MODEL}
    base = repo.commit(files | sized(1000))
    abreast("run", "--target", "tool", "--out", tmp_path / "base.json", cwd=repo.root)
    abreast("history", "add", tmp_path / "base.json", cwd=repo.root)
    repo.commit(sized(2000))

    done = abreast("try", "--base", base, "--check", "--out", tmp_path / "out", cwd=repo.root, status=1)

    assert "100.0%↑" in done.stdout
    assert read_results(tmp_path / "out/tool-measure.json").base.origin == "history"
