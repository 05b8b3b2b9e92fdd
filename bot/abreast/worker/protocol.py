"""Messages between abreast and a worker: lines of JSON on a socket of their own, so that a model may print."""

import json
import socket
from typing import Any

VERSION = 1

Message = dict[str, Any]


class TaskError(Exception):
    """A failure that explains itself, with the shell lines that repeat it."""

    def __init__(self, message: str, commands: list[str] | None = None) -> None:
        super().__init__(message)
        self.commands = commands or []


class Channel:
    """One request, then one reply. A closed channel raises EOFError."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.descriptors: list[int] = []

    def send(self, message: Message, descriptor: int | None = None) -> None:
        line = json.dumps({"protocol": VERSION, **message}).encode() + b"\n"
        try:
            sent = 0 if descriptor is None else socket.send_fds(self.connection, [line], [descriptor])
            if sent < len(line):
                self.connection.sendall(line[sent:])
        except ConnectionError:
            raise EOFError from None

    def receive(self) -> Message:
        parts: list[bytes] = []
        while not parts or not parts[-1].endswith(b"\n"):
            try:
                part, descriptors, _, _ = socket.recv_fds(self.connection, 1 << 16, 1)
            except ConnectionError:
                raise EOFError from None
            if not part:
                raise EOFError
            parts.append(part)
            self.descriptors += descriptors
        message: Message = json.loads(b"".join(parts))
        if message.pop("protocol", None) != VERSION:
            raise TaskError(f"The other end does not speak version {VERSION} of the worker's protocol.")
        return message
