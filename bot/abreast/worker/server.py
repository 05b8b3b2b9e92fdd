"""A fork server: it imports the heavy libraries once, then forks a fresh worker on each request.

It never runs a model, so it has no thread pool and no GPU context, which would make forking unsafe.
"""

import contextlib
import dataclasses
import gc
import importlib
import json
import os
import pickle
import select
import signal
import socket
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn

from abreast.worker import descendants, process_facts
from abreast.worker.channel import Channel
from abreast.worker.interface import NotImplementedHere, TaskError
from abreast.worker.requests import End, Fork, Process, Request


@dataclasses.dataclass(frozen=True)
class Startup:
    """The first message to a fork server."""

    preload: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()  # Entries of sys.path to drop.
    borrowed: tuple[str, ...] = ()  # Entries to add at its end.


def main(descriptor: int, home: str) -> NoReturn:
    control = Channel(socket.socket(fileno=descriptor))
    startup: Startup = pickle.loads(control.receive())
    sys.path[:] = [entry for entry in (*sys.path, *startup.borrowed) if entry not in startup.hidden]
    process_facts.set_defaults(home)
    for name in startup.preload:
        try:
            importlib.import_module(name)
        except Exception:  # noqa: BLE001 - The task that needs this module meets the same error, and reports it.
            traceback.print_exc()
    gc.freeze()
    _Server(control).serve()


class _Server:
    def __init__(self, control: Channel) -> None:
        self._control = control
        self._helpers = descendants.children()  # What the libraries started as they were imported.
        self._running: set[int] = set()
        self._statuses: dict[int, int] = {}
        descendants.adopt_orphans()
        self._alarm, self._bell = socket.socketpair()
        self._bell.setblocking(False)
        signal.set_wakeup_fd(self._bell.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda _number, _frame: None)

    def serve(self) -> NoReturn:
        events = select.poll()
        events.register(self._alarm, select.POLLIN)
        events.register(self._control.connection, select.POLLIN)
        try:
            while True:
                for descriptor, _ in events.poll():
                    if descriptor == self._alarm.fileno():
                        self._alarm.recv(4096)
                        self._notice_deaths()
                    else:
                        self._obey(pickle.loads(self._control.receive()))
        except EOFError:
            # abreast has finished, or was killed. Nothing may outlive it.
            for pid in list(self._running):
                self._end(pid)
            descendants.end_children(but=set())
            os._exit(0)

    def _obey(self, request: Fork | End) -> None:
        if isinstance(request, Fork):
            reply = self._fork(request)
        else:
            if request.pid in self._running:
                self._end(request.pid)
            reply = self._statuses.pop(request.pid)
        self._control.send(str(reply).encode())

    def _fork(self, request: Fork) -> int:
        connection, log = self._control.descriptors
        pid = os.fork()
        if pid == 0:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for own in (self._control.connection, self._alarm, self._bell):
                own.close()
            _work(request, connection, log)
        with contextlib.suppress(ProcessLookupError):  # It has died already.
            os.setpgid(pid, pid)
        os.close(connection)
        os.close(log)
        self._running.add(pid)
        return pid

    def _notice_deaths(self) -> None:
        """A dead worker's children may hold its socket open. Once they are gone, abreast sees it close."""
        for pid in list(self._running):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                self._clear_up(pid, status)

    def _end(self, pid: int) -> None:
        os.kill(pid, signal.SIGKILL)  # If it has died already, it keeps its own exit status.
        self._clear_up(pid, os.waitpid(pid, 0)[1])

    def _clear_up(self, pid: int, status: int) -> None:
        self._running.remove(pid)
        self._statuses[pid] = os.waitstatus_to_exitcode(status)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
        descendants.end_children(but=self._running | self._helpers)


def _work(fork: Fork, connection: int, log: int) -> NoReturn:
    try:
        os.set_inheritable(connection, False)
        channel, process = Channel(socket.socket(fileno=connection)), Process()
        _settle(fork, log)
        while True:
            reply = _answer(channel.receive(), process)
            channel.send(reply.encode())
    except EOFError:
        os._exit(0)
    except BaseException:  # noqa: BLE001 - A forked child must never return into its parent's loop.
        traceback.print_exc()
        os._exit(1)


def _settle(fork: Fork, log: int) -> None:
    os.dup2(log, sys.stdout.fileno())
    os.dup2(log, sys.stderr.fileno())
    os.close(log)
    os.chdir(fork.folder)
    if fork.import_roots:
        roots = [str(root) for root in fork.import_roots]
        sys.path[:0] = roots
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*roots, os.environ.get("PYTHONPATH")]))
    descendants.adopt_orphans()
    if sys.platform == "linux":
        # When memory runs out, the kernel should take the worker and leave abreast to report it.
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        if fork.cores:
            os.sched_setaffinity(0, fork.cores)


def _answer(message: bytes, process: Process) -> str:
    try:
        request: Request[Any] = pickle.loads(message)
        return json.dumps({"value": request.answer(process)}, default=dataclasses.asdict)
    except TaskError as error:
        is_a_skip = isinstance(error, NotImplementedHere)
        return json.dumps({"error": str(error), "commands": error.commands, "skip": is_a_skip})
    except (Exception, SystemExit) as error:  # noqa: BLE001 - A model's code can raise anything.
        traceback.print_exc()
        return json.dumps({"error": f"{type(error).__name__}: {error}"})
