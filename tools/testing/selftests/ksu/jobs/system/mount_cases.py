# SPDX-License-Identifier: GPL-2.0
"""The mounts of the initial namespace, what is on tmpfs and devtmpfs, and automounts."""

import fcntl
import os
import re
import select
import stat
import struct
import subprocess
from pathlib import Path

from ksujob import expect, wait_for
from ksujob.carried import blockers
from ksujob.support import UNITS, asleep, read, sh, show, spawn

TOP = Path("/run/mounts")
# Other cases mount and unmount elsewhere.
STEADY = re.compile(rf"/$|/(dev|proc|sys|usr|etc)\b|/run(/lock)?$|{TOP}/tree")


def directory(name):
    (TOP / name).mkdir(parents=True, exist_ok=True)
    return TOP / name


def mount(*args):
    sh("mount", "--no-mtab", *args)


def tmpfs(name, options="size=1m"):
    mount("-t", "tmpfs", "-o", options, name, directory(name))
    return TOP / name


def mountinfo(*pids):
    """The steady lines, with ids in the order in which they appear, and without tmpfs' limits."""
    ids, lines = {}, []

    def renumber(kind, number):
        return f"{kind}:{ids.setdefault((kind, number), len(ids))}"

    for pid in pids:
        for line in read(f"/proc/{pid}/mountinfo").splitlines():
            own, parent, rest = line.split(" ", 2)
            if STEADY.match(rest.split()[2]):
                rest = re.sub(r",(size|nr_inodes)=\w+", "", rest)
                rest = re.sub(
                    r"(shared|master|propagate_from):(\d+)",
                    lambda found: found[1] + renumber("", found[2]),
                    rest,
                )
                lines.append(f"{renumber('id', own)} {renumber('id', parent)} {rest}")
    return lines


def expect_lines(actual, wanted):
    for got, line in zip(actual, wanted, strict=False):
        expect(got, line)
    expect(len(actual), len(wanted))


def limits():
    found = map(os.statvfs, ("/dev", "/dev/shm", "/run", "/run/lock", TOP / "tree"))
    return [(fs.f_blocks, fs.f_files) for fs in found]


def every_mount_comes_back():
    tree = tmpfs("tree", "size=2m,nr_inodes=99,mode=711,noexec,noatime")
    (directory("tree/stack") / "hidden").write_text("beneath")
    (tmpfs("tree/stack") / "lower").write_text("lower")
    (tmpfs("tree/stack") / "upper").write_text("upper")
    mount("--bind", "-o", "ro", "/etc", directory("tree/etc"))
    (tree / "file").touch()
    mount("--bind", "/etc/hostname", tree / "file")
    mount("--make-unbindable", tmpfs("tree/unbindable"))
    mount("-t", "hugetlbfs", "none", directory("tree/huge"))
    os.chown(tree / "huge", 1000, 1000)
    (tmpfs("tree/frozen") / "file").write_text("frozen")
    mount("-o", "remount,ro", tree / "frozen")

    pids = 1, show("systemd-logind.service", "MainPID")
    before = mountinfo(*pids), limits()
    for _ in range(2):
        yield
        expect_lines(mountinfo(*pids), before[0])
        expect(limits(), before[1])

    expect(read(tree / "file"), read("/etc/hostname"))
    expect(read(tree / "frozen/file"), "frozen")
    expect((tree / "huge").stat().st_uid, 1000)
    for name in "upper", "lower":
        expect(os.listdir(tree / "stack"), [name])
        sh("umount", "--no-mtab", tree / "stack")
    expect(read(tree / "stack/hidden"), "beneath")


def mounts_propagate_as_before():
    shared, peer, slave = tmpfs("shared"), directory("peer"), directory("slave")
    mount("--bind", shared, peer)
    mount("--bind", "--make-slave", shared, slave)
    sandbox = asleep(spawn("unshare", "--mount", "--propagation=slave", "sleep", "infinity").pid)
    roots = [f"/proc/{pid}/root" for pid in (sandbox, show("systemd-logind.service", "MainPID"))]
    with open("/proc/self/mountinfo") as table:
        poll = select.poll()
        poll.register(table, select.POLLPRI)
        for name in "first", "second":
            yield
            poll.poll(0)
            (tmpfs(f"peer/{name}") / "mark").touch()
            assert poll.poll(0)
            for place in shared, slave, *(Path(f"{root}{shared}") for root in roots):
                assert (place / name / "mark").exists(), place
            (tmpfs(f"slave/own-{name}") / "mark").touch()
            assert not (shared / f"own-{name}/mark").exists()
            unit = f"run-mounts-peer-{name}.mount"
            wait_for(lambda unit=unit: show(unit, "ActiveState") == "active", "PID 1 to see it")


