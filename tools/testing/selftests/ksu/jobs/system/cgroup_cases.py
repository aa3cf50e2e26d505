# SPDX-License-Identifier: GPL-2.0
"""The cgroup tree, files in sysfs, cgroup2 and /proc, and the watches on them."""

import contextlib
import ctypes
import os
import select
import socket
import struct
from pathlib import Path

from ksujob import PATIENCE, expect, wait_for
from ksujob.carried import blockers
from ksujob.support import CGROUPS, read, sh, show, spawn, start_transient

IN_MODIFY, IN_ATTRIB, IN_CLOSE_WRITE, IN_CREATE, IN_DELETE = 0x2, 0x4, 0x8, 0x100, 0x200
EVENT = struct.Struct("iIII")
libc = ctypes.CDLL(None)


class Inotify:
    def __init__(self):
        self.fd = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def watch(self, path, mask):
        wd = libc.inotify_add_watch(self.fd, os.fsencode(path), mask)
        assert wd > 0, path
        return wd

    def events(self):
        """Empties the queue. An overflow has the number -1."""
        found = []
        with contextlib.suppress(BlockingIOError):
            while data := os.read(self.fd, 65536):
                while data:
                    wd, mask, _, length = EVENT.unpack_from(data)
                    found.append((wd, mask))
                    data = data[EVENT.size + length :]
        return found


def make_cgroup(name):
    path = CGROUPS / name
    path.mkdir()
    return path


def run_in(cgroup, command):
    return spawn("sh", "-c", f"echo $$ >{cgroup}/cgroup.procs; exec {command}")


def owner(path):
    status = path.stat()
    return status.st_uid, status.st_gid, status.st_mode


def has_changed(fd):
    poll = select.poll()
    poll.register(fd, select.POLLPRI)
    return bool(poll.poll(0))


def empty_cgroups_keep_ids_settings_and_owners():
    top = make_cgroup("empty")
    (top / "cgroup.subtree_control").write_text("+memory +pids")
    leaf = make_cgroup("empty/leaf")
    settings = {
        CGROUPS / "cgroup.max.descendants": "5000",
        top / "cgroup.max.descendants": "1",
        leaf / "memory.max": "16777216",
        leaf / "pids.max": "7",
    }
    for path, text in settings.items():
        path.write_text(text)
    os.chown(top, 1000, 1001)
    top.chmod(0o2750)
    os.chown(leaf / "pids.max", 1000, 1000)
    (leaf / "memory.low").chmod(0o600)
    os.setxattr(leaf, "user.note", b"kept")
    os.setxattr(leaf, "trusted.empty", b"")

    def state():
        files = [leaf / name for name in ("pids.max", "memory.low", "cgroup.procs")]
        return (
            [path.stat().st_ino for path in (top, leaf, CGROUPS / "init.scope")],
            [owner(path) for path in (top, leaf, *files)],
            [read(path) for path in (*settings, top / "cgroup.subtree_control")],
            {name: os.getxattr(leaf, name) for name in os.listxattr(leaf)},
        )

    before = state()
    for number in range(2):
        removed = make_cgroup(f"removed{number}")
        last_id = removed.stat().st_ino
        removed.rmdir()
        yield
        expect(state(), before)
        assert make_cgroup(f"new{number}").stat().st_ino > last_id


def a_delegated_unit_keeps_its_cgroup():
    start_transient("delegate.service", "-pDelegate=yes", "-pUser=user", "sleep", "infinity")
    top = CGROUPS / "system.slice/delegate.service"
    wait_for(lambda: (top / "cgroup.procs").stat().st_uid == 1000, "the delegation")
    as_user = ["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups"]
    sh(*as_user, "mkdir", top / "own")
    invocation = os.getxattr(top, "trusted.invocation_id")
    yield
    expect(os.getxattr(top, "trusted.invocation_id"), invocation)
    expect(show("delegate.service", "ControlGroupId"), str(top.stat().st_ino))
    sh(*as_user, "sh", "-c", f"echo 3 >{top}/own/cgroup.max.depth; mkdir {top}/more")


