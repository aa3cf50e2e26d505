# SPDX-License-Identifier: GPL-2.0
"""Three updates: an automatic one, one with --unit whose worker is killed, and a fallback."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import advice
import policy
from ksujob import carried, expect, faults, system, wait_for
from ksujob.support import (
    CGROUPS,
    JOB,
    NEXT_RELEASE,
    Gate,
    asleep,
    drop_in,
    expect_no_trace,
    ksu_json,
    leftovers,
    read,
    sh,
    show,
    spawn,
    start_transient,
    stop_at_end,
)

WORKER = "ksu-update.service"
FORKING = r"forking@a\x2db.service"
LOGIN = "getty@tty3.service"
NAMES = "simple watched oneshot fragile private parent dynamic storage"
STARTED = [*(f"{name}.service" for name in NAMES.split()), FORKING, LOGIN]
KEPT = [*STARTED, "transient.service", "backup.service"]
RESTARTED = ["stubborn.service", "leaning.service"]
ALONG = ["stubborn.socket", "stubborn.timer", "witness.service"]
ENDED = "child.scope"
RESTART = [f"--restart={unit}" for unit in RESTARTED]
BYSTANDERS = ["tunnel.service", "odd.slice", "later.timer", "backup.timer"]
SETTINGS = """
    Id ControlGroup ActiveState MainPID Type Restart PIDFile Transient MemoryMax InvocationID
    NRestarts Job WatchdogUSec NextElapseUSecMonotonic ActiveEnterTimestampMonotonic
"""
SLEEP = ("sleep", "infinity")
EMPTY_CGROUP = CGROUPS / "odd.slice/transient.service/empty"
STARTING, MAY_START = Path("/run/starting"), Path("/run/may-start")
# Its name makes the kernel's report of its crash begin like one of the loader's.
FORGER = """
import ctypes
ctypes.CDLL(None).prctl(15, b"ksu: warning: x")
ctypes.string_at(8)
"""

first = {}


def members(unit):
    return sorted(read(f"{CGROUPS}{show(unit, 'ControlGroup')}/cgroup.procs").split())


def pictures(units):
    found, properties = {}, ",".join(SETTINGS.split())
    for text in sh("systemctl", "show", f"--property={properties}", "--", *units).split("\n\n"):
        unit = dict(line.split("=", 1) for line in text.splitlines())
        if unit["Id"].endswith(".service") and unit["Type"] != "oneshot":
            unit["members"] = sorted(read(f"{CGROUPS}{unit['ControlGroup']}/cgroup.procs").split())
        found[unit["Id"]] = unit
    return found


def expect_same(units):
    for unit, picture in pictures(units).items():
        expect(picture, first[unit])


def states(*units):
    return set(sh("systemctl", "show", "--value", "--property=ActiveState", *units).split())


def manager(name):
    return sh("systemctl", "show", "--value", f"--property={name}")


def expect_supervised():
    expect(manager("ServiceWatchdogs"), "yes")


def log_to_kernel(text):
    Path("/dev/kmsg").write_text(f"<3>ksu: {text}\n")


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
    sh("systemctl", "start", "stubborn.socket")
    sh("systemctl", "start", *STARTED, *RESTARTED, *ALONG, "tunnel.service", "backup.timer")
    sh("systemd-run", "--quiet", "--unit=transient", "--slice=odd", "-pDelegate=yes", *SLEEP)
    sh("systemd-run", "--quiet", "--unit=later", "--on-boot=1d", "true")
    for unit in ("simple.service", "odd.slice"):
        sh("systemctl", "set-property", "--runtime", unit, "MemoryMax=64M")
    EMPTY_CGROUP.mkdir()
    wait_for(
        lambda: runs_on("tty3") == ["login", "bash"] and is_reading(members(LOGIN)),
        "the login on tty3",
    )
    wait_for(lambda: show(ENDED, "ActiveState") == "active", "the scope")
    wait_for(lambda: show("backup.service", "SubState") == "start", "the timer's job")
    for unit in (ENDED, "stubborn.service"):
        asleep(int(members(unit)[0]))
    first.update(pictures(KEPT + BYSTANDERS), oneshot=members("oneshot.service"))
    expect(first["watched.service"]["WatchdogUSec"], "1min 30s")
    expect_supervised()


def update_is_automatic():
    """What an earlier kernel has logged is no part of this update."""
    log_to_kernel("warning: of another update")
    first.update(pictures(["parent.service"]))
    stopped = {unit: show(unit, "InvocationID") for unit in RESTARTED + ALONG}
    before = system.picture(*stopped)
    policy.update_automatically(RESTARTED)
    expect(os.uname().release, NEXT_RELEASE)
    system.expect_carried(before)

    record = ksu_json(0, "--status")
    expect((record["warnings"], record["lost"]), ([], []))
    expect(record["from"]["boot_id"], record["to"]["boot_id"])
    assert record["from"]["kernel_id"] != record["to"]["kernel_id"], record
    phases = " ".join(phase["name"] for phase in record["phases"])
    expect(phases, "check load stop sync quiesce save jump boot restore")
    expect(states(*stopped), {"active"})
    expect([unit for unit, old in stopped.items() if show(unit, "InvocationID") == old], [])


def system_is_running():
    expect(sh("systemctl", "is-system-running", "--wait"), "running")
    expect_no_trace()


def units_are_as_they_were():
    expect_same(KEPT + BYSTANDERS)
    expect(members("oneshot.service"), first["oneshot"])
    expect(read(CGROUPS / "system.slice/simple.service/pids.max"), "10")
    expect(read(CGROUPS / "odd.slice/memory.max"), str(64 << 20))
    assert EMPTY_CGROUP.is_dir() and not (JOB / "torn-down").exists()
    expect(runs_on("tty3"), ["login", "bash"])


def watchdog_is_fed():
    status = show("watched.service", "StatusText")
    wait_for(lambda: show("watched.service", "StatusText") != status, "the watchdog to be fed")
    expect(show("watched.service", "NRestarts"), "0")
    assert show("watched.service", "WatchdogTimestampMonotonic") != "0"
    expect_supervised()


def private_files_are_kept():
    root = f"/proc/{show('private.service', 'MainPID')}/root"
    for folder in ("tmp", "var/tmp", "run/own"):
        expect(read(f"{root}/{folder}/note"), "kept")
    sh("systemctl", "reload", "private.service")
    expect(read(f"{root}/var/tmp/copy"), "kept")
    Path(f"{root}/var/tmp/copy").unlink()
    expect(len(private_directories()), 2)


def child_of(pid):
    return int(wait_for(lambda: read(f"/proc/{pid}/task/{pid}/children"), "the child"))


def script(name, text):
    """After a reload, systemd 252 garbles a transient unit's command that has ; or $ in it."""
    (JOB / name).write_text(text)
    return JOB / name


