# SPDX-License-Identifier: GPL-2.0
"""Leases, fanotify, and watches of deleted files."""

import contextlib
import ctypes
import errno
import fcntl
import os
import signal
import struct
import time
from pathlib import Path

from cgroup_cases import IN_MODIFY, Inotify
from ksujob import expect
from ksujob.support import spawn

IN_DELETE_SELF, IN_IGNORED = 0x400, 0x8000
FAN_MODIFY, FAN_OPEN, FAN_CREATE, FAN_OPEN_PERM, FAN_ONDIR = 0x2, 0x20, 0x100, 0x10000, 1 << 30
FAN_NONBLOCK, FAN_CLASS_CONTENT, FAN_UNLIMITED_QUEUE, FAN_REPORT_DFID_NAME = 0x2, 0x4, 0x10, 0xC00
FAN_MARK_ADD, FAN_MARK_MOUNT, FAN_MARK_FILESYSTEM = 0x1, 0x10, 0x100
FAN_ACCESS_PERM, FAN_ALLOW, FAN_DENY, FAN_CLOEXEC = 0x20000, 1, 2, 0x1
# The length, the mask, the descriptor and the pid.
EVENT = struct.Struct("I4xQii")
libc = ctypes.CDLL(None, use_errno=True)


def new_group(flags):
    group = libc.fanotify_init(flags | FAN_CLOEXEC, os.O_RDONLY)
    assert group >= 0
    return group


def mark(group, flags, mask, path):
    """Returns 0 or an errno."""
    mask = ctypes.c_uint64(mask)
    failed = libc.fanotify_mark(group, FAN_MARK_ADD | flags, mask, -1, os.fsencode(path))
    return ctypes.get_errno() if failed else 0


def drain(group):
    data = b""
    with contextlib.suppress(BlockingIOError):
        while True:
            data += os.read(group, 65536)
    return data


def take_name(fd):
    name = os.readlink(f"/proc/self/fd/{fd}")
    os.close(fd)
    return name


def watches_of_deleted_files_go_on():
    inotify, logs = Inotify(), {}
    for path in ("/var/log/rotated", "/run/rotated"):
        log = os.open(path, os.O_WRONLY | os.O_CREAT)
        logs[inotify.watch(path, IN_MODIFY | IN_DELETE_SELF)] = log
        os.unlink(path)
    yield
    yield
    expect(inotify.events(), [])
    for wd, log in logs.items():
        os.write(log, b"text")
        os.close(log)
        expect(inotify.events(), [(wd, IN_MODIFY), (wd, IN_DELETE_SELF), (wd, IN_IGNORED)])


def a_lease_is_not_broken():
    path = "/var/tmp/leased"
    leased = os.open(path, os.O_RDWR | os.O_CREAT)
    # This signal is ignored unless a program asks for it.
    fcntl.fcntl(leased, fcntl.F_SETSIG, signal.SIGWINCH)
    fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
    yield
    yield
    expect(fcntl.fcntl(leased, fcntl.F_GETLEASE), fcntl.F_WRLCK)
    with contextlib.suppress(BlockingIOError):
        os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    expect(fcntl.fcntl(leased, fcntl.F_GETLEASE), fcntl.F_RDLCK)
    os.close(leased)


def fanotify_reports_all_but_the_update():
    names = new_group(FAN_NONBLOCK | FAN_UNLIMITED_QUEUE | FAN_REPORT_DFID_NAME)
    expect(mark(names, FAN_MARK_FILESYSTEM, FAN_CREATE | FAN_ONDIR, "/"), 0)
    before, after = Path("/var/tmp/made-before"), Path("/var/tmp/made-after")
    stashed = os.open(before, os.O_WRONLY | os.O_CREAT)
    before.unlink()
    opens = new_group(FAN_NONBLOCK)
    held = os.open("/run/lock/held", os.O_WRONLY | os.O_CREAT)
    expect(mark(opens, FAN_MARK_MOUNT, FAN_OPEN | FAN_MODIFY, "/run/lock"), 0)
    yield
    yield
    after.touch()
    events = drain(names)
    assert 0 < events.find(b"made-before") < events.find(b"made-after"), events
    assert b".ksu-" not in events, events
    os.write(held, b"text")
    events = [(mask, take_name(fd)) for _, mask, fd, _ in EVENT.iter_unpack(drain(opens))]
    # Another case reads the files in that directory.
    events = [event for event in events if not event[1].startswith("/run/lock/unused/")]
    expect(events, [(FAN_MODIFY, "/run/lock/held")])
    for fd in (names, opens, stashed, held):
        os.close(fd)


def deny_reading(group, secret, slow):
    """It decides so slowly on the one file that the pause has to wait for it."""
    while True:
        for _, mask, fd, _ in EVENT.iter_unpack(os.read(group, 4096)):
            name = os.readlink(f"/proc/self/fd/{fd}")
            if name == slow:
                time.sleep(0.3)
            denied = (mask, name) == (FAN_ACCESS_PERM, secret)
            os.write(group, struct.pack("iI", fd, FAN_DENY if denied else FAN_ALLOW))
            os.close(fd)


def is_readable(fd):
    with contextlib.suppress(PermissionError):
        return bool(os.pread(fd, 1, 0))
    return False


def a_listener_that_guards_the_root_goes_on_deciding():
    """The saver opens files while the listener is parked."""
    secret, slow = "/var/tmp/guarded", "/var/tmp/slow"
    Path(secret).write_text("text")
    Path(slow).touch()
    group = new_group(FAN_CLASS_CONTENT)
    if not (listener := os.fork()):
        try:
            deny_reading(group, secret, slow)
        finally:
            os._exit(1)
    try:
        errors = {mark(group, FAN_MARK_FILESYSTEM, FAN_OPEN_PERM, at) for at in ("/", "/run")}
        errors.add(mark(group, 0, FAN_ACCESS_PERM, secret))
        os.close(group)
        if errors == {errno.EINVAL}:
            print("# this kernel has no permission events", flush=True)
            return
        expect(errors, {0})
        held = os.open(secret, os.O_RDONLY)
        assert not is_readable(held)
        opener = spawn("bash", "-c", f"while : <{slow}; do sleep 0.3; done")
        yield
        assert not is_readable(held)
        assert not is_readable(os.open(secret, os.O_RDONLY))
        expect(opener.poll(), None)
    finally:
        os.kill(listener, signal.SIGKILL)
        os.waitpid(listener, 0)


CASES = [
    watches_of_deleted_files_go_on,
    a_lease_is_not_broken,
    fanotify_reports_all_but_the_update,
]
LAST_CASES = [a_listener_that_guards_the_root_goes_on_deciding]
