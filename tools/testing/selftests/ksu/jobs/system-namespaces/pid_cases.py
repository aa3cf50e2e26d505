# SPDX-License-Identifier: GPL-2.0
"""Pid, time, IPC and cgroup namespaces as containers use them, and the loss of one container."""

import ast
import os
import select
import signal
import sys
from subprocess import PIPE

from ksujob import PATIENCE, expect, faults, wait_for
from ksujob.carried import other_kernel, update
from ksujob.support import CGROUPS, JOB, asleep, ksu_json, leftovers, read, sh, spawn

CLONE_NEWPID = 0x20000000
SHMMAX, MSG_MAX = "/proc/sys/kernel/shmmax", "/proc/sys/fs/mqueue/msg_max"
IN_A_BOX = ("unshare", "--pid", "--fork", "--mount-proc")


class Agent:
    """A Python process that runs what it is told, behind the command that sets it up."""

    def __init__(self, *wrapper):
        command = (*wrapper, sys.executable, "-S", JOB / "pid_agent.py")
        self.process = spawn(*command, stdin=PIPE, stdout=PIPE, bufsize=0)

    def run(self, statements):
        self.process.stdin.write(f"{statements}\n".encode())
        assert select.select([self.process.stdout], [], [], PATIENCE)[0], statements
        return ast.literal_eval(self.process.stdout.readline().decode())

    def do(self, statements):
        expect(self.run(statements), None)

    def ask(self, expression):
        return self.run(f"answer = {expression}")

    def shell(self, command):
        return self.ask(f"subprocess.getoutput({command!r})")


def new_cgroup(name):
    path = CGROUPS / "pid-cases" / name
    path.mkdir(parents=True)
    return path


def joining(name):
    """The start of a command that runs in a new cgroup."""
    return ("sh", "-c", f'echo 0 >{new_cgroup(name)}/cgroup.procs && exec "$@"', "sh")


def child_of(pid):
    return int(wait_for(lambda: read(f"/proc/{pid}/task/{pid}/children"), "a child"))


def proc_shows_the_container(*wrapper):
    box = Agent(*wrapper)
    box.do("child, dead = (subprocess.Popen(['sleep', '1d']) for _ in 'ab')")
    box.do("files = [os.open(f'/proc/{p.pid}/stat', 0) for p in (child, dead)]")
    box.do("files.append(os.open(f'/proc/{dead.pid}/task/{dead.pid}/status', 0))")
    box.do("dead.kill(); dead.wait(); os.chdir('/proc/1')")
    picture = "[os.readlink(f'/proc/self/fd/{x}') for x in files], os.getcwd()"
    before = box.ask(picture)
    for _ in range(2):
        yield
        expect(box.ask("sorted(x for x in os.listdir('/proc') if x.isdigit())"), ["1", "2"])
        expect(box.ask("os.pread(files[0], 9, 0)"), b"2 (sleep)")
        expect([box.ask(f"os.pread(files[{x}], 9, 0)") for x in (1, 2)], ["ProcessLookupError"] * 2)
        expect(box.ask(picture), before)
    expect(box.shell("echo $$"), "4")


def files_in_a_containers_proc_stay_open():
    yield from proc_shows_the_container(*IN_A_BOX)


def files_in_a_rootless_containers_proc_stay_open():
    yield from proc_shows_the_container(*IN_A_BOX, "--map-root-user")


def files_of_a_containers_network_stay_open():
    box = Agent(*IN_A_BOX, "--net")
    ttl = "/proc/sys/net/ipv4/ip_default_ttl"
    expect(box.shell(f"echo 77 >{ttl}"), "")
    box.do(f"ttl, links = os.open('{ttl}', 0), os.open('/proc/net/dev', 0)")
    before = box.ask("os.pread(links, 4096, 0)")
    assert b" lo:" in before and b"eth0" not in before, before
    for _ in range(2):
        yield
        expect(box.ask("os.pread(ttl, 9, 0), os.pread(links, 4096, 0)"), (b"77\n", before))


