"""The end of what a process prints. The rest is dropped as it comes, so no log can fill a disk."""

import contextlib
import os
import select
from threading import Lock, Thread

_KEPT_BYTES = 1 << 16
_TAIL_BYTES = 4000
_TAIL_LINES = 30
_PIPE_BYTES = 1 << 20  # The most that a pipe holds.


class Log:
    """A pipe. Its `writer` is for the process, and must be closed here once the process has it."""

    def __init__(self, kept_bytes: int = _KEPT_BYTES) -> None:
        reader, self.writer = os.pipe()
        os.set_blocking(reader, False)
        self._reader: int | None = reader
        self._kept, self._limit, self._lock = bytearray(), kept_bytes, Lock()
        Thread(target=self._follow, args=[reader], daemon=True).start()

    def text(self) -> str:
        return self._end(self._limit)

    def tail(self) -> str:
        return "\n".join(self._end(_TAIL_BYTES).splitlines()[-_TAIL_LINES:])

    def _end(self, size: int) -> str:
        with self._lock:
            self._take()  # What was printed just before a reply may still be in the pipe.
            return self._kept[-size:].decode(errors="replace").strip()

    def _follow(self, reader: int) -> None:
        events = select.poll()
        events.register(reader, select.POLLIN)
        while True:
            events.poll()
            with self._lock:
                if not self._take():
                    self._reader = None
                    os.close(reader)
                    return

    def _take(self) -> bool:
        """False once every writer has gone."""
        if self._reader is None:
            return False
        with contextlib.suppress(BlockingIOError):
            part = os.read(self._reader, _PIPE_BYTES)
            self._kept += part
            del self._kept[: -self._limit]
            return bool(part)
        return True
