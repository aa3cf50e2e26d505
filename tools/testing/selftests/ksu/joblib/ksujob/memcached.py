# SPDX-License-Identifier: GPL-2.0
"""A client of the guest's memcached, and values to store. It never reconnects or retries."""

import os
import random
import socket
from collections.abc import Iterable

VALUE_BYTES = 16 << 10
VALUES = (256 << 20) // VALUE_BYTES
BATCH = 64
ADDRESS = (os.environ["KSU_GUEST"], 11211)


def require(condition: bool, complaint: str) -> None:
    if not condition:
        raise SystemExit(f"client: {complaint}")


def value(number: int) -> bytes:
    return random.Random(number).randbytes(VALUE_BYTES)


def batches() -> list[range]:
    return [range(first, first + BATCH) for first in range(0, VALUES, BATCH)]


class Client:
    def __init__(self) -> None:
        self.socket = socket.create_connection(ADDRESS)
        self.replies = self.socket.makefile("rb")

    def ask(self, request: bytes) -> bytes:
        self.socket.sendall(request + b"\r\n")
        return self.line()

    def line(self) -> bytes:
        line = self.replies.readline()
        require(line.endswith(b"\r\n"), "memcached closed the connection")
        return line[:-2]

    def set(self, items: dict[str, bytes]) -> None:
        for key, data in items.items():
            self.socket.sendall(b"set %b 0 0 %d\r\n%b\r\n" % (key.encode(), len(data), data))
        for key in items:
            require(self.line() == b"STORED", f"{key} was not stored")

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        items = {}
        line = self.ask(f"get {' '.join(keys)}".encode())
        while line != b"END":
            _, key, _, size = line.split()
            items[key.decode()] = self.replies.read(int(size) + 2)[:-2]
            line = self.line()
        return items

    def check(self, numbers: range) -> None:
        items = self.get(map(str, numbers))
        for number in numbers:
            require(items.get(str(number)) == value(number), f"value {number} is wrong or gone")

    def pid(self) -> int:
        pid = int(self.ask(b"stats").removeprefix(b"STAT pid "))
        while self.line() != b"END":
            pass
        return pid

    def close(self) -> None:
        self.replies.close()
        self.socket.close()
