# SPDX-License-Identifier: GPL-2.0
"""The guest's links: tap devices in a network namespace of its own."""

import os

from . import host

# From the ranges that are set aside for documentation.
ADDRESSES = {
    "KSU_PEER": "192.0.2.1",
    "KSU_GUEST": "192.0.2.2",
    "KSU_PEER6": "2001:db8::1",
    "KSU_GUEST6": "2001:db8::2",
}
TAP = "tap0"
GUEST_MAC = "52:54:00:4b:53:02"

GUEST_SETUP = """\
address add {KSU_GUEST}/24 dev eth0
address add {KSU_GUEST6}/64 dev eth0 nodad
link set eth0 up
""".format_map(ADDRESSES)

# The neighbours are pinned: an unanswered ARP during the pause would fail the peer's sockets.
PEER_SETUP = """\
link set lo up
tuntap add {tap} mode tap
address add {KSU_PEER}/24 dev {tap}
link set {tap} up
neighbour add {KSU_GUEST} lladdr {mac} dev {tap} nud permanent
""".format(tap=TAP, mac=GUEST_MAC, **ADDRESSES)
PEER_SETUP6 = """\
address add {KSU_PEER6}/64 dev {tap} nodad
neighbour add {KSU_GUEST6} lladdr {mac} dev {tap} nud permanent
""".format(tap=TAP, mac=GUEST_MAC, **ADDRESSES)


def further_mac(number: int) -> str:
    return f"52:54:00:4b:54:{number:02x}"


def unshare(further_taps: int) -> list[host.Arg]:
    """The words that run a command in a new namespace, with the tap devices ready."""
    if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        raise host.Error("the guest's network needs read and write access to /dev/net/tun")
    setup = PEER_SETUP + (PEER_SETUP6 if os.path.exists("/proc/sys/net/ipv6") else "")
    for number in range(1, further_taps + 1):
        setup += f"tuntap add tap{number} mode tap\nlink set tap{number} up\n"
    script = 'printf %s "$1" | ip -batch - && shift && exec "$@"'
    user = ["--map-root-user"] if os.geteuid() else []
    return ["unshare", "--net", *user, "sh", "-c", script, "sh", setup]


def enter(pid: int) -> list[host.Arg]:
    """The words that run a command in the namespace that pid has from unshare()."""
    user = ["--user", "--preserve-credentials"] if os.geteuid() else []
    return ["nsenter", f"--target={pid}", "--net", *user]
