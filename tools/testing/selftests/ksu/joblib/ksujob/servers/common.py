# SPDX-License-Identifier: GPL-2.0
"""What the guest and the peer agree on."""

import functools
import os
import random
import socket
import ssl

GUEST = os.environ["KSU_GUEST"]
CONTROL = (os.environ["KSU_PEER"], 7000)
REDIS_VALUES = 2000
USER, PASSWORD = "user", "seamless"
DOCUMENTS = "/var/www/html"
# Where the job containers publishes nginx on each engine, without TLS and with it.
PORTS = {"docker": (80, 443), "podman": (8080, 8443), "rootless": (9080, 9443)}

# Socket buffers hold little over 4 MiB, so a server cannot be done with "large" until it is read.
FILES = {"large": 8 << 20} | {f"page{number}": 1 + 5000 * number for number in range(8)}


@functools.cache
def content(name):
    return random.Random(name).randbytes(FILES.get(name, 1000))


def connect(port):
    sock = socket.socket()
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 128 << 10)
    sock.setsockopt(socket.SOL_TCP, socket.TCP_NODELAY, 1)
    sock.setsockopt(socket.SOL_TCP, socket.TCP_SYNCNT, 20)
    sock.connect((GUEST, port))
    return sock


def secure(sock):
    """The guest's certificate is self-signed."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context.wrap_socket(sock)


def datagrams(port, timeout):
    """It is connected, so an ICMP error from the guest raises an exception."""
    sock = socket.socket(type=socket.SOCK_DGRAM)
    sock.settimeout(timeout)
    sock.connect((GUEST, port))
    return sock
