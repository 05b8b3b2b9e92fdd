"""Each side runs its own code, in its own environment."""

import sysconfig

import pytest

from abreast.actions.leg import has_failures
from abreast.compare.judge import judge
from abreast.report.render import render
from abreast.run.preparation import MissingEngineError
from abreast.schema.plan import Plan
from abreast.schema.results import read_results
from tests.support import LEND_ENGINES, UNTIMED, by_name, command_model, config, run, torch_model, verdicts


@pytest.mark.slow
@pytest.mark.engines
def test_setup_gives_each_side_an_environment_and_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "hunter2")
    monkeypatch.setenv("GITHUB_OUTPUT", "/somewhere")
    script = f"""
        cd "$VIRTUAL_ENV"/lib/*/site-packages
        {LEND_ENGINES}
        echo "SIDE, TOKEN = '$ABREAST_SIDE', '$GITHUB_TOKEN'" > built.py
    """
    forward = """
        import built, importlib.util
        assert not built.TOKEN and not {"GITHUB_TOKEN", "GITHUB_OUTPUT"} & set(os.environ)
        assert importlib.util.find_spec("abreast.cli") is None
        assert os.path.basename(os.getcwd()) == built.SIDE
        return x
    """
    files = config("torch", top='setup = ". ./setup.sh"') | {"setup.sh": script} | torch_model("m", forward, UNTIMED)
    results = run(tmp_path, files, files)
    found = by_name(results)
    assert (found["m"].base.message, found["m"].head.message) == (None, None)
    assert found["m"].head.checked.compared == 1
    assert results.head.environment == "setup: . ./setup.sh"
    assert "hunter2" not in (tmp_path / "results.json").read_text()


@pytest.mark.slow
def test_a_base_that_does_not_build_leaves_head_checked_and_the_comment_says_why(tmp_path):
    base = config(top='setup = "echo no rule for compiler; exit 4"') | command_model("m")
    results = run(tmp_path, command_model("m"), base)
    found = by_name(results)
    assert found["m"].head.metrics["latency"].samples
    report = judge([results])
    assert not report.passed
    assert judge([results], Plan(accepted_changes=["m"])).passed
    assert "status 4" in render(report, "comment")
    assert "no rule for compiler" in render(report, "full")


@pytest.mark.slow
def test_a_head_that_does_not_build_fails_the_gate(tmp_path):
    results = run(tmp_path, config(top='setup = "exit 1"') | command_model("m"))
    assert results.pending == results.manifest.on_head == ["m/default/cpu"]
    assert has_failures(results)
    assert not judge([results]).passed


@pytest.mark.slow
@pytest.mark.engines
def test_an_engine_is_never_borrowed_from_abreast(tmp_path):
    with pytest.raises(MissingEngineError, match=r"lacks numpy torch\. Have `setup` run"):
        run(tmp_path, config("torch", top='setup = "true"') | torch_model("m"))
    assert "lacks numpy torch" in read_results(tmp_path / "results.json").head.error


@pytest.mark.slow
@pytest.mark.engines
def test_base_importing_from_heads_checkout_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "head/src"))  # As an editable install does.
    files = {"src/library.py": "", **torch_model("m", "import library\nreturn x")}
    results = run(tmp_path, files, files, engine="torch")
    found = by_name(results)
    assert "from head's checkout" in found["m"].base.message
    assert verdicts(results, "latency")["m"] != "unchanged"


@pytest.mark.slow
@pytest.mark.engines
def test_python_path_gives_each_side_its_own_package(tmp_path):
    def side(factor):
        files = config("torch", top='python-path = ["src"]') | {"src/library.py": f"FACTOR = {factor}"}
        return files | torch_model("m", "import library\nreturn x * library.FACTOR")

    found = by_name(run(tmp_path, side(2), side(3)))
    assert (found["m"].base.status, found["m"].head.stage, found["m"].head.status) == ("passed", "check", "failed")


def test_validating_prepares_no_base_while_head_passes(tmp_path):
    base = config(top='setup = "touch built"') | command_model("m")
    results = run(tmp_path, command_model("m"), base, mode="validate")
    found = by_name(results)
    assert (results.base.packages, found["m"].base, found["m"].head.metrics) == ({}, None, {})
    assert not (tmp_path / "base/built").exists()


@pytest.mark.slow
@pytest.mark.engines
def test_a_package_that_the_runner_lacks_is_not_excused_because_base_lacks_it_too(tmp_path):
    script = f"""ln -s '{sysconfig.get_path("purelib")}'/torch "$VIRTUAL_ENV"/lib/*/site-packages/"""
    script += f"""\nln -s '{sysconfig.get_path("purelib")}'/numpy "$VIRTUAL_ENV"/lib/*/site-packages/"""
    files = torch_model("m", "import transformers\nreturn x", UNTIMED) | {"setup.sh": script}
    files |= config("torch", top='setup = ". ./setup.sh"')
    results = run(tmp_path, files, files)
    found = by_name(results)
    assert "lacks transformers" in found["m"].base.message
    assert [row.causes for row in judge([results]).rows] == [["failure", "missing"]]


@pytest.mark.slow
@pytest.mark.engines
def test_a_model_whose_import_is_not_found_is_told_where_to_name_it(tmp_path):
    found = by_name(
        run(
            tmp_path, torch_model("m", toml=UNTIMED) | {"models/m/model.py": "from embedlib import Net"}, engine="torch"
        )
    )
    assert "'embedlib'. If it is in this repository, name its root in `python-path`" in found["m"].head.message


def test_a_command_on_base_may_not_find_heads_package(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "head/src"))
    files = {"src/library.py": ""}
    files["models/m/model.toml"] = 'command = ["python", "-c", "import library"]\nmeasure = false'
    found = by_name(run(tmp_path, files, files))
    assert found["m"].head.status == "passed"
    assert "from head's checkout" in found["m"].base.message
