# SPDX-License-Identifier: GPL-2.0
"""Sets up a container's mounts as runc and systemd-nspawn do, and becomes its init.

It runs in new namespaces, in the folder that is to be the root. It sends the master of the console
and the FIFO behind /proc/kmsg through its standard input.
"""

import ctypes
import os
import socket
import stat
from pathlib import Path

RDONLY, NOSUID, NODEV, NOEXEC, REMOUNT, BIND, REC = 1, 2, 4, 8, 32, 0x1000, 0x4000
PLAIN = NOSUID | NODEV | NOEXEC
MNT_DETACH, NR_PIVOT_ROOT = 2, 155

libc = ctypes.CDLL(None, use_errno=True)


def call(function, *args):
    if function(*(arg.encode() if isinstance(arg, str) else arg for arg in args)):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), args)


def mount(kind, where, flags=PLAIN, options=None):
    os.makedirs(where, exist_ok=True)
    call(libc.mount, kind, where, kind, flags, options)


def bind(source, where, flags=0):
    if os.path.isdir(source):
        os.makedirs(where, exist_ok=True)
    elif not os.path.exists(where):
        Path(where).touch()
    call(libc.mount, source, where, None, BIND | REC, None)
    if flags:
        call(libc.mount, None, where, None, BIND | REMOUNT | flags, None)


def set_up_root():
    root = os.getcwd()
    bind(root, root)
    os.chdir(root)
    bind("/usr", "usr", RDONLY)
    for name in "bin", "lib", "lib64", "sbin":
        os.symlink(f"usr/{name}", name)
    bind("../resolv.conf", "resolv.conf")
    bind("../locked", "locked")
    mount("proc", "proc")
    mount("sysfs", "sys", PLAIN | RDONLY)
    mount("cgroup2", "sys/fs/cgroup")
    mount("tmpfs", "run", options="mode=755")


def set_up_dev():
    mount("tmpfs", "dev", NOSUID, "mode=755,size=64m")
    try:
        os.mknod("dev/null", stat.S_IFCHR | 0o666, os.makedev(1, 3))
    except PermissionError:
        bind("/dev/null", "dev/null")
    mount("devpts", "dev/pts", NOSUID | NOEXEC, "newinstance,ptmxmode=0666,mode=0620,max=3")
    os.symlink("pts/ptmx", "dev/ptmx")
    mount("mqueue", "dev/mqueue")
    mount("tmpfs", "dev/shm", options="size=1m")


def pivot():
    call(libc.syscall, NR_PIVOT_ROOT, ".", ".")
    call(libc.umount2, ".", MNT_DETACH)
    os.chdir("/")


def bind_and_delete(source, where):
    bind(source, where)
    os.unlink(source)


def mask():
    for name in "bus", "sys":
        bind(f"/proc/{name}", f"/proc/{name}", PLAIN | RDONLY)
    bind("/proc/sys/net", "/proc/sys/net", PLAIN)
    for name in "meminfo", "keys":
        bind("/dev/null", f"/proc/{name}")
    mount("tmpfs", "/sys/firmware", RDONLY)
    Path("/run/boot-id").write_text("its own\n")
    bind_and_delete("/run/boot-id", "/proc/sys/kernel/random/boot_id")


def hand_out_files():
    master, slave = os.openpty()
    bind(os.ttyname(slave), "/dev/console")
    os.dup2(os.open("/dev/console", os.O_RDWR | os.O_NOCTTY), 1)
    os.mkfifo("/run/kmsg")
    kmsg = os.open("/run/kmsg", os.O_RDWR)
    bind_and_delete("/run/kmsg", "/proc/kmsg")
    socket.send_fds(socket.socket(fileno=0), [b"."], [master, kmsg])


os.umask(0)
set_up_root()
set_up_dev()
pivot()
mask()
hand_out_files()
os.execv("/bin/sleep", ["sleep", "infinity"])
