# SPDX-License-Identifier: GPL-2.0
"""Network namespaces, with their links, settings, firewalls and sockets."""

import contextlib
import fcntl
import json
import os
import select
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

from ksujob import PATIENCE, carried, expect, faults, wait_for
from ksujob.support import JOB, asleep, ksu_json, leftovers, read, sh, spawn, start_transient
from nets import Net, add_bridge, ip, plug_in

LOADER = "/usr/libexec/ksu/ksu-loader"
SO_BINDTOIFINDEX = 62
SO_NETNS_COOKIE, ETH_P_ARP = 71, 0x806
TUNSETIFF, IFF_TAP_NO_PI = 0x400454CA, 0x1002
# Links, and the addresses and routes of IPv4.
RTMGRP_CONFIGURATION = 0x51

CHAIN = "add table inet own; add chain inet own input { type filter hook input priority 0; }"
SETTINGS = f"""
ip address add fd00:81::2/64 dev eth0 nodad
ip route add 10.99.0.0/16 via 10.81.0.9 table 7
ip rule add from 10.81.0.2 to 10.99.0.0/16 table 7
ip neighbour add 10.81.0.9 lladdr 02:00:00:00:00:09 dev eth0
ip link set eth0 mtu 1400
ip link add inner type veth peer name outer
tc qdisc add dev eth0 root handle 1: tbf rate 100mbit burst 100k limit 1m
echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start
echo 0 2147483647 >/proc/sys/net/ipv4/ping_group_range
echo 1 >/proc/sys/net/ipv6/conf/lo/disable_ipv6
echo 77 >/proc/sys/net/core/somaxconn
nft '{CHAIN}; add rule inet own input tcp dport 81 reject with tcp reset'
iptables-nft -t nat -A OUTPUT -d 127.0.0.11 -p udp --dport 53 -j DNAT --to 127.0.0.11:5353
"""

# It sends numbered lines, and ends with an error if one does not come back.
CHATTER = """
import select, socket, sys
with socket.create_connection((sys.argv[1], 8080)) as peer, peer.makefile("rb") as answers:
    count = 0
    while not select.select([0], [], [], 0.05)[0]:
        count += 1
        peer.sendall(line := b"%4000d\\n" % count)
        assert answers.readline() == line
        if count == 1:
            print("connected", flush=True)
"""

# In the next kernel, this gives one namespace a chain that is in the way of its own.
SABOTAGE = """#!/usr/bin/python3
import ctypes, struct, subprocess
libc, networks = ctypes.CDLL(None), ctypes.create_string_buffer(16 * 1000)
count = libc.syscall(601, networks, ctypes.c_size_t(len(networks)), 1 << 4)
for inode, fd, _ in struct.iter_unpack("QiI", networks[: 16 * count]):
    if inode == {inode} and not libc.setns(fd, 0):
        subprocess.run(["nft", "add table inet own; add chain inet own input"], check=True)
"""


def link_file(net, script):
    script = f"mount -t sysfs sysfs /sys; cd /sys/class/net; {script}"
    return net.sh(f"unshare --mount sh -ec '{script}'")


def rootless_net():
    holder = spawn("unshare", "--map-root-user", "--net", "sleep", "infinity")
    return holder, Net(f"/proc/{asleep(holder.pid)}/ns/net")


def as_its_root(holder, command):
    sh("nsenter", f"--target={holder.pid}", "--user", "--net", *command.split())


def blockers_in_a_namespace_name_their_unit():
    script = (
        "ip link add type veth && ip neighbour add 10.0.0.1 lladdr 2:0:0:0:0:1 dev veth0"
        " extern_learn nud stale && exec sleep infinity"
    )
    asleep(start_transient("odd.service", "unshare", "--net", "sh", "-c", script))
    holder, rootless = rootless_net()
    try:
        as_its_root(holder, "ip rule add uidrange 0-0 table 7 pref 9")
        record = ksu_json(3, "--dry-run", carried.other_kernel())
    finally:
        sh("systemctl", "stop", "odd.service")
        holder.kill()
        holder.wait()
        rootless.close()
    found = [one for blocker in record["blockers"] for one in (blocker, *blocker["also"])]
    units = [one["unit"] for one in found if "externally learned" in one["message"]]
    expect(units, ["odd.service"])
    assert any("rule 9 has the user ids of a user" in one["message"] for one in found), found


def what_user_space_cannot_see_is_refused():
    net = Net()
    link_file(net, "chmod 600 lo/mtu")
    ip(f"link add moved0 type wireguard\nlink set moved0 netns {net.path}\n")
    try:
        blockers = carried.blockers()
    finally:
        net.ip("link delete moved0\n")
        net.close()
    assert 'has a changed "mtu" in sysfs' in blockers, blockers
    assert "the WireGuard link moved0 has been moved" in blockers, blockers


