"""Worker processes, from abreast's end of the protocol."""

import contextlib
import itertools
import os
import signal
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from threading import Lock
from types import TracebackType
from typing import Any, Self

from abreast.sides.commands import tail
from abreast.worker.protocol import Channel, Message

PACKAGE = "abreast_worker"

Vet = Callable[[Sequence[str]], None]

_START = (
    f"import sys; sys.path.insert(0, sys.argv[1]); from {PACKAGE} import server; del sys.path[0]; "
    "server.main(int(sys.argv[2]), sys.argv[3:])"
)
_GRACE_SECONDS = 10
_numbers = itertools.count()


class WorkerError(Exception):
    """A task failed, or its worker crashed or hung."""

    def __init__(self, message: str, log: str = "", commands: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.log, self.commands = log, list(commands)


class MachineFaultError(WorkerError):
    """The runner lacks something, or its disk or network failed. That says nothing of the model."""


class Server:
    """A process in a side's Python that forks workers. It takes them along when abreast ends, however that is."""

    def __init__(self, python: Path, variables: Mapping[str, str], preload: Sequence[str], cwd: Path, home: Path):
        """`home` holds the copy of the worker's package, and takes the logs."""
        self._home, self._lock = home, Lock()
        self._log = home / f"{next(_numbers)}.log"
        ours, theirs = socket.socketpair()
        with theirs, self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [python, "-u", "-P", "-c", _START, home, str(theirs.fileno()), *preload],
                cwd=cwd,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._control = Channel(ours)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def fork(self, timeout: float, cores: Sequence[int] = (), vet: Vet = lambda _: None) -> "Worker":
        """`vet` sees the modules that the worker has imported, whenever it tells them."""
        log = self._home / f"{next(_numbers)}.log"
        ours, theirs = socket.socketpair()
        try:
            with theirs:
                pid = self._ask({"log": str(log), "cores": list(cores)}, theirs.fileno(), timeout)["pid"]
        except BaseException:
            ours.close()
            raise
        ours.settimeout(timeout)
        return Worker(self, pid, Channel(ours), log, vet)

    def end(self, pid: int) -> int:
        """The worker's exit status."""
        try:
            return int(self._ask({"end": pid}, None, None)["status"])
        except WorkerError:
            # With the server gone, nobody else would end it.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(pid, signal.SIGKILL)
            return -signal.SIGKILL

    def _ask(self, request: Message, descriptor: int | None, timeout: float | None) -> Message:
        with self._lock:
            try:
                self._control.connection.settimeout(timeout and max(timeout, 120))
                self._control.send(request, descriptor)
                return self._control.receive()
            except (EOFError, OSError):
                self._process.kill()
                cause = _explain(self._process.wait())
                raise WorkerError(
                    f"The side's Python {cause} before it could run the model.", tail(self._log)
                ) from None

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._control.connection.shutdown(socket.SHUT_RDWR)
        try:
            self._process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._control.connection.close()


class Worker:
    """One fresh process."""

    def __init__(self, server: Server, pid: int, channel: Channel, log: Path, vet: Vet) -> None:
        self._server, self._pid, self._channel, self._log = server, pid, channel, log
        self._vet = vet
        self._status: int | None = None

    def ask(self, task: str, **arguments: Any) -> Message:
        self.send(task, **arguments)
        return self.receive()

    def send(self, task: str, **arguments: Any) -> None:
        with contextlib.suppress(EOFError):  # `receive` says how it ended.
            self._channel.send({"task": task, **arguments})

    def receive(self) -> Message:
        try:
            reply = self._channel.receive()
        except EOFError:
            raise WorkerError(f"The worker {_explain(self._end())}.", tail(self._log)) from None
        except TimeoutError:
            limit = self._channel.connection.gettimeout()
            self._end()
            raise WorkerError(
                f"It hung: no answer in {limit:g} s. If it needs longer, raise `timeout`.", tail(self._log)
            ) from None
        if "error" in reply:
            raise WorkerError(reply["error"], tail(self._log), reply["commands"])
        self._vet(reply.get("imported", []))
        return reply

    def pause(self, paused: bool) -> None:
        """Thread pools spin after a call, so only a stopped process is really idle."""
        with contextlib.suppress(ProcessLookupError):  # The next request says how it ended.
            os.killpg(self._pid, signal.SIGSTOP if paused else signal.SIGCONT)

    def _end(self) -> int:
        if self._status is None:
            self._status = self._server.end(self._pid)
        return self._status

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._end()
        self._channel.connection.close()
        self._log.unlink(missing_ok=True)


def _explain(status: int) -> str:
    if status == -signal.SIGKILL:
        return "was killed (SIGKILL), most often because memory ran out"
    if status < 0:
        return f"crashed ({signal.Signals(-status).name if -status in set(signal.Signals) else f'signal {-status}'})"
    return f"exited with status {status}"
