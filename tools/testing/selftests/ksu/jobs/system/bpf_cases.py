# SPDX-License-Identifier: GPL-2.0
"""The BPF programs of cgroups, and their maps."""

import contextlib
import ctypes
import errno
import os
import socket
import struct
import subprocess
from pathlib import Path

from ksujob import expect, wait_for
from ksujob.carried import blockers, other_kernel
from ksujob.support import CGROUPS, cgroup, ksu_json, leftovers, read, sh, show, start_transient

SYS_BPF = 321
MAP_CREATE, LOOKUP, UPDATE, PROG_LOAD, PIN, ATTACH, DETACH, QUERY, FREEZE = (
    0, 1, 2, 5, 6, 8, 9, 16, 22,
)  # fmt: skip
LINK_CREATE = 28
HASH, ARRAY, PROG_ARRAY, LRU_HASH, LPM_TRIE = 1, 2, 3, 9, 11
SOCKET_FILTER, CGROUP_SKB = 1, 8
EGRESS = 1
ALLOW_MULTI = 2
NO_PREALLOC = 1
SO_ATTACH_BPF = 50

libc = ctypes.CDLL(None, use_errno=True)


def bpf(command, layout, *fields):
    """A field that is a ctypes array stands for its address. Returns the result and the fields."""
    values = [ctypes.addressof(x) if isinstance(x, ctypes.Array) else x for x in fields]
    attr = ctypes.create_string_buffer(struct.pack(layout, *values), 128)
    result = libc.syscall(SYS_BPF, command, attr, len(attr))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result, struct.unpack_from(layout, attr)


def buffer(data):
    return ctypes.create_string_buffer(data)


def insn(code, dst=0, src=0, imm=0):
    return struct.pack("BBhi", code, src << 4 | dst, 0, imm)


def returns(value):
    return insn(0xB7, imm=value) + insn(0x95)


def load(name, code, kind=CGROUP_SKB):
    fields = kind, len(code) // 8, buffer(code), buffer(b"GPL"), name.encode()
    return bpf(PROG_LOAD, "IIQQ24x16s", *fields)[0]


def new_map(name, kind, key_size=4, flags=0):
    """It has room for four values of four bytes."""
    return bpf(MAP_CREATE, "5I8x16s", kind, key_size, 4, 4, flags, name.encode())[0]


def store(fd, key, value):
    bpf(UPDATE, "IQQ", fd, buffer(key), buffer(value))


def look_up(fd, key):
    value = ctypes.create_string_buffer(4)
    bpf(LOOKUP, "IQQ", fd, buffer(key), value)
    return value.raw


def pin(fd, path):
    bpf(PIN, "QI", buffer(bytes(path)), fd)


def fact(fd, name):
    return dict(line.split(":\t") for line in read(f"/proc/self/fdinfo/{fd}").splitlines())[name]