def a_container_on_a_bridge_is_as_it_was():
    def port():
        (link,) = json.loads(sh("ip", "-j", "link", "show", "port81"))
        return link

    add_bridge("br81", "10.81.0.1")
    net = plug_in("br81", "port81", "10.81.0.2")
    net.sh(SETTINGS)
    link_file(net, "echo 5000 >eth0/gro_flush_timeout; echo 5 >lo/tx_queue_len")
    assert "/lo/" not in read("/proc/ksu_changed_files"), "it is taken for the machine's own lo"
    resolver = net.socket(socket.AF_INET, socket.SOCK_DGRAM)
    resolver.bind(("127.0.0.11", 5353))
    net.ping("10.81.0.1")
    net.await_addresses()
    before, outside = net.picture(), port()
    for _ in range(2):
        yield
        net.expect_picture(before)
        expect(port(), outside)
    expect(link_file(net, "cat eth0/gro_flush_timeout lo/tx_queue_len"), "5000\n5")
    net.ping("10.81.0.1")
    net.socket(socket.AF_INET, socket.SOCK_DGRAM).sendto(b"name?", ("127.0.0.11", 53))
    resolver.settimeout(PATIENCE)
    expect(resolver.recv(10), b"name?")


def inherited_sysctls_stay():
    """Nobody writes one of this namespace, and the initial one no longer has the value."""
    knob = Path("/proc/sys/net/ipv4/conf/default/arp_announce")
    knob.write_text("2")
    net = Net()
    knob.write_text("0")
    before = net.picture()
    assert "/proc/sys/net/ipv4/conf/lo/arp_announce:2" in before[1]
    yield
    yield
    net.expect_picture(before)


def a_namespace_keeps_its_limit_on_socket_options():
    """In Linux 6.1, that of the initial namespace holds for all. The defaults differ."""

    def limit():
        with net:
            own = knob.exists() and read(knob)
        return own or read(knob)

    knob, net = Path("/proc/sys/net/core/optmem_max"), Net()
    before = limit()
    for _ in range(2):
        yield
        expect(limit(), before)


def a_new_link_does_not_get_the_index_of_a_deleted_one():
    def next_index():
        ip("link add brief0 type dummy\n")
        index = socket.if_nametoindex("brief0")
        ip("link delete brief0\n")
        return index

    def next_indexes():
        with net:
            inside = next_index()
        return inside, next_index()

    net = Net()
    before = next_indexes()
    yield
    yield
    after = next_indexes()
    expect(after[0], before[0] + 1)
    assert after[1] > before[1], (before, after)


def a_socket_goes_on_naming_a_deleted_link():
    """A group can be left only once, so the socket must still have had it."""
    net = Net()
    net.ip("link add brief0 type dummy\n")
    with net:
        index = socket.if_nametoindex("brief0")
    one = net.socket(socket.AF_INET6, socket.SOCK_DGRAM)
    ipv4 = socket.inet_aton("239.1.1.1") + struct.pack("4xi", index)
    ipv6 = socket.inet_pton(socket.AF_INET6, "ff02::1:3") + struct.pack("i", index)
    one.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, ipv4)
    one.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP, ipv6)
    one.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"brief0")
    net.ip("link delete brief0\n")
    yield
    yield
    expect(one.getsockopt(socket.SOL_SOCKET, SO_BINDTOIFINDEX), index)
    for leave in (
        (socket.IPPROTO_IP, socket.IP_DROP_MEMBERSHIP, ipv4),
        (socket.IPPROTO_IPV6, socket.IPV6_LEAVE_GROUP, ipv6),
    ):
        one.setsockopt(*leave)
        with contextlib.suppress(OSError):
            one.setsockopt(*leave)
            raise AssertionError("the group has been left twice")


