# SPDX-License-Identifier: GPL-2.0
"""The links keep their names and numbers, renew their leases, and carry the peer's connections."""

import json
import socket
import threading
import time
from pathlib import Path

from common import ECHO_PORT, LEASE_SECONDS, PATHS, UPDATES
from installer import NIC_ADDRESSES
from ksujob import PATIENCE, expect, wait_for
from ksujob.support import memory, read, sh

BOND = Path("/sys/class/net/bond0/bonding")
# In seconds. A DHCP client that is slower than this has given up.
LIMIT = 120


def lease_left(path):
    """In seconds, or 0 if the path's address is missing."""
    links = json.loads(sh("ip", "-4", "-json", "address", "show", "to", f"{PATHS[path]}.2"))
    return sum(x.get("valid_life_time", 0) for link in links for x in link.get("addr_info", []))


class Echo(threading.Thread):
    """Has the peer open one connection on a path, and serves that."""

    def __init__(self, path):
        super().__init__(daemon=True)
        wait_for(lambda: lease_left(path), f"the address of {path}", LIMIT)
        with socket.create_server((f"{PATHS[path]}.2", ECHO_PORT)) as listener:
            with socket.create_connection((f"{PATHS['static']}.1", ECHO_PORT), LIMIT) as peer:
                peer.sendall(path.encode())
            listener.settimeout(LIMIT)
            self.connection = listener.accept()[0]
        self.total = 0
        self.start()

    def run(self):
        while data := self.connection.recv(4096):
            self.connection.sendall(data)
            self.total += len(data)

    def goes_on(self):
        """The peer sends no more once it has had a wrong answer."""
        total = self.total + 2000
        wait_for(lambda: self.total > total or not self.is_alive(), "the peer", PATIENCE)
        assert self.is_alive()


def stays_connected(path, after_update=lambda: None):
    echo = Echo(path)
    echo.goes_on()
    for _ in UPDATES:
        yield
        after_update()
        echo.goes_on()


def await_renewal(path):
    """The lease must be younger than the end of the update."""
    assert lease_left(path), f"the address of {path} is gone"
    resumed = memory()["resumed"]

    def is_renewed():
        age = time.monotonic() - resumed
        return lease_left(path) > LEASE_SECONDS - age + 2 or time.sleep(1)

    wait_for(is_renewed, f"the lease of {path} to be renewed", LIMIT)


def static_address_stays_connected():
    yield from stays_connected("static")


def ifupdown_renews_its_lease():
    yield from stays_connected("ifupdown", lambda: await_renewal("ifupdown"))


def networkd_renews_its_lease():
    yield from stays_connected("networkd", lambda: await_renewal("networkd"))


def bridge_on_vlan_on_bond_stays_connected_and_fails_over():
    def fail_over():
        nonlocal active
        expect(read(BOND / "active_slave"), active)
        (active,) = set(read(BOND / "slaves").split()) - {active}
        (BOND / "active_slave").write_text(active)

    active = read(BOND / "active_slave")
    yield from stays_connected("bridge", fail_over)


def wireguard_stays_connected():
    yield from stays_connected("wireguard")


def tun_device_stays_connected():
    yield from stays_connected("tun")


def links():
    keys = "ifindex ifname altnames address permaddr parentdev master link mtu qdisc flags".split()
    found = json.loads(sh("ip", "-details", "-json", "link"))
    return {link["ifname"]: {key: link.get(key) for key in keys} for link in found}


def nics_keep_numbers_that_the_next_kernel_would_not_give():
    """See the initramfs's script "reverse"."""
    before = links()
    nics = {x["permaddr"] or x["address"]: x for x in before.values() if x["parentdev"]}
    first, second, third, fourth = (nics[address]["ifindex"] for address in NIC_ADDRESSES[1:])
    assert third < first and fourth < second, nics
    assert all(nic["ifname"].startswith("en") for nic in nics.values()), nics
    routes = sorted(sh("ip", "-4", "route", "show", "table", "all").splitlines())
    for _ in UPDATES:
        yield
        now = links()
        expect(
            {name: (old, now.get(name)) for name, old in before.items() if old != now.get(name)}, {}
        )
        expect(sorted(sh("ip", "-4", "route", "show", "table", "all").splitlines()), routes)


CASES = [
    static_address_stays_connected,
    ifupdown_renews_its_lease,
    networkd_renews_its_lease,
    bridge_on_vlan_on_bond_stays_connected_and_fails_over,
    wireguard_stays_connected,
    tun_device_stays_connected,
    nics_keep_numbers_that_the_next_kernel_would_not_give,
]
