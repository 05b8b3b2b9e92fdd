"""Each side runs its own code, in its own environment."""

import sys
import sysconfig
from contextlib import closing
from pathlib import Path

import pytest

from abreast.compare.judge import judge
from abreast.report.render import render
from abreast.run.preparation import MissingEngineError
from abreast.schema.plan import Plan
from abreast.schema.results import read_results
from abreast.sides.processes import ServerSpec
from abreast.sides.servers import Servers, Slot
from tests.run.checkouts import CONFIG, model, run, verdicts
from tests.suite.scenes import DOUBLE, RIGHT

pytestmark = pytest.mark.engines

UNTIMED = 'inputs = ["4xf32"]\nmeasure = false'


def test_setup_gives_each_side_an_environment_and_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "hunter2")
    monkeypatch.setenv("GITHUB_OUTPUT", "/somewhere")
    script = f"""
        cd "$VIRTUAL_ENV"/lib/*/site-packages
        echo '{sysconfig.get_path("purelib")}' > engines.pth
        echo "SIDE, TOKEN = '$ABREAST_SIDE', '$GITHUB_TOKEN'" > built.py
    """
    forward = """
        import built, importlib.util
        assert not built.TOKEN and not {"GITHUB_TOKEN", "GITHUB_OUTPUT"} & set(os.environ)
        assert importlib.util.find_spec("abreast.cli") is None
        assert os.path.basename(os.getcwd()) == built.SIDE
        return x
    """
    files = {"abreast.toml": f'setup = ". ./setup.sh"\n{CONFIG}', "setup.sh": script, **model("m", forward, UNTIMED)}
    found, results = run(tmp_path, files, files)
    assert (found["m"].base.message, found["m"].head.message) == (None, None)
    assert found["m"].head.checked.compared == 1
    assert results.head.environment == "setup: . ./setup.sh"
    assert "hunter2" not in (tmp_path / "results.json").read_text()


def test_a_base_that_does_not_build_leaves_head_checked_and_the_comment_says_why(tmp_path):
    base = {"abreast.toml": f'setup = "echo no rule for compiler; exit 4"\n{CONFIG}', **model("m")}
    found, results = run(tmp_path, model("m"), base)
    assert found["m"].head.metrics["latency"].samples
    report = judge([results])
    assert not report.passed
    assert judge([results], Plan(accepted_changes=["m"])).passed
    assert "status 4" in render(report, "comment")
    assert "no rule for compiler" in render(report, "full")


def test_a_head_that_does_not_build_fails_the_gate(tmp_path):
    _, results = run(tmp_path, {"abreast.toml": f'setup = "exit 1"\n{CONFIG}', **model("m")})
    assert results.pending == ["m/default/cpu"]
    assert not judge([results]).passed


def test_an_engine_is_never_borrowed_from_abreast(tmp_path):
    with pytest.raises(MissingEngineError, match=r"lacks numpy torch\. Have `setup` run"):
        run(tmp_path, {"abreast.toml": f'setup = "true"\n{CONFIG}', **model("m")})
    assert "lacks numpy torch" in read_results(tmp_path / "results.json").head.error


def test_base_importing_from_heads_checkout_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "head/src"))  # As an editable install does.
    files = {"src/library.py": "", **model("m", "import library\nreturn x")}
    found, results = run(tmp_path, files, files)
    assert "from head's checkout" in found["m"].base.message
    assert verdicts(results, "latency")["m"] != "unchanged"


def test_python_path_gives_each_side_its_own_package(tmp_path):
    def side(factor):
        files = {"abreast.toml": f'python-path = ["src"]\n{CONFIG}', "src/library.py": f"FACTOR = {factor}"}
        return files | model("m", "import library\nreturn x * library.FACTOR")

    found, _ = run(tmp_path, side(2), side(3))
    assert (found["m"].base.status, found["m"].head.stage, found["m"].head.status) == ("passed", "check", "failed")