def describe(path):
    info = path.lstat()
    names = [] if path.is_symlink() else os.listxattr(path)
    content = path.read_bytes() if stat.S_ISREG(info.st_mode) else None
    return (
        (info.st_dev, info.st_ino, info.st_nlink, info.st_rdev, info.st_mtime_ns),
        (info.st_mode, info.st_uid, info.st_gid, [os.getxattr(path, name) for name in names]),
        path.readlink() if path.is_symlink() else content,
    )


def grant(path, uid):
    """Gives the file an ACL that lets everyone, and this user by name, read and write."""
    entries = (1, -1), (2, uid), (4, -1), (0x10, -1), (0x20, -1)
    acl = b"".join(struct.pack("<HHi", tag, 6, who) for tag, who in entries)
    os.setxattr(path, "system.posix_acl_access", struct.pack("<I", 2) + acl)


def files_in_memory_come_back_unused():
    mount("-t", "ramfs", "none", directory("ramfs"))
    paths = [Path("/dev/full"), Path("/dev/tty63"), Path("/dev/stdin")]
    for top in "/run/lock", "/dev/shm", "/dev", TOP / "ramfs":
        inner = Path(top, "unused/inner")
        inner.mkdir(parents=True)
        (inner / "file").write_bytes(os.urandom(9000))
        os.link(inner / "file", inner / "link")
        (inner / "symlink").symlink_to("file")
        os.mkfifo(inner / "fifo", 0o640)
        os.mknod(inner / "socket", stat.S_IFSOCK | 0o600)
        os.mknod(inner / "null", stat.S_IFCHR | 0o600, os.makedev(1, 3))
        os.chown(inner, 1000, 1000)
        paths += [inner, *inner.iterdir()]
    os.chown("/dev/full", 0, 1000)
    grant("/dev/full", 1000)
    before = {path: describe(path) for path in paths}
    for _ in range(2):
        yield
        for path in paths:
            expect((path, describe(path)), (path, before[path]))


def a_device_that_is_gone_leaves_no_node():
    loop_ctl_add, node = 0x4C80, Path("/dev/loop77")
    with open("/dev/loop-control") as control:
        fcntl.ioctl(control, loop_ctl_add, 77)
    sh("udevadm", "settle")
    assert node.is_block_device()
    yield
    expect(node.exists(), Path("/sys/block/loop77").exists())


def automount(name):
    """Returns the path of a new automount of PID 1's, and the name of its units."""
    where, unit = directory(name), f"run-mounts-{name}"
    (UNITS / f"{unit}.mount").write_text(f"[Mount]\nWhat={name}\nWhere={where}\nType=tmpfs\n")
    (UNITS / f"{unit}.automount").write_text(f"[Automount]\nWhere={where}\nTimeoutIdleSec=1d\n")
    sh("systemctl", "start", f"{unit}.automount")
    return where, unit


def automounts():
    lines = read("/proc/self/mountinfo").splitlines()
    return [(line.split()[2], line.partition(" - ")[2]) for line in lines if " - autofs " in line]


def automounts_still_trigger():
    (waiting, waiting_unit), (running, running_unit) = automount("waiting"), automount("running")
    (running / "file").write_text("on top")
    before = automounts()
    assert any("timeout=86400" in options for _, options in before), before
    for _ in range(2):
        yield
        expect(automounts(), before)
        expect(show(f"{waiting_unit}.automount", "SubState"), "waiting")
        expect(show(f"{running_unit}.automount", "SubState"), "running")
        expect(read(running / "file"), "on top")

    sh("systemctl", "stop", f"{running_unit}.mount")
    for where in waiting, running:
        expect(sh("stat", "--file-system", "--format=%T", f"{where}/."), "tmpfs")


def what_would_be_lost_is_refused():
    indirect = directory("indirect")
    ends = os.pipe()
    options = f"fd={ends[1]},pgrp={os.getpgrp()},minproto=5,maxproto=5,indirect"
    command = ["mount", "--no-mtab", "-t", "autofs", "-o", options, "none", indirect]
    subprocess.run(command, pass_fds=ends, check=True)
    try:
        found = blockers()
    finally:
        sh("umount", "--no-mtab", "--no-canonicalize", indirect)
        for end in ends:
            os.close(end)
    assert found.count(f"the autofs mount {indirect} is not a direct automount") == 1, found


CASES = [
    what_would_be_lost_is_refused,
    every_mount_comes_back,
    mounts_propagate_as_before,
    files_in_memory_come_back_unused,
    a_device_that_is_gone_leaves_no_node,
    automounts_still_trigger,
]
