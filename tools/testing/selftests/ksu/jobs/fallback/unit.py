# SPDX-License-Identifier: GPL-2.0
"""A service that no kernel can restore, in an update of the whole system."""

from pathlib import Path

from ksujob import expect, system, wait_for
from ksujob.support import CGROUPS, JOB, UNITS, asleep, memory, read, remember, sh, show

DOOMED = "doomed.service"
# Only the main process has the file that will be gone.
SERVICE = f"""[Service]
ExecStart=sh -c 'sleep infinity & exec sleep infinity 9>>{JOB}/doomed'
Restart=always
"""


def processes():
    def both():
        pids = read(CGROUPS / "system.slice" / DOOMED / "cgroup.procs").split()
        return len(pids) == 2 and pids

    return sorted(asleep(int(pid)) for pid in wait_for(both, "the service's child"))


def start():
    (UNITS / DOOMED).write_text(SERVICE)
    sh("systemctl", "start", DOOMED)
    remember(doomed=processes())


def check(record, report):
    lost = [loss for loss in record["lost"] if loss["pid"]]
    expect(sorted(loss["pid"] for loss in lost), memory()["doomed"])
    expect({loss["unit"] for loss in record["lost"]}, {DOOMED})
    for loss in lost:
        assert f"{DOOMED}: pid {loss['pid']} (sleep) was lost" in report, report
        assert "doomed on " in loss["reason"], record
        wait_for(lambda loss=loss: not Path(f"/proc/{loss['pid']}").exists(), "a lost pid to go")

    def journal():
        return sh("journalctl", "--boot", "--quiet", "--output=cat", f"--unit={DOOMED}")

    wait_for(lambda: "code=killed, status=9/KILL" in journal(), "systemd to see the service killed")
    wait_for(lambda: show(DOOMED, "SubState") == "running", "the service to start again")
    expect(show(DOOMED, "NRestarts"), "1")
    system.expect_carried(memory()["system"])
    sh("systemctl", "stop", DOOMED)
