"""The optional tools. A test names those that it uses with `@pytest.mark.needs("chromium")`."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

from abreast.build import libraries
from abreast.schema.errors import MachineError

ROOT = Path(__file__).parents[1]
TOOLS = ROOT / ".tools"
PATH = os.pathsep.join(map(str, [TOOLS / "conda/bin", Path(sys.executable).parent, os.environ["PATH"], "/usr/sbin"]))
DESCRIPTION = TOOLS / "api.github.com.json"
WHEELS = TOOLS / "wheels"
NETWORK_NAMESPACE = ("--user", "--map-root-user", "--net")

_INSTALL = "Run .ci/install-workflow-tools"
_VULKAN_MANIFESTS = [Path(base, "vulkan/icd.d") for base in ("/etc", "/etc/xdg", "/usr/share", "/usr/local/share")]


@dataclass(frozen=True)
class Tool:
    is_usable: Callable[[], bool]
    files: Callable[[], list[Path]]  # What tests.without_tools hides.
    fix: str


def require(names):
    """Skip the test if it lacks one of these tools, or fail it where all are meant to be there."""
    reasons = [absence(name) for name in names if not OPTIONAL[name].is_usable()]
    if not reasons:
        return
    if os.environ.get("REQUIRE_TOOLS") == "1":
        pytest.fail(" ".join(reasons), pytrace=False)
    pytest.skip(" ".join(reasons))


def needed_by(test):
    return [name for mark in test.iter_markers("needs") for name in mark.args]


def absence(name):
    return f"This test needs {name}. {OPTIONAL[name].fix}."


def program(name):
    """The path of an optional program."""
    require([name])
    return shutil.which(name, path=PATH)


def iree_devices(driver):
    from iree import runtime

    try:
        return runtime.get_driver(driver).query_available_devices()
    except (RuntimeError, ValueError):  # ValueError is for a driver whose library is missing.
        return []


def _is_on_path(name):
    return shutil.which(name, path=PATH) is not None


def _can_make_network_namespace():
    unshare = shutil.which("unshare", path=PATH)
    if unshare is None:
        return False
    return subprocess.run([unshare, *NETWORK_NAMESPACE, "true"], capture_output=True, check=False).returncode == 0


def _has_vulkan_device():
    return bool(iree_devices("vulkan"))


def _can_preload(value):
    try:
        libraries.locate(value, _own_library_folders(), libraries._system_libraries())
    except MachineError:
        return False
    return True


def _own_library_folders():
    listed = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    return [Path(sys.prefix, "lib"), *map(Path, filter(None, listed))]


def _matching(folders, pattern):
    return [file for folder in folders for file in Path(folder).glob(pattern)]


def _programs(name):
    return _matching(PATH.split(os.pathsep), name)


def _libraries(pattern):
    system = {file.parent for file in libraries._system_libraries().values()}
    return _matching([*_own_library_folders(), *system], pattern)


def _program(name, fix):
    return Tool(partial(_is_on_path, name), partial(_programs, name), fix)


def _preload(value, pattern, fix):
    return Tool(partial(_can_preload, value), partial(_libraries, pattern), fix)


def _download(path):
    return Tool(path.exists, partial(_matching, [path.parent], path.name), _INSTALL)


OPTIONAL = {
    "vulkan-loader": Tool(_has_vulkan_device, partial(_libraries, "libvulkan.so*"), "Install Debian's libvulkan1"),
    "vulkan-driver": Tool(
        _has_vulkan_device,
        partial(_matching, _VULKAN_MANIFESTS, "*.json"),
        "Install Debian's mesa-vulkan-drivers, which needs no GPU",
    ),
    "jemalloc": _preload("jemalloc", "libjemalloc.so*", "Install Debian's libjemalloc2"),
    "tcmalloc": _preload("tcmalloc", "libtcmalloc*.so*", "Install Debian's libtcmalloc-minimal4"),
    "intel-openmp": _preload("intel", "libiomp5.so*", "Run `make setup` on x86-64"),
    "chromium": _program("chromium", "Install Debian's chromium"),
    "g++": _program("g++", "Install Debian's g++"),
    "zizmor": _program("zizmor", "Run `make setup`"),
    "actionlint": _program("actionlint", _INSTALL),
    "shellcheck": _program("shellcheck", _INSTALL),
    "act": _program("act", _INSTALL),
    "uv": _program("uv", _INSTALL),
    "ip": _program("ip", _INSTALL),
    "unshare": Tool(
        _can_make_network_namespace, partial(_programs, "unshare"), "Install util-linux, and allow user namespaces"
    ),
    "wheels": _download(WHEELS),
    "github-openapi": _download(DESCRIPTION),
}