def connections_go_on_through_nat_and_a_bridge():
    add_bridge("br82", "10.82.0.1")
    add_bridge("br83", "10.83.0.1")
    server = plug_in("br82", "port82", "10.82.0.2")
    neighbour = plug_in("br82", "port82b", "10.82.0.3")
    visitor = plug_in("br83", "port83", "10.83.0.2")
    sh("modprobe", "br_netfilter")
    for bridge in ("br82", "br83"):
        Path(f"/proc/sys/net/ipv4/conf/{bridge}/forwarding").write_text("1")
    publish = "-t nat -A PREROUTING -d 10.83.0.1 -p tcp --dport 8080 -j DNAT --to 10.82.0.2"
    sh("iptables-nft", *publish.split())
    sh("iptables-nft", *"-t nat -A POSTROUTING -s 10.83.0.0/24 -j MASQUERADE".split())
    listener = server.socket()
    listener.bind(("", 8080))
    listener.listen()
    listener.settimeout(PATIENCE)

    clients, pipes = [], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": None}
    for net, address in ((visitor, "10.83.0.1"), (neighbour, "10.82.0.2")):
        with net:
            clients.append(spawn(sys.executable, "-c", CHATTER, address, **pipes))
        with listener.accept()[0] as connection:
            spawn("cat", stdin=connection, stdout=connection)
        expect(clients[-1].stdout.readline(), b"connected\n")
    for _ in range(2):
        yield
        expect([net.resets_sent() for net in (server, neighbour, visitor)], [0, 0, 0])
    for client in clients:
        client.stdin.close()
        expect(client.wait(PATIENCE), 0)


def sockets_use_the_links_of_their_own_namespace():
    """The initial namespace has an eth0 too, with another index."""
    add_bridge("br84", "10.84.0.1")
    net, other = plug_in("br84", "port84", "10.84.0.2"), plug_in("br84", "port84b", "10.84.0.3")
    member = net.socket(socket.AF_INET, socket.SOCK_DGRAM)
    member.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"eth0")
    member.bind(("", 8400))
    group = socket.inet_aton("239.1.1.1") + socket.inet_aton("10.84.0.2")
    member.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group)
    raw = net.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP)
    packet = net.socket(socket.AF_PACKET, socket.SOCK_RAW)
    packet.bind(("eth0", ETH_P_ARP))
    net.sh("echo 0 0 >/proc/sys/net/ipv4/ping_group_range")
    ping = net.socket(socket.AF_INET, socket.SOCK_DGRAM, socket.IPPROTO_ICMP)
    net.sh("echo 1 0 >/proc/sys/net/ipv4/ping_group_range")
    net.await_addresses()
    listener = net.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)
    listener.bind((0, RTMGRP_CONFIGURATION))
    cookie = member.getsockopt(socket.SOL_SOCKET, SO_NETNS_COOKIE, 8)
    yield
    yield
    expect(select.select([listener], [], [], 0)[0] and listener.recv(4096), [])
    expect(member.getsockopt(socket.SOL_SOCKET, SO_NETNS_COOKIE, 8), cookie)
    newer = Net().socket().getsockopt(socket.SOL_SOCKET, SO_NETNS_COOKIE, 8)
    assert struct.unpack("Q", newer) > struct.unpack("Q", cookie)

    for one in (member, raw, packet, ping, listener):
        one.settimeout(PATIENCE)
    other.socket(socket.AF_INET, socket.SOCK_DGRAM).sendto(b"all", ("239.1.1.1", 8400))
    expect(member.recv(10), b"all")
    ping.sendto(b"\x08\0\0\0\0\0\0\0echo", ("10.84.0.3", 0))
    expect((ping.recv(100)[-4:], raw.recv(100)[-4:]), (b"echo", b"echo"))
    expect(packet.recvfrom(100)[1][:2], ("eth0", ETH_P_ARP))
    net.ip("address add 10.84.0.77/32 dev lo\n")
    assert socket.inet_aton("10.84.0.77") in listener.recv(4096)


def macvlans_keep_their_lower_link_and_their_indexes():
    """The initial namespace has a link with the index 2, and none with the index 850."""
    add_bridge("br85", "10.85.0.1")
    nets = {2: Net(), 850: Net()}
    for host, (index, net) in enumerate(nets.items(), 2):
        wanted = f"index {index}" if index > 2 else ""
        ip(f"link add link br85 name mv {wanted} netns {net.path} type macvlan mode bridge\n")
        net.ip(f"link set mv up\naddress add 10.85.0.{host}/24 dev mv\n")
    plug_in("br85", "port85", "10.85.0.9")
    nets[2].ping("10.85.0.3")
    for net in nets.values():
        wait_for(lambda net=net: "fe80" in net.sh("ip -6 address"), "a link-local address")
        net.await_addresses()
    before = [net.picture() for net in nets.values()]
    yield
    yield
    for net, picture in zip(nets.values(), before, strict=True):
        net.expect_picture(picture)
    nets[2].ping("10.85.0.3")


def an_adapter_stays_in_its_namespace():
    net = Net()
    ip(f"link set eth1 netns {net.path} name uplink\n")
    net.ip(
        """link set uplink addrgenmode none
        link set uplink up
        address add 10.86.0.2/24 dev uplink
        """
    )
    wait_for(lambda: "state UP" in net.sh("ip link show uplink"), "the carrier")
    before = net.picture()
    for _ in range(2):
        yield
        net.expect_picture(before)


