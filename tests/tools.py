"""The programs and files that .ci/install-workflow-tools provides."""

import os
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
TOOLS = ROOT / ".tools"
PATH = os.pathsep.join(map(str, [TOOLS / "conda/bin", Path(sys.executable).parent, os.environ["PATH"], "/usr/sbin"]))


def lacking(what):
    """Skip the test, unless everything is meant to be there."""
    stop = pytest.fail if os.environ.get("REQUIRE_TOOLS") == "1" else pytest.skip
    stop(f"{what}. See .ci/install-workflow-tools.")


def program(name):
    return shutil.which(name, path=PATH) or lacking(f"{name} is not installed")


def installed(name):
    return TOOLS / name if (TOOLS / name).exists() else lacking(f".tools/{name} is missing")
