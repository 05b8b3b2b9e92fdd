"""A parent that imports the heavy libraries once, then forks a fresh worker on each request.

It never runs a model, so it has no thread pool and no GPU context, which would make forking unsafe.
"""

import contextlib
import gc
import importlib
import os
import signal
import socket
import sys
import traceback
from pathlib import Path
from typing import NoReturn

from . import tasks
from .protocol import Channel, Message, TaskError


def main(descriptor: int, preload: list[str]) -> NoReturn:
    control = Channel(socket.socket(fileno=descriptor))
    for name in preload:
        try:
            importlib.import_module(name, __package__)
        except Exception:  # noqa: BLE001 - The task that needs this module meets the same error, and reports it.
            traceback.print_exc()
    gc.freeze()
    workers: set[int] = set()
    try:
        while True:
            request = control.receive()
            if "end" in request:
                workers.remove(request["end"])
                control.send({"status": _end(request["end"])})
                continue
            connection = socket.socket(fileno=control.descriptors.pop())
            if (pid := os.fork()) == 0:
                control.connection.close()
                _work(Channel(connection), request)
            os.setpgid(pid, pid)
            connection.close()
            workers.add(pid)
            control.send({"pid": pid})
    except EOFError:
        # abreast has finished, or was killed. Nothing may outlive it.
        for pid in workers:
            _end(pid)
        os._exit(0)


def _end(pid: int) -> int:
    """Kill a worker and all that it started. One that had already died keeps its own exit status."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _work(channel: Channel, request: Message) -> NoReturn:
    try:
        _settle(request)
        worker = tasks.Worker()
        while True:
            channel.send(_attempt(worker, channel.receive()))
    except EOFError:
        os._exit(0)
    except BaseException:  # noqa: BLE001 - A forked child must never return into its parent's loop.
        traceback.print_exc()
        os._exit(1)


def _settle(request: Message) -> None:
    log = os.open(request["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, sys.stdout.fileno())
    os.dup2(log, sys.stderr.fileno())
    if sys.platform == "linux":
        # When memory runs out, the kernel should take the worker and leave abreast to report it.
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        if request["cores"]:
            os.sched_setaffinity(0, request["cores"])


def _attempt(worker: tasks.Worker, request: Message) -> Message:
    try:
        reply: Message = getattr(worker, request.pop("task"))(**request)
    except TaskError as error:
        return {"error": str(error), "commands": error.commands}
    except (Exception, SystemExit) as error:  # noqa: BLE001 - A model's code can raise anything.
        traceback.print_exc()
        return {"error": f"{type(error).__name__}: {error}", "commands": []}
    return reply
