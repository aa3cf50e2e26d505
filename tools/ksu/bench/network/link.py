# SPDX-License-Identifier: GPL-2.0
"""A slow, lossy link between this process and the guest.

It is emulated here, between two tun devices: the host may lack netem, and the
guest's would lose its queue in every update. Each connection has a link of its
own in each direction, so that none competes with another.
"""

import asyncio
import collections
import ctypes
import fcntl
import os
import random
import struct
import subprocess
from pathlib import Path
from socket import inet_ntoa

BITS_PER_SECOND = 2_000_000
DELAY_SECONDS = 0.01
QUEUE_SECONDS = 0.1
# The clients' addresses, and the share of their packets that is lost each way.
LOSS = {"198.51.100.2": 0.0, "198.51.100.3": 0.01}

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000
CLONE_NEWNET = 0x40000000


def ip(command: str) -> None:
    subprocess.run(["ip", *command.split()], check=True)


def open_tun(name: str) -> int:
    tun = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN | IFF_NO_PI))
    ip(f"link set {name} up")
    return tun


class Direction:
    """Carries packets from one device to the other. The client's end is at these offsets."""

    def __init__(self, source: int, target: int, address_at: int, port_at: int) -> None:
        self.source, self.target = source, target
        self.address, self.port = slice(address_at, address_at + 4), slice(port_at, port_at + 2)
        self.busy_until: dict[bytes, float] = collections.defaultdict(float)
        self.loop = asyncio.get_running_loop()
        self.loop.add_reader(source, self.carry)

    def carry(self) -> None:
        packet = os.read(self.source, 2048)
        flow, now = packet[self.address] + packet[self.port], self.loop.time()
        start = max(now, self.busy_until[flow])
        if random.random() < LOSS.get(inet_ntoa(flow[:4]), 1) or start > now + QUEUE_SECONDS:
            return
        self.busy_until[flow] = start + 8 * len(packet) / BITS_PER_SECOND
        self.loop.call_at(self.busy_until[flow] + DELAY_SECONDS, os.write, self.target, packet)


def move_behind_link() -> None:
    """Leave the guest's network namespace for a new one, which only the link leads to."""
    near = open_tun("near")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    for address in LOSS:
        ip(f"route add {address} dev near")
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "cannot make a network namespace")
    far = open_tun("far")
    for address in LOSS:
        ip(f"address add {address} dev far")
    ip("route add default dev far congctl cubic")
    Direction(far, near, address_at=12, port_at=20)
    Direction(near, far, address_at=16, port_at=22)
