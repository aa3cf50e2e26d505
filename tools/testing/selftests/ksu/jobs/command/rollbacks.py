# SPDX-License-Identifier: GPL-2.0
"""Updates that begin, and end in the old kernel."""

import json
import os
import signal
import subprocess
from pathlib import Path

from ksujob import expect, wait_for
from ksujob.support import (
    CGROUPS,
    JOB,
    NEXT,
    UNCARRIED,
    Case,
    Gate,
    Record,
    Talker,
    asleep,
    borrow_socket,
    cgroup,
    drop_in,
    expect_no_trace,
    ksu_json,
    ksu_update,
    leftovers,
    read,
    sh,
    show,
    sleeper,
    spawn,
    start_transient,
    start_unit,
    stop_at_end,
)

WORKER = "ksu-update.service"
SLEEP = "[Service]\nExecStart=sleep infinity\n"


def rolled_back(command: subprocess.Popen[bytes], message: str) -> Record:
    record = dict(json.loads(command.communicate()[0]))
    expect((record["outcome"], record["message"]), ("failed", f"{message}; rolled back"))
    expect(command.returncode, 1)
    expect(ksu_json(1, "--status"), record)
    expect_no_trace()
    return record


def call_off(gate: Gate, command: subprocess.Popen[bytes]) -> Record:
    command.send_signal(signal.SIGINT)
    wait_for(lambda: show(WORKER, "MainPID") == "0", "the worker to end")
    gate.open()
    return rolled_back(command, "called off in the stop phase")


def second_update_is_turned_away() -> None:
    gate, pid = Gate(), sleeper()
    command = gate.hold("--pid", pid)
    waiter = spawn("ksu-update", "--status", "--wait")
    expect(ksu_update(4, "--pid", pid, NEXT).stderr, "ksu-update: another update is running\n")
    expect(ksu_json(4, "--dry-run", "--pid", pid, NEXT)["outcome"], "busy")
    status = ksu_json(4, "--status")
    expect((status["outcome"], status["phases"][-1]["name"]), ("running", "stop"))
    expect(sorted(os.listdir(f"/proc/{command.pid}/fd")), ["0", "1", "2"])
    expect(waiter.poll(), None)
    call_off(gate, command)
    expect(waiter.wait(), 1)


def late_refusal_restarts_services() -> None:
    log = JOB / "stop-order"
    stopped = {"db.service": "", "web\\x2dapp.service": "Requires=db.service\nAfter=db.service"}
    for unit, ties in stopped.items():
        start_unit(unit, f"[Unit]\n{ties}\n{SLEEP}ExecStop=sh -c 'echo %J >>{log}'\n")
    left = {
        "link.service": f"[Unit]\nBefore=network.target\n{SLEEP}",
        "outlives.service": f"[Unit]\nDefaultDependencies=no\n{SLEEP}",
        "base.service": SLEEP,
        "once.service": "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=true\n",
    }
    for unit, text in left.items():
        start_unit(unit, text)
    # On SIGUSR1 this opens what cannot be carried.
    script = f"trap 'exec 7<{UNCARRIED}' USR1; sleep infinity & while :; do wait; done"
    pid = start_transient("fickle.service", "-pRequires=base.service", "sh", "-c", script)
    spared = [*left, "fickle.service", "systemd-journald.service", "systemd-tmpfiles-setup.service"]
    invocations = [show(unit, "InvocationID") for unit in spared]

    # On SIGUSR1 this closes a connection that it would have been allowed to lose.
    talker = Talker("trap 'exec {0}>&-' USR1; sleep infinity {0}>&- & while :; do wait; done")

    gate = Gate()
    command = gate.hold("--pid", pid, "--pid", talker.pid, *talker.disconnects())
    os.kill(talker.pid, signal.SIGUSR1)
    wait_for(
        lambda: not os.path.lexists(f"/proc/{talker.pid}/fd/{talker.fds[0]}"),
        "the socket to be closed",
    )
    os.kill(pid, signal.SIGUSR1)
    wait_for(Path(f"/proc/{pid}/fd/7").exists, "descriptor 7 to be opened")
    gate.open()
    record = rolled_back(command, "the kernel refused at the last moment")

    blockers = [(blocker["pid"], blocker["fd"]) for blocker in record["blockers"]]
    expect((blockers, record["warnings"]), ([(pid, 7)], []))
    expect(read(log), "web-app\ndb")
    expect([show(unit, "ActiveState") for unit in stopped], ["active", "active"])
    expect([show(unit, "InvocationID") for unit in spared], invocations)
    expect(cgroup(pid), "/system.slice/fickle.service")
    end = borrow_socket(talker.pid, talker.fds[1])
    end.sendall(end.recv(99))
    expect(talker.peers[1].recv(99), b"queued")
    # A mark that was left behind would make this see the same blocker.
    ksu_json(0, "--dry-run", "--pid", sleeper(), NEXT)


