# SPDX-License-Identifier: GPL-2.0
"""The mounts of containers, and those that are in no process's namespace."""

import ctypes
import os
import re
import select
import socket
import struct
import subprocess
from pathlib import Path

from ksujob import PATIENCE, expect
from ksujob.carried import blockers, other_kernel
from ksujob.support import JOB, asleep, ksu_json, leftovers, read, sh, spawn

TOP = Path("/var/tmp/mounts")
USER = 4242
NAMESPACES = "user", "mount", "pid", "time", "uts", "cgroup", "ipc", "net"
NR_OPEN_TREE, NR_MOVE_MOUNT, NR_MOUNT_SETATTR = 428, 429, 442
AT_FDCWD, AT_EMPTY_PATH, AT_RECURSIVE = -100, 0x1000, 0x8000
OPEN_TREE_CLONE, MOVE_MOUNT_F_EMPTY_PATH, MOUNT_ATTR_IDMAP = 1, 4, 0x100000

libc = ctypes.CDLL(None, use_errno=True)


def syscall(*args):
    result = libc.syscall(*(ctypes.c_long(x) if isinstance(x, int) else x for x in args))
    assert result >= 0, os.strerror(ctypes.get_errno())
    return result


def directory(name):
    (TOP / name).mkdir(parents=True)
    return TOP / name


def private_tmpfs(name):
    sh("mount", "-t", "tmpfs", "--make-private", name, directory(name))
    return TOP / name


def clone_tree(path):
    flags = OPEN_TREE_CLONE | AT_RECURSIVE | os.O_CLOEXEC
    return syscall(NR_OPEN_TREE, AT_FDCWD, bytes(path), flags)


def attach_tree(fd, path):
    syscall(NR_MOVE_MOUNT, fd, b"", AT_FDCWD, bytes(path), MOVE_MOUNT_F_EMPTY_PATH)


def link(fd):
    return os.readlink(f"/proc/self/fd/{fd}")


def receive(fd):
    assert select.select([fd], [], [], PATIENCE)[0]
    return os.read(fd, 100)


class Container:
    def __init__(self, name, user):
        self.bundle, root = directory(name), directory(f"{name}/root")
        os.chown(root, user, user)
        (self.bundle / "resolv.conf").write_text("old")
        sh("mount", "-t", "tmpfs", "-o", "ro", "locked", directory(f"{name}/locked"))

        command = ["unshare", "--mount", "--pid", "--net", "--ipc", "--cgroup", "--kill-child"]
        if user:
            become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
            command = [*become, *command, "--map-root-user"]
        command += ["python3", "-c", read(JOB / "runtime.py")]
        ours, its = socket.socketpair()
        with ours, its:
            parent = spawn(*command, cwd=root, stdin=its, stderr=subprocess.PIPE)
            its.close()
            fds = socket.recv_fds(ours, 1, 2)[1]
        assert fds, parent.stderr.read().decode()
        self.console, self.kmsg = fds
        for fd in fds:
            os.set_inheritable(fd, False)
            leftovers.callback(os.close, fd)
        self.pid = asleep(int(sh("pgrep", "--parent", parent.pid)))

    def run(self, script):
        command = ["nsenter", f"--target={self.pid}", "--all", "sh", "-c", f"exec 2>&1; {script}"]
        result = subprocess.run(
            command, check=False, stdout=subprocess.PIPE, text=True, timeout=PATIENCE
        )
        assert not result.returncode, (script, result.stdout)
        return result.stdout.strip()

    def fails(self, script, error):
        output = self.run(f"! {script}")
        assert error in output, output

    def picture(self):
        """The mounts have new ids, and a tmpfs may show limits that were its default."""
        mounts = [line.split(" ", 2) for line in self.run("cat /proc/1/mountinfo").splitlines()]
        place = {own: index for index, (own, _, _) in enumerate(mounts)}
        limits = r",(size|nr_inodes)=\w+"
        return [
            *(f"{place.get(parent)} {re.sub(limits, '', rest)}" for _, parent, rest in mounts),
            self.run("stat -c '%n %d %u %g %a %t' /dev /dev/* /dev/*/* /run"),
            self.run("stat -c '%n %i' /dev/console /dev/null /dev/shm/file /proc/kmsg"),
            self.run("readlink /proc/1/fd/1"),
            link(self.console),
        ]

    def check(self):
        expect(self.run("cat /proc/1/comm /proc/meminfo /proc/keys; ls /sys/firmware"), "sleep")
        expect(self.run("ls /sys/class/net"), "lo")
        expect(self.run("cat /resolv.conf /proc/sys/kernel/random/boot_id"), "oldits own")
        expect(self.run("cat /dev/shm/file"), "shared")
        expect(self.run("grep -x 1 /sys/fs/cgroup/cgroup.procs"), "1")
        for path in "/proc/sys/kernel/shmmax", "/usr/file", "/sys/firmware/file":
            self.fails(f"touch {path}", "Read-only file system")
        self.run("printf hello >/dev/console; echo 1 >/proc/sys/net/ipv4/tcp_sack")
        expect(receive(self.console), b"hello")
        os.write(self.kmsg, b"logged\n")
        expect(self.run("head -n 1 /proc/kmsg"), "logged")
        expect(self.run("exec 3<>/dev/ptmx; echo /dev/pts/[0-9]"), "/dev/pts/0 /dev/pts/1")
        self.fails("(true 3<>/dev/ptmx 4<>/dev/ptmx 5<>/dev/ptmx)", "No space left")


