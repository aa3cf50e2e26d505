# SPDX-License-Identifier: GPL-2.0
"""The firewall is the same, bans hold throughout, and connections go on.

connections_go_on() builds the firewall, and the cases after it rely on that.
"""

import difflib
import functools
import json
import operator
import os
import re
import select
import socket
import struct
import subprocess
import time
from pathlib import Path

from ksujob import PATIENCE, carried, expect, wait_for
from ksujob.support import JOB, ksu_json, leftovers
from plan import (
    BANNED,
    BY_IPSET,
    BY_LEGACY,
    BY_NFTABLES,
    CONTROL,
    DIRECT,
    FORWARDED,
    GUEST,
    MASQUERADED,
    PEER,
    PROBED,
)

UPDATES = range(2)
HOUR = 3600
PRIVATE = "198.51.100.2"
MASQUERADE_PORT = 20000
LISTINGS = [
    "nft -a list ruleset",
    "iptables-nft-save -c",
    "ip6tables-nft-save -c",
    "iptables-legacy-save -c",
    "ipset save",
]
COUNTERS = re.compile(r"packets (\d+) bytes (\d+)|\[(\d+):(\d+)\]")
# The rules that no packet reaches start with these counts.
STILL = (7, 700)


def run(command):
    """The tools remark on each other's tables, which is shown only if they fail."""
    result = subprocess.run(command.split(), capture_output=True, text=True, check=False)
    assert not result.returncode, result
    return result.stdout.strip()


def nft(*lines):
    subprocess.run(["nft", "-f", "-"], input="\n".join(lines), text=True, check=True)


def listen(port):
    server = socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)
    server.settimeout(PATIENCE)
    return leftovers.enter_context(server)


def accept(listener):
    sock = leftovers.enter_context(listener.accept()[0])
    sock.settimeout(PATIENCE)
    return sock


@functools.cache
def control():
    return accept(listen(CONTROL))


def order(word):
    control().sendall(word.encode())


def reply():
    return control().recv(1 << 16).decode().strip()


def ask(word):
    order(word)
    return reply()


def scramble_handles():
    """Leaves gaps, rules out of order, and rules that refer to something younger."""
    nft("add table ip gone", "delete table ip gone", "add table inet history")
    nft("add chain inet history old", *["add rule inet history old counter"] * 5)
    nft(
        "add chain inet history gone",
        *["add rule inet history gone continue"] * 17000,
        "delete chain inet history gone",
        "delete rule inet history old handle 4",
        "insert rule inet history old meta mark 1",
        "add rule inet history old position 3 meta mark 2",
        "insert rule inet history old position 3 meta mark 3",
        "add chain inet history young",
    )
    nft("replace rule inet history old handle 2 tcp dport vmap { 1 : jump young, 2 : drop }")
    nft("replace rule inet history old handle 5 jump { tcp dport { 1, 2 } goto young; }")


def build_firewall():
    run(f"nft -f {JOB}/rules.nft")
    Path("/proc/sys/net/netfilter/nf_conntrack_tcp_loose").write_text("0")
    Path("/proc/sys/net/netfilter/nf_conntrack_icmp_timeout").write_text(str(HOUR))
    Path("/proc/sys/net/netfilter/nf_conntrack_udp_timeout").write_text(str(HOUR))
    crowd = ",".join(f"10.9.{number >> 8}.{number & 255}" for number in range(20000))
    nft(f"add element ip museum crowd {{ {crowd} }}")
    scramble_handles()
    run(f"ipset restore -file {JOB}/rules.ipset")
    for backend in "nft", "legacy":
        run(f"iptables-{backend}-restore -c {JOB}/rules.iptables")
    nat = "iptables-nft -t nat -A"
    run(f"{nat} PREROUTING -p tcp --dport {FORWARDED} -j DNAT --to {GUEST}:{DIRECT}")
    run(f"{nat} POSTROUTING -s {PRIVATE} -p tcp -j MASQUERADE --to-ports {MASQUERADE_PORT}")
    run(f"{nat} POSTROUTING -s {PRIVATE} -j MASQUERADE --random")
    run("iptables-nft -I INPUT -m set --match-set banned src -j DROP")
    run("iptables-legacy -t nat -N unused")
    run("ip6tables-nft -A FORWARD -p udp -m multiport --dports 1,2 -j DROP")


def the_check_loads_no_firewall():
    modules = ["ip_set", "nft_compat", "iptable_filter", "iptable_nat", "nf_nat"]
    ksu_json(0, "--dry-run", carried.other_kernel())
    expect([name for name in modules if Path("/sys/module", name).exists()], [])


