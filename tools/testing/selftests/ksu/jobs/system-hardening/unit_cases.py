# SPDX-License-Identifier: GPL-2.0
"""Each unit runs the probe, which tries what the unit's options forbid."""

import ctypes
import json
import os
import socket
import subprocess
from pathlib import Path

from ksujob import expect, wait_for
from ksujob.carried import blockers
from ksujob.support import read, sh, show, start_transient

HOST_KEY, IPC_CREAT = 0x4B5301, 0o1000
LIMIT = 60
AS_USER = ["setpriv", "--reuid=user", "--regid=user", "--init-groups"]
AS_USER += ["env", "XDG_RUNTIME_DIR=/run/user/1000"]


class Probe:
    def __init__(self, name, systemctl=("systemctl",), run="/run"):
        self.name, self.systemctl, self.directory = name, systemctl, Path(run, name)
        self.control("start")
        self.identity, self.first = self.identify(), self.ask()

    def control(self, *args):
        try:
            return sh(*self.systemctl, *args, f"{self.name}.service")
        except subprocess.CalledProcessError as error:
            raise AssertionError(sh("journalctl", "--lines=20", "--output=cat")) from error

    def identify(self):
        lines = self.control("show", "--property=MainPID,InvocationID").splitlines()
        return dict(line.split("=") for line in lines)

    def ask(self, question=b"report"):
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(LIMIT)
            client.connect(f"\0probe-{self.name}")
            client.sendall(question)
            return json.load(client.makefile())

    def attempts(self, denied):
        return {name for name, error in self.first["errors"].items() if bool(error) == denied}

    def reload(self):
        self.control("reload")
        shared = read(self.directory / "reloaded").split()
        (self.directory / "reloaded").unlink()
        return shared

    def comes_through(self):
        shared = self.reload()
        for _ in range(2):
            yield
            expect(self.identify(), self.identity)
            for name, found in self.ask().items():
                expect((name, found), (name, self.first[name]))
            expect(self.reload(), shared)

    def restart(self):
        self.control("restart")
        assert not self.identify().items() & self.identity.items()
        found = self.ask()
        expect(found["errors"], self.first["errors"])
        return found


def a_stored_descriptor_reaches_the_next_invocation():
    """This unit has no sandbox, which shows that each of the attempts can succeed."""
    Path("/tmp/of-the-host").touch()
    assert ctypes.CDLL(None).shmget(HOST_KEY, 1, IPC_CREAT | 0o666) >= 0
    probe = Probe("storing")
    expect(probe.attempts(denied=True), set())
    yield from probe.comes_through()
    expect(probe.restart()["stored"], probe.identity["InvocationID"])


def a_private_ipc_namespace_keeps_its_objects():
    def of_the_host():
        return sh("ipcs"), sh("ipcs", "--limits"), os.listdir("/dev/mqueue")

    host, probe = of_the_host(), Probe("private-ipc")
    expect(probe.attempts(denied=True), {"see the host's segment"})
    expect(probe.reload()[0], probe.first["namespaces"]["ipc"])
    yield from probe.comes_through()
    expect(of_the_host(), host)
    expect(probe.ask(b"drain"), ["shared", "queued", "posted", 3, 0])
    probe.restart()


def an_ipc_namespace_keeps_its_owner():
    def owner():
        return sh("lsns", "--noheadings", "--type=ipc", "--output=NS,ONS", "--task", pid)

    probe = Probe("unshared")
    pid = probe.identity["MainPID"]
    before = owner()
    assert "make a queue" in probe.attempts(denied=False)
    yield from probe.comes_through()
    expect(owner(), before)


def a_dynamic_user_keeps_its_directories_and_credentials():
    Path("/run/secret").write_text("sesame")
    probe = Probe("dynamic")
    expect(probe.first["credentials"], {"secret": "sesame"})
    assert probe.attempts(denied=True) >= {"see the host's /tmp", "set the user id bit"}
    expect(probe.first["errors"]["write /usr"], "EROFS")
    yield from probe.comes_through()
    found = probe.restart()
    expect((len(found["state"]), found["credentials"]), (2, {"secret": "sesame"}))


def a_hardened_unit_stays_confined():
    probe = Probe("hardened")
    expect(probe.attempts(denied=False), {"write /var/tmp", "make a queue"})
    yield from probe.comes_through()
    probe.restart()


def a_lingering_user_keeps_services_and_bus():
    def names():
        lines = sh(*AS_USER, "busctl", "--user", "status", "org.freedesktop.systemd1").splitlines()
        return [line for line in lines if line.startswith(("PID=", "UniqueName="))]

    sh("systemctl", "--global", "enable", "dbus.socket")
    sh("loginctl", "enable-linger", "user")
    sh("systemctl", "start", "user@1000.service")
    probe = Probe("personal", [*AS_USER, "systemctl", "--user"], "/run/user/1000")
    assert probe.attempts(denied=True) >= {"map writable code", "open netlink"}
    sh(*AS_USER, "systemctl", "--user", "start", "dbus.service")
    wait_for(
        lambda: "org.freedesktop.systemd1" in sh(*AS_USER, "busctl", "--user", "--acquired"),
        "the manager to join the bus",
        LIMIT,
    )
    before = names()
    yield from probe.comes_through()
    expect((len(before), names()), (2, before))
    probe.restart()


def an_inhibitor_keeps_its_lock():
    def locks():
        return sh("systemd-inhibit", "--list", "--no-legend")

    unit = "inhibitor.service"
    lock = ["--mode=delay", "--what=shutdown:sleep"]
    pid = start_transient(unit, "systemd-inhibit", *lock, "sleep", "infinity")
    before = wait_for(locks, "the lock to be taken", LIMIT)
    for _ in range(2):
        yield
        expect((locks(), show(unit, "MainPID")), (before, str(pid)))
    sh("systemctl", "stop", unit)
    wait_for(lambda: not locks(), "the lock to be released", LIMIT)


def what_an_ipc_namespace_would_lose_is_refused():
    create = "import ctypes, os; ctypes.CDLL(None).mq_open(b'/owned', os.O_CREAT, 0, None)"
    script = f"""python3 -ISc "{create}"; cd /proc/sys/kernel; echo 9 >sem_next_id
        mount --bind shmmax shmmax; cd /; echo; read -r _"""
    command = ["unshare", "--map-root-user", "--ipc", "--mount", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        found = blockers()
    assert "message queue /owned was made in a user namespace" in found, found
    assert "shmmax covers a sysctl of a private namespace" in found, found
    assert "has kernel.sem_next_id set" in found, found


CASES = [
    a_stored_descriptor_reaches_the_next_invocation,
    a_private_ipc_namespace_keeps_its_objects,
    an_ipc_namespace_keeps_its_owner,
    a_dynamic_user_keeps_its_directories_and_credentials,
    a_hardened_unit_stays_confined,
    a_lingering_user_keeps_services_and_bus,
    an_inhibitor_keeps_its_lock,
    what_an_ipc_namespace_would_lose_is_refused,
]
