# SPDX-License-Identifier: GPL-2.0
"""Kept services are systemd's again, after an update and after a fallback."""

import os
import signal
import subprocess
from pathlib import Path

import policy
from ksujob import expect, wait_for
from ksujob.support import (
    CGROUPS,
    JOB,
    NEXT,
    NEXT_RELEASE,
    boot_id,
    drop_in,
    expect_no_trace,
    ksu_json,
    ksu_update,
    memory,
    read,
    remember,
    sh,
    show,
)

FORKING = r"forking@a\x2db.service"
LOGIN, HELD_OFF = "getty@tty3.service", "getty@tty4.service"
STARTED = [f"{name}.service" for name in "simple watched oneshot fragile private onscreen".split()]
STARTED += [FORKING, LOGIN, "parent.service"]
KEPT = [*STARTED, "transient.service"]
RESTARTED = ["stubborn.service", "leaning.service"]
ENDED = "child.scope"
RESTART = [f"--restart={unit}" for unit in RESTARTED]
RECORDS = "/var/lib/ksu"
SETTINGS = "Id,ControlGroup,ActiveState,MainPID,Type,Restart,PIDFile,Transient,MemoryMax"


def members_of(cgroup):
    return sorted(read(f"{CGROUPS}{cgroup}/cgroup.procs").split())


def members(unit):
    return members_of(show(unit, "ControlGroup"))


def pictures(units):
    found = {}
    for text in sh("systemctl", "show", f"--property={SETTINGS}", "--", *units).split("\n\n"):
        unit = dict(line.split("=", 1) for line in text.splitlines())
        found[unit["Id"]] = unit | {"members": members_of(unit["ControlGroup"])}
    return found


def runs_on(terminal):
    return subprocess.getoutput(f"ps -t {terminal} -o comm=").split()


def is_reading(pids):
    """Whether a shell is done with its profile, and has no child of the moment."""
    return len(pids) == 2 and "-icanon" in sh("stty", "--file=/dev/tty3")


def private_directories():
    folders = (Path("/tmp"), Path("/var/tmp"))
    return [path for tmp in folders for path in tmp.glob("systemd-private-*-private.service-*")]


def units_start():
    (JOB / "fragile").touch()
    sh("systemctl", "--quiet", "--no-reload", "add-wants", "multi-user.target", "watched", HELD_OFF)
    sh("systemctl", "start", *STARTED, *RESTARTED)
    sh("systemd-run", "--quiet", "--unit=transient", "--slice=odd", "sleep", "infinity")
    sh("systemctl", "set-property", "--runtime", "simple.service", "MemoryMax=64M")
    wait_for(
        lambda: runs_on("tty3") == ["login", "bash"] and is_reading(members(LOGIN)),
        "the login on tty3",
    )
    wait_for(lambda: show(ENDED, "ActiveState") == "active", "the oneshot unit")
    remember(pictures=pictures(KEPT))


def update():
    """From just before the restore, the records cannot be written."""
    remember(boot_id=boot_id(), release=NEXT_RELEASE)
    protect = f"ExecStartPre=mount -o bind,ro {RECORDS} {RECORDS}"
    remember(drop_in=str(drop_in("ksu-restore.service", protect, Path("/etc/systemd/system"))))
    policy.update_automatically([*RESTARTED, ENDED])


def expect_same(units):
    for unit, picture in pictures(units).items():
        expect(picture, memory()["pictures"][unit])


def update_is_whole():
    record = ksu_json(0, "--status", "--wait")
    sh("umount", RECORDS)
    os.unlink(memory()["drop_in"])
    expect((record["outcome"], record["warnings"]), ("updated", []))
    expect(os.uname().release, memory()["release"])
    assert boot_id() != memory()["boot_id"]


def system_is_running():
    expect(sh("systemctl", "is-system-running", "--wait"), "running")
    expect_no_trace()
    assert "/generator/" not in sh("systemctl", "show", "-pDropInPaths", "--", *KEPT)


def units_are_as_they_were():
    expect_same(KEPT)
    expect(read(CGROUPS / "system.slice/simple.service/pids.max"), "10")


