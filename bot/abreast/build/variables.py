"""The environment variables that a cacheable task is given. All of them go into its key. Pure."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

_FOR_TOOLS = (
    *("PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "LANG", "LC_*", "XDG_CACHE_HOME"),
    *("LD_*", "DYLD_*", "OMP_*", "PYTHON*", "VIRTUAL_ENV", "CONDA_PREFIX"),
)
# Each of these differs from one job or terminal to the next, so no key that held it would ever be met again.
_PASSING = (
    *("GITHUB_*", "RUNNER_*", "INPUT_*", "ImageVersion", "INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID"),
    *("ABREAST_*", "LEG", "SOURCE", "EXTRAS", "PLUGINS", "PYTEST_*", "UV", "UV_*", "HOSTNAME", "MEMORY_PRESSURE_*"),
    *("_", "PWD", "OLDPWD", "SHLVL", "COLUMNS", "LINES", "TERM*", "TMUX*", "STY", "WINDOW*", "GPG_TTY", "PS1"),
    *("SSH_*", "XDG_SESSION_*", "DBUS_*", "VSCODE_*", "ITERM_*", "GNOME_*", "KITTY_*", "MAKE*", "MFLAGS"),
)
_STEADY = {"PYTHONHASHSEED": "0"}  # The order of a set must not enter a product.


def for_tools(variables: Mapping[str, str], more: Sequence[str]) -> dict[str, str]:
    """Only those that are known to be needed."""
    return _STEADY | matching(variables, (*_FOR_TOOLS, *more))


def for_user_code(variables: Mapping[str, str]) -> dict[str, str]:
    """A model may read any variable, so it gets all but those that would defeat the cache."""
    passing = matching(variables, _PASSING)
    return _STEADY | {name: value for name, value in variables.items() if name not in passing}


def matching(variables: Mapping[str, str], globs: Sequence[str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if any(fnmatchcase(name, glob) for glob in globs)}
