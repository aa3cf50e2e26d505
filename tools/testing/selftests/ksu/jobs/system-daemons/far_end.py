#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Plays a host at the far end of the tun device far0. It answers pings, and tells the time."""

import fcntl
import os
import socket
import struct
import time

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x1, 0x1000
ECHO_REQUEST, NTP_PORT, NTP_EPOCH = 8, 123, 2208988800


def checksum(data):
    return struct.pack("!H", 0xFFFF - int.from_bytes(data + bytes(len(data) % 2)) % 0xFFFF)


def echo(request):
    return bytes(2) + checksum(request[4:]) + request[4:]


def tell_time(request):
    """The reply is as long as the request, and has no checksum."""
    now = struct.pack("!Q", int((time.time() + NTP_EPOCH) * 2**32))
    header = request[2:4] + request[0:2] + request[4:6] + bytes(2)
    return (
        header + struct.pack("!BBBb8x4s", 0x24, 1, 4, -20, b"TEST") + now + request[48:56] + now * 2
    )


def answer(protocol, payload):
    if protocol == socket.IPPROTO_ICMP and payload[0] == ECHO_REQUEST:
        return echo(payload)
    if protocol == socket.IPPROTO_UDP and int.from_bytes(payload[2:4]) == NTP_PORT:
        return tell_time(payload)
    return None


def main():
    tun = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", b"far0", IFF_TUN | IFF_NO_PI))
    while packet := os.read(tun, 2000):
        if packet[0] == 0x45 and (reply := answer(packet[9], packet[20:])):
            os.write(tun, packet[:12] + packet[16:20] + packet[12:16] + reply)


if __name__ == "__main__":
    main()
