# SPDX-License-Identifier: GPL-2.0
"""The verdict names what does not run after an update, and a full disk has no say in it."""

import json
import shutil

from ksujob import expect, wait_for
from ksujob.support import (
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
    show,
    sleeper,
    start_transient,
)
from updates import LASTING_UNITS, RESTORE

FILLER = JOB / "filler"
SLEEP = ("sleep", "infinity")
LOAD = "python3 -c 'import ctypes; ctypes.CDLL(None).syscall(602, None, 0, 0)'"
# When it is told to, a new thread of it crashes.
CRASH = """
import ctypes, signal, threading
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
signal.sigwait([signal.SIGUSR1])
threading.Thread(target=ctypes.string_at, args=[8]).start()
"""


def child_of(pid: int) -> int:
    return int(wait_for(lambda: read(f"/proc/{pid}/task/{pid}/children"), "the child"))


def update_and_end_some() -> None:
    """The root disk is full from before the restore. Some processes end before the verdict."""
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
        "named": sleeper(),
        "watcher": watcher,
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
        {LOAD}
        kill {pids["service"]} {pids["named"]}
        echo f >/proc/sysrq-trigger
        while kill -0 {pids["child"]}; do sleep 0.1; done
        kill -USR1 {crasher}
        while kill -0 {crasher}; do sleep 0.1; done
    """)
    FILLER.touch()
    drop_in(RESTORE, f"ExecStartPre=sh {JOB}/fill\nExecStartPre=sh {JOB}/end", LASTING_UNITS)
    named = [f"--pid={pids[name]}" for name in ("parent", "watcher", "service", "named", "lasts")]
    ksu_update(0, "--json", *named, NEXT)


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
    expect((record["outcome"], record["failure"]), ("lost", None))
    lost = {(item["unit"], item["pid"]): item["reason"] for item in record["lost"]}
    wanted = {
        ("v-ends.service", pids["service"]): "it has ended during the update",
        ("ksu-vm.service", pids["named"]): "it has ended during the update",
        ("v-parent.service", pids["child"]): "the kernel has killed it for lack of memory",
        ("v-crash.service", pids["crasher"]): "it has crashed",
    }
    expect(lost, wanted)
    text = ksu_update(5, "--status").stdout
    assert f", 4 lost: v-parent.service: pid {pids['child']} (sleep), and others\n" in text, text
    assert f"pid {pids['named']} (sleep) was lost: " in text, text


def the_others_run_on() -> None:
    asleep(memory()["lasts"])
    asleep(memory()["parent"])


AFTER_LOSSES: list[Case] = [verdict_reaches_a_full_disk, each_loss_is_named, the_others_run_on]