def carry(container):
    container.run("echo shared >/dev/shm/file; touch /dev/mqueue/queue")
    (container.bundle / "new").write_text("new")
    (container.bundle / "new").rename(container.bundle / "resolv.conf")
    container.check()
    before = container.picture()
    for _ in range(2):
        yield
        for now, old in zip(container.picture(), before, strict=True):
            expect(now, old)
        container.check()


def a_container_keeps_its_mounts():
    yield from carry(Container("rootful", 0))


def a_rootless_container_keeps_its_mounts_and_their_locks():
    container = Container("rootless", USER)
    yield from carry(container)
    container.fails("mount -o remount,bind,rw /locked", "ermission denied")
    # Only the owner of a file system may do this.
    for path in "/proc", "/dev/shm", "/dev/pts":
        container.run(f"mount -o remount none {path}")


def namespaces_that_only_a_bind_or_a_descriptor_holds():
    top, inner = private_tmpfs("namespaces"), directory("inner")
    for name in NAMESPACES:
        (top / name).touch()
    setup = f"hostname bound && mount -t tmpfs inner {inner} && echo inside >{inner}/file"
    options = [f"--{name}={top / name}" for name in NAMESPACES]
    sh("unshare", *options, "--map-root-user", "--fork", "sh", "-c", setup)

    holder = spawn("unshare", "--mount", "--uts", "--cgroup", "sleep", "infinity")
    paths = [f"/proc/{asleep(holder.pid)}/ns/{name}" for name in ("mnt", "uts", "cgroup", "user")]
    fds = [os.open(path, os.O_RDONLY) for path in (*paths, top / "net", top / "ipc")]
    fds.append(os.open(top / "uts", os.O_PATH))
    holder.kill()
    holder.wait()
    sh("umount", "--lazy", top / "ipc")

    def picture():
        binds = [(top / name).stat().st_ino for name in NAMESPACES]
        return binds, [(link(fd), os.fstat(fd).st_ino) for fd in fds]

    before = picture()
    for _ in range(2):
        yield
        expect(picture(), before)
        expect(sh("nsenter", f"--uts={top}/uts", "hostname"), "bound")
        expect(sh("nsenter", f"--mount={top}/mount", "cat", inner / "file"), "inside")
        expect(sh("nsenter", f"--mount=/proc/{os.getpid()}/fd/{fds[0]}", "ls", inner), "")
    for fd in fds:
        os.close(fd)
    sh("umount", "--recursive", top)


def a_program_runs_from_an_unmounted_bind():
    """That is how runc keeps a container from writing to it."""
    clone = directory("clone") / "sleep"
    clone.touch()
    sh("mount", "--bind", "-o", "ro", "/usr/bin/sleep", clone)
    pid = asleep(spawn(clone, "infinity").pid)
    sh("umount", "--lazy", clone)
    for _ in range(2):
        yield
        expect(os.readlink(f"/proc/{pid}/exe"), "/")
        assert os.path.samefile(f"/proc/{pid}/exe", "/usr/bin/sleep")
        assert os.statvfs(f"/proc/{pid}/exe").f_flag & os.ST_RDONLY


def the_node_of_a_closed_console_can_be_bound():
    """A privileged rootless container binds every node in /dev."""
    os.close(os.open("/dev/tty9", os.O_RDONLY | os.O_NOCTTY))
    point = directory("nodes") / "vcs9"
    point.touch()
    os.chown("/dev/vcs9", USER, USER)
    sh("mount", "--bind", "/dev/vcs9", point)
    for _ in range(2):
        yield
        assert point.samefile("/dev/vcs9")
        expect(point.stat().st_uid, USER)


def covered(name):
    top = private_tmpfs(name)
    (directory(f"{name}/secrets") / "secret").touch()
    sh("mount", "-t", "tmpfs", "cover", top / "secrets")
    (top / "secrets/cover").touch()
    return top