def a_database_keeps_its_shared_memory():
    """PostgreSQL finds out from the segment's users whether another server is running."""
    box = Agent(*joining("database"), *IN_A_BOX, "--ipc", "--cgroup", "--time", "--boottime=864000")
    setup = f"mount -t tmpfs shm /dev/shm; echo 123456 >{SHMMAX}; echo 33 >{MSG_MAX}"
    expect(box.shell(setup), "")
    box.do("libc.shmat.restype = ctypes.c_void_p")
    box.do("header = libc.shmat(libc.shmget(5432, 56, 0o1600), None, 0)")
    box.do("fd = os.open('/dev/shm/PostgreSQL.1', os.O_RDWR | os.O_CREAT); os.ftruncate(fd, 9)")
    box.do("buffers = mmap.mmap(fd, 9); buffers[:] = b'committed'")
    box.do("ctypes.memmove(header, b'header', 6)")
    expect(box.shell("ipcmk -S 3 >/dev/null"), "")
    picture = (
        "cat /proc/sysvipc/* /proc/1/cgroup /proc/1/timens_offsets /dev/shm/*; "
        f"cat {SHMMAX} {MSG_MAX}; readlink /proc/1/ns/*"
    )
    before = box.shell(picture)
    assert "0::/\n" in before and "123456" in before, before
    assert " 5432 " in before and " 5432 " not in read("/proc/sysvipc/shm")
    for _ in range(2):
        yield
        expect(box.shell(picture), before)
        expect(box.ask("ctypes.string_at(header), buffers[:]"), (b"header", b"committed"))
        expect(box.ask("libc.shmget(1, 123457, 0o1600)"), -1)
        assert box.ask("float(open('/proc/uptime').read().split()[0])") > 864000


def a_descriptor_and_a_bind_hold_namespaces():
    """The pid namespace has lost its init, and the time namespace its last process."""
    maker = spawn("unshare", "--pid", "--fork", "--time", "--monotonic=864000", "sleep", "1d")
    first = asleep(child_of(maker.pid))
    point = JOB / "time-namespace"
    point.touch()
    sh("mount", "--bind", f"/proc/{first}/ns/time", point)
    leftovers.callback(sh, "umount", point)
    holder = Agent()
    holder.do(f"held = os.open('/proc/{first}/ns/pid', 0)")
    name = os.readlink(f"/proc/{first}/ns/pid")
    os.kill(first, signal.SIGKILL)
    maker.wait(PATIENCE)
    yield
    yield
    expect(holder.ask("os.readlink(f'/proc/self/fd/{held}')"), name)
    expect(holder.ask("libc.setns(held, 0), libc.fork()"), (0, -1))
    offsets = sh("nsenter", f"--time={point}", "cat", "/proc/self/timens_offsets")
    expect(offsets.split()[:2], ["monotonic", "864000"])


class Shimmed:
    """An init, its child and a visitor, each in a cgroup of its own, and their shim outside."""

    def __init__(self, name, file):
        child = f"echo 0 >{new_cgroup(f'{name}-child')}/cgroup.procs; exec sleep 1d"
        script = f"({child}) & exec sleep 1d <{file}"
        first = [*joining(name), "unshare", "--mount-proc", "sh", "-c", script]
        visitor = [*joining(f"{name}-visitor"), "sleep", "1d"]
        self.shim = Agent()
        self.shim.do(f"libc.unshare({CLONE_NEWPID})")
        self.shim.do(f"first, visitor = map(subprocess.Popen, {[first, visitor]})")
        self.first, self.visitor = map(asleep, self.shim.ask("first.pid, visitor.pid"))
        self.pids = [self.first, asleep(child_of(self.first)), self.visitor]
        self.shim.do(f"handles = os.pidfd_open(first.pid), os.open('/proc/{self.first}/ns/pid', 0)")

    def numbers(self):
        lines = (line for pid in self.pids for line in read(f"/proc/{pid}/status").splitlines())
        return [line for line in lines if line.startswith(("NS", "PPid"))]

    def expect_killed(self):
        expect(self.shim.ask("visitor.wait(), first.wait()"), (-signal.SIGKILL,) * 2)
        expect([pid for pid in self.pids if os.path.exists(f"/proc/{pid}")], [])


def a_container_is_lost_alone():
    fragile, hook = JOB / "fragile", JOB / "replace-fragile"
    fragile.touch()
    hook.write_text(f"#!/bin/sh\ninstall /dev/null {fragile}\n")
    hook.chmod(0o755)
    faults.hook_loader(hook)
    doomed, spared = Shimmed("doomed", fragile), Shimmed("spared", "/dev/null")
    before = spared.numbers()

    record = ksu_json(5, other_kernel())

    expect(sorted(item["pid"] for item in record["lost"]), sorted(doomed.pids))
    doomed.expect_killed()
    expect(spared.numbers(), before)
    update()
    expect(spared.numbers(), before)
    os.kill(spared.first, signal.SIGKILL)
    spared.expect_killed()


CASES = [
    files_in_a_containers_proc_stay_open,
    files_in_a_rootless_containers_proc_stay_open,
    files_of_a_containers_network_stay_open,
    a_database_keeps_its_shared_memory,
    a_descriptor_and_a_bind_hold_namespaces,
]
LAST_CASES = [a_container_is_lost_alone]
