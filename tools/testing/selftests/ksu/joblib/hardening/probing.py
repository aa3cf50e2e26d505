# SPDX-License-Identifier: GPL-2.0
"""The client of a unit that runs the probe, which tries what the unit's options forbid."""

import ctypes
import json
import socket
import subprocess
from pathlib import Path

from ksujob import expect
from ksujob.support import read, sh

HOST_KEY, IPC_CREAT = 0x4B5301, 0o1000
LIMIT = 60
AS_USER = ["setpriv", "--reuid=user", "--regid=user", "--init-groups"]
AS_USER += ["env", "XDG_RUNTIME_DIR=/run/user/1000"]
USER_SYSTEMCTL = [*AS_USER, "systemctl", "--user"]


def start_user_manager():
    sh("systemctl", "--quiet", "--global", "enable", "dbus.socket")
    sh("loginctl", "enable-linger", "user")
    sh("systemctl", "start", "user@1000.service")


def control(systemctl, *args):
    try:
        return sh(*systemctl, *args)
    except subprocess.CalledProcessError as error:
        raise AssertionError(sh("journalctl", "--lines=20", "--output=cat")) from error


class Probe:
    def __init__(self, name, of_user=False):
        Path("/tmp/of-the-host").touch()
        assert ctypes.CDLL(None).shmget(HOST_KEY, 1, IPC_CREAT | 0o666) >= 0
        self.name = name
        self.systemctl = USER_SYSTEMCTL if of_user else ["systemctl"]
        self.directory = Path("/run/user/1000" if of_user else "/run", name)
        self.control("start")
        self.identity, self.first = self.identify(), self.ask()

    def control(self, *args):
        return control(self.systemctl, *args, f"{self.name}.service")

    def identify(self):
        lines = self.control("show", "--property=MainPID,InvocationID").splitlines()
        return dict(line.split("=") for line in lines)

    def ask(self, question=b"report"):
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(LIMIT)
            client.connect(str(self.directory / "socket"))
            client.sendall(question)
            return json.load(client.makefile())

    def attempts(self, denied):
        return {name for name, error in self.first["errors"].items() if bool(error) == denied}

    def reload(self):
        self.control("reload")
        shared = read(self.directory / "reloaded").split()
        (self.directory / "reloaded").unlink()
        return shared

    def stays(self):
        for _ in range(2):
            yield
            self.expect_same()

    def expect_same(self):
        expect(self.identify(), self.identity)
        for name, found in self.ask().items():
            expect((name, found), (name, self.first[name]))

    def comes_through(self):
        shared = self.reload()
        for _ in range(2):
            yield
            self.expect_same()
            expect(self.reload(), shared)

    def restart(self):
        self.control("restart")
        assert not self.identify().items() & self.identity.items()
        found = self.ask()
        expect(found["errors"], self.first["errors"])
        return found
