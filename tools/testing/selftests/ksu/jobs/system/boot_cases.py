# SPDX-License-Identifier: GPL-2.0
"""The kernel log, the boot's identity, and the sockets that the plumbing listens on."""

import contextlib
import os
import re
import socket
import struct
import time
from pathlib import Path
from typing import NamedTuple

from ksujob import expect, wait_for
from ksujob.support import boot_id, read, sh

NETLINK_AUDIT, NETLINK_KOBJECT_UEVENT = 9, 15
AUDIT_USER_AVC = 1107
NLM_F_REQUEST = 1
SO_TIMESTAMP = 29


class Message(NamedTuple):
    number: int
    time: int
    text: str


@contextlib.contextmanager
def opened(path, flags=os.O_RDONLY):
    fd = os.open(path, flags | os.O_NONBLOCK)
    try:
        yield fd
    finally:
        os.close(fd)


def drain(fd):
    """What each read returns, until one would block. Any other error fails the case."""
    pieces = []
    with contextlib.suppress(BlockingIOError):
        while True:
            pieces.append(os.read(fd, 8192))
    return pieces


def messages(fd):
    found = []
    for record in drain(fd):
        header, text = record.decode().splitlines()[0].split(";", 1)
        _, number, microseconds, *_ = header.split(",")
        found.append(Message(int(number), int(microseconds), text))
    return found


def banner():
    return f"Linux version {os.uname().release} "


def journal(*matches):
    return sh("journalctl", "--boot", "--quiet", "--output=cat", *matches)


def the_log_goes_on_without_a_gap():
    with opened("/dev/kmsg") as reader, opened("/dev/kmsg", os.O_WRONLY) as writer:
        seen = messages(reader)
        for turn in range(2):
            os.write(writer, f"<15>unread {turn}\n".encode())
            yield
            os.write(writer, f"<15>after {turn}\n".encode())
            new = messages(reader)
            starts = f"unread {turn}", banner(), f"after {turn}"
            landmarks = [x for x in new if x.text.startswith(starts)]
            expect(len(landmarks), len(starts))
            assert all(map(str.startswith, (x.text for x in landmarks), starts)), landmarks
            assert landmarks[0].time <= landmarks[1].time < landmarks[2].time, landmarks
            seen += new
    expect([x.number for x in seen], list(range(len(seen))))
    with opened("/dev/kmsg") as latecomer:
        expect(messages(latecomer)[: len(seen)], seen)


def proc_kmsg_goes_on_in_the_middle_of_a_line():
    with opened("/proc/kmsg") as reader:
        drain(reader)
        Path("/dev/kmsg").write_text("<15>half read\n")
        start = os.read(reader, 2)
        yield
        text = b"".join([start, *drain(reader)]).decode(errors="replace")
    assert all(re.match(r"<\d+>", line) for line in text.splitlines()), text
    expect((text.count("half read"), text.count("Linux version ")), (1, 1))
    assert text.index("half read") < text.index(banner()), text


def the_journal_has_the_messages_of_each_kernel():
    for kernels in 2, 3:
        yield
        wait_for(
            lambda n=kernels: journal("--dmesg").count("Linux version ") == n, "the kernel's banner"
        )
    assert "Missed" not in journal("--identifier=systemd-journald")


def the_boot_id_stays():
    before = boot_id()
    for _ in range(2):
        yield
        expect(boot_id(), before)


def uevents_go_on_and_none_is_of_the_new_boot():
    # Another case has the first update take a device away, which a listener is rightly told of.
    yield
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_KOBJECT_UEVENT) as listener:
        listener.setblocking(False)
        listener.bind((0, 1))
        before = int(read("/sys/kernel/uevent_seqnum"))
        yield
        Path("/sys/class/mem/zero/uevent").write_text("change")
        events = [event.decode().split("\0") for event in drain(listener.fileno())]
    added = "add@/devices/pci", "add@/devices/platform", "add@/devices/virtual/vc"
    expect([event[0] for event in events if event[0].startswith(added)], [])
    own = next(event for event in events if event[0] == "change@/devices/virtual/mem/zero")
    number = next(int(item.removeprefix("SEQNUM=")) for item in own if item.startswith("SEQNUM="))
    # The new boot has used hundreds of numbers, on top of the old ones.
    assert number > before + 100, own


def journald_still_hears_audit():
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_AUDIT) as sender:
        yield
        # This type is logged even while auditing is off.
        text = b"still-heard\0"
        header = struct.pack("IHHII", 16 + len(text), AUDIT_USER_AVC, NLM_F_REQUEST, 0, 0)
        sender.send(header + text)
    wait_for(lambda: "still-heard" in journal("_TRANSPORT=audit"), "the audit record")


def a_socket_like_journalds_keeps_its_queue():
    client, server = socket.socketpair(type=socket.SOCK_DGRAM)
    with client, server:
        for option in socket.SO_PASSCRED, socket.SO_PASSSEC, SO_TIMESTAMP:
            server.setsockopt(socket.SOL_SOCKET, option, 1)
        client.send(b"queued")
        sent = time.time()
        yield
        data, control, *_ = server.recvmsg(64, 1024, socket.MSG_DONTWAIT)
    control = {kind: value for _, kind, value in control}
    expect(data, b"queued")
    expect(struct.unpack("iII", control[socket.SCM_CREDENTIALS]), (os.getpid(), 0, 0))
    assert 0 < struct.unpack("ll", control[SO_TIMESTAMP])[0] <= sent


CASES = [
    the_log_goes_on_without_a_gap,
    proc_kmsg_goes_on_in_the_middle_of_a_line,
    the_journal_has_the_messages_of_each_kernel,
    the_boot_id_stays,
    uevents_go_on_and_none_is_of_the_new_boot,
    journald_still_hears_audit,
    a_socket_like_journalds_keeps_its_queue,
]
