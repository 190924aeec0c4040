"""Whole messages over a stream socket between two processes of one machine."""

import socket
from math import inf

MAX_FRAME_BYTES = 16 * 2**20
MAX_UNSENT_BYTES = 16 * 2**20
READ_BYTES = 2**18
RETRY_S = 0.01
_HEAD_BYTES = 4


class Frames:
    """On a socket that does not block, nothing here waits for the other end."""

    def __init__(self, sock: socket.socket) -> None:
        self.socket = sock
        self._unsent = bytearray()
        self._unread = bytearray()

    def fileno(self) -> int:
        return self.socket.fileno()

    def send(self, payload: bytes) -> None:
        """Queues it for `flush`. It is dropped if the other end is too far behind."""
        if len(self._unsent) < MAX_UNSENT_BYTES:
            self._unsent += len(payload).to_bytes(_HEAD_BYTES) + payload

    def flush(self) -> None:
        try:
            while self._unsent:
                del self._unsent[: self.socket.send(self._unsent)]
        except BlockingIOError:
            return
        except OSError:  # the other end is gone, as `read` will tell
            self._unsent.clear()

    def deadline(self, now: float) -> float:
        """When to flush again."""
        return now + RETRY_S if self._unsent else inf

    def read(self) -> list[bytes]:
        """The messages that one read completes. Raises EOFError once the other end is gone."""
        try:
            data = self.socket.recv(READ_BYTES)
        except BlockingIOError:
            return []
        except OSError:
            data = b""
        if not data:
            raise EOFError
        unread, payloads = self._unread, []
        unread += data
        while len(unread) >= _HEAD_BYTES:
            end = _HEAD_BYTES + int.from_bytes(unread[:_HEAD_BYTES])
            if end > _HEAD_BYTES + MAX_FRAME_BYTES:
                raise EOFError
            if len(unread) < end:
                break
            payloads.append(bytes(unread[_HEAD_BYTES:end]))
            del unread[:end]
        return payloads

    def close(self) -> None:
        self.socket.close()