def start_units_to_restart():
    """Returns the daemon that cron's stand-in has left behind."""
    wait = script("wait", f"touch {STARTING}; until test -e {MAY_START}; do sleep 0.3; done")
    MAY_START.touch()
    start_transient("slow.service", f"-pExecStartPre=sh {wait}", *SLEEP)
    MAY_START.unlink()
    STARTING.unlink()
    start_transient("long.service", "--no-block", "-pType=oneshot", *SLEEP)
    once = script("cron", "mkdir /run/rebooted && { sleep 1d & }; exec sleep 1d")
    cron = start_transient("cron.service", "-pKillMode=process", "sh", once)
    daemon = asleep(child_of(asleep(cron)))
    leftovers.callback(os.kill, daemon, signal.SIGKILL)
    return daemon


def start_units_to_end():
    leftovers.callback(sh, "systemctl", "reset-failed")
    pids = {"v-goes": start_transient("v-goes.service", *SLEEP)}
    for name, restart in (("v-killed", "no"), ("v-returns", "on-failure")):
        sh("systemd-run", "--quiet", f"--unit={name}", f"-pRestart={restart}", *SLEEP)
        pids[name] = int(show(f"{name}.service", "MainPID"))
    leftovers.callback(sh, "systemctl", "stop", "v-returns.service")
    job = "until test -e /run/job-may-end; do sleep 0.3; done"
    start_transient("v-job.service", "sh", "-c", job)
    return pids


def limit_worker(seconds):
    """Returns when that limit would end it."""
    start = int(show(WORKER, "ActiveEnterTimestampMonotonic")) / 1e6
    limit = int(time.monotonic() - start) + seconds
    leftovers.callback(sh, "systemctl", "daemon-reload")
    leftovers.callback(drop_in(WORKER, f"RuntimeMaxSec={limit}").unlink)
    sh("systemctl", "daemon-reload")
    return start + limit