def a_tap_serves_a_rootless_container_from_outside():
    """That is how slirp4netns and pasta work."""
    holder, net = rootless_net()
    with net:
        tap = leftovers.enter_context(open("/dev/net/tun", "r+b", buffering=0))
    fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", b"tap0", IFF_TAP_NO_PI))
    net.ip(
        """link set tap0 mtu 65520 addrgenmode none
        link set tap0 up
        address add 10.0.2.100/24 dev tap0
        route add default via 10.0.2.2
        neighbour add 10.0.2.2 lladdr 52:55:0a:00:02:02 dev tap0
        """
    )
    script = "ip -o address; ip route; ip link show tap0 | sed 's/state [A-Z]*//'"
    before = net.sh(script)
    yield
    yield
    expect(net.sh(script), before)
    net.socket(socket.AF_INET, socket.SOCK_DGRAM).sendto(b"outwards", ("10.0.2.2", 9))
    wait_for(lambda: select.select([tap], [], [], 0)[0] and b"outwards" in tap.read(2000), "it")
    # Its root still rules it, and the link still ends with its file.
    as_its_root(holder, "ip link set lo up")
    tap.close()
    assert "tap0" not in net.sh("ip link")


def a_socket_alone_holds_a_namespace():
    add_bridge("br87", "10.87.0.1")
    net = plug_in("br87", "port87", "10.87.0.2")
    listener = net.socket()
    listener.bind(("", 8700))
    listener.listen()
    net.close()
    yield
    yield
    with socket.create_connection(("10.87.0.2", 8700), PATIENCE) as client:
        listener.accept()[0].close()
        expect(client.recv(1), b"")
    listener.close()
    wait_for(lambda: not os.path.exists("/sys/class/net/port87"), "the namespace to end")


def a_hundred_namespaces_come_through():
    add_bridge("br88", "10.88.0.1")
    nets = []
    for host in range(2, 102):
        nets.append(plug_in("br88", f"port88-{host}", f"10.88.0.{host}"))
        with nets[-1]:
            Path("/proc/sys/net/ipv6/conf/all/disable_ipv6").write_text("1")
            Path("/proc/sys/net/core/somaxconn").write_text(str(host))
    start = time.monotonic()
    yield
    carried.comment(f"the update of 100 namespaces took {time.monotonic() - start:.1f} s")
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("10.88.0.1", 8800))
        server.settimeout(PATIENCE)
        for host, net in enumerate(nets, 2):
            with net, socket.socket(type=socket.SOCK_DGRAM) as client:
                client.sendto(read("/proc/sys/net/core/somaxconn").encode(), ("10.88.0.1", 8800))
            data, (address, _) = server.recvfrom(10)
            expect((int(data), address), (host, f"10.88.0.{host}"))


def a_fallback_cuts_off_the_namespace_whose_firewall_it_loses():
    add_bridge("br89", "10.89.0.1")
    broken, sound = plug_in("br89", "port89", "10.89.0.2"), plug_in("br89", "port89b", "10.89.0.3")
    for net in (broken, sound):
        net.sh(f"nft '{CHAIN}'")
    inode, hook = os.fstat(broken.fd).st_ino, JOB / "break-firewall"
    hook.write_text(SABOTAGE.format(inode=inode))
    hook.chmod(0o755)
    faults.hook_loader(hook)
    leftovers.callback(os.rename, f"{LOADER}.real", LOADER)

    record = ksu_json(5, carried.other_kernel())

    assert f"net:[{inode}], the firewall" in json.dumps(record), record
    expect(broken.sh("ip link show up"), "")
    assert "hook input" in sound.sh("nft list ruleset")
    sound.ping("10.89.0.1")


CASES = [
    blockers_in_a_namespace_name_their_unit,
    what_user_space_cannot_see_is_refused,
    # This loads modules, whose sysctls the later pictures are to have from the start.
    connections_go_on_through_nat_and_a_bridge,
    a_container_on_a_bridge_is_as_it_was,
    inherited_sysctls_stay,
    a_namespace_keeps_its_limit_on_socket_options,
    a_new_link_does_not_get_the_index_of_a_deleted_one,
    a_socket_goes_on_naming_a_deleted_link,
    sockets_use_the_links_of_their_own_namespace,
    macvlans_keep_their_lower_link_and_their_indexes,
    an_adapter_stays_in_its_namespace,
    a_tap_serves_a_rootless_container_from_outside,
    a_socket_alone_holds_a_namespace,
]
LAST_CASES = [
    a_hundred_namespaces_come_through,
    a_fallback_cuts_off_the_namespace_whose_firewall_it_loses,
]
