# SPDX-License-Identifier: GPL-2.0
"""What is kept, restarted or in the way. Nothing here changes the kernel."""

import json
import os
import pty
import re
import signal
import subprocess

from ksujob import expect, wait_for
from ksujob.support import (
    JOB,
    NEXT,
    NEXT_INITRD,
    Gate,
    asleep,
    drop_in,
    expect_no_trace,
    ksu_json,
    ksu_update,
    leftovers,
    read,
    sh,
    show,
    spawn,
    start_transient,
    start_unit,
)
from updates import (
    ALONG,
    ENDED,
    FORKING,
    KEPT,
    LOGIN,
    RESTART,
    RESTARTED,
    WORKER,
    expect_same,
    expect_supervised,
    states,
)

JOURNAL = "systemd-journald.service"
BOTH = "add --restart stubborn.service --restart leaning.service"
CHURN = ("sh", "-c", "while :; do (sleep 0.05 &); sleep 0.03; done")


def planned(record, action):
    return {unit["name"]: unit["reason"] for unit in record["units"] if unit["action"] == action}


def row(text, unit):
    found = re.search(rf"(?m)^{re.escape(unit)} +(\w+) +\d+  (.*)$", text)
    assert found, text
    return found.groups()


def service_that_cannot_be_carried_blocks():
    pid = show("stubborn.service", "MainPID")
    table = ksu_update(3, NEXT).stderr
    action, reason = row(table, "stubborn.service")
    assert action == "block" and "userfaultfd" in reason, table
    expect(row(table, LOGIN), ("keep", "a login"))
    expect(row(table, "simple.service"), ("keep", "it runs"))
    expect(row(table, JOURNAL), ("keep", "part of the system"))
    assert f"pid {pid} (sleep), fd " in table and BOTH in table, table
    record = ksu_json(3, "--status")
    expect({blocker["unit"] for blocker in record["blockers"]}, {"stubborn.service", ENDED})
    expect(show("stubborn.service", "MainPID"), pid)
    expect_no_trace()


def what_a_kept_unit_needs_cannot_restart():
    """The command line is refused too. Both would come to light only after the stop."""
    options = ["--restart=stubborn", f"--restart={ENDED}", "--append=rdinit=/bin/sh"]
    record = ksu_json(3, "--dry-run", *options, NEXT)
    target, service = record["blockers"]
    assert target["kind"] == "target" and "rdinit=/bin/sh" in target["reason"], target
    assert service["message"].endswith(BOTH), service
    (needed,) = service["also"]
    expect((needed["kind"], needed["unit"]), ("unit", "stubborn.service"))
    assert "needed by leaning.service" in needed["reason"], needed
    expect(planned(record, "stop").keys(), {ENDED})


def unit_keeps_only_those_named():
    """Asked by a oneshot service, and with no initrd for the next kernel."""
    os.rename(NEXT_INITRD, JOB / "hidden")
    leftovers.callback(os.rename, JOB / "hidden", NEXT_INITRD)
    start_transient("needy.service", "-pRequires=private.service", *CHURN)
    named = f"--unit=simple --unit=fork* --unit=needy --pid={show('fragile.service', 'MainPID')}"
    command = f"ksu-update --dry-run --json {named} {NEXT}"
    output = f"StandardOutput=file:{JOB}/plan.json"
    start_unit("asker.service", f"[Service]\nType=oneshot\n{output}\nExecStart=-{command}\n")
    record = json.loads(read(JOB / "plan.json"))
    expect((record["blockers"], record["outcome"], record["to"]["initrd"]), ([], "ready", None))

    kept = {name: why for name, why in planned(record, "keep").items() if "system" not in why}
    wanted = dict.fromkeys([FORKING, "simple.service", "needy.service"], "named by --unit")
    wanted["private.service"] = "needed by needy.service"
    wanted["fragile.service"] = "has a process named by --pid"
    wanted["asker.service"] = "runs ksu-update"
    wanted["storage.service"] = "needed by the network"
    expect(kept, wanted)
    stops = planned(record, "stop")
    expect(stops["watched.service"], "not named")
    expect(stops["backup.timer"], "would start backup.service")
    assert "tunnel.service" not in stops, stops


