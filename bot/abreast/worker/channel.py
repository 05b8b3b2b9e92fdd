"""Messages on a socket of their own, so that a model may print.

Requests are pickled. Replies come from the code under test, so they are JSON, which abreast validates.
"""

import socket
from collections.abc import Sequence

_HEADER = 8
_MOST_DESCRIPTORS = 2


class Channel:
    """A closed channel raises EOFError."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.descriptors: list[int] = []  # Those that came with the last message.

    def send(self, message: bytes, descriptors: Sequence[int] = ()) -> None:
        frame = len(message).to_bytes(_HEADER) + message
        try:
            if descriptors:
                frame = frame[socket.send_fds(self.connection, [frame], descriptors) :]
            if frame:
                self.connection.sendall(frame)
        except ConnectionError:
            raise EOFError from None

    def receive(self) -> bytes:
        self.descriptors = []
        return self._read(int.from_bytes(self._read(_HEADER)))

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            try:
                part, descriptors, _, _ = socket.recv_fds(
                    self.connection, min(size - len(data), 1 << 20), _MOST_DESCRIPTORS
                )
            except ConnectionError:
                raise EOFError from None
            if not part:
                raise EOFError
            data += part
            self.descriptors += descriptors
        return bytes(data)
