# SPDX-License-Identifier: GPL-2.0
"""What must hold of any kept unit."""

import contextlib
import difflib
import os
import re
import signal
import subprocess
from pathlib import Path

from ksujob import expect, reach, wait_for
from ksujob.servers.common import CONTROL
from ksujob.support import sh

CONFINEMENT = re.compile(r"Umask|Uid|Gid|Groups|Cap|NoNewPrivs|Seccomp")
PROC_FILES = "attr/current cgroup gid_map limits loginuid sessionid setgroups uid_map".split()
CGROUP_FILES = ["cpu.max", "memory.max"]
SETTINGS = ["ActiveState", "ControlGroup", "MainPID", "NRestarts", "Restart", "SubState", "Type"]


def stat(pid):
    """The fields of /proc/PID/stat, from the state on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def identity(pid):
    """Its parent changes if that is not kept, but not its session or start time."""
    fields = stat(pid)
    return os.readlink(f"/proc/{pid}/exe"), fields[3], fields[19]


def mounts(process):
    """The lines of mountinfo, without the numbers that each boot works out anew."""
    lines = (process / "mountinfo").read_text().splitlines()
    numbers = r"(shared:|master:|systemd-private-)\w+|-\w{6}(?=/tmp )|,(?:size|nr_inodes)=\w+"
    return sorted(re.sub(numbers, r"\1", line.split(" ", 3)[3]) for line in lines)


def sandbox(pid):
    """All that confines a process, as lines."""
    process = Path(f"/proc/{pid}")
    lines = [x for x in (process / "status").read_text().splitlines() if CONFINEMENT.match(x)]
    for name in PROC_FILES:
        lines += [f"{name}: {x}" for x in (process / name).read_text().splitlines()]
    own = [
        link.name
        for link in sorted((process / "ns").iterdir())
        if link.readlink() != Path("/proc/1/ns", link.name).readlink()
    ]
    return [*lines, f"namespaces: {own}", *(mounts(process) if "mnt" in own else [])]


def expect_lines(actual, wanted):
    assert actual == wanted, "\n".join(difflib.unified_diff(wanted, actual, lineterm="", n=0))


def tell_peer(client, step):
    with reach(CONTROL) as peer:
        peer.sendall(f"{client} {step}\n".encode())
        expect(peer.makefile().read(), "ok")


class Unit:
    """An instance lasts through the boots. In the end the unit has its `ending` done to it."""

    def __init__(self, name, port, ending, unit=None):
        self.name, self.port, self.ending = name, port, ending
        self.unit = f"{unit or name}.service"
        self.pid = None
        self.processes = {}
        self.picture = []
        self.failed = False

    def tell_peer(self, step):
        tell_peer(self.name, step)

    def show(self, *names):
        lines = sh("systemctl", "show", f"--property={','.join(names)}", self.unit).splitlines()
        return dict(line.split("=", 1) for line in lines)

    def main_pid(self):
        return int(self.show("MainPID")["MainPID"])

    def ready(self):
        sockets = "".join(Path("/proc/net", name).read_text() for name in ("tcp", "tcp6", "udp"))
        return f":{self.port:04X} 00000000" in sockets

    def launch(self):
        sh("systemctl", "start", self.unit)

    def configure(self):
        pass

    def start(self):
        self.launch()
        wait_for(self.ready, "the server to start")
        self.pid = wait_for(self.main_pid, "the server's main pid")
        self.look_around()
        self.configure()
        self.tell_peer("start")

    def look_around(self):
        facts = self.show("ControlGroup", "PrivateTmp")
        self.cgroup = Path("/sys/fs/cgroup" + facts["ControlGroup"])
        self.private_tmp = facts["PrivateTmp"] == "yes"
        for note in self.notes():
            note.write_text(self.name)

    def load(self):
        """The clients are not emulated, so they keep the server busy all the time."""
        for thread in (self.cgroup / "cgroup.threads").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                os.setpriority(os.PRIO_PROCESS, int(thread), 19)
        self.tell_peer("load")

    def unload(self):
        self.tell_peer("stop")

    def notes(self):
        places = ["tmp", "var/tmp"] if self.private_tmp else []
        return [Path(f"/proc/{self.pid}/root", place, "note") for place in places]

    def members(self):
        return sorted(map(int, (self.cgroup / "cgroup.procs").read_text().split()))

    def lasting_members(self):
        """Those that do not come and go by themselves."""
        return self.members()

    def share_of_tasks(self):
        """Debian's limits are percentages, of a number that each kernel works out for itself."""
        most = int(Path("/proc/sys/kernel/threads-max").read_text())
        return f"{int((self.cgroup / 'pids.max').read_text()) / most:.0%}"

    def take_picture(self):
        limits = [path for name in CGROUP_FILES if (path := self.cgroup / name).exists()]
        return [
            *(f"{name}={value}" for name, value in sorted(self.show(*SETTINGS).items())),
            *(f"{path.name}: {path.read_text()}" for path in limits),
            f"pids.max: {self.share_of_tasks()}",
            *(f"{note}: {note.read_text()}" for note in self.notes()),
            *sandbox(self.pid),
        ]

    def interrupt_work(self):
        pass

    def finish_work(self):
        pass

    def before_update(self):
        self.tell_peer("hold")
        self.interrupt_work()
        self.processes = {pid: identity(pid) for pid in self.lasting_members()}
        self.picture = self.take_picture()

    def after_update(self):
        expect({pid: identity(pid) for pid in self.lasting_members()}, self.processes)
        expect_lines(self.take_picture(), self.picture)
        assert not Path("/tmp/note").exists(), "a private /tmp shows outside"
        sh("systemctl", "status", self.unit)
        self.finish_work()
        self.tell_peer("release")

    def wait_for_successor(self):
        wait_for(lambda: self.main_pid() not in (0, self.pid) and self.ready(), "a new server")
        wait_for(lambda: self.show("ActiveState")["ActiveState"] == "active", "the unit")
        assert not Path(f"/proc/{self.pid}").exists(), "the old server is still there"

    def crash(self):
        os.kill(self.pid, signal.SIGKILL)
        self.wait_for_successor()
        expect(self.show("NRestarts"), {"NRestarts": "1"})

    def restart(self):
        sh("systemctl", "restart", self.unit)
        self.wait_for_successor()

    def stop(self):
        sh("systemctl", "stop", self.unit)
        expect(self.show("ActiveState", "Result"), {"ActiveState": "inactive", "Result": "success"})
        # An init script may return before its daemon has exited.
        wait_for(lambda: not self.cgroup.exists(), "the unit's cgroup to go")

    def finish(self):
        if self.show("CanReload")["CanReload"] == "yes":
            sh("systemctl", "reload", self.unit)
            expect(self.main_pid(), self.pid)
        getattr(self, self.ending)()

    def describe(self):
        command = ["systemctl", "status", "--full", "--lines=5", self.unit]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout
