# SPDX-License-Identifier: GPL-2.0
"""The netlink sockets that are carried only with the whole system."""

import re
import select
import socket
import struct

from ksujob import PATIENCE, carried, expect
from ksujob.support import sh

SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, NETLINK_LIST_MEMBERSHIPS = 270, 1, 9
GENL_ID_CTRL = 16
NETLINK_NETFILTER, NETLINK_GENERIC = 12, 16
NFNLGRP_NFTABLES, NFNL_SUBSYS_NFTABLES = 7, 10
NFNL_MSG_BATCH_BEGIN, NFNL_MSG_BATCH_END = 16, 17
NFT_MSG_NEWTABLE, NFT_TABLE_F_OWNER = NFNL_SUBSYS_NFTABLES << 8, 2
NLM_F_REQUEST = 1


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
    firewall_listener_hears_nothing_of_the_replay,
]
