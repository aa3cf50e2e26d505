# SPDX-License-Identifier: GPL-2.0
"""PID 1, its units and the plumbing around it."""

import os
import select
import subprocess
import time
from pathlib import Path

from ksujob import PATIENCE, expect, wait_for
from ksujob.support import read, sh, show, spawn, start_transient


def start_time(pid):
    return read(f"/proc/{pid}/stat").rpartition(")")[2].split()[19]


def services():
    """The state, the invocation and the main process of each, but for the one of this job."""
    names = ["--property=Id,ActiveState,SubState,InvocationID,MainPID,NRestarts"]
    units = sh("systemctl", "show", *names, "--state=active,failed", "*.service", "*.socket")
    return {unit for unit in units.split("\n\n") if "Id=ksu-vm.service" not in unit}


def pid_1_is_the_same_process():
    def identity():
        return start_time(1), os.readlink("/proc/1/exe"), read("/proc/1/cgroup"), os.getsid(1)

    before = identity()
    for _ in range(2):
        uptime = time.clock_gettime(time.CLOCK_BOOTTIME)
        yield
        expect(identity(), before)
        assert time.clock_gettime(time.CLOCK_BOOTTIME) > uptime
        expect(sh("systemctl", "is-system-running"), "running")
        expect(
            {"ksu-init", "ksu-loader", "ksu-saver"} & set(sh("ps", "-eo", "comm").split()), set()
        )


def pids_go_on_from_the_last():
    Path("/proc/sys/kernel/ns_last_pid").write_text("20000")
    yield
    assert int(sh("sh", "-c", "echo $$")) > 20000


def no_unit_restarts():
    before = {unit for unit in services() if "Id=systemd-" in unit or "Id=dbus" in unit}
    yield
    expect(before - services(), set())


def pid_1_still_reaps_and_restarts():
    pid = start_transient("phoenix.service", "-pRestart=always", "sleep", "infinity")
    yield
    expect(show("phoenix.service", "MainPID"), str(pid))
    os.kill(pid, 9)
    wait_for(lambda: show("phoenix.service", "MainPID") not in ("0", str(pid)), "the restart")
    assert not Path(f"/proc/{pid}").exists()


def a_job_in_progress_ends():
    go = Path("/run/job-may-end")
    wait = f"until test -e {go}; do sleep 1; done"
    job = spawn("systemd-run", "--quiet", "--unit=job", "-pType=oneshot", "sh", "-c", wait)
    wait_for(lambda: show("job.service", "ActiveState") == "activating", "the job to start")
    yield
    expect(job.poll(), None)
    go.touch()
    expect(job.wait(PATIENCE), 0)


def expect_output(process, text):
    """Reads the process's output until it has this in it."""
    seen = b""
    while text.encode() not in seen:
        assert select.select([process.stdout], [], [], PATIENCE)[0], seen
        seen += os.read(process.stdout.fileno(), 65536)
        assert process.poll() is None, seen


def journalctl_goes_on_following():
    follower = spawn("journalctl", "--follow", "--identifier=follow", stdout=subprocess.PIPE)
    for number in range(2):
        sh("logger", "--tag=follow", f"before {number}")
        expect_output(follower, f"before {number}")
        yield
        sh("logger", "--tag=follow", f"after {number}")
        expect_output(follower, f"after {number}")


def bus_clients_keep_their_names():
    owner = ["busctl", "status", "org.freedesktop.login1"]
    before = [line for line in sh(*owner).splitlines() if line.startswith(("PID=", "UniqueName="))]
    yield
    expect(len(before), 2)
    expect(set(before) - set(sh(*owner).splitlines()), set())


def the_plumbing_can_be_restarted_and_carried_again():
    yield
    sh("systemctl", "daemon-reload")
    sh("systemctl", "daemon-reexec")
    yield
    sh("systemctl", "restart", "systemd-journald.service", "systemd-udevd.service")
    sh("udevadm", "trigger", "--settle", "--subsystem-match=block")
    expect(sh("runuser", "--login", "user", "--command", "echo $XDG_RUNTIME_DIR"), "/run/user/1000")
    expect(sh("systemctl", "is-system-running"), "running")


CASES = [
    pid_1_is_the_same_process,
    pids_go_on_from_the_last,
    no_unit_restarts,
    pid_1_still_reaps_and_restarts,
    a_job_in_progress_ends,
    journalctl_goes_on_following,
    bus_clients_keep_their_names,
    the_plumbing_can_be_restarted_and_carried_again,
]
