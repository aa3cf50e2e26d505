# SPDX-License-Identifier: GPL-2.0
"""Updates that fail: before the jump, and after it with a unit that no kernel can restore."""

import os
import socket
from pathlib import Path

from ksujob import expect, wait_for
from ksujob.faults import fail_after
from ksujob.support import CGROUPS, JOB, UNITS, asleep, read, sh, show, start_unit, stop_at_end
from updates import save

DOOMED, LISTENER = JOB / "doomed", "/run/doomed.sock"
PLUMBING = [f"systemd-{name}.service" for name in ("journald", "logind", "udevd")]
PLUMBING += ["dbus.service"]

# The main process has the file, and shares something with PID 1, journald, dbus-daemon and
# logind. Its child has nothing of that but the cgroup and the stream to the journal.
SERVICE = f"""[Service]
ExecStart=sh -c 'echo started; exec systemd-inhibit --what=idle sleep infinity 9>>{DOOMED}'
Restart=always
PrivateTmp=yes
"""


def invocations(*units):
    return sh("systemctl", "show", "--property=Id,ActiveState,InvocationID,MainPID", *units)


def an_update_is_rolled_back_at_its_last_phase():
    before = os.uname().release, invocations(*PLUMBING)
    fail_after("verify")
    status, blockers = save("update")
    reasons = [line.partition(": ")[2] for line in blockers.splitlines()]
    expect((status, reasons), (3, ["a failure was injected after the phase verify"]))
    expect((os.uname().release, invocations(*PLUMBING)), before)
    sh("systemd-run", "--quiet", "--wait", "touch", JOB / "rolled-back")
    assert (JOB / "rolled-back").exists()


def settled_processes():
    """Those of the service, the main one first. It forks once it has the inhibitor lock."""
    main = int(show("doomed.service", "MainPID"))
    procs = CGROUPS / "system.slice/doomed.service/cgroup.procs"
    others = wait_for(lambda: set(map(int, read(procs).split())) - {main}, "the child")
    return [main, *map(asleep, others)]


def listed(*command):
    return [line.split() for line in sh(*command, "--no-legend").splitlines()]


def bus_names():
    return {name: pid for name, pid, *_ in listed("busctl", "list", "--unique")}


def journal():
    return sh("journalctl", "--boot", "--quiet", "--output=cat", "--unit=doomed.service")


def a_fallback_loses_one_unit_alone():
    (UNITS / "doomed.service").write_text(SERVICE)
    stop_at_end("doomed.service")
    start_unit("doomed.socket", f"[Socket]\nListenStream={LISTENER}\n")
    sh("systemctl", "start", "doomed.service")
    pids = settled_processes()
    (bus_name,) = (name for name, pid in bus_names().items() if pid == str(pids[0]))
    before = os.uname().release, invocations(*PLUMBING, "doomed.socket")

    expect(save("fall-back", DOOMED), (0, ""))

    lost = dict(line.split(": ", 1) for line in sh(JOB / "saver", "lost").splitlines())
    expect(list(map(int, lost)), pids)
    reason, along = lost.values()
    assert f"{DOOMED.name} on " in reason, reason
    expect(along, f"along with pid {pids[0]}: {reason}")

    wait_for(lambda: journal().splitlines().count("started") == 2, "the service to start again")
    assert "Main process exited, code=killed, status=9/KILL" in journal(), journal()
    expect(show("doomed.service", "NRestarts"), "1")
    expect([pid for pid in pids if Path(f"/proc/{pid}").exists()], [])
    expect((os.uname().release, invocations(*PLUMBING, "doomed.socket")), before)

    main = settled_processes()[0]
    assert bus_name not in bus_names()
    locks = listed("systemd-inhibit", "--list")
    expect([str(main) in lock for lock in locks if "idle" in lock], [True])
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(LISTENER)


CASES = [an_update_is_rolled_back_at_its_last_phase]
LAST_CASES = [a_fallback_loses_one_unit_alone]
