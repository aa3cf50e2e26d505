# SPDX-License-Identifier: GPL-2.0
"""What is kept, restarted or in the way. Nothing here changes the kernel."""

import os
import pty
import re

from adoption import KEPT, RESTART
from support import NEXT, expect, expect_no_trace, ksu_json, ksu_update, leftovers, show


def actions(record):
    return {unit["name"]: unit["action"] for unit in record["units"] if "processes" in unit}


def row(text, unit):
    return re.search(rf"(?m)^{re.escape(unit)} +(\w+) +\d+  (.*)$", text).groups()


def service_that_cannot_be_carried_blocks():
    pid = show("stubborn.service", "MainPID")
    table = ksu_update(3, NEXT).stderr
    expect(row(table, "stubborn.service"), ("block", "device /dev/kmsg cannot be carried"))
    expect(row(table, "simple.service"), ("keep", "it runs"))
    expect(row(table, "systemd-journald.service"), ("restart", "part of the boot"))
    assert f"pid {pid} (sleep), fd 0" in table and "--restart stubborn.service" in table, table
    expect(ksu_json(3, "--status")["outcome"], "blocked")
    expect(show("stubborn.service", "MainPID"), pid)
    expect_no_trace()


def restart_of_what_a_kept_unit_requires_blocks():
    (blocker, *_) = ksu_json(3, "--dry-run", "--restart=stubborn", NEXT)["blockers"]
    expect(blocker["unit"], "stubborn.service")
    assert "needed by leaning.service" in blocker["reason"], blocker


def unit_keeps_only_those_named():
    plan = actions(ksu_json(0, "--dry-run", "--unit=simple", "--unit=fork*", NEXT))
    kept = sorted(name for name, action in plan.items() if action == "keep")
    expect(kept, [r"forking@a\x2db.service", "simple.service"])
    expect(plan["watched.service"], "stop")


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
    status = os.waitstatus_to_exitcode(run_on(theirs, "ksu-update", *RESTART, NEXT))
    screen = os.read(ours, 1 << 16).decode().replace("\r", "")
    expect(status, 1)
    expect([row(screen, unit)[0] for unit in KEPT], ["keep"] * len(KEPT))
    assert "[y/N]" in screen and "called off; nothing was changed" in screen, screen
    expect_no_trace()


def run_on(terminal, *command):
    streams = [(os.POSIX_SPAWN_DUP2, terminal, fd) for fd in range(3)]
    return os.waitpid(os.posix_spawnp(command[0], command, os.environ, file_actions=streams), 0)[1]


CASES = [
    service_that_cannot_be_carried_blocks,
    restart_of_what_a_kept_unit_requires_blocks,
    unit_keeps_only_those_named,
    mistyped_name_is_bad_input,
    terminal_is_asked_first,
]
