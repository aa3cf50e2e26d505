# SPDX-License-Identifier: GPL-2.0
"""Each cause is reported once, and doing as the messages say lifts them all."""

import os
import pwd
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from ksujob import expect, wait_for
from ksujob.support import (
    JOB,
    NEXT,
    asleep,
    drop_in,
    ksu_json,
    ksu_update,
    leftovers,
    read,
    sh,
    show,
    spawn,
    start_transient,
    start_unit,
    stop_at_end,
)

UID = pwd.getpwnam("user").pw_uid
AS_USER = ("env", f"XDG_RUNTIME_DIR=/run/user/{UID}", "runuser", "-u", "user", "--")
SLEEP = ("sleep", "infinity")
FAMILY = ("sh", "-c", "sleep 1d & sleep 1d & exec sleep 1d")
UNCARRIED = ("python3", str(JOB / "uncarried.py"))
CONTAINER = ("unshare", "--pid", "--fork", "--mount-proc", *UNCARRIED)
LOOPED, BOUND = Path("/srv/it's looped"), Path("/srv/bound")


def start_user_manager():
    """The guest lacks PAM's module for systemd."""
    manager = f"user@{UID}.service"
    drop_in("user@.service", "PAMName=\nEnvironment=XDG_RUNTIME_DIR=/run/user/%i")
    sh("systemctl", "daemon-reload")
    stop_at_end(manager)
    sh("systemctl", "start", manager)


def show_users(unit, name):
    return sh(*AS_USER, "systemctl", "--user", "show", "--value", f"--property={name}", unit)


def start_users(unit, settings):
    path = Path("/run/systemd/user", unit)
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"[Service]\n{settings}\n")
    sh(*AS_USER, "systemctl", "--user", "start", unit)
    return int(show_users(unit, "MainPID"))


def children(pid, count):
    def have_come():
        pids = read(f"/proc/{pid}/task/{pid}/children").split()
        return pids if len(pids) == count else None

    return [int(child) for child in wait_for(have_come, f"the children of {pid}")]


def family_of(pid):
    return [asleep(member) for member in (pid, *children(pid, 2))]


def log_in(number, *command):
    stop_at_end(f"session-{number}.scope")
    return spawn("systemd-run", "--quiet", "--scope", f"--unit=session-{number}", *command)


def make_container_in_a_needed_service():
    (first,) = children(start_transient("boxed.service", "-pKillSignal=KILL", *CONTAINER), 1)
    asleep(first)
    start_transient("needy.service", "-pRequires=boxed.service", *SLEEP)
    return "userfaultfd", {("restart", "boxed.service"), ("restart", "needy.service")}


def make_container_in_a_login():
    """Its first process takes no notice of SIGTERM."""
    (first,) = children(log_in(91, *CONTAINER).pid, 1)
    return "userfaultfd", {("end", str(asleep(first)))}


def trace_a_service():
    traced = asleep(start_transient("traced.service", *SLEEP))
    tracer = log_in(92, "strace", "-o", "/dev/null", "-p", traced).pid
    wait_for(lambda: f"TracerPid:\t{tracer}\n" in read(f"/proc/{traced}/status"), "the tracer")
    return "a traced process", {("end", str(tracer))}


def make_a_users_service():
    start_user_manager()
    asleep(start_users("own.service", f"ExecStart={shlex.join(UNCARRIED)}"))
    return "userfaultfd", {("stop", f"user@{UID}.service/own.service")}


def share_a_file_in_a_login():
    """The kernel names only one of the three."""
    family = family_of(log_in(93, *UNCARRIED, *FAMILY).pid)
    return "userfaultfd", {("end", str(pid)) for pid in family}


def make_a_job_that_outlives_its_service():
    script = JOB / "jobs"
    script.write_text(f"{shlex.join(UNCARRIED)} & exec sleep 1d")
    (job,) = children(start_transient("jobs.service", "-pKillMode=process", "sh", script), 1)
    return "userfaultfd", {("end", str(asleep(job)))}


def mount_a_loop_device():
    """It has a bind, a copy in a sandbox, and a service that keeps it busy."""
    for point in (LOOPED, BOUND):
        point.mkdir()
        leftovers.callback(shutil.rmtree, point)
        leftovers.callback(subprocess.run, ["umount", "--quiet", "--lazy", point])
    sh("mkfs.ext4", "-q", JOB / "looped.img", "8M")
    sh("mount", "-o", "loop", JOB / "looped.img", LOOPED)
    sh("mount", "--bind", LOOPED, BOUND)
    start_unit("sandboxed.service", "[Service]\nPrivateTmp=yes\nExecStart=sleep infinity\n")
    asleep(int(show("sandboxed.service", "MainPID")))
    asleep(start_transient("busy.service", f"--working-directory={BOUND}", *SLEEP))
    steps = {("stop", "busy.service"), ("unmount", str(LOOPED)), ("unmount", str(BOUND))}
    return f"the ext4 mount {LOOPED}", steps


def has_ended(pid):
    try:
        return ") Z " in read(f"/proc/{pid}/stat")
    except OSError:
        return True


def follow(message):
    """Returns the options that it asks for."""
    advice = re.search(r"\. To .*?, (?:add (.*?))?(?:, and )?(?:run: (.*))?$", message)
    assert advice, message
    subprocess.run(advice[2] or "true", shell=True, check=True)
    return shlex.split(advice[1] or "")


def each_cause_is_reported_once_and_its_advice_works():
    makers = [
        make_container_in_a_needed_service,
        make_container_in_a_login,
        trace_a_service,
        make_a_users_service,
        share_a_file_in_a_login,
        make_a_job_that_outlives_its_service,
        mount_a_loop_device,
    ]
    wanted = {frozenset(steps): cause for cause, steps in (make() for make in makers)}
    bystanders = {unit: show(unit, "MainPID") for unit in ("traced.service", "jobs.service")}

    text = ksu_update(3, NEXT).stderr.partition("ksu-update: ")[2]
    print(*(f"# {line}" for line in text.splitlines()), sep="\n")
    blockers = ksu_json(3, "--status")["blockers"]
    found = {
        frozenset((step["action"], step["target"]) for step in blocker["remedies"]): blocker
        for blocker in blockers
    }
    expect((set(found) ^ set(wanted), len(blockers)), (set(), len(makers)))
    for steps, cause in wanted.items():
        assert found[steps]["reason"].startswith(cause), found[steps]
    assert "the ext4 mount" in blockers[0]["reason"], blockers[0]
    summary, *lines = (line for line in text.splitlines() if not line.startswith("  also "))
    expect(summary, f"{len(makers)} blockers; nothing was changed")
    expect(lines, [blocker["message"] for blocker in blockers])

    options = [option for line in lines for option in follow(line)]
    ended = [target for steps in found for action, target in steps if action == "end"]
    wait_for(lambda: all(map(has_ended, ended)), "the processes to end")
    expect(ksu_json(0, "--dry-run", *options, NEXT)["outcome"], "ready")
    expect({unit: show(unit, "MainPID") for unit in bystanders}, bystanders)
    assert not os.path.ismount(LOOPED)


CASES = [each_cause_is_reported_once_and_its_advice_works]
