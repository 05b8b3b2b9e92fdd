"""`pytest abreast.toml`: each stage of each benchmark is a test.

pytest loads this wherever abreast is installed, so it does nothing, and imports nothing, until that file is named.
"""

from pathlib import Path

import pytest

_CONFIG_NAME = "abreast.toml"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("abreast").addoption(
        "--abreast-set", action="append", default=[], metavar="KEY=VALUE", help="Set a model option, over all files."
    )
    parser.getgroup("abreast").addoption(
        "--abreast-out", type=Path, metavar="DIR", help="Keep the results files, and the files of failures, here."
    )


def pytest_configure(config: pytest.Config) -> None:
    if any(Path(str(given).partition("::")[0]).name == _CONFIG_NAME for given in config.args):
        from abreast.pytest_plugin.summary import Summary

        config.pluginmanager.register(Summary(config.getoption("abreast_out")))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.name != _CONFIG_NAME or not parent.session.isinitpath(file_path):
        return None

    from abreast.pytest_plugin.nodes import ConfigFile

    return ConfigFile.from_parent(parent, path=file_path)
