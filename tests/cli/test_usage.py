"""What all commands share: their names, their help, and where they look for files."""

from tests.support import invoke, write

CONFIG = 'suites = ["abreast:smoke"]\n[targets.cpu]\nengine = "iree"\n'


def test_a_mistyped_command_gets_a_suggestion(tmp_path):
    assert 'Did you mean "report"' in invoke("reprot", cwd=tmp_path, status=2).stderr
    assert "calibrate, compare" in invoke("zzzz", cwd=tmp_path, status=2).stderr


def test_no_summary_in_the_list_of_commands_is_cut(tmp_path):
    commands = invoke("--help", cwd=tmp_path).stdout.partition("Commands:")[2]
    assert "calibrate" in commands
    assert "..." not in commands


def test_the_config_is_found_from_a_subfolder_but_not_from_another_repository(tmp_path):
    write(tmp_path, {"abreast.toml": CONFIG, "src/deep/a.py": "", "vendor/.git": "", "vendor/src/a.py": ""})
    assert "softmax-mlir/default/cpu" in invoke("list", cwd=tmp_path / "src/deep").stdout
    assert "abreast init" in invoke("list", cwd=tmp_path / "vendor/src", status=2).stderr


def test_a_folder_stands_for_the_results_in_it(tmp_path):
    figure = '[{{"name": "{}", "unit": "ms", "value": 1}}]'
    write(tmp_path, {"out/a.json": figure.format("first"), "out/log.txt": "", "empty/log.txt": ""})
    assert "first" in invoke("report", "out", cwd=tmp_path).stdout
    assert "empty: it holds no .json file" in invoke("report", "empty", cwd=tmp_path, status=2).stderr
