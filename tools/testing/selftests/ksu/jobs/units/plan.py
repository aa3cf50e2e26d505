# SPDX-License-Identifier: GPL-2.0
"""What is kept, restarted or in the way. Nothing here changes the kernel."""

import json
import os
import pty
import re

from adoption import ENDED, KEPT, LOGIN, RESTART
from ksujob import expect, wait_for
from ksujob.support import (
    JOB,
    NEXT,
    expect_no_trace,
    ksu_json,
    ksu_update,
    leftovers,
    read,
    show,
    start_transient,
    start_unit,
)


def actions(record):
    return {unit["name"]: unit["action"] for unit in record["units"] if "processes" in unit}


def row(text, unit):
    return re.search(rf"(?m)^{re.escape(unit)} +(\w+) +\d+  (.*)$", text).groups()


def service_that_cannot_be_carried_blocks():
    pid = show("stubborn.service", "MainPID")
    table = ksu_update(3, NEXT).stderr
    action, reason = row(table, "stubborn.service")
    assert action == "block" and "/dev/kmsg cannot be carried" in reason, table
    expect(row(table, LOGIN), ("keep", "a login"))
    expect(row(table, "simple.service"), ("keep", "it runs"))
    expect(row(table, "systemd-journald.service"), ("restart", "part of the boot"))
    assert f"pid {pid} (sleep), fd 0" in table and "--restart stubborn.service" in table, table
    expect(ksu_json(3, "--status")["outcome"], "blocked")
    expect(show("stubborn.service", "MainPID"), pid)
    expect_no_trace()


def what_systemd_could_not_take_back_blocks():
    sleep = ("sleep", "infinity")
    start_transient("dynamic.service", "-pDynamicUser=yes", *sleep)
    start_transient("early.service", "-pDefaultDependencies=no", *sleep)
    start_transient("busy.service", "--no-block", "-pType=oneshot", "-pWants=early.service", *sleep)
    wait_for(lambda: show("busy.service", "SubState") == "start", "busy.service to be starting")
    reasons = {
        "busy.service": "is busy (start)",
        "dynamic.service": "a dynamic user",
        "early.service": "may start it before the restore",
        "stubborn.service": "needed by leaning.service",
    }
    blockers = ksu_json(3, "--dry-run", "--restart=stubborn", NEXT)["blockers"]
    found = {item["unit"]: item["reason"] for item in blockers if item["kind"] == "unit"}
    expect(found.keys(), reasons.keys())
    assert all(reasons[unit] in found[unit] for unit in found), found


def unit_keeps_only_those_named():
    """Asked by a oneshot service, which is busy but does not stand in its own way."""
    options = f"--dry-run --json --unit=simple --unit=fork* --unit=asker {NEXT}"
    output = f"StandardOutput=file:{JOB}/plan.json"
    text = f"[Service]\nType=oneshot\n{output}\nExecStart=ksu-update {options}\n"
    start_unit("asker.service", text)
    plan = actions(json.loads(read(JOB / "plan.json")))
    kept = sorted(name for name, action in plan.items() if action == "keep")
    expect(kept, [r"forking@a\x2db.service", "simple.service"])
    expect((plan["watched.service"], plan["asker.service"]), ("stop", "leave"))


def mistyped_name_is_bad_input():
    assert "--unit simpel: no such service" in ksu_update(2, "--unit=simpel", NEXT).stderr
    message = ksu_json(2, "--restart=systemd-journald", NEXT)["message"]
    assert "always starts afresh" in message, message
    assert "does not go with --pid" in ksu_update(2, "--pid=2", "--restart=a", NEXT).stderr


def terminal_is_asked_first():
    ours, theirs = pty.openpty()
    for fd in (ours, theirs):
        leftovers.callback(os.close, fd)
    os.write(ours, b"no\n")
    command = ["ksu-update", *RESTART, f"--restart={ENDED}", NEXT]
    status = os.waitstatus_to_exitcode(run_on(theirs, *command))
    screen = os.read(ours, 1 << 16).decode().replace("\r", "")
    expect(status, 1)
    expect([row(screen, unit)[0] for unit in KEPT], ["keep"] * len(KEPT))
    expect(row(screen, ENDED), ("end", "named by --restart"))
    assert "[y/N]" in screen and "called off; nothing was changed" in screen, screen
    expect_no_trace()


def run_on(terminal, *command):
    streams = [(os.POSIX_SPAWN_DUP2, terminal, fd) for fd in range(3)]
    return os.waitpid(os.posix_spawnp(command[0], command, os.environ, file_actions=streams), 0)[1]


CASES = [
    service_that_cannot_be_carried_blocks,
    what_systemd_could_not_take_back_blocks,
    unit_keeps_only_those_named,
    mistyped_name_is_bad_input,
    terminal_is_asked_first,
]
