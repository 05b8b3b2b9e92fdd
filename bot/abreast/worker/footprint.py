"""Which files a task read, so that its product can be cached by their contents."""

import os
import sys
import sysconfig
from pathlib import Path
from typing import Any

_OWN = str(Path(__file__).parent) + os.sep
_SCRATCH = str(Path(__file__).parents[1]) + os.sep
_STDLIB = sysconfig.get_path("stdlib") + os.sep
_TO_WRITE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC  # Not "r+", which is how numpy maps a file that it only reads.
_VOLATILE = ("/proc/", "/sys/", "/memfd:", _OWN)
# Libraries ask these about the machine as they start. The answers do not enter a product.
_HARMLESS_PROGRAMS = {"uname", "lscpu", "ldconfig", "file", "sysctl", "nvidia-smi", "rocm-smi"}


class Footprint:
    """Watches this process from now on."""

    def __init__(self) -> None:
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._listed: set[str] = set()
        self._checkout = str(Path.cwd()) + os.sep
        self._known = True
        self._watching = True
        sys.addaudithook(self._notice)

    def _notice(self, event: str, args: tuple[Any, ...]) -> None:
        if not self._watching:
            return
        if event == "open" and not isinstance(args[0], int):
            path = os.path.abspath(os.fsdecode(args[0]))  # noqa: PTH100 - This runs for every file that is opened.
            (self._written if args[2] & _TO_WRITE else self._read).add(path)
        elif event in ("os.listdir", "os.scandir") and not isinstance(args[0], int):
            # Imports list folders too, but what they find is a module, and is counted as one.
            caller = sys._getframe(1).f_globals.get("__name__", "")
            path = os.path.abspath(os.fsdecode(args[0] or "."))  # noqa: PTH100
            if (path + os.sep).startswith(self._checkout) and not caller.startswith(("importlib", "_frozen_importlib")):
                self._listed.add(path)
        elif event in ("socket.connect", "os.system") or (
            event == "subprocess.Popen" and Path(os.fsdecode(args[0])).name not in _HARMLESS_PROGRAMS
        ):
            self._known = False

    def files(self) -> set[Path] | None:
        """Modules, libraries and data that were read, and the checkout's folders that were listed.

        None if the task used the network or another program.
        """
        self._watching = False
        if not self._known:
            return None
        # A file that was looked for and not found counts too: the product may change once it is there.
        names = {name for name in {*imported_modules(), *self._read, *_mapped()} - self._written if _counts(name)}
        listed = {name for name in self._listed if not name.startswith(_SCRATCH) and "-packages" not in name}
        return {Path(name) for name in {*filter(_is_content, names), *listed}}


def imported_modules() -> list[str]:
    """The files of all imported modules, less the standard library."""
    spaces = [getattr(module, "__dict__", {}) for module in list(sys.modules.values())]
    return sorted({file for space in spaces if isinstance(file := space.get("__file__"), str) and _counts(file)})


def _counts(name: str) -> bool:
    if not name.startswith("/") or name.startswith(_VOLATILE) or "/__pycache__/" in name or ".dist-info/" in name:
        return False
    return not name.startswith(_STDLIB) or "-packages/" in name


def _is_content(name: str) -> bool:
    """Not a folder, a device or a pipe."""
    return not os.path.lexists(name) or (os.path.isfile(name) and os.access(name, os.R_OK))  # noqa: PTH113


def _mapped() -> set[str]:
    """Shared libraries, and data that native code mapped."""
    maps = Path("/proc/self/maps")
    rows = [line.split(maxsplit=5) for line in maps.read_text().splitlines()] if maps.exists() else []
    # What is mapped to be written is a library's own state.
    return {row[5] for row in rows if len(row) == 6 and row[1] != "rw-s" and not row[5].endswith(" (deleted)")}