@contextlib.contextmanager
def opened(group):
    fd = os.open(group, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield fd
    finally:
        os.close(fd)


def change(command, group, program, flags=0):
    with opened(group) as fd:
        bpf(command, "4I", fd, program, EGRESS, flags)


def link(group, program):
    with opened(group) as fd:
        return bpf(LINK_CREATE, "3I", program, fd, EGRESS)[0]


def attached(group):
    """The flags, and the ids of the programs in their order."""
    ids = (ctypes.c_uint32 * 8)()
    with opened(group) as fd:
        _, (_, _, _, flags, _, count) = bpf(QUERY, "4IQI", fd, EGRESS, 0, 0, ids, len(ids))
    return flags, [str(x) for x in ids[:count]]


def error_of(call, *args):
    try:
        call(*args)
    except OSError as error:
        return error.errno
    return 0


def receiver(host="127.0.0.1"):
    udp = leftovers.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    udp.bind((host, 0))
    return udp.getsockname()


def works_beside(pid, command):
    """Runs a command of bash in the cgroup of this process."""
    script = f"echo $$ >{CGROUPS}{cgroup(pid)}/cgroup.procs || exit 9; {command}"
    result = subprocess.run(["bash", "-c", script], capture_output=True, check=False)
    assert result.returncode == 0 or b"not permitted" in result.stderr, result
    return result.returncode == 0


def a_unit_keeps_its_filters_and_counters():
    unit = "fenced.service"
    allowed, denied = (
        "echo >/dev/udp/{}/{}".format(*receiver(host)) for host in ("127.0.0.2", "127.0.0.3")
    )
    settings = ["-pIPAddressDeny=any", "-pIPAddressAllow=127.0.0.2", "-pIPAccounting=yes"]
    settings += ["-pDevicePolicy=strict", "-pDeviceAllow=/dev/null"]
    pid = start_transient(unit, *settings, "sleep", "infinity")

    def check(packets):
        assert works_beside(pid, f": </dev/null && {allowed}")
        assert not works_beside(pid, f"{denied} || : </dev/zero")
        expect(show(unit, "IPEgressPackets"), str(packets))

    check(1)
    yield
    check(2)
    yield
    check(3)
    # This takes effect only if systemd can detach the old programs by their descriptors.
    sh("systemctl", "set-property", "--runtime", unit, "IPAddressDeny=", "DeviceAllow=/dev/zero")
    wait_for(lambda: works_beside(pid, f"{denied} && : </dev/zero"), "the filters to be replaced")


def socket_of(group):
    home = Path(f"{CGROUPS}{cgroup(os.getpid())}")
    (group / "cgroup.procs").write_text("0")
    try:
        return leftovers.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    finally:
        (home / "cgroup.procs").write_text("0")


def attachments_keep_their_order_and_their_sockets():
    outer = CGROUPS / "bpf"
    inner = outer / "inner"
    inner.mkdir(parents=True)
    programs = [load(f"verdict_{x}", returns(x)) for x in (1, 0)]
    for program in reversed(programs):
        change(ATTACH, inner, program, ALLOW_MULTI)
    # From here on, nothing more can be attached below it.
    change(ATTACH, outer, programs[0])
    tags = [fact(program, "prog_tag") for program in programs]
    sender, address = socket_of(inner), receiver()

    for _ in range(2):
        yield
        ids = [fact(program, "prog_id") for program in programs]
        expect((attached(outer), attached(inner)), ((0, ids[:1]), (ALLOW_MULTI, ids[::-1])))
        expect([fact(program, "prog_tag") for program in programs], tags)
        expect(error_of(sender.sendto, b"x", address), errno.EPERM)
    change(DETACH, inner, programs[1])
    expect(error_of(sender.sendto, b"x", address), 0)


def a_link_keeps_its_place_until_it_is_closed():
    group = CGROUPS / "linked"
    group.mkdir()
    programs = [load(f"verdict_{x}", returns(x)) for x in (1, 0, 1)]
    change(ATTACH, group, programs[0], ALLOW_MULTI)
    held = link(group, programs[1])
    change(ATTACH, group, programs[2], ALLOW_MULTI)
    sender, address = socket_of(group), receiver()

    for _ in range(2):
        yield
        expect(attached(group), (ALLOW_MULTI, [fact(program, "prog_id") for program in programs]))
        expect(error_of(sender.sendto, b"x", address), errno.EPERM)
    os.close(held)
    wait_for(lambda: not error_of(sender.sendto, b"x", address), "the link to be detached")


def maps_keep_their_entries():
    def prefix(bits, address):
        return struct.pack("I", bits) + socket.inet_aton(address)

    array, trie = new_map("array", ARRAY), new_map("trie", LPM_TRIE, 8, NO_PREALLOC)
    store(array, struct.pack("I", 3), b"last")
    bpf(FREEZE, "I", array)
    table = new_map("table", HASH)
    store(table, b"key1", bytes(4))
    routes = {0: b"none", 8: b"wide", 24: b"near", 32: b"host"}
    for bits, value in routes.items():
        store(trie, prefix(bits, "10.0.0.0"), value)

    for _ in range(2):
        yield
        expect([look_up(array, struct.pack("I", x)) for x in (0, 3)], [bytes(4), b"last"])
        expect(error_of(store, array, bytes(4), b"cold"), errno.EPERM)
        expect(look_up(table, b"key1"), bytes(4))
        expect(error_of(look_up, table, b"key2"), errno.ENOENT)
        hosts = ["11.0.0.0", "10.1.0.0", "10.0.0.1", "10.0.0.0"]
        expect([look_up(trie, prefix(32, host)) for host in hosts], list(routes.values()))


def other_objects_are_refused():
    with contextlib.ExitStack() as stack:

        def held(fd):
            stack.callback(os.close, fd)
            return fd

        held(new_map("recent", LRU_HASH))
        jumps = held(new_map("jumps", PROG_ARRAY))
        tail_call = insn(0x18, 2, 1, jumps) + insn(0) + insn(0xB7, 3) + insn(0x85, imm=12)
        held(load("jumper", tail_call + returns(1)))

        # These could be carried, but for their pins.
        group = CGROUPS / "pinned"
        group.mkdir()
        stack.callback(group.rmdir)
        for name, fd in {
            "pin_map": new_map("pin_map", ARRAY),
            "pin": load("pin", returns(1)),
            "pin_link": link(group, held(load("pin_link", returns(1)))),
        }.items():
            path = Path("/sys/fs/bpf", name)
            pin(held(fd), path)
            stack.callback(path.unlink)

        program = load("on_socket", returns(0), SOCKET_FILTER)
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.setsockopt(socket.SOL_SOCKET, SO_ATTACH_BPF, program)
        os.close(program)
        found = [line for line in blockers().splitlines() if "BPF" in line]

    for name, why in {
        "recent": "no plain array, hash table or LPM trie",
        "jumper": "it calls bpf_tail_call()",
        "pin_map": "it is pinned",
        "pin": "it is pinned",
        "pin_link": "it is pinned",
        "on_socket": "attached other than directly to a cgroup",
    }.items():
        assert any(f'"{name}"' in line and why in line for line in found), (name, found)
    # Nothing is left that blocks, even if it has not been freed yet.
    expect(ksu_json(0, "--dry-run", other_kernel())["blockers"], [])


CASES = [
    a_unit_keeps_its_filters_and_counters,
    attachments_keep_their_order_and_their_sockets,
    a_link_keeps_its_place_until_it_is_closed,
    maps_keep_their_entries,
    other_objects_are_refused,
]