def limits_move_with_the_process() -> None:
    start_unit("few.slice", "[Slice]\nTasksMax=77\n")
    limits = ("-pTasksMax=10", "-pMemoryMax=64M", "-pCPUQuota=50%", "--slice=few.slice")
    limited = asleep(start_transient("limited.service", *limits, "sleep", "infinity"))
    stop_at_end("login.scope")
    scoped = asleep(spawn("systemd-run", "--scope", "--unit=login", "sleep", "infinity").pid)
    (CGROUPS / "mine").mkdir()
    leftovers.callback((CGROUPS / "mine").rmdir)
    by_hand = sleeper(f"echo $$ >{CGROUPS}/mine/cgroup.procs")
    pids = limited, scoped, by_hand
    homes = [cgroup(pid) for pid in pids]

    gate = Gate()
    command = gate.hold(*(f"--pid={pid}" for pid in pids))
    twins = f"/ksu/{ksu_json(4, '--status')['id']}"
    expect([cgroup(pid) for pid in pids], [twins + homes[0], twins + homes[1], "/mine"])
    twin = Path(f"{CGROUPS}{cgroup(limited)}")
    knobs = ("pids.max", "memory.max", "cpu.max", "../pids.max")
    expect([read(twin / knob) for knob in knobs], ["10", str(64 << 20), "50000 100000", "77"])

    call_off(gate, command)
    expect([cgroup(pid) for pid in pids], homes)
    expect(show("login.scope", "ActiveState"), "active")
    expect(show("limited.service", "MainPID"), str(limited))


def dead_worker_is_rolled_back() -> None:
    start_transient("passing.service", "sleep", "infinity")
    gate, pid = Gate(), sleeper()
    home = cgroup(pid)
    command = gate.hold("--pid", pid)
    wait_for(
        lambda: show("passing.service", "ActiveState") == "inactive", "passing.service to stop"
    )
    os.kill(int(show(WORKER, "MainPID")), signal.SIGKILL)
    gate.open()
    record = rolled_back(command, "the worker died (status KILL) in the stop phase")
    expect(record["warnings"], ["passing.service was stopped and is not running again"])
    expect((cgroup(pid), show(gate.UNIT, "ActiveState")), (home, "active"))
    expect(sh("systemctl", "list-units", "--failed", "--no-legend", "ksu-*"), "")


def exit_of_a_kept_process_rolls_back() -> None:
    gate, process = Gate(), spawn("sleep", "infinity")
    command = gate.hold("--pid", asleep(process.pid))
    process.kill()
    process.wait()
    gate.open()
    rolled_back(command, "a process to keep has exited")


def slow_service_is_named() -> None:
    """The worker's time limit is made to pass once it waits at the gate."""
    gate = Gate()
    command = gate.hold("--pid", sleeper())
    leftovers.callback(drop_in(WORKER, "RuntimeMaxSec=1ms").unlink)
    sh("systemctl", "daemon-reload")
    wait_for(lambda: ksu_json(4, "--status")["phases"][-1]["name"] == "roll-back", "the roll-back")
    gate.open()
    record = rolled_back(command, "time ran out in the stop phase")
    assert f"{gate.UNIT}: did not stop in time" in [b["message"] for b in record["blockers"]]


CASES: list[Case] = [
    second_update_is_turned_away,
    late_refusal_restarts_services,
    limits_move_with_the_process,
    dead_worker_is_rolled_back,
    exit_of_a_kept_process_rolls_back,
    slow_service_is_named,
]
