# SPDX-License-Identifier: GPL-2.0
"""The first update must go unnoticed. The second also has what a listener does hear of."""

import fcntl
import json
import os
import select
import socket
import struct
import subprocess
import time
from pathlib import Path

import configuration as net
from configuration import batch, expect_picture, other_namespace, picture, works
from ksujob import carried, expect, wait_for
from ksujob.support import leftovers, read, sh, spawn

PATIENCE = 30


def addresses(*selectors):
    links = json.loads(sh("ip", "-j", "address", "show", *selectors))
    return [address for link in links for address in link["addr_info"] if address]


def await_addresses():
    def settled():
        return all(" idle0 " in line for line in sh("ip", "-o", "a", "s", "tentative").splitlines())

    wait_for(lambda: addresses("dev", "bond0.5", "scope", "link"), "the bond's carrier", PATIENCE)
    wait_for(settled, "duplicate address detection", PATIENCE)


def ping(address):
    command = ["ping", "-c1", "-W1", address]
    wait_for(lambda: not subprocess.call(command, stdout=subprocess.DEVNULL), address, PATIENCE)


def expect_blockers(*texts):
    blockers = carried.blockers()
    assert all(text in blockers for text in texts), blockers


def what_is_not_carried_is_refused_by_name():
    batch(
        "ip",
        """link add name odd0 up type veth peer name odd1
        link add name odd2 type veth peer name odd3
        link set odd1 up
        address add fd66::1/64 dev odd0 nodad
        address add fd66::1/64 dev odd1
        address add fd67::1/64 dev odd0 nodad
        """,
    )
    sh("tc", "qdisc", "add", "dev", "odd2", "root", "handle", "6:", "netem", "delay", "9ms", "2ms")
    sh("tc", "qdisc", "add", "dev", "odd1", "root", "handle", "7:", "est", "1s", "8s", "pfifo")
    wanted = [
        "the pfifo qdisc 7: on odd1 has a rate estimator",
        "the address fd66::1/64 on odd1 is a duplicate",
        "the neighbour 10.66.0.1 on odd0 is managed or externally learned",
        "the local route of an IPv6 address on odd0 has been deleted",
        "the netem qdisc 6: on odd2 has the setting TCA_NETEM_JITTER64",
    ]
    if works("ip xfrm policy add src 10.66.0.0/24 dst 10.67.0.0/24 dir out"):
        wanted.append("IPsec policies")
    if works("ip tunnel add odd4 mode ipip remote 10.66.0.4"):
        wanted.append("the link odd4 is of the kind ipip")
    works("tc qdisc add dev odd3 root handle 1: htb")
    if works("tc filter add dev odd3 parent 1: u32 match u32 0 0"):
        wanted.append("the link odd3 has tc filters")
    wait_for(lambda: addresses("dadfailed"), "the duplicate to be detected", PATIENCE)
    # udev gives a new link another hardware address, which flushes its neighbours.
    sh("udevadm", "settle")
    batch(
        "ip",
        """route del local fd67::1 table local
        neighbour add 10.66.0.1 lladdr 02:00:00:00:66:01 dev odd0 extern_learn
        """,
    )
    assert "extern_learn" in sh("ip", "neighbour", "show", "dev", "odd0")
    try:
        expect_blockers(*wanted)
    finally:
        for undo in ("link del odd0", "link del odd2", "link del odd4", "xfrm policy flush"):
            subprocess.run(["ip", *undo.split()], capture_output=True, check=False)


def the_rehearsal_refuses_what_cannot_be_made_again():
    batch(
        "ip",
        """route add 10.66.0.0/24 dev eth0
        route add 10.67.0.0/24 via 10.66.0.1
        route del 10.66.0.0/24
        """,
    )
    try:
        expect_blockers("the route to 10.67.0.0/24 on eth0 cannot be made as it was")
    finally:
        sh("ip", "route", "del", "10.67.0.0/24")


