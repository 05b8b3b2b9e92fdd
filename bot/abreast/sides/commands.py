"""Running a side's own commands so that none outlives abreast."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread

_TAIL_BYTES = 4000
_TAIL_LINES = 30

# The watcher reads a pipe that only abreast holds open. However abreast ends, the pipe closes and the group is killed.
_GUARDED = 'exec 3<&0; (read -r _ <&3; kill -KILL 0) & exec "$@" 3<&- </dev/null'


def run_logged(command: Sequence[str], folder: Path, env: Mapping[str, str], log: Path, timeout: float | None) -> int:
    """The command's exit status. Raises subprocess.TimeoutExpired."""
    with (
        log.open("ab") as output,
        subprocess.Popen(
            ["sh", "-c", _GUARDED, "sh", *command],
            cwd=folder,
            env=env,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as process,
    ):
        try:
            # With a timeout, `wait` polls, which would blur the time of a command that is measured.
            waiter = Thread(target=process.wait, daemon=True)
            waiter.start()
            waiter.join(timeout)
            if waiter.is_alive():
                raise subprocess.TimeoutExpired(command, timeout or 0)
            return process.returncode
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def tail(log: Path) -> str:
    """The end of a log."""
    if not log.exists():
        return ""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _TAIL_BYTES))
        return "\n".join(file.read().decode(errors="replace").strip().splitlines()[-_TAIL_LINES:])
