from abreast.github import actions


def test_no_value_can_add_an_output(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "out"))
    actions.write_outputs({"a": "x\nb=1", "c": ["\r\n"], "d": "", "e": True})
    assert (tmp_path / "out").read_text().splitlines() == ['a="x\\nb=1"', 'c=["\\r\\n"]', "d=", "e=true"]


def test_no_text_can_add_a_workflow_command(monkeypatch, capsys):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    actions.annotate("error", "a%0A\n::stop-commands::x\r##[group]")
    assert capsys.readouterr().err == "::error::a%250A%0A\\::stop-commands::x\\r## [group]\n"