def an_owned_table_blocks():
    def message(kind, family, resource, attributes=b""):
        header = struct.pack("=IHHII", 20 + len(attributes), kind, 1, 0, 0)
        return header + struct.pack("!BBH", family, 0, resource) + attributes

    netlink_netfilter, nftables, batch_begin, batch_end, owner = 12, 10, 16, 17, 2
    table = struct.pack("=HH8sHH", 12, 1, b"private", 8, 2) + struct.pack("!I", owner)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, netlink_netfilter) as sock:
        sock.send(
            message(batch_begin, 0, nftables)
            + message(nftables << 8, socket.AF_INET, 0, table)
            + message(batch_end, 0, nftables)
        )
        blockers = carried.blockers()
    assert "the nftables table ip private is owned by the netlink socket" in blockers, blockers


def chains_whose_order_matters_block():
    """The chains that only filter do not, and connections_go_on() has some of those."""
    hook = "{ type filter hook forward priority 7; }"
    nft(
        "add table ip marking",
        f"add chain ip marking base {hook}",
        "add chain ip marking inner",
        "add rule ip marking inner meta mark set 1",
        "add rule ip marking base tcp dport vmap { 1 : jump inner, 2 : drop }",
        "add chain ip marking early { type filter hook prerouting priority dstnat; }",
        "add rule ip marking early jump inner",
        "add table inet judging",
        "add chain inet judging base { type nat hook prerouting priority dstnat; }",
        "add rule inet judging base meta mark 1 drop",
        "add chain ip marking beside { type filter hook forward priority filter; }",
        "add rule ip marking beside jump inner",
    )
    legacy = "FORWARD -m mark --mark 1 -j DROP"
    run(f"iptables-legacy -A {legacy}")
    try:
        blockers = carried.blockers()
    finally:
        nft("delete table ip marking", "delete table inet judging")
        run(f"iptables-legacy -D {legacy}")
    assert "(chain beside) and the table filter of iptables-legacy have" in blockers, blockers
    assert "judging (chain base) have the same hook and priority" in blockers, blockers


def chains_with_the_same_priority_keep_their_order():
    """The youngest runs first, and wins. At one priority it is in the older table."""

    def answering_port(port):
        with socket.create_connection(("127.0.0.1", port), PATIENCE):
            (server,) = select.select(servers.values(), [], [], PATIENCE)[0]
            server.accept()[0].close()
            return server.getsockname()[1]

    servers = {name: listen(port) for name, port in (("older", 7101), ("newer", 7102))}
    nft("add table ip older", "add table inet newer")
    for port, priority, order in (7103, 1, "older newer"), (7104, 2, "newer older"):
        for name in order.split():
            chain = f"{'ip' if name == 'older' else 'inet'} {name} to{port}"
            target = servers[name].getsockname()[1]
            nft(
                f"add chain {chain} {{ type nat hook output priority {priority}; }}",
                f"add rule {chain} tcp dport {port} redirect to :{target}",
            )
    expect([answering_port(port) for port in (7103, 7104)], [7102, 7101])
    for _ in UPDATES:
        yield
        expect([answering_port(port) for port in (7103, 7104)], [7102, 7101])


def connections_go_on():
    build_firewall()
    run(f"ip address add {PRIVATE}/32 dev lo")
    with listen(DIRECT) as listener:
        order("connect")
        connections = [accept(listener) for _ in range(4)]
    outgoing = socket.create_connection((PEER, MASQUERADED), PATIENCE, (PRIVATE, 0))
    connections.append(leftovers.enter_context(outgoing))
    expect(reply(), f"{GUEST} {MASQUERADE_PORT}")
    run(f"ping -c 1 -I {PRIVATE} {PEER}")
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.bind((PRIVATE, 0))
        sock.sendto(b"never answered", ("192.0.2.99", 9))
    nft("flush chain inet strict door")

    def tracked():
        lines = run("conntrack -L --mark 42").splitlines()
        return sorted(re.sub(r"^(\w+ +\d+) \d+| use=\d+", r"\1", line) for line in lines)

    before = tracked()
    expect(len(before), 8)
    for _ in UPDATES:
        yield
        for sock in connections:
            data, echo = os.urandom(100_000), b""
            sock.sendall(data)
            while len(echo) < len(data):
                echo += sock.recv(len(data)) or b"closed" * len(data)
            assert echo == data, sock
        expect(tracked(), before)
        # No segment has had to be sent again because of the firewall.
        invalid = re.findall(r"invalid counter packets (\d+)", run("nft list table inet strict"))
        expect(invalid, ["0", "0"])


