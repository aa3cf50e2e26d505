# SPDX-License-Identifier: GPL-2.0
"""Kept services are systemd's again, after an update and after a fallback."""

import os
import signal
from pathlib import Path

from support import (
    CGROUPS,
    JOB,
    NEXT,
    NEXT_RELEASE,
    boot_id,
    expect,
    expect_no_trace,
    ksu_json,
    ksu_update,
    memory,
    read,
    remember,
    sh,
    show,
    wait_for,
)

FORKING = r"forking@a\x2db.service"
STARTED = ["simple.service", "watched.service", FORKING, "oneshot.service", "fragile.service"]
KEPT = [*STARTED, "transient.service"]
RESTARTED = ["stubborn.service", "leaning.service"]
RESTART = [f"--restart={unit}" for unit in RESTARTED]
SETTINGS = "ActiveState,MainPID,Type,Restart,PIDFile,TasksMax,Transient,Description,MemoryMax"


def members(unit):
    return read(f"{CGROUPS}{show(unit, 'ControlGroup')}/cgroup.procs").split()


def picture(unit):
    return [sorted(show(unit, SETTINGS).splitlines()), members(unit)]


def units_start():
    (JOB / "fragile").touch()
    sh("systemctl", "--quiet", "enable", "watched.service")
    sh("systemctl", "start", *STARTED, *RESTARTED)
    sh("systemd-run", "--quiet", "--unit=transient", "--slice=odd", "sleep", "infinity")
    sh("systemctl", "set-property", "--runtime", "simple.service", "MemoryMax=64M")
    expect([len(members(unit)) for unit in KEPT], [1] * len(KEPT))


def update():
    pictures = {unit: picture(unit) for unit in KEPT}
    remember(boot_id=boot_id(), release=NEXT_RELEASE, pictures=pictures)
    ksu_update(0, *RESTART, NEXT)


def expect_same(units):
    expect({unit: picture(unit) for unit in units}, {x: memory()["pictures"][x] for x in units})


def update_is_whole():
    record = ksu_json(0, "--status", "--wait")
    expect((record["outcome"], record["warnings"]), ("updated", []))
    expect(os.uname().release, memory()["release"])
    assert boot_id() != memory()["boot_id"]


def system_is_running():
    expect(sh("systemctl", "is-system-running", "--wait"), "running")
    expect_no_trace()
    assert "ksu" not in sh("systemctl", "cat", "--", *KEPT).replace("/srv/job", "")


def units_are_as_they_were():
    expect_same(KEPT)
    expect(read(CGROUPS / "system.slice/simple.service/pids.max"), "10")


def restarted_units_run_though_not_enabled():
    expect([show(unit, "ActiveState") for unit in RESTARTED], ["active"] * len(RESTARTED))


def watchdog_is_fed():
    status = show("watched.service", "StatusText")
    wait_for(lambda: show("watched.service", "StatusText") != status)
    expect(show("watched.service", "NRestarts"), "0")
    assert show("watched.service", "WatchdogTimestampMonotonic") != "0"


def update_and_spoil_one():
    sh("systemctl", "--quiet", "enable", "spoiler.service")
    remember(boot_id=boot_id(), release=os.uname().release)
    ksu_update(0, "--json", *RESTART, NEXT)


def lost_unit_starts_afresh_and_is_reported():
    record = ksu_json(5, "--status", "--wait")
    expect([[str(lost["pid"])] for lost in record["lost"]], [memory()["pictures"]["fragile.service"][1]])
    expect(record["warnings"], ["fragile.service did not come through, and starts afresh"])
    expect(os.uname().release, memory()["release"])
    assert boot_id() != memory()["boot_id"]
    expect(show("fragile.service", "ActiveState"), "active")


def other_units_are_as_they_were():
    expect_same([unit for unit in KEPT if unit != "fragile.service"])


def reload_reaches_the_main_process():
    sh("systemctl", "reload", "simple.service")
    expect(read("/run/simple/reloaded"), show("simple.service", "MainPID"))


def failure_restarts():
    pid = show("watched.service", "MainPID")
    os.kill(int(pid), signal.SIGKILL)
    wait_for(lambda: show("watched.service", "MainPID") not in ("0", pid))
    expect(show("watched.service", "NRestarts"), "1")


def restart_replaces_the_process():
    pid = show(FORKING, "MainPID")
    sh("systemctl", "restart", FORKING)
    expect(members(FORKING), [show(FORKING, "MainPID")])
    assert not Path(f"/proc/{pid}").exists()


def stop_leaves_nothing():
    units = ["simple.service", "oneshot.service", "transient.service"]
    pids = [pid for unit in units for pid in members(unit)]
    sh("systemctl", "stop", *units)
    expect([pid for pid in pids if Path(f"/proc/{pid}").exists()], [])
    assert not Path("/run/simple").exists()
    wait_for(lambda: show("transient.service", "LoadState") == "not-found")


AFTER_UPDATE = [
    update_is_whole,
    system_is_running,
    units_are_as_they_were,
    restarted_units_run_though_not_enabled,
    watchdog_is_fed,
]
AFTER_FALLBACK = [
    lost_unit_starts_afresh_and_is_reported,
    system_is_running,
    other_units_are_as_they_were,
    reload_reaches_the_main_process,
    failure_restarts,
    restart_replaces_the_process,
    stop_leaves_nothing,
]