def mistyped_name_is_bad_input():
    assert "--unit simpel: no such service" in ksu_update(2, "--unit=simpel", NEXT).stderr
    message = ksu_json(2, "--restart=systemd-j*", NEXT)["message"]
    assert "a pattern does not match the parts of the system" in message, message
    assert "cannot be stopped" in ksu_json(2, "--restart=init.scope", NEXT)["message"]
    assert "does not go with --pid" in ksu_update(2, "--pid=2", "--restart=a", NEXT).stderr
    pid = show("leaning.service", "MainPID")
    assert "is not kept" in ksu_json(2, *RESTART, f"--disconnect={pid}", NEXT)["message"]


def run_on(terminal, *command):
    streams = [(os.POSIX_SPAWN_DUP2, terminal, fd) for fd in range(3)]
    return os.waitpid(os.posix_spawnp(command[0], command, os.environ, file_actions=streams), 0)[1]


def terminal_is_asked_first():
    ours, theirs = pty.openpty()
    for fd in (ours, theirs):
        leftovers.callback(os.close, fd)
    os.write(ours, b"no\n")
    command = ["ksu-update", *RESTART, f"--restart={ENDED}", NEXT]
    status = os.waitstatus_to_exitcode(run_on(theirs, *command))
    screen = os.read(ours, 1 << 16).decode().replace("\r", "")
    assert "[y/N]" in screen and "called off; nothing was changed" in screen, screen
    expect(status, 1)
    expect([row(screen, unit)[0] for unit in KEPT], ["keep"] * len(KEPT))
    expect(row(screen, ENDED), ("end", "named by --restart"))
    expect(row(screen, "witness.service"), ("restart", "stops with stubborn.service"))
    record = ksu_json(1, "--status")
    expect((record["message"], record["dry_run"]), ("called off; nothing was changed", False))
    expect(planned(record, "stop").keys(), {*RESTARTED, *ALONG, ENDED})
    expect_no_trace()


def attempt_called_off_in_its_preview_is_recorded():
    leftovers.callback(sh, "systemctl", "daemon-reload")
    leftovers.callback(drop_in(WORKER, "ExecStart=\nExecStart=sleep infinity").unlink)
    sh("systemctl", "daemon-reload")
    last = ksu_json(1, "--status")["id"]
    command = spawn("ksu-update", NEXT)
    wait_for(lambda: show(WORKER, "ActiveState") == "active", "the worker")
    command.send_signal(signal.SIGINT)
    expect(command.wait(), 1)
    record = ksu_json(1, "--status")
    expect(record["id"], last + 1)
    expect(record["message"], "called off in the start phase; rolled back")


def late_blocker_is_rolled_back():
    """It is found once the units have stopped, and the watchdogs are off."""
    gate = Gate()
    command = gate.hold(*RESTART, f"--restart={ENDED}")
    late = start_transient("late.service", "python3", JOB / "uncarried.py")
    asleep(late)
    gate.open()
    record = json.loads(command.communicate()[0])
    expect(record["message"], "something has changed since the check; rolled back")
    expect([blocker["unit"] for blocker in record["blockers"]], ["late.service"])
    assert record["blockers"][0]["message"].endswith("add --restart late.service"), record
    expect(record["warnings"], [f"{ENDED} was stopped and is not running again"])
    expect(states(*RESTARTED, *ALONG), {"active"})
    expect(subprocess.getoutput(f"pgrep --parent {show('parent.service', 'MainPID')}"), "")
    expect_same([unit for unit in KEPT if unit != "parent.service"])
    expect_supervised()
    expect_no_trace()


CASES = [
    service_that_cannot_be_carried_blocks,
    what_a_kept_unit_needs_cannot_restart,
    unit_keeps_only_those_named,
    mistyped_name_is_bad_input,
    terminal_is_asked_first,
    attempt_called_off_in_its_preview_is_recorded,
    late_blocker_is_rolled_back,
]