def dropped():
    """The packets that each ban has stopped."""
    searches = [
        ("nft list table inet strict", r"@banned counter packets (\d+)"),
        ("iptables-nft-save -c", r"\[(\d+):\d+\] -A INPUT -m set"),
        ("iptables-legacy-save -c", r"\[(\d+):\d+\] -A INPUT -s"),
    ]
    return [int(re.findall(pattern, run(command))[0]) for command, pattern in searches]


def await_knocks():
    before = dropped()
    wait_for(lambda: all(map(operator.gt, dropped(), before)), "each ban to stop more packets")


def bans_hold():
    tcp = listen(PROBED)
    udp = leftovers.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    udp.bind((GUEST, PROBED))
    udp.settimeout(PATIENCE)
    expect(ask("knock"), "answered")
    expect(sorted(udp.recvfrom(100)[1][0] for _ in BANNED), sorted(BANNED))

    nft(f"add element inet strict banned {{ {BY_NFTABLES} timeout 5h }}")
    run(f"ipset add banned {BY_IPSET} timeout {5 * HOUR}")
    run(f"iptables-legacy -I INPUT -s {BY_LEGACY} -j DROP")
    expect(ask("besiege"), "begun")
    for _ in UPDATES:
        yield
        await_knocks()
        rounds, *answers = ask("report").split()
        carried.comment(f"{rounds} rounds of knocks so far")
        expect(answers, [])
        expect(select.select([tcp, udp], [], [], 0)[0], [])


def seconds_left():
    """Of an element in nftables, a member of an IP set and a tracked connection."""
    elements = json.loads(run("nft -j list set inet strict banned"))["nftables"][1]["set"]["elem"]
    return [
        elements[0]["elem"]["expires"],
        int(run("ipset save banned").split()[-1]),
        int(run("conntrack -L -p icmp --mark 42").split()[2]),
    ]


def timeouts_run_on():
    def deadlines():
        """Returns the earliest and the latest time at which each may end."""
        start, left, end = time.monotonic(), seconds_left(), time.monotonic()
        return [(start + seconds, end + seconds + 1) for seconds in left]

    for _ in UPDATES:
        before = deadlines()
        yield
        for old, new in zip(before, deadlines(), strict=True):
            # Each replay can round by a second.
            assert new[0] <= old[1] + 1 and old[0] <= new[1] + 1, (old, new)


def recent_packets_still_count():
    """The rules of one list look back an hour, and those of the other a second."""
    lists = [Path("/proc/net/xt_recent", name) for name in ("hour", "second")]
    for path in lists * 3:
        path.write_text("+203.0.113.9")
    for _ in UPDATES:
        yield
        hour, second = (path.read_text() for path in lists)
        assert re.fullmatch(r"src=203.0.113.9 .* \d+, \d+, \d+\n", hour), hour
        expect((hour.count(","), second), (2, ""))


def listing(command):
    """Returns the text without the numbers that move, and the counts among those."""
    counts = []

    def take(match):
        pair = tuple(int(number) for number in match.groups() if number)
        counts.append(pair)
        return match[0] if pair == STILL else "COUNTS"

    text = re.sub(r"(?m)^# (Generated|Completed).*|expires \w+|timeout \d{3,}$", "", run(command))
    return COUNTERS.sub(take, text).splitlines(), counts


def add_brief_entries():
    """Some of them expire in the check, and some in the pause."""
    lives = range(1, 13)
    nft(*(f"add element ip museum ranges {{ 10.7.{n}.0/24 timeout {n}s }}" for n in lives))
    lines = "".join(f"add brief 10.7.0.{n} timeout {n}\n" for n in lives)
    subprocess.run(["ipset", "restore"], input=lines, text=True, check=True)


def listings_are_the_same():
    before = {command: listing(command) for command in LISTINGS}
    for _ in UPDATES:
        add_brief_entries()
        yield
        wait_for(
            lambda: "10.7." not in run("nft list set ip museum ranges") + run("ipset save brief"),
            "the brief entries to expire",
        )
        for command, (old_lines, old_counts) in before.items():
            lines, counts = before[command] = listing(command)
            assert lines == old_lines, "\n".join(difflib.unified_diff(old_lines, lines))[:3000]
            for old, new in zip(old_counts, counts, strict=True):
                assert new >= old, f"{command}: a counter has gone from {old} to {new}"
    # The kernel goes on from the carried handles and names.
    nft("add rule ip museum hall jump { meta mark 9 drop; }", "add table ip newest")
    expect(run("nft list chain ip museum hall").count("jump {"), 2)
    nft("delete rule inet history old handle 2")


CASES = [
    the_check_loads_no_firewall,
    an_owned_table_blocks,
    chains_whose_order_matters_block,
    connections_go_on,
    chains_with_the_same_priority_keep_their_order,
    bans_hold,
    timeouts_run_on,
    recent_packets_still_count,
    listings_are_the_same,
]
