"""Fork servers and their workers, from abreast's end of the protocol."""

import contextlib
import json
import os
import pickle
import signal
import socket
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock
from types import TracebackType
from typing import Any, Self, TypeVar

import psutil
from pydantic import TypeAdapter, ValidationError

from abreast.api import StageFailed
from abreast.sides import addresses
from abreast.sides.logs import Log
from abreast.worker.channel import Channel
from abreast.worker.requests import End, Fork, Request
from abreast.worker.server import Startup

Reply = TypeVar("Reply")

# The copies are imported first, so that whatever a side has installed under the same names is passed over.
_START = (
    "import sys; sys.path.insert(0, sys.argv[1]); list(map(__import__, sys.argv[4:])); del sys.path[0]; "
    "from abreast.worker import server; server.main(int(sys.argv[2]), sys.argv[3])"
)
_GRACE_SECONDS = 10
_LEAST_SECONDS_TO_START = 120


class Declined(StageFailed):
    """The worker has raised `NotImplementedHere`."""


@dataclass(frozen=True)
class ServerSpec:
    """All that a fork server is started with. Steps for which this is the same share one."""

    python: Path
    variables: tuple[tuple[str, str], ...]
    folder: Path
    startup: Startup = Startup()  # noqa: RUF009 - It is frozen.


class ForkServer:
    """A process in a side's Python that forks workers. It takes them along when abreast ends, however that is."""

    def __init__(self, spec: ServerSpec, code: Path, offsets: addresses.Offsets | None = None) -> None:
        """`code` holds the copies of the worker packages, and lies in the side's own folder."""
        self._lock, self._log = Lock(), Log()
        ours, theirs = socket.socketpair()
        command = _command(spec, code, theirs.fileno(), offsets)
        try:
            with addresses.not_randomized() if offsets else contextlib.nullcontext():
                self._process = subprocess.Popen(
                    command,
                    cwd=spec.folder,
                    env=offsets.padded(command, dict(spec.variables)) if offsets else dict(spec.variables),
                    stdin=subprocess.DEVNULL,
                    stdout=self._log.writer,
                    stderr=self._log.writer,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
        finally:
            theirs.close()
            os.close(self._log.writer)
        self._control = Channel(ours)
        with contextlib.suppress(EOFError):  # The first request says how it ended.
            self._control.send(pickle.dumps(spec.startup))

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def fork(self, request: Fork, timeout: float | None, log: Log | None = None) -> "Worker":
        """`timeout` is for each of the worker's replies."""
        log = log or Log()
        ours, theirs = socket.socketpair()
        try:
            pid = self._ask(request, [theirs.fileno(), log.writer], max(timeout or 0, _LEAST_SECONDS_TO_START))
        except BaseException:
            ours.close()
            raise
        finally:
            theirs.close()
            os.close(log.writer)
        ours.settimeout(timeout)
        return Worker(self, pid, Channel(ours), log)

    def end(self, pid: int) -> int:
        """The worker's exit status."""
        try:
            return self._ask(End(pid), [], None)
        except StageFailed:
            _end_tree(pid)  # With the server gone, nobody else would.
            return -signal.SIGKILL

    def _ask(self, request: Fork | End, descriptors: Sequence[int], timeout: float | None) -> int:
        with self._lock:
            try:
                self._control.connection.settimeout(timeout)
                self._control.send(pickle.dumps(request), descriptors)
                return int(self._control.receive())
            except (EOFError, OSError):
                self._process.kill()
                message = f"The side's Python {_explain(self._process.wait())} before it could run the model."
                raise StageFailed(message, self._log.tail()) from None

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._control.connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        try:
            self._process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            _end_tree(self._process.pid)
            self._process.wait()
        self._control.connection.close()


class Worker:
    """One fresh process."""

    def __init__(self, server: ForkServer, pid: int, channel: Channel, log: Log) -> None:
        self._server, self._pid, self._channel, self.log = server, pid, channel, log
        self._status: int | None = None

    def ask(self, request: Request[Reply]) -> Reply:
        self.send(request)
        return self.receive(request)

    def send(self, request: Request[Any]) -> None:
        with contextlib.suppress(EOFError):  # `receive` says how it ended.
            self._channel.send(pickle.dumps(request))

    def receive(self, request: Request[Reply]) -> Reply:
        """The reply to a request that was sent."""
        try:
            reply = json.loads(self._channel.receive())
        except EOFError:
            raise StageFailed(f"The worker {_explain(self._end())}.", self.log.tail()) from None
        except TimeoutError:
            limit = self._channel.connection.gettimeout()
            self._end()
            message = f"It hung: it did not end in {limit:g} s. If it needs longer, raise `timeout`."
            raise StageFailed(message, self.log.tail()) from None
        if reply.get("skip"):
            raise Declined(reply["error"])
        if "error" in reply:
            raise StageFailed(reply["error"], self.log.tail(), reply.get("commands", ()))
        try:
            value: Reply = adapter(request.reply_type()).validate_python(reply["value"])
        except ValidationError as error:
            raise StageFailed(f"The worker's reply is not of the type that its task declares: {error}") from None
        return value

    def pause(self, paused: bool) -> None:
        """Thread pools spin after a call, so only a stopped process is really idle."""
        with contextlib.suppress(ProcessLookupError):  # The next request says how it ended.
            os.killpg(self._pid, signal.SIGSTOP if paused else signal.SIGCONT)

    def move(self, old: int, new: int) -> None:
        """Each thread of it and of its descendants that is pinned to one core goes to another."""
        with contextlib.suppress(psutil.NoSuchProcess):  # The next request says how it ended.
            own = psutil.Process(self._pid)
            for process in (own, *own.children(recursive=True)):
                with contextlib.suppress(psutil.NoSuchProcess):
                    _move_threads(process, old, new)

    def _end(self) -> int:
        if self._status is None:
            self._status = self._server.end(self._pid)
        return self._status

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._end()
        self._channel.connection.close()


@cache
def adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _command(spec: ServerSpec, code: Path, descriptor: int, offsets: addresses.Offsets | None) -> list[str]:
    python = [str(spec.python), "-u", "-P", "-c"]
    arguments = [str(code), str(descriptor), str(code.parent), *sorted(entry.stem for entry in code.iterdir())]
    return [*python, offsets.statements() + _START if offsets else _START, *arguments]


def _move_threads(process: psutil.Process, old: int, new: int) -> None:
    for thread in process.threads():
        with contextlib.suppress(ProcessLookupError):
            if os.sched_getaffinity(thread.id) == {old}:
                os.sched_setaffinity(thread.id, {new})


def _end_tree(pid: int) -> None:
    with contextlib.suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                process.kill()
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def _explain(status: int) -> str:
    if status == -signal.SIGKILL:
        return "was killed (SIGKILL), most often because memory ran out"
    if status >= 0:
        return f"exited with status {status}"
    if -status in set(signal.Signals):
        return f"crashed ({signal.Signals(-status).name})"
    return f"crashed (signal {-status})"
