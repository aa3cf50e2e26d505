# SPDX-License-Identifier: GPL-2.0
"""The netlink sockets that are carried only with the whole system."""

import os
import re
import select
import socket
import struct
import subprocess
from pathlib import Path

from ksujob import PATIENCE, carried, expect
from ksujob.support import sh

SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, NETLINK_LIST_MEMBERSHIPS = 270, 1, 9
GENL_ID_CTRL = 16
NETLINK_CONNECTOR, NETLINK_NETFILTER, NETLINK_GENERIC = 11, 12, 16
NFNLGRP_NFTABLES, NFNL_SUBSYS_NFTABLES = 7, 10
NFNL_MSG_BATCH_BEGIN, NFNL_MSG_BATCH_END = 16, 17
NFT_MSG_NEWTABLE, NFT_TABLE_F_OWNER = NFNL_SUBSYS_NFTABLES << 8, 2
NLM_F_REQUEST, NLM_F_ACK, NLMSG_DONE = 1, 4, 3
CN_IDX_PROC, PROC_CN_MCAST_LISTEN, PROC_EVENT_FORK, PROC_EVENT_EXIT = 1, 1, 1, 0x80000000
NFULNL_MSG_PACKET, NFULNL_MSG_CONFIG = 0x400, 0x401
SO_RCVBUFFORCE = 33


def listener(protocol, *groups):
    sock = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol)
    sock.bind((0, 0))
    for group in groups:
        sock.setsockopt(SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, group)
    return sock


def hear(sock, text):
    """Returns the type of the next message with the text. It fails on ENOBUFS."""
    while True:
        assert select.select([sock], [], [], PATIENCE)[0], f"nothing was heard of {text}"
        if text in (message := sock.recv(65536)):
            return struct.unpack_from("4xH", message)[0]


def attribute(kind, value):
    return struct.pack("HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)


def request(sock, kind, body):
    header = struct.pack("IHHII", 16 + len(body), kind, NLM_F_REQUEST | NLM_F_ACK, 0, 0)
    sock.send(header + body)
    expect(struct.unpack_from("4xH10xi", sock.recv(65536)), (2, 0))


def pending(sock):
    while select.select([sock], [], [], 0)[0]:
        yield sock.recv(65536)


def exit_of_a_child():
    with subprocess.Popen(["true"]) as child:
        return child.pid


def ids_of(family):
    """The id of the family, and those of its groups by their names."""
    text = sh("genl", "ctrl", "get", "name", family)
    groups = {name: int(group, 16) for group, name in re.findall(r"ID-(\w+)\s+name: (\w+)", text)}
    return int(re.search(r"ID: (\w+)", text)[1], 16), groups


def generic_families_keep_their_ids_and_listeners():
    """Loading the module a second time gives it an id that no boot would."""
    for options in [], ["--remove"], []:
        sh("modprobe", *options, "wireguard")
    groups = [GENL_ID_CTRL, *ids_of("acpi_event")[1].values()]
    with listener(NETLINK_GENERIC, *groups) as sock:

        def state():
            memberships = sock.getsockopt(SOL_NETLINK, NETLINK_LIST_MEMBERSHIPS, 64)[:4]
            return ids_of("wireguard"), ids_of("acpi_event"), memberships

        before = state()
        for _ in range(2):
            yield
            expect(state(), before)
        expect(select.select([sock], [], [], 0)[0], [])
        sh("modprobe", "--remove", "wireguard")
        expect(hear(sock, b"wireguard"), GENL_ID_CTRL)


def firewall_listener_hears_nothing_of_the_replay():
    sh("nft", "add", "table", "inet", "old")
    with listener(NETLINK_NETFILTER, NFNLGRP_NFTABLES) as sock:
        yield
        yield
        expect(select.select([sock], [], [], 0)[0], [])
        sh("nft", "add", "table", "inet", "new")
        expect(hear(sock, b"new"), NFT_MSG_NEWTABLE)


def connector_reports_processes_but_not_their_restore():
    with listener(NETLINK_CONNECTOR, CN_IDX_PROC) as sock:
        sock.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20)
        body = struct.pack("IIIIHHI", CN_IDX_PROC, 1, 0, 0, 4, 0, PROC_CN_MCAST_LISTEN)
        sock.send(struct.pack("IHHII", 16 + len(body), NLMSG_DONE, 0, 0, 0) + body)
        for _ in range(2):
            earlier = exit_of_a_child()
            yield
            later = exit_of_a_child()
            events = [struct.unpack_from("36xI12xII", message) for message in pending(sock)]
            for pid in earlier, later:
                expect(events.count((PROC_EVENT_EXIT, pid, pid)), 1)
            # This process has only forked. The restore has also given it its ids and its name.
            expect({kind for kind, pid, _ in events if pid == os.getpid()}, {PROC_EVENT_FORK})