def test_validating_prepares_no_base_while_head_passes(tmp_path):
    base = {"abreast.toml": f'setup = "touch built"\n{CONFIG}', **model("m")}
    found, results = run(tmp_path, model("m"), base, mode="validate")
    assert (results.base.packages, found["m"].base, found["m"].head.metrics) == ({}, None, {})
    assert not (tmp_path / "base/built").exists()


def test_sides_that_cannot_be_loaded_together_take_turns(tmp_path):
    only_one = f"""
        import fcntl
        if not hasattr(self, "device"):
            self.device = open({str(tmp_path / "device")!r}, "w")
            try:
                fcntl.flock(self.device, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise MemoryError("the device is full")
        return x
    """
    found, _ = run(tmp_path, model("m", only_one), model("m", only_one))
    assert found["m"].head.facts["sides"] == "one at a time"
    assert len(found["m"].base.metrics["latency"].samples) >= 6


def test_a_parent_that_is_not_kept_ends_when_the_next_starts_and_so_do_the_oldest_of_too_many(tmp_path):
    spec = ServerSpec(Path(sys.executable), (), tmp_path)
    with closing(Servers(tmp_path / "code", [])) as side:
        parents = [Slot(1, 700), Slot(2, 700), Slot(3, 100, kept=False), Slot(4, 100, kept=False)]
        servers = [side.get(spec, parent) for parent in parents]
        assert [server.alive for server in servers] == [True, True, False, True]
        side.get(spec, Slot(5, 700))
        assert [server.alive for server in servers] == [False, True, False, False]
        first = side.get(spec, Slot(0, 700))
        freed = [(side.free_a_spare(), servers[1].alive) for _ in range(3)]
        assert freed == [(True, True), (True, False), (False, False)]
        assert first.alive


def test_irees_worker_threads_are_timed_on_the_reserved_core(tmp_path):
    config = CONFIG.replace("torch", "iree") + 'run-flags = ["--device=local-task"]\n'
    found, _ = run(tmp_path, {"abreast.toml": config, "models/m/model.mlir": DOUBLE, "models/m/model.toml": RIGHT})
    assert found["m"].head.facts["ran on cores"].split()[0].isdigit()


def test_flags_in_irees_own_variable_reach_its_runtime(tmp_path):
    files = {"abreast.toml": CONFIG.replace("torch", "iree"), "models/m/model.mlir": DOUBLE}
    cases = "".join(
        f'[cases.{name}.env]\nIREE_PY_RUNTIME_FLAGS = "--{name}=1"\n'
        for name in ("nonsense", "task_topology_group_count")
    )
    _, results = run(tmp_path, files | {"models/m/model.toml": RIGHT + cases}, mode="validate")
    wrong, right = (one.head for one in results.benchmarks)
    assert "IREE_PY_RUNTIME_FLAGS" in wrong.message
    assert right.status == "passed"


def test_a_package_that_the_runner_lacks_is_not_excused_because_base_lacks_it_too(tmp_path):
    script = f"""ln -s '{sysconfig.get_path("purelib")}'/torch "$VIRTUAL_ENV"/lib/*/site-packages/"""
    script += f"""\nln -s '{sysconfig.get_path("purelib")}'/numpy "$VIRTUAL_ENV"/lib/*/site-packages/"""
    files = model("m", "import transformers\nreturn x", UNTIMED) | {"setup.sh": script}
    files["abreast.toml"] = f'setup = ". ./setup.sh"\n{CONFIG}'
    found, results = run(tmp_path, files, files)
    assert "lacks transformers" in found["m"].base.message
    assert [row.causes for row in judge([results]).rows] == [["failure", "missing"]]


def test_a_model_whose_import_is_not_found_is_told_where_to_name_it(tmp_path):
    found, _ = run(tmp_path, model("m", toml=UNTIMED) | {"models/m/model.py": "from embedlib import Net"})
    assert "'embedlib'. If it is in this repository, name its root in `python-path`" in found["m"].head.message