def everything_is_as_it_was():
    net.configure()
    await_addresses()
    batch("ip", net.ADDRESSES)
    await_addresses()
    batch("ip", net.ROUTES)
    batch("tc", net.QDISCS)
    for command in net.OTHERS.strip().splitlines():
        sh(*command.split())
    for command in net.EXTRAS.strip().splitlines():
        works(command)
    # The NIC keeps the qdisc that it has.
    Path("/proc/sys/net/core/default_qdisc").write_text("fq_codel")
    await_addresses()
    before = picture()
    yield
    expect_picture(before)
    expect(read("/proc/sys/net/core/default_qdisc"), "fq_codel")
    expect(read("/proc/sys/net/ipv6/conf/br0/accept_dad"), "1")


def lifetimes_go_on():
    def end_of(address):
        return time.monotonic() + addresses("to", address)[0]["valid_life_time"]

    ends = {address: end_of(address) for address in ("10.1.0.2", "fd01::1")}
    yield
    for address, end in ends.items():
        assert abs(end_of(address) - end) < 4, (address, end_of(address) - end)


def a_listener_hears_nothing():
    log = Path("/run/monitor.log")
    with log.open("w") as output:
        topics = ("link", "address", "route", "rule", "nexthop")
        monitor = spawn("ip", "-o", "monitor", *topics, stdout=output, stderr=output)

    def heard_until(marker):
        def has_heard():
            batch("ip", f"route add blackhole {marker}\nroute del blackhole {marker}\n")
            return marker in read(log)

        wait_for(has_heard, "the monitor", PATIENCE)
        return [line for line in read(log).splitlines() if "blackhole 10.99." not in line]

    before = heard_until("10.99.0.1")
    yield
    try:
        expect(heard_until("10.99.0.2"), before)
    finally:
        monitor.kill()
        monitor.wait()


def advertise(prefix, router_lifetime):
    """Sends a router advertisement to ra0."""
    source, target, network = (
        socket.inet_pton(socket.AF_INET6, text) for text in ("fe80::99", "ff02::1", prefix)
    )
    body = struct.pack("!BBHII", 64, 0, router_lifetime, 0, 0)
    body += struct.pack("!BBBBIII", 3, 4, 64, 0xC0, 9000, 8000, 0) + network
    summed = source + target + struct.pack("!IIBBH", 4 + len(body), 58, 134, 0, 0) + body
    checksum = -int.from_bytes(summed, "big") % 0xFFFF
    packet = struct.pack("!IHBB", 6 << 28, 4 + len(body), 58, 255) + source + target
    packet += struct.pack("!BBH", 134, 0, checksum) + body
    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as wire:
        wire.sendto(packet, ("ra1", 0x86DD, 0, 0, bytes.fromhex("333300000001")))


def router_advertisements_still_count():
    def usable(prefix):
        return {one["local"] for one in addresses("to", f"{prefix}/64", "-tentative")}

    def routers():
        return sh("ip", "-6", "route", "show", "default", "dev", "ra0")

    yield
    sh("ip", "link", "add", "ra0", "type", "veth", "peer", "name", "ra1")
    sh("udevadm", "settle")
    Path("/proc/sys/net/ipv6/conf/ra0/use_tempaddr").write_text("2")
    batch("ip", "link set ra0 up\nlink set ra1 up\n")
    wait_for(lambda: advertise("fd20::", 1800) or len(usable("fd20::")) == 2, "SLAAC", PATIENCE)
    before = usable("fd20::")
    yield
    assert usable("fd20::") >= before
    assert "via fe80::99" in routers()
    advertise("fd21::", 1800)
    wait_for(lambda: usable("fd21::"), "an address with the new prefix", PATIENCE)
    advertise("fd21::", 0)
    wait_for(lambda: not routers(), "the router to be withdrawn", PATIENCE)


