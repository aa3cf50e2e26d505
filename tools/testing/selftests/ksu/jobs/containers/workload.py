# SPDX-License-Identifier: GPL-2.0
"""What the trial asks of a workload, and what must hold of any container."""

import os
import re
from pathlib import Path

from engines import Container
from ksujob.servers.unit import identity, sandbox
from ksujob.support import CGROUPS, cgroup, read

LIMITS = "cpu.max cpu.weight memory.max memory.swap.max pids.max".split()
PROC_FILES = "net/if_inet6 net/route oom_score_adj timens_offsets".split()
# The series differ in which of overlayfs's defaults they show.
DEFAULTS = re.compile(r",(redirect_dir|uuid)=\w+|,nouserxattr")


def picture(pid):
    """What a container's first process is, and all that confines it, as lines."""
    process, group = Path(f"/proc/{pid}"), Path(f"{CGROUPS}{cgroup(pid)}")
    files = [process / name for name in PROC_FILES] + [group / name for name in LIMITS]
    files += sorted(process.glob("root/sys/class/net/*/address"))
    return [
        str(identity(pid)),
        *re.findall(r"(?m)^(?:PPid|NS\w+):.*", read(process / "status")),
        *(os.readlink(link) for link in sorted((process / "ns").iterdir())),
        *(f"{path}: {sorted(read(path).splitlines())}" for path in files if path.exists()),
        *(DEFAULTS.sub("", line) for line in sandbox(pid)),
    ]


def root_mount(pid):
    """The line of mountinfo."""
    return re.search(r"(?m)^(\S+ ){4}/ .*", read(f"/proc/{pid}/mountinfo"))[0]


class Workload:
    """The methods run in the order in which they stand here, those about an update for each.

    Then come the methods that `endings` names. Each of those is a test of its own.
    """

    name = None
    endings = ()

    def start(self):
        pass

    def load(self):
        pass

    def before_update(self):
        pass

    def after_update(self):
        pass

    def unload(self):
        pass

    def first_pids(self):
        """The processes whose pictures an update must not change."""
        return []

    def marks(self):
        """Words by which to tell that a blocker or a loss is this workload's."""
        return []

    def abandon(self):
        """Removes what might block an update."""

    def describe(self):
        """For a failure."""
        return ""


class OnEngine(Workload):
    subject = None

    def __init__(self, engine):
        self.engine = engine
        self.name = f"{self.subject} on {engine.name}"
        self.containers = []

    def run(self, recipe, options, *command):
        self.containers.append(Container(self.engine, recipe, options, *command))
        return self.containers[-1]

    def first_pids(self):
        return [container.pid for container in self.containers]

    def marks(self):
        marks = [mark for container in self.containers for mark in container.marks if mark]
        return marks if self.engine.has_bridges else [*marks, "/user@"]

    def abandon(self):
        for container in self.containers:
            self.engine.attempt("kill", container.id)
            self.engine.attempt("rm", "--force", container.id)

    def describe(self):
        return "".join(container.log() for container in self.containers)
