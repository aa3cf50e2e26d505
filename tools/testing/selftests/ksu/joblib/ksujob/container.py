# SPDX-License-Identifier: GPL-2.0
"""Containers like Docker's, for the jobs that have no engine. They need --modules.

Each has an overlay as its root, a cgroup with limits, a port on one bridge, and all namespaces but
a user namespace. Its first process sleeps.
"""

import ctypes
import os
import subprocess
from pathlib import Path

from ksujob import PATIENCE
from ksujob.support import CGROUPS, Arg, asleep, cgroup, words
from ksujob.tree import Tree

STORE = Path("/srv/containers")
SLICE = CGROUPS / "containers"
BRIDGE, NETWORK = "containers", "172.17.0"
LIMITS = {"memory.max": "256M", "pids.max": "500"}
DEVICES = {"null": (1, 3), "zero": (1, 5), "urandom": (1, 9), "tty": (5, 0), "ptmx": (5, 2)}
FILE_SYSTEMS = {
    "proc": "proc", "sys": "sysfs", "sys/fs/cgroup": "cgroup2", "dev": "tmpfs",
    "dev/mqueue": "mqueue", "dev/pts": "devpts", "dev/shm": "tmpfs",
}

# Time, mounts, cgroups, UTS, IPC, pids and the network.
NAMESPACES = 0x80 | 0x20000 | 0x2000000 | 0x4000000 | 0x8000000 | 0x20000000 | 0x40000000
MS_BIND, MS_REC, MS_SLAVE, MNT_DETACH = 0x1000, 0x4000, 0x80000, 2


def call(name: str, *args: str | int | None) -> None:
    function = getattr(ctypes.CDLL(None, use_errno=True), name)
    if function(*(arg.encode() if isinstance(arg, str) else arg for arg in args)):
        raise OSError(ctypes.get_errno(), f"{name}{args}")


def set_up(*programs: str) -> None:
    """Makes the one image, with these programs."""
    image = Tree(STORE / "image")
    image.add_programs("/usr/bin/sleep", *programs)
    image.make_directories("/mnt", "/var/tmp")
    SLICE.mkdir()
    for parent in (CGROUPS, SLICE):
        (parent / "cgroup.subtree_control").write_text("+memory +pids")
    configure(f"link add {BRIDGE} up type bridge", f"address add {NETWORK}.254/24 dev {BRIDGE}")


def configure(*commands: str, namespace: str | None = None) -> None:
    options = ["-netns", namespace] if namespace else []
    subprocess.run(["ip", *options, "-batch", "-"], input="\n".join(commands).encode(), check=True)


def mount_root(home: Path) -> Path:
    for name in ("upper", "work", "root"):
        (home / name).mkdir(parents=True)
    layers = f"lowerdir={STORE}/image,upperdir={home}/upper,workdir={home}/work"
    call("mount", "overlay", f"{home}/root", "overlay", 0, layers)
    return home / "root"


def furnish(root: Path) -> None:
    call("mount", None, "/", None, MS_REC | MS_SLAVE, None)
    os.chdir(root)
    for point, kind in FILE_SYSTEMS.items():
        os.makedirs(point, exist_ok=True)
        call("mount", kind, point, kind, 0, None)
    for name, numbers in DEVICES.items():
        os.mknod(f"dev/{name}", 0o20666, os.makedev(*numbers))
    call("mount", "dev/null", "proc/keys", None, MS_BIND, None)
    call("pivot_root", ".", ".")
    call("umount2", ".", MNT_DETACH)
    os.chdir("/")


def spawn_first_process(root: Path, group: Path) -> int:
    def enter() -> None:
        (group / "cgroup.procs").write_text("0")
        call("unshare", NAMESPACES)
        if os.fork():
            os._exit(0)
        os.setsid()
        furnish(root)

    # This returns once the child has exited, and its child has executed the program.
    null = subprocess.DEVNULL
    command = ["/usr/bin/sleep", "infinity"]
    subprocess.run(command, preexec_fn=enter, stdout=null, stderr=null, check=True)
    return asleep(int((group / "cgroup.procs").read_text()))


def start(number: int) -> int:
    """The numbers go from 1 to 253. Returns the pid of the first process."""
    name = f"box{number}"
    (SLICE / name).mkdir()
    for file, limit in LIMITS.items():
        (SLICE / name / file).write_text(limit)
    pid = spawn_first_process(mount_root(STORE / name), SLICE / name)
    configure(
        f"netns attach {name} {pid}",
        f"link add {name} up master {BRIDGE} type veth peer name eth0 netns {pid}",
    )
    configure(
        "link set lo up", "link set eth0 up", f"address add {NETWORK}.{number}/24 dev eth0",
        f"route add default via {NETWORK}.254", namespace=name,
    )
    return pid


def execute(pid: int, *command: Arg) -> None:
    """In the container of this process. What the command leaves behind stays there."""
    procs = Path(f"{CGROUPS}{cgroup(pid)}/cgroup.procs")
    enter = ("nsenter", "--all", f"--target={pid}", *command)
    subprocess.run(
        words(enter), preexec_fn=lambda: procs.write_text("0"), check=True, timeout=PATIENCE
    )