def packet_log_keeps_its_group_and_count():
    def log(text):
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.sendto(text, ("127.0.0.1", 4747))

    def numbered(text, number):
        assert select.select([sock], [], [], PATIENCE)[0], f"{text} was not logged"
        message = sock.recv(65536)
        expect(struct.unpack_from("4xH", message)[0], NFULNL_MSG_PACKET)
        assert text in message and attribute(12, struct.pack("!I", number)) in message, message

    with listener(NETLINK_NETFILTER) as sock:
        settings = [
            attribute(1, b"\1"),  # bind
            attribute(2, struct.pack("!IBx", 0, 2)),  # copy whole packets
            attribute(4, struct.pack("!I", 360000)),  # hold them back for an hour,
            attribute(5, struct.pack("!I", 2)),  # or until there are two
            attribute(6, struct.pack("!H", 1)),  # number them
        ]
        request(sock, NFULNL_MSG_CONFIG, struct.pack("!BBH", 0, 0, 47) + b"".join(settings))
        # ulogd also makes the packet log the default logger of each family.
        request(sock, NFULNL_MSG_CONFIG, struct.pack("!BBH", 2, 0, 0) + attribute(1, b"\3"))
        sh("nft", "add table ip logged { chain out { type filter hook output priority 0; }; }")
        sh("nft", "add rule ip logged out udp dport 4747 log group 47")
        log(b"held back")
        yield
        yield
        expect(sh("sysctl", "--values", "net.netfilter.nf_log.2").strip(), "nfnetlink_log")
        numbered(b"held back", 0)
        log(b"first")
        expect(list(pending(sock)), [])
        log(b"second")
        numbered(b"second", 2)


def taskstats_go_on():
    with listener(NETLINK_GENERIC) as sock:
        sock.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20)
        cpus = Path("/sys/devices/system/cpu/possible").read_bytes().strip() + b"\0"
        request(sock, ids_of("TASKSTATS")[0], struct.pack("BBxx", 1, 1) + attribute(3, cpus))
        for _ in range(2):
            yield
            pid = attribute(1, struct.pack("I", exit_of_a_child()))
            expect(sum(pid in message[:40] for message in pending(sock)), 1)


def owner_of_a_table_blocks():
    def message(kind, family, resource, attributes=b""):
        body = struct.pack("!BBH", family, 0, resource) + attributes
        return struct.pack("IHHII", 16 + len(body), kind, NLM_F_REQUEST, 0, 0) + body

    name = struct.pack("HH8s", 12, 1, b"owned")
    flags = struct.pack("HH", 8, 2) + struct.pack("!I", NFT_TABLE_F_OWNER)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_NETFILTER) as sock:
        sock.send(
            message(NFNL_MSG_BATCH_BEGIN, 0, NFNL_SUBSYS_NFTABLES)
            + message(NFT_MSG_NEWTABLE, socket.AF_INET, 0, name + flags)
            + message(NFNL_MSG_BATCH_END, 0, NFNL_SUBSYS_NFTABLES)
        )
        blockers = carried.blockers()
    assert "NETLINK_NETFILTER socket that owns an nftables table" in blockers, blockers


CASES = [
    owner_of_a_table_blocks,
    generic_families_keep_their_ids_and_listeners,
    packet_log_keeps_its_group_and_count,
    firewall_listener_hears_nothing_of_the_replay,
    connector_reports_processes_but_not_their_restore,
]
if "TASKSTATS" in sh("genl", "ctrl", "list"):
    CASES.append(taskstats_go_on)
