# SPDX-License-Identifier: GPL-2.0
"""Network namespaces for the cases. Nothing but a descriptor holds one."""

import ctypes
import difflib
import json
import os
import re
import socket
import subprocess

from ksujob import PATIENCE, expect, wait_for
from ksujob.support import leftovers, read, sh

CLONE_NEWNET = 0x40000000
LIBC = ctypes.CDLL(None)
OWN = "/proc/thread-self/ns/net"

# Timers, and the identities that a bridge gives its ports.
VOLATILE = re.compile(r".*_timer|no|id|designated_port")


def steady(value):
    if isinstance(value, dict):
        return {key: steady(one) for key, one in value.items() if not VOLATILE.fullmatch(key)}
    return [steady(one) for one in value] if isinstance(value, list) else value


def known_to_both(lines, others):
    """Kernels differ in which sysctls they have, and in whether they count receive queues."""
    names = {line.partition(":")[0] for line in others}
    optional = ("/proc/sys/", '"num_rx_queues"')
    return [one for one in lines if not one.startswith(optional) or one.partition(":")[0] in names]


class Net:
    """Within `with`, this process and those that it starts are in the namespace."""

    def __init__(self, path=None):
        self.home = os.open(OWN, os.O_RDONLY)
        assert path or not LIBC.unshare(CLONE_NEWNET)
        self.fd = os.open(path or OWN, os.O_RDONLY)
        self.__exit__()
        self.path = f"/proc/{os.getpid()}/fd/{self.fd}"
        leftovers.callback(self.close)

    def __enter__(self):
        assert not LIBC.setns(self.fd, CLONE_NEWNET)

    def __exit__(self, *error):
        assert not LIBC.setns(self.home, CLONE_NEWNET)

    def close(self):
        if self.fd is not None:
            os.close(self.fd)
            os.close(self.home)
        self.fd = None

    def sh(self, script):
        with self:
            return sh("sh", "-ec", script)

    def ip(self, lines):
        with self:
            ip(lines)

    def socket(self, *args):
        with self:
            return leftovers.enter_context(socket.socket(*args))

    def ping(self, address):
        self.sh(f"ping -c1 -w60 {address}")

    def resets_sent(self):
        with self:
            lines = read("/proc/thread-self/net/snmp").splitlines()
        names, values = (line.split() for line in lines if line.startswith("Tcp:"))
        return int(values[names.index("OutRsts")])

    def await_addresses(self):
        wait_for(lambda: not self.sh("ip -6 address show tentative up"), "the addresses")

    def picture(self):
        links = steady(json.loads(self.sh("ip -d -j address")))
        links.sort(key=lambda link: link["ifindex"])
        rest = self.sh(
            """ip route show table all; ip -6 route show table all | sort; ip rule
            ip neighbour show nud permanent; ip netns list-id; tc qdisc | sed 's/refcnt [0-9]*//'
            nft --handle --stateless list ruleset; grep -rs '' /proc/sys/net | sort"""
        )
        lines = json.dumps(links, indent=0).splitlines() + rest.splitlines()
        return os.uname().release, [line for line in lines if "nf_conntrack_count" not in line]

    def expect_picture(self, picture):
        (old_release, before), (release, after) = picture, self.picture()
        if release != old_release:
            before, after = known_to_both(before, after), known_to_both(after, before)
        expect(list(difflib.unified_diff(before, after, lineterm="", n=0)), [])


def ip(lines):
    subprocess.run(["ip", "-batch", "-"], input=lines, text=True, check=True, timeout=PATIENCE)


def add_bridge(name, address):
    """udev would change the hardware address of a link that has not been given one."""
    leftovers.callback(subprocess.run, ["ip", "link", "delete", name], check=False)
    ip(
        f"""link add {name} address 02:00:{socket.inet_aton(address).hex(":")} type bridge
        address add {address}/24 dev {name}
        link set {name} up
        """
    )


def plug_in(bridge, port, address):
    """Returns a new namespace whose eth0 is on the bridge, with the gateway at .1."""
    net, hardware = Net(), socket.inet_aton(address).hex(":")
    ip(
        f"link add {port} address 02:01:{hardware} up master {bridge} type veth"
        f" peer name eth0 address 02:02:{hardware} netns {net.path}\n"
    )
    net.ip(
        f"""link set lo up
        link set eth0 up
        address add {address}/24 dev eth0
        route add default via {address.rpartition(".")[0]}.1
        """
    )
    return net
