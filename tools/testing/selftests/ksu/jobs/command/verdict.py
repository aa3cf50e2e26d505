# SPDX-License-Identifier: GPL-2.0
"""The verdict names what does not run after an update, and a full disk has no say in it."""

import json
import shutil
from pathlib import Path

from ksujob import expect, wait_for
from ksujob.support import (
    CGROUPS,
    JOB,
    NEXT,
    Case,
    asleep,
    drop_in,
    ksu_json,
    ksu_update,
    memory,
    read,
    remember,
    sh,
    show,
    sleeper,
    spawn,
    start_transient,
)
from updates import LASTING_UNITS, RESTORE

FILLER = JOB / "filler"
EARLY_STATUS = Path("/run/early-status")
SLEEP = ("sleep", "infinity")
CHURN = ("sh", "-c", "while :; do (sleep 0.05 &); sleep 0.03; done")
# Long-lived orphans, so that some are born at every step of the update.
BREED = ("sh", "-c", "while :; do (sleep 1d & echo $! >>/run/brood); sleep 0.5; done")
# When it is told to, a new thread of it crashes.
CRASH = """
import ctypes, signal, threading
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
signal.sigwait([signal.SIGUSR1])
threading.Thread(target=ctypes.string_at, args=[8]).start()
"""


def passing_processes_do_not_fail_the_check() -> None:
    start_transient("v-churn.service", *CHURN)
    for _ in range(4):
        expect(ksu_json(0, "--dry-run", NEXT)["outcome"], "ready")


def child_of(pid: int) -> int:
    return int(wait_for(lambda: read(f"/proc/{pid}/task/{pid}/children"), "the child"))


def update_and_end_some() -> None:
    """The root disk is full from before the restore, after which some processes are ended."""
    start_transient("v-churn.service", *CHURN)
    start_transient("v-breed.service", *BREED)
    spare = ("-pOOMPolicy=continue", "sh", "-c", "choom -n 1000 sleep 1d; exec sleep 1d")
    parent = start_transient("v-parent.service", *spare)
    (JOB / "crash.py").write_text(CRASH)
    watcher = start_transient("v-crash.service", "sh", "-c", f"python3 {JOB}/crash.py; sleep 1d")
    crasher = child_of(watcher)
    wait_for(lambda: "sigtimedwait" in read(f"/proc/{crasher}/wchan"), "it to wait for the signal")
    pids = {
        "parent": parent,
        "child": asleep(child_of(parent)),
        "crasher": crasher,
        "service": asleep(start_transient("v-ends.service", *SLEEP)),
        "scope": asleep(spawn("systemd-run", "--scope", "--unit=v-ends", *SLEEP).pid),
        "named": sleeper(),
        "lasts": sleeper(),
    }
    remember(**pids)
    (JOB / "fill").write_text(f"""
        for size in 1G 16M 256K 4K; do
            while fallocate -l $size -o $(stat -c %s {FILLER}) {FILLER}; do :; done
        done 2>/dev/null
        ! head -c 1M /dev/zero >>{FILLER}
    """)
    (JOB / "end").write_text(f"""
        kill {pids["service"]} {pids["scope"]} {pids["named"]}
        echo f >/proc/sysrq-trigger
        while kill -0 {pids["child"]}; do sleep 0.1; done
        kill -USR1 {crasher}
        while kill -0 {crasher}; do sleep 0.1; done
        ksu-update --status
        echo $? >{EARLY_STATUS}
    """)
    FILLER.touch()
    drop_in(RESTORE, f"ExecStartPre=sh {JOB}/fill\nExecStartPost=sh {JOB}/end", LASTING_UNITS)
    named = f"--pid={pids['named']}", f"--pid={pids['lasts']}"
    ksu_update(0, "--json", "--unit=v-*", *named, NEXT)


def verdict_reaches_a_full_disk() -> None:
    try:
        record = ksu_json(5, "--status", "--wait")
        on_disk = json.loads(read("/var/lib/ksu/last"))
    finally:
        FILLER.unlink()
        shutil.rmtree(LASTING_UNITS / f"{RESTORE}.d")
    expect(show(RESTORE, "ActiveState"), "active")
    expect(on_disk, record)


def each_loss_is_named() -> None:
    pids, record = memory(), ksu_json(5, "--status")
    expect((record["outcome"], record["failure"], read(EARLY_STATUS)), ("lost", None, "4"))
    lost = {(item["unit"], item["pid"]): item["reason"] for item in record["lost"]}
    wanted = {
        ("v-ends.service", pids["service"]): "it has ended since the restore",
        ("v-ends.scope", None): "it has ended during the update",
        ("ksu-vm.service", pids["named"]): "it has ended during the update",
        ("v-parent.service", pids["child"]): "the kernel has killed it for lack of memory",
        ("v-crash.service", pids["crasher"]): "it has crashed",
    }
    expect(lost, wanted)
    text = ksu_update(5, "--status").stdout
    assert f", 5 lost: v-ends.service: pid {pids['service']} (sleep), and others\n" in text, text
    assert "\nv-ends.scope was lost: it has ended" in text, text
    assert f"pid {pids['named']} (sleep) was lost: " in text, text


def the_others_run_on() -> None:
    asleep(memory()["lasts"])
    expect(show("v-parent.service", "MainPID"), str(memory()["parent"]))
    expect(show("v-churn.service", "ActiveState"), "active")
    brood = set(read("/run/brood").split())
    members = read(CGROUPS / "system.slice/v-breed.service/cgroup.procs").split()
    expect(brood - set(members), set())
    sh("systemctl", "stop", "v-*")


CASES: list[Case] = [passing_processes_do_not_fail_the_check]
AFTER_LOSSES: list[Case] = [verdict_reaches_a_full_disk, each_loss_is_named, the_others_run_on]