def a_tunnel_that_is_open_keeps_its_addresses_and_routes():
    def state():
        own = [(one["local"], one["prefixlen"]) for one in addresses("dev", "vpn0")]
        return own, sh("ip", "route", "show", "dev", "vpn0")

    yield
    tunsetiff, tun_without_header = 0x400454CA, 0x1001
    tun = os.open("/dev/net/tun", os.O_RDWR)
    leftovers.callback(os.close, tun)
    fcntl.ioctl(tun, tunsetiff, struct.pack("16sH22x", b"vpn0", tun_without_header))
    batch(
        "ip",
        """link set vpn0 up
        address add 10.20.0.1 peer 10.20.0.2 dev vpn0
        route add 10.21.0.0/24 via 10.20.0.2
        """,
    )
    wait_for(lambda: addresses("dev", "vpn0", "scope", "link", "-tentative"), "IPv6", PATIENCE)
    before = state()
    yield
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(b"through the tunnel", ("10.21.0.1", 9))
    wait_for(
        lambda: select.select([tun], [], [], 0)[0] and b"through" in os.read(tun, 2000),
        "the datagram",
        PATIENCE,
    )
    expect(state(), before)


def a_bond_negotiates_with_its_partner_again():
    def aggregated():
        info = json.loads(sh("ip", "-d", "-j", "link", "show", "lacp0"))[0]["linkinfo"]["info_data"]
        state = info.pop("ad_info", {})
        return state.get("num_ports") == 2 and state["partner_mac"] == "02:00:00:00:03:01" and info

    yield
    options = "mode 802.3ad lacp_rate fast xmit_hash_policy layer3+4 ad_actor_sys_prio 9"
    for side in (0, 1):
        batch(
            "ip",
            f"""link add lacp{side} address 02:00:00:00:03:0{side} type bond {options}
            link set lacp{side} up
            link add lacp{side}0 type veth peer name lacp{side}1
            """,
        )
    sh("udevadm", "settle")
    batch("ip", "".join(f"link set lacp{n:02b} master lacp{n % 2}\n" for n in range(4)))
    before = wait_for(aggregated, "the partner", PATIENCE)
    yield
    expect(wait_for(aggregated, "the partner", PATIENCE), before)


def a_nic_keeps_its_rss_key():
    """The first update finds the key that the kernel has drawn."""
    nic = next(path.parent.name for path in Path("/sys/class/net").glob("eth[1-9]/device"))
    yield
    key = ":".join(["6d", "5a"] * 20)
    sh("ethtool", "--rxfh", nic, "hkey", key)
    yield
    assert key in sh("ethtool", "--show-rxfh", nic)


def a_large_table_is_carried():
    yield
    lines = (f"route add 100.64.{i >> 8}.{i & 255} via 10.1.0.9 table 9\n" for i in range(5000))
    batch("ip", "".join(lines))
    before = sh("ip", "route", "show", "table", "9")
    yield
    assert sh("ip", "route", "show", "table", "9") == before


def what_was_replayed_is_carried_again():
    yield
    before = picture()
    yield
    expect_picture(before)


def traffic_flows():
    ping(net.PEER)
    ping(net.PEER6)
    with other_namespace() as (pid, there):
        batch("ip", "".join(f"link set {end} netns {pid}\n" for end in ("far0", "foot1", "wg1")))
        batch(
            "ip",
            """link add link far0 name far0.7 type vlan id 7
            link add link foot1 name foot1.5 type vlan id 5
            address add 10.1.0.200/24 dev far0
            address add 10.7.0.200/24 dev far0.7
            address add 10.5.0.200/24 dev foot1.5
            address add 10.9.0.2/24 dev wg1
            link set far0 up
            link set foot1 up
            link set wg1 up
            """,
            *there,
        )
        batch("ip", "link set far0.7 up\nlink set foot1.5 up\n", *there)
        for address in ("10.1.0.200", "10.7.0.200", "10.5.0.200", "10.9.0.2"):
            ping(address)


# They take their turns in this order, which some of them rely on.
CASES = [
    what_is_not_carried_is_refused_by_name,
    the_rehearsal_refuses_what_cannot_be_made_again,
    everything_is_as_it_was,
    lifetimes_go_on,
    a_listener_hears_nothing,
    what_was_replayed_is_carried_again,
    router_advertisements_still_count,
    a_tunnel_that_is_open_keeps_its_addresses_and_routes,
    a_bond_negotiates_with_its_partner_again,
    a_nic_keeps_its_rss_key,
    a_large_table_is_carried,
]
LAST_CASES = [traffic_flows]