def pid_1_sees_a_scope_become_empty():
    """Its only process is not a child of PID 1, so only the watch on cgroup.events can tell."""
    process = spawn("systemd-run", "--quiet", "--scope", "--unit=watched", "sleep", "infinity")
    wait_for(lambda: show("watched.scope", "ActiveState") == "active", "the scope to start")
    yield
    expect(show("watched.scope", "ActiveState"), "active")
    process.kill()
    process.wait()
    wait_for(lambda: show("watched.scope", "ActiveState") == "inactive", "the scope to end")


def oom_counts_and_watches_go_on():
    group, gone = make_cgroup("oom"), make_cgroup("gone")
    (group / "memory.max").write_text("2M")
    (group / "memory.swap.max").write_text("0")

    def run_out_of_memory():
        expect(run_in(group, "dd if=/dev/zero of=/dev/null bs=16M count=1").wait(PATIENCE), -9)

    run_out_of_memory()
    inotify = Inotify()
    idle = inotify.watch(gone / "cgroup.events", IN_MODIFY)
    watches = {inotify.watch(group / f"{name}.events", IN_MODIFY) for name in ("cgroup", "memory")}
    gone.rmdir()
    counts = read(group / "memory.events")
    for _ in range(2):
        yield
        expect(read(group / "memory.events"), counts)
        assert {wd for wd, _ in inotify.events()} <= watches

    run_out_of_memory()
    seen = set()
    wait_for(lambda: seen.update(wd for wd, _ in inotify.events()) or seen == watches, "events")
    assert read(group / "memory.events") != counts
    expect(libc.inotify_rm_watch(inotify.fd, idle), 0)


def files_in_sysfs_and_cgroup2_stay_open():
    group = make_cgroup("open")
    sleeper = run_in(group, f"env -C {group} sleep infinity")
    wait_for(lambda: os.readlink(f"/proc/{sleeper.pid}/cwd") == str(group), "the directory")
    directory = os.open(group, os.O_RDONLY)
    limit = os.open(group / "pids.max", os.O_RDWR)
    procs = os.open(group / "cgroup.procs", os.O_RDONLY)
    address = os.open("/sys/class/net/lo/address", os.O_RDONLY)
    expect(os.read(address, 3), b"00:")
    listed = os.read(procs, 1000)
    yield
    expect(listed, f"{sleeper.pid}\n".encode())
    expect(os.read(procs, 1000), b"")
    expect(os.pread(procs, 1000, 0), listed)
    expect(os.read(address, 100), b"00:00:00:00:00\n")
    os.write(limit, b"9")
    expect(read(group / "pids.max"), "9")
    assert "cgroup.procs" in os.listdir(directory)
    expect(os.readlink(f"/proc/{sleeper.pid}/cwd"), str(group))


def watches_on_unchanged_files_report_nothing():
    place = Path("/run/watched")
    place.mkdir()
    (place / "file").touch()
    device = os.stat("/").st_dev
    disk = f"/dev/block/{os.major(device)}:{os.minor(device)}"
    everything = IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_CREATE | IN_DELETE
    inotify = Inotify()
    wd = inotify.watch(place, everything)
    for path in (place / "file", "/etc/dbus-1", make_cgroup("quiet") / "pids.max"):
        inotify.watch(path, everything)
    inotify.watch(disk, IN_CLOSE_WRITE)
    yield
    expect(inotify.events(), [])
    (place / "new").mkdir()
    expect([number for number, _ in inotify.events()], [wd])


def polls_in_proc_lose_no_change():
    unseen = os.open("/proc/sys/kernel/hostname", os.O_RDONLY)
    socket.sethostname(socket.gethostname())
    mounts = os.open("/proc/self/mountinfo", os.O_RDONLY)
    yield
    expect([has_changed(fd) for fd in (unseen, mounts, unseen)], [True, True, False])


def what_cannot_be_carried_is_refused():
    noted = make_cgroup("noted")
    with contextlib.ExitStack() as undo:
        undo.callback(noted.rmdir)
        os.setxattr(noted / "pids.max", "user.note", b"x")
        found = blockers()
    assert "the extended attributes of pids.max of cgroup noted" in found, found


CASES = [
    empty_cgroups_keep_ids_settings_and_owners,
    a_delegated_unit_keeps_its_cgroup,
    pid_1_sees_a_scope_become_empty,
    oom_counts_and_watches_go_on,
    files_in_sysfs_and_cgroup2_stay_open,
    watches_on_unchanged_files_report_nothing,
    polls_in_proc_lose_no_change,
    what_cannot_be_carried_is_refused,
]
