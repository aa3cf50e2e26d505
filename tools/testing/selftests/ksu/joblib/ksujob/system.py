# SPDX-License-Identifier: GPL-2.0
"""What an update of the whole system leaves alone, and how to tell that there has been one."""

from ksujob import expect
from ksujob.support import Record, boot_id, read, sh

PROPERTIES = "--property=Id,SubState,InvocationID,MainPID,NRestarts"
PATTERNS = ["*.service", "*.socket", "*.mount", "*.target"]


def start_time(pid: int) -> str:
    return read(f"/proc/{pid}/stat").rpartition(")")[2].split()[19]


def kernel_start() -> str:
    """The boot id stays, and after a fallback so does the release. But kthreadd is new."""
    return start_time(2)


def active_units() -> Record:
    units = sh("systemctl", "show", PROPERTIES, "--state=active", *PATTERNS).split("\n\n")
    facts = [dict(line.split("=", 1) for line in unit.splitlines()) for unit in units]
    return {unit.pop("Id"): unit for unit in facts}


def picture(*restarting: str) -> Record:
    """It can be remembered. The units that are named are left out."""
    units = {name: facts for name, facts in active_units().items() if name not in restarting}
    assert "systemd-journald.service" in units, units
    return {"kernel": kernel_start(), "boot": [boot_id(), start_time(1)], "units": units}


def expect_no_restart(before: Record) -> None:
    expect([boot_id(), start_time(1)], before["boot"])
    now = active_units()
    changed = {name: (old, now.get(name)) for name, old in before["units"].items()}
    expect({name: (old, new) for name, (old, new) in changed.items() if old != new}, {})


def expect_untouched(before: Record) -> None:
    expect(kernel_start(), before["kernel"])
    expect_no_restart(before)


def expect_carried(before: Record) -> None:
    assert kernel_start() != before["kernel"], "the kernel is the same"
    expect_no_restart(before)