def a_locked_mount_goes_on_hiding_after_its_namespace_has_ended():
    top = covered("ended")
    holder = spawn("unshare", "--mount", "--map-root-user", "sleep", "infinity")
    fd = os.open(f"/proc/{asleep(holder.pid)}/root{top}", os.O_PATH)
    os.mkfifo("fifo", dir_fd=fd)
    fifo = os.open("fifo", os.O_RDWR, dir_fd=fd)
    holder.kill()
    holder.wait()
    sh("umount", "--recursive", top)
    for _ in range(2):
        os.write(fifo, b"queued")
        yield
        expect(os.listdir(f"/proc/self/fd/{fd}/secrets"), ["cover"])
        expect(receive(fifo), b"queued")
    os.close(fifo)
    os.close(fd)


def a_detached_tree_can_still_be_attached():
    top = covered("tree")
    kept, closed = clone_tree(top), clone_tree(top)
    inside = os.open("secrets", os.O_PATH, dir_fd=closed)
    sh("umount", "--recursive", top)
    yield
    os.close(closed)
    yield
    attach_tree(kept, top)
    os.close(kept)
    expect(os.listdir(top / "secrets"), ["cover"])
    expect((link(inside), os.listdir(f"/proc/self/fd/{inside}")), ("/", ["cover"]))
    os.close(inside)


def an_idmapped_mount_keeps_its_map():
    source, target = directory("unmapped"), directory("mapped")
    (source / "file").touch()
    holder = spawn("unshare", "--user", "sleep", "infinity")
    for name in "uid_map", "gid_map":
        Path(f"/proc/{asleep(holder.pid)}/{name}").write_text("0 100000 10\n10 200000 10\n")
    tree = clone_tree(source)
    with open(f"/proc/{holder.pid}/ns/user") as maps:
        attributes = struct.pack("4Q", MOUNT_ATTR_IDMAP, 0, 0, maps.fileno())
        syscall(NR_MOUNT_SETATTR, tree, b"", AT_EMPTY_PATH, attributes, len(attributes))
    attach_tree(tree, target)
    holder.kill()
    holder.wait()
    with open(target / "file") as file:
        for owner, shown in (1, 100001), (11, 200001):
            yield
            os.chown(source / "file", owner, owner)
            for info in os.fstat(file.fileno()), os.stat("file", dir_fd=tree):
                expect((info.st_uid, info.st_gid), (shown, shown))
    os.close(tree)


def fuse_and_a_mount_on_a_namespace_are_refused():
    fuse, stack = directory("fuse"), private_tmpfs("stack") / "uts"
    stack.touch()
    for _ in range(2):
        sh("mount", "--bind", "/proc/self/ns/uts", stack)
    sh("modprobe", "fuse")
    with open("/dev/fuse", "r+b", buffering=0) as device:
        options = f"fd={device.fileno()},rootmode=40000,user_id=0,group_id=0"
        expect(libc.mount(b"none", bytes(fuse), b"fuse", 0, options.encode()), 0)
    try:
        found = blockers()
    finally:
        sh("umount", "--lazy", "--no-canonicalize", fuse, stack.parent)
    assert f"the fuse mount {fuse} is of a type that cannot be carried" in found, found
    assert f"the nsfs mount {stack} covers a namespace" in found, found


def a_mask_without_its_path_is_reported():
    """Deleted links stand in for paths that the next kernel lacks. There are more than ten."""
    path, names = "/devices/virtual/net", [f"gone{letter}" for letter in "abcdefghijkl"]
    setup = f"""mount -t sysfs sysfs /sys
        mount -t tmpfs -o ro mask /sys/firmware
        for name in {" ".join(names)}; do
            ip link add $name type veth peer name peer
            mount -t tmpfs -o ro mask /sys{path}/$name
            ip link delete $name
        done
        echo ready
        exec sleep infinity"""
    holder = spawn("unshare", "--mount", "--net", "sh", "-ec", setup, stdout=subprocess.PIPE)
    expect(receive(holder.stdout.fileno()), b"ready\n")
    lost = [loss["reason"].partition(",")[0] for loss in ksu_json(5, other_kernel())["lost"]]
    expect(sorted(lost), [f"the mount on {path}/{name} in a sysfs" for name in names])
    expect(os.listdir(f"/proc/{holder.pid}/root/sys/firmware"), [])


CASES = [
    fuse_and_a_mount_on_a_namespace_are_refused,
    a_container_keeps_its_mounts,
    a_rootless_container_keeps_its_mounts_and_their_locks,
    namespaces_that_only_a_bind_or_a_descriptor_holds,
    a_program_runs_from_an_unmounted_bind,
    the_node_of_a_closed_console_can_be_bound,
    a_locked_mount_goes_on_hiding_after_its_namespace_has_ended,
    a_detached_tree_can_still_be_attached,
    an_idmapped_mount_keeps_its_map,
]
LAST_CASES = [a_mask_without_its_path_is_reported]