def restarted_units_run_though_not_enabled():
    expect([show(unit, "ActiveState") for unit in RESTARTED], ["active"] * len(RESTARTED))


def scope_of_a_kept_parent_has_ended():
    expect(show(ENDED, "LoadState"), "not-found")
    expect(subprocess.getoutput(f"pgrep --parent {show('parent.service', 'MainPID')}"), "")


def watchdog_is_fed():
    status = show("watched.service", "StatusText")
    wait_for(lambda: show("watched.service", "StatusText") != status, "the watchdog to be fed")
    expect(show("watched.service", "NRestarts"), "0")
    assert show("watched.service", "WatchdogTimestampMonotonic") != "0"


def private_files_are_kept():
    root = f"/proc/{show('private.service', 'MainPID')}/root"
    for folder in ("tmp", "var/tmp", "run/own"):
        expect(read(f"{root}/{folder}/note"), "kept")
    sh("systemctl", "reload", "private.service")
    expect(read(f"{root}/var/tmp/copy"), "kept")
    Path(f"{root}/var/tmp/copy").unlink()
    expect(len(private_directories()), 2)


def no_getty_takes_a_kept_terminal():
    expect(runs_on("tty3"), ["login", "bash"])
    expect(show(HELD_OFF, "ActiveState"), "inactive")
    expect(runs_on("tty4"), [])


def gettys_return_when_let_go():
    login = show(LOGIN, "MainPID")
    sh("pkill", "--signal=HUP", f"--parent={login}")
    sh("systemctl", "stop", "onscreen.service")
    wait_for(lambda: runs_on("tty4") == ["agetty"], "a getty on tty4")
    wait_for(lambda: show(LOGIN, "MainPID") not in ("0", login), "a new login")


def update_and_spoil_one():
    sh("systemctl", "--quiet", "--no-reload", "enable", "spoiler.service")
    remember(boot_id=boot_id(), release=os.uname().release)
    ksu_update(0, *RESTART, NEXT)


def lost_unit_starts_afresh_and_is_reported():
    record = ksu_json(5, "--status", "--wait")
    pids = [str(lost["pid"]) for lost in record["lost"]]
    expect(pids, memory()["pictures"]["fragile.service"]["members"])
    expect({lost["unit"] for lost in record["lost"]}, {"fragile.service"})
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
    wait_for(lambda: show("watched.service", "MainPID") not in ("0", pid), "a restart")
    expect(show("watched.service", "NRestarts"), "1")


def restart_replaces_the_process():
    pid = show(FORKING, "MainPID")
    sh("systemctl", "restart", FORKING)
    expect(members(FORKING), [show(FORKING, "MainPID")])
    assert not Path(f"/proc/{pid}").exists()


def stop_leaves_nothing():
    units = ["simple.service", "oneshot.service", "private.service", "transient.service"]
    pids = [pid for unit in units for pid in members(unit)]
    sh("systemctl", "stop", *units)
    expect([pid for pid in pids if Path(f"/proc/{pid}").exists()], [])
    assert not Path("/run/simple").exists() and not Path("/run/own").exists()
    wait_for(lambda: not private_directories(), "the private directories to go")
    wait_for(
        lambda: show("transient.service", "LoadState") == "not-found", "the transient unit to go"
    )


AFTER_UPDATE = [
    update_is_whole,
    policy.automatic_update_held_the_locks,
    system_is_running,
    units_are_as_they_were,
    restarted_units_run_though_not_enabled,
    scope_of_a_kept_parent_has_ended,
    watchdog_is_fed,
    private_files_are_kept,
    no_getty_takes_a_kept_terminal,
]
AFTER_FALLBACK = [
    lost_unit_starts_afresh_and_is_reported,
    system_is_running,
    other_units_are_as_they_were,
    private_files_are_kept,
    no_getty_takes_a_kept_terminal,
    gettys_return_when_let_go,
    reload_reaches_the_main_process,
    failure_restarts,
    restart_replaces_the_process,
    stop_leaves_nothing,
]
