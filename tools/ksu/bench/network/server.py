#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""The guest's side of the network benchmark: a server that is kept, and its updates.

The first byte of a connection says what it is for. clients.py gives the orders.
"""

import ctypes
import os
import socket
import socketserver
import struct
import subprocess
import sys
import time
from pathlib import Path

PORT = 7000
IS_STATE_PRESENT, WAS_STATE_RESTORED = 601, 603
COMMIT_NS = struct.Struct("80xQ")

libc = ctypes.CDLL(None)


def updates() -> int:
    return int(libc.syscall(WAS_STATE_RESTORED, 0))


def commit_ns() -> int:
    info = ctypes.create_string_buffer(4096)
    libc.syscall(IS_STATE_PRESENT, info, ctypes.c_size_t(len(info)), 0)
    return int(COMMIT_NS.unpack_from(info)[0])


def update() -> str:
    """Ask main() for an update, and return both releases and when it was committed."""
    before, release = updates(), os.uname().release
    Path("order").write_text("update")
    while updates() == before:
        time.sleep(0.1)
    return f"{release} {os.uname().release} {commit_ns()}"


class Client(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self) -> None:
        services = {b"c": self.obey, b"d": self.source, b"e": self.echo, b"u": self.sink}
        try:
            services[self.connection.recv(1)]()
        except ConnectionError:
            return

    def obey(self) -> None:
        for line in self.rfile:
            answer = update() if line == b"update\n" else time.monotonic_ns()
            self.wfile.write(f"{answer}\n".encode())
        Path("order").write_text("end")

    def source(self) -> None:
        while True:
            self.connection.sendall(bytes(1 << 16))

    def echo(self) -> None:
        while data := self.connection.recv(1 << 16):
            self.connection.sendall(data)

    def sink(self) -> None:
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 1 << 14)
        while self.connection.recv(1 << 16):
            pass


class Server(socketserver.ThreadingTCPServer):
    request_queue_size = 128


def route_to_clients() -> None:
    """Now, and before each restore."""
    command = f"route add default via {os.environ['KSU_PEER']}"
    subprocess.run(["ip", *command.split()], check=True)
    with open("/etc/ksu-vm/network", "a") as setup:
        print(command, file=setup)


def main() -> None:
    order, pid = Path("order"), Path("pid")
    if sys.argv[1:] == ["serve"]:
        Server(("", PORT), Client).serve_forever()
    if not pid.exists():
        route_to_clients()
        order.touch()
        pid.write_text(str(subprocess.Popen([__file__, "serve"], start_new_session=True).pid))
    while not order.read_text():
        time.sleep(0.2)
    if order.read_text() == "update":
        order.write_text("")
        subprocess.run(["ksu-update", "--pid", pid.read_text(), os.environ["KSU_NEXT"]], check=True)
        sys.exit("the update did not take place")


if __name__ == "__main__":
    main()
