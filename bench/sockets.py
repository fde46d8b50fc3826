"""A `graphql-transport-ws` client, over just enough of WebSocket for this server."""

import base64
import json
import os
from collections.abc import Mapping
from typing import Any

from harness import Server

TEXT, CLOSE, PING, PONG = 1, 8, 9, 10


class Socket:
    """It reads only when asked to, so a benchmark can also play a client that has stalled."""

    def __init__(self, server: Server, token: str | None) -> None:
        self.socket = server.dial()
        self.stream = self.socket.makefile("rb")
        self.socket.sendall(
            b"GET /graphql HTTP/1.1\r\nhost: localhost\r\nconnection: upgrade\r\nupgrade: websocket\r\n"
            b"sec-websocket-version: 13\r\nsec-websocket-protocol: graphql-transport-ws\r\n"
            b"sec-websocket-key: " + base64.b64encode(os.urandom(16)) + b"\r\n\r\n"
        )
        status = self.stream.readline()
        if b" 101 " not in status:
            raise ConnectionError(f"the upgrade was answered with {status!r}")
        while self.stream.readline().strip():
            pass
        self.send({"type": "connection_init", "payload": {"Authorization": f"Bearer {token}"} if token else {}})
        self.receive()

    def subscribe(self, name: str, query: str, variables: Mapping[str, Any] | None = None) -> None:
        self.send({"type": "subscribe", "id": name, "payload": {"query": query, "variables": variables or {}}})

    def frame(self, kind: int, body: bytes) -> None:
        size = bytes([0x80 | len(body)]) if len(body) < 126 else b"\xfe" + len(body).to_bytes(2)
        mask_of_zeros = bytes(4)
        self.socket.sendall(bytes([0x80 | kind]) + size + mask_of_zeros + body)

    def send(self, message: object) -> None:
        self.frame(TEXT, json.dumps(message).encode())

    def receive(self) -> Any:
        while header := self.stream.read(2):
            first, size = header
            body = self.stream.read(size if size < 126 else int.from_bytes(self.stream.read(2 if size == 126 else 8)))
            kind = first & 0x0F
            if kind == TEXT:
                return json.loads(body)
            if kind == PING:
                self.frame(PONG, body)
            if kind == CLOSE:
                raise ConnectionError(body[2:].decode())
        raise ConnectionError("the server hung up")

    def event(self) -> Any:
        """The `data` of the next message, which must be an event."""
        message = self.receive()
        if message["type"] != "next" or "errors" in message["payload"]:
            raise RuntimeError(message["payload"])
        return message["payload"]["data"]

    def close(self) -> None:
        self.stream.close()
        self.socket.close()