def worker_is_killed_in_the_next_kernel():
    """It waits for slow.service there, while some services end and others are killed."""
    daemon, pids, gate = start_units_to_restart(), start_units_to_end(), Gate()
    kernel, long_job = system.kernel_start(), show("long.service", "InvocationID")
    named = [f"--unit={unit}" for unit in [*KEPT, "v-*"]]
    command = spawn("ksu-update", "--json", *named, carried.other_kernel(), stdout=subprocess.PIPE)
    leftovers.callback(MAY_START.touch)

    def has_come(path):
        assert command.poll() is None, sh("journalctl", "--lines=60")
        return path.exists()

    wait_for(lambda: has_come(gate.REACHED), "the gate")
    time_limit = limit_worker(20)
    sh("systemctl", "stop", "v-goes.service")
    watched = "-pType=notify", "-pWatchdogSec=4", "python3", JOB / "watched.py"
    brisk = start_transient("brisk.service", *watched)
    gate.open()
    wait_for(lambda: has_come(STARTING), "slow.service to start again")
    assert system.kernel_start() != kernel, ksu_json(4, "--status")

    Path("/run/job-may-end").touch()
    for name in ("v-killed", "v-returns"):
        os.kill(pids[name], signal.SIGKILL)
    subprocess.run(["python3", "-c", FORGER], user="user", check=False)
    assert "ksu: warning: x[" in sh("dmesg")
    log_to_kernel("not carried: what journald has forwarded")
    wait_for(lambda: show("v-returns.service", "NRestarts") == "1", "the restart")
    wait_for(lambda: show("v-job.service", "ActiveState") == "inactive", "the job to end")
    wait_for(lambda: time.monotonic() > time_limit + 1, "the worker's time limit to pass")
    expect((show(WORKER, "SubState"), ksu_json(4, "--status")["outcome"]), ("running", "running"))
    os.kill(int(show(WORKER, "MainPID")), signal.SIGKILL)
    wait_for(lambda: show(WORKER, "SubState") == "stop-post", "the worker's successor")
    MAY_START.touch()

    record = json.loads(command.communicate()[0])
    expect((command.returncode, record["warnings"]), (5, []))
    lost = {
        item["unit"]: (item["pid"], item["reason"].rpartition(", ")[2]) for item in record["lost"]
    }
    wanted = {
        "v-killed.service": (pids["v-killed"], "with the result 'signal'"),
        "v-returns.service": (pids["v-returns"], "and systemd has restarted it"),
    }
    expect(lost, wanted)
    expect(states("slow.service", "cron.service", gate.UNIT, *RESTARTED, *ALONG), {"active"})
    expect(show("long.service", "SubState"), "start")
    assert show("long.service", "InvocationID") != long_job
    expect(show("brisk.service", "MainPID"), str(brisk))
    asleep(daemon)
    expect_supervised()


def start_what_the_pause_would_kill():
    """Returns a check. One service has a short watchdog, and one will run out of time to start."""
    advice.start_user_manager()
    settings = f"Type=notify\nWatchdogSec=4\nExecStart=python3 {JOB}/watched.py"
    brisk = advice.start_users("brisk.service", settings)
    leftovers.callback(sh, "systemctl", "reset-failed", "hurried.service")
    stop_at_end("hurried.service")
    hurried = ["--unit=hurried", "--no-block", "-pType=notify", "-pTimeoutStartSec=45", *SLEEP]
    sh("systemd-run", "--quiet", *hurried)

    def check(record):
        expect(advice.show_users("brisk.service", "MainPID"), str(brisk))
        users = [*advice.AS_USER, "systemctl", "--user", "show", "--property=ServiceWatchdogs"]
        expect(sh(*users), "ServiceWatchdogs=yes")
        (pause,) = (phase["start_us"] for phase in record["phases"] if phase["name"] == "quiesce")
        expect(show("hurried.service", "Result"), "timeout")
        assert int(show("hurried.service", "InactiveEnterTimestampMonotonic")) < pause

    return check


def fallback_loses_one_unit():
    hook = JOB / "spoil"
    hook.write_text(f"""#!/bin/sh
        install /dev/null {JOB}/fragile
        echo '<3>ksu: not carried: a setting' >/dev/kmsg
        echo '<3>ksu: warning: a remark' >/dev/kmsg
    """)
    hook.chmod(0o755)
    faults.hook_loader(hook)
    release, kernel = os.uname().release, system.kernel_start()
    expect_spared = start_what_the_pause_would_kill()
    record = ksu_json(5, *RESTART, carried.other_kernel())
    expect_spared(record)
    lost = [(item["unit"], str(item["pid"])) for item in record["lost"]]
    expect(lost, [("fragile.service", first["fragile.service"]["MainPID"]), (None, "None")])
    expect((record["lost"][1]["reason"], record["warnings"]), ("a setting", ["a remark"]))
    assert record["failure"] and system.kernel_start() != kernel, record
    expect(os.uname().release, release)
    adopted = {unit["name"]: unit["adopted"] for unit in record["units"] if "adopted" in unit}
    expect((adopted["simple.service"], adopted["fragile.service"]), (True, False))
    wait_for(lambda: show("fragile.service", "NRestarts") == "1", "systemd to restart it")
    expect(states(*RESTARTED, *ALONG), {"active"})
    expect_supervised()


def other_units_are_as_they_were():
    expect_same([unit for unit in KEPT + BYSTANDERS if unit != "fragile.service"])


def job_in_progress_ends_well():
    Path("/run/backup-may-end").touch()
    wait_for(lambda: show("backup.service", "ActiveState") == "inactive", "the job to end")
    expect(show("backup.service", "Result"), "success")


def getty_returns_after_the_logout():
    login = show(LOGIN, "MainPID")
    sh("pkill", "--signal=HUP", f"--parent={login}")
    wait_for(lambda: show(LOGIN, "MainPID") not in ("0", login), "a new login")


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


CASES = [
    update_is_automatic,
    system_is_running,
    units_are_as_they_were,
    watchdog_is_fed,
    private_files_are_kept,
    worker_is_killed_in_the_next_kernel,
    units_are_as_they_were,
    fallback_loses_one_unit,
    system_is_running,
    other_units_are_as_they_were,
    private_files_are_kept,
    job_in_progress_ends_well,
    getty_returns_after_the_logout,
    reload_reaches_the_main_process,
    failure_restarts,
    restart_replaces_the_process,
    stop_leaves_nothing,
]
