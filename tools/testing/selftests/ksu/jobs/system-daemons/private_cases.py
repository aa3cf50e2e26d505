# SPDX-License-Identifier: GPL-2.0
"""Network namespaces that have nothing but their loopback device."""

import ctypes
import os
import signal
import socket
import subprocess

from ksujob import expect
from ksujob.support import asleep, sh, show, spawn, start_transient

CLONE_NEWNET = 0x40000000
NETLINK_ROUTE, RTMGRP_IPV4_IFADDR = 0, 0x10


def namespace(pid):
    return os.readlink(f"/proc/{pid}/ns/net")


def inside(pid, script):
    return sh("nsenter", f"--target={pid}", "--net", "--mount", "sh", "-c", script)


def isolated(setup):
    """A process in a network namespace, with a sysfs of that."""
    script = f"mount -t sysfs sysfs /sys && {setup} && exec sleep infinity"
    process = spawn("unshare", "--net", "--mount", "sh", "-c", script)
    asleep(process.pid)
    return process


def hostnamed_goes_on():
    """It would end after 30 idle seconds, so it is stopped for as long as the update takes."""
    name = sh("hostnamectl", "hostname")
    pid = int(show("systemd-hostnamed", "MainPID"))
    before = namespace(pid)
    assert before != namespace(1)
    os.kill(pid, signal.SIGSTOP)
    yield
    expect(namespace(pid), before)
    os.kill(pid, signal.SIGCONT)
    expect(sh("hostnamectl", "hostname"), name)
    expect(show("systemd-hostnamed", "Result"), "success")


def private_network_is_still_cut_off():
    pid = asleep(start_transient("private.service", "-pPrivateNetwork=yes", "sleep", "infinity"))
    before = namespace(pid), inside(pid, "ip -brief address")
    yield
    yield
    expect((namespace(pid), inside(pid, "ip -brief address")), before)
    inside(pid, "ping -c 1 127.0.0.1")
    assert "unreachable" in inside(pid, "ip route get $KSU_GUEST 2>&1 || true")

    # This goes through the descriptor that PID 1 has kept in a socket.
    join = "-pPrivateNetwork=yes", "-pJoinsNamespaceOf=private.service"
    guest = asleep(start_transient("guest.service", *join, "sleep", "infinity"))
    expect(namespace(guest), before[0])


def loopback_stays_down_and_sysfs_shows_no_other_link():
    pid = isolated("true").pid
    yield
    yield
    expect(inside(pid, "ls /sys/class/net; cat /sys/class/net/lo/flags").split(), ["lo", "0x8"])


def sockets_stay_in_their_namespace():
    def in_namespace(fd, make):
        assert not libc.setns(fd, CLONE_NEWNET)
        try:
            return make()
        finally:
            assert not libc.setns(initial, CLONE_NEWNET)

    def make_sockets():
        netlink = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_ROUTE)
        netlink.bind((0, RTMGRP_IPV4_IFADDR))
        unix = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        unix.bind("\0private")
        return netlink, unix, socket.socket(type=socket.SOCK_DGRAM)

    libc, holder = ctypes.CDLL(None), isolated("ip link set lo up")
    initial, private = (os.open(f"/proc/{x}/ns/net", os.O_RDONLY) for x in (1, holder.pid))
    holder.kill()
    holder.wait()
    netlink, unix, udp = in_namespace(private, make_sockets)
    yield
    yield
    with netlink, unix, udp:
        assert socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).connect_ex("\0private")
        client = in_namespace(private, lambda: socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        client.sendto(b"hello", "\0private")
        expect(unix.recv(10), b"hello")
        assert udp.connect_ex((os.environ["KSU_GUEST"], 9))

        command = ["ip", "address", "add", "10.77.4.1", "dev", "lo"]
        in_namespace(private, lambda: subprocess.run(command, check=True))
        assert socket.inet_aton("10.77.4.1") in netlink.recv(4096, socket.MSG_DONTWAIT)
    client.close()
    os.close(private)


CASES = [
    private_network_is_still_cut_off,
    loopback_stays_down_and_sysfs_shows_no_other_link,
    sockets_stay_in_their_namespace,
    hostnamed_goes_on,
]
