# SPDX-License-Identifier: GPL-2.0
"""A machine of systemd-nspawn, as machinectl starts it: in a user namespace, with a veth pair."""

import subprocess
import uuid
from pathlib import Path

from ksujob import expect, wait_for
from ksujob.support import sh, show
from ksujob.tree import Tree
from workload import Workload, root_mount

NAME = "inner"
UNIT = f"systemd-nspawn@{NAME}.service"
PACKAGES = "dbus dbus-daemon dbus-system-bus-common systemd systemd-sysv".split()
PROGRAMS = [
    "/lib/systemd/systemd", "/sbin/agetty", "/usr/bin/cat", "/usr/bin/dbus-daemon",
    "/usr/bin/mount", "/usr/bin/sh", "/usr/bin/sleep", "/usr/bin/systemctl", "/usr/bin/umount",
]
LOGIND = "/etc/systemd/system/systemd-logind.service.d"
PROPERTIES = "--property=Id,SubState,MainPID,InvocationID,NRestarts"


def install():
    tree = Tree(Path("/var/lib/machines", NAME))
    tree.add_packages(*PACKAGES)
    tree.add_programs(*PROGRAMS)
    tree.add("/sbin/ldconfig")
    (tree / "/etc/machine-id").write_text(f"{uuid.uuid4().hex}\n")
    (tree / "/var/run").symlink_to("/run")
    tree.make_directories("/var/log/journal", LOGIND)
    # logind feeds this with as little as 3 seconds to spare, and the pause is longer than that.
    (tree / LOGIND / "watchdog.conf").write_text("[Service]\nWatchdogSec=12\n")


def inside(program, *args):
    return sh(program, f"--machine={NAME}", *args)


def has_booted():
    command = ["systemctl", f"--machine={NAME}", "is-system-running", "--wait"]
    state = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    return state.strip() in ("running", "degraded")


class Machine(Workload):
    name = "nspawn"
    endings = ("executes_systemd_again", "powers_off")

    def start(self):
        install()
        sh("machinectl", "start", NAME)
        self.pid = int(sh("machinectl", "show", "--value", "--property=Leader", NAME))
        wait_for(Path(f"/proc/{self.pid}/root/run/dbus/system_bus_socket").exists, "its bus")
        wait_for(has_booted, "the machine to boot")
        assert "idmapped" in root_mount(self.pid), root_mount(self.pid)
        inside("systemd-run", "--quiet", "--unit=kept", "-pPrivateTmp=yes", "sleep", "infinity")
        self.run_a_service()
        self.services = self.running_services()

    @staticmethod
    def running_services():
        units = ["dbus", "kept", "systemd-journald", "systemd-logind"]
        return inside("systemctl", "show", PROPERTIES, *units)

    @staticmethod
    def run_a_service():
        word = uuid.uuid4().hex
        inside("systemd-run", "--quiet", "--wait", "--unit=new", "sh", "-c", f"echo {word}")
        wait_for(lambda: word in inside("journalctl", "--lines=20"), "a line in its journal")

    def after_update(self):
        self.run_a_service()
        expect(self.running_services(), self.services)
        expect(inside("systemctl", "show", "--value", "--property=ServiceWatchdogs"), "yes")

    def executes_systemd_again(self):
        """The command may lose its connection before the answer."""
        subprocess.run(["systemctl", f"--machine={NAME}", "daemon-reexec"], check=False)
        wait_for(has_booted, "systemd to be back")
        self.after_update()

    def powers_off(self):
        sh("machinectl", "poweroff", NAME)
        wait_for(lambda: show(UNIT, "ActiveState") in ("inactive", "failed"), "the machine to end")
        expect(show(UNIT, "Result"), "success")

    def first_pids(self):
        return [self.pid]

    def marks(self):
        return [UNIT, f"/{NAME}", f"ve-{NAME}"]

    def abandon(self):
        sh("systemctl", "kill", "--signal=KILL", UNIT)
        sh("systemctl", "stop", UNIT)

    def describe(self):
        command = ["journalctl", "--output=cat", "--lines=30", f"--unit={UNIT}"]
        return sh(*command)
