# SPDX-License-Identifier: GPL-2.0
"""What every Debian 13 runs: the managers, their helpers, and a login."""

import os
import platform
import select
import subprocess
from pathlib import Path

from ksujob import expect, system, wait_for
from ksujob.carried import other_kernel
from ksujob.support import ksu_json, sh, show, spawn, start_transient

LIMIT = 120
KEY = Path("/run/ssh-key")
SSH = ["ssh", "-i", KEY, "-oStrictHostKeyChecking=no", "-oBatchMode=yes", "guest@127.0.0.1"]


class Login:
    """A shell on a terminal, in a session of logind's."""

    def __init__(self):
        self.ssh = spawn(*SSH, "-tt", "sh", stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def run(self, command):
        os.write(self.ssh.stdin.fileno(), f'printf "\\2%s\\3" "$({command} 2>&1)"\n'.encode())
        seen = b""
        while b"\3" not in seen:
            assert select.select([self.ssh.stdout], [], [], LIMIT)[0], seen
            seen += os.read(self.ssh.stdout.fileno(), 65536)
            assert self.ssh.poll() is None, seen
        return seen.partition(b"\2")[2].partition(b"\3")[0].decode().replace("\r", "")

    def leave(self):
        self.ssh.communicate(b"exit\n", LIMIT)


def the_guest_is_debian_13():
    expect(platform.freedesktop_os_release()["VERSION_CODENAME"], "trixie")
    expect(sh("findmnt", "--noheadings", "--output=FSTYPE", "/tmp"), "tmpfs")


def a_login_keeps_its_session_and_its_memory():
    def sessions():
        return sh("loginctl", "list-sessions", "--no-legend")

    def state():
        names = ["--property=Leader,State,Timestamp"]
        return (
            sh("loginctl", "show-session", *names, session),
            login.run("systemctl --user show --property=MainPID,InvocationID mine"),
            login.run("cat /dev/shm/mine /tmp/mine"),
        )

    sh("ssh-keygen", "-q", "-N", "", "-t", "ed25519", "-f", KEY)
    sh("useradd", "--create-home", "guest")
    sh("install", "-D", f"{KEY}.pub", "-m644", "/home/guest/.ssh/authorized_keys")
    login = Login()
    session = login.run("echo $XDG_SESSION_ID")
    login.run("echo kept | tee /dev/shm/mine /tmp/mine")
    expect(login.run("systemd-run --quiet --user --unit=mine sleep infinity"), "")
    before = state()
    for _ in range(2):
        yield
        expect(state(), before)
    expect(login.run("systemctl --user daemon-reexec"), "")
    expect(state(), before)
    login.leave()
    wait_for(
        lambda: session not in [line.split()[0] for line in sessions().splitlines()],
        "logind to notice that the session's leader has ended",
        LIMIT,
    )


def nothing_blocks():
    expect(ksu_json(0, "--dry-run", other_kernel())["blockers"], [])


def no_unit_restarts_or_complains():
    def complaints():
        lines = sh("journalctl", "--quiet", "--priority=warning", "--output=with-unit")
        return [line for line in lines.splitlines() if " kernel: " not in line]

    units = system.active_units()
    passing = [name for name in units if not name.startswith(("systemd-", "dbus", "ssh"))]
    before, known = system.picture(*passing), complaints()
    yield
    system.expect_carried(before)
    expect(complaints()[len(known) :], [])
    expect(sh("systemctl", "is-system-running"), "running")


def pid_1_knows_its_processes_after_a_reexec():
    """It names each by a pidfd, and hands those on to its next self."""
    pid = start_transient("phoenix.service", "-pRestart=always", "sleep", "infinity")
    yield
    yield
    for command in "daemon-reload", "daemon-reexec":
        sh("systemctl", command)
        expect(show("phoenix.service", "MainPID"), str(pid))
    sh("systemctl", "kill", "phoenix.service")
    wait_for(lambda: show("phoenix.service", "MainPID") not in ("0", str(pid)), "the restart")


CASES = [
    the_guest_is_debian_13,
    a_login_keeps_its_session_and_its_memory,
    nothing_blocks,
    pid_1_knows_its_processes_after_a_reexec,
]
# The other cases give systemd reasons of their own to complain.
LAST_CASES = [no_unit_restarts_or_complains]
