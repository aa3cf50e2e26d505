# SPDX-License-Identifier: GPL-2.0
"""The settings of a tap device with several queues, as a virtual machine uses one."""

import ctypes
import fcntl
import os
import select
import socket
import struct
from pathlib import Path

from ksujob import PATIENCE, expect
from ksujob.support import read, sh

TUNSETIFF, TUNSETPERSIST, TUNSETOFFLOAD = 0x400454CA, 0x400454CB, 0x400454D0
TUNGETIFF, TUNGETSNDBUF, TUNSETSNDBUF = 0x800454D2, 0x800454D3, 0x400454D4
TUNGETVNETHDRSZ, TUNSETVNETHDRSZ, TUNSETQUEUE = 0x800454D7, 0x400454D8, 0x400454D9
TUNATTACHFILTER = 0x401054D5
IFF_TAP, IFF_MULTI_QUEUE, IFF_DETACH_QUEUE, IFF_NO_PI, IFF_VNET_HDR = 2, 256, 1024, 4096, 16384
TUN_F_CSUM, TUN_F_TSO4 = 1, 2
HEADER_SIZE, WANTED, UNWANTED = 12, 0x7A01, 0x7A02


def request(name, flags):
    return struct.pack("16sH22x", name.encode(), flags)


def attach(name, flags):
    fd = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(fd, TUNSETIFF, request(name, IFF_TAP | flags))
    return fd


def settings(fd):
    return [fcntl.ioctl(fd, name, bytes(40)) for name in (TUNGETIFF, TUNGETSNDBUF, TUNGETVNETHDRSZ)]


def accept_only(fd, ether_type):
    steps = [(0x28, 0, 0, 12), (0x15, 0, 1, ether_type), (0x6, 0, 0, 0xFFFF), (0x6, 0, 0, 0)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    fcntl.ioctl(fd, TUNATTACHFILTER, struct.pack("HP", len(steps), ctypes.addressof(code)))


def tap_keeps_its_queues_and_settings():
    queues = [attach("tap7", IFF_MULTI_QUEUE | IFF_NO_PI | IFF_VNET_HDR) for _ in range(3)]
    fcntl.ioctl(queues[0], TUNSETVNETHDRSZ, struct.pack("i", HEADER_SIZE))
    fcntl.ioctl(queues[0], TUNSETSNDBUF, struct.pack("i", 123456))
    fcntl.ioctl(queues[0], TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4)
    accept_only(queues[0], WANTED)
    fcntl.ioctl(queues[0], TUNSETQUEUE, request("", IFF_DETACH_QUEUE))
    sh("ip", "link", "set", "tap7", "up")

    def state():
        return [*map(settings, queues), sh("ethtool", "--show-features", "tap7")]

    before = state()
    yield
    yield
    expect(state(), before)
    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as sender:
        for ether_type in UNWANTED, WANTED:
            sender.sendto(b"hello", ("tap7", ether_type, 0, 0, bytes(6)))
    ready = select.select(queues[1:], [], [], PATIENCE)[0]
    frames = [os.read(fd, 100)[HEADER_SIZE + 12 :] for fd in ready]
    expect(frames, [struct.pack("!H", WANTED) + b"hello"])

    for fd in queues:
        os.close(fd)
    assert not Path("/sys/class/net/tap7").exists()


def persistent_tap_outlives_its_file():
    fd, unattached = attach("tap8", 0), os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(fd, TUNSETPERSIST, 1)
    before = settings(fd)
    yield
    expect(settings(fd), before)
    os.close(fd)
    fcntl.ioctl(unattached, TUNSETIFF, request("tap8", IFF_TAP))
    os.close(unattached)
    expect(read("/sys/class/net/tap8/tun_flags"), "0x802")


CASES = [tap_keeps_its_queues_and_settings, persistent_tap_outlives_its_file]
