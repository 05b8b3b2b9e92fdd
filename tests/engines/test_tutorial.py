"""The engine of docs/write-an-engine.md keeps the contract, as the page prints it."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs/write-an-engine.md"


@pytest.mark.engines
@pytest.mark.slow
def test_the_pages_engine_keeps_the_contract(tmp_path):
    files = dict(re.findall(r"^```\w+\n# (\S+)\n(.*?)^```", PAGE.read_text(), re.M | re.S))
    [(name, value)] = tomllib.loads(files.pop("pyproject.toml"))["project"]["entry-points"]["abreast.engines"].items()
    files |= {
        "abreast_tiny/__init__.py": "",
        "abreast_tiny-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: abreast-tiny\nVersion: 1\n",
        "abreast_tiny-1.dist-info/entry_points.txt": f"[abreast.engines]\n{name} = {value}\n",
    }
    site = tmp_path / "site"
    for file, text in files.items():
        (site / file).parent.mkdir(parents=True, exist_ok=True)
        (site / file).write_text(text)
    python_path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--basetemp", tmp_path / "temp"]
    subprocess.run(command, cwd=site, env={**os.environ, "PYTHONPATH": python_path}, check=True)
