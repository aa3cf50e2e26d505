# SPDX-License-Identifier: GPL-2.0
"""What the jobs that make updates fail share: the load, and ways to stop in each phase."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

from ksujob import wait_for
from ksujob.support import JOB, NEXT, drop_in, ksu_json, read, sh, show, spawn

WORKER = "ksu-update.service"
FAIL_KSU = Path("/sys/kernel/debug/fail_ksu")
KERNEL_PHASES = "prepare quiesce save check_room keep_fallback clean_disks seal verify".split()


def parameter(name, default):
    """From the kernel's command line, which every boot of a job inherits."""
    words = dict(word.partition("=")[::2] for word in read("/proc/cmdline").split())
    return int(words.get(name, default))


def start_load(*options, cwd=JOB):
    subprocess.run([JOB / "load", "start", *options], check=True, cwd=cwd)
    return int(read(cwd / "pid"))


def check_load():
    subprocess.run([JOB / "load", "check"], check=True)


def fail_after(phase, reset=False):
    """Have the kernel fail the next update after this phase, or reset the machine there."""
    space = KERNEL_PHASES.index(phase) + 1
    knobs = {"probability": 100, "times": 1, "verbose": 0, "space": space, "reset": int(reset)}
    for name, value in knobs.items():
        (FAIL_KSU / name).write_text(str(value))


def expect_injected(record, phase):
    reasons = [blocker["reason"] for blocker in record["blockers"]]
    assert reasons == [f"a failure was injected after the phase {phase}"], record


class HeldUpdate:
    """An update whose worker stops whenever it has recorded a phase, which it does by rename."""

    LOG = Path("/run/worker-trace")

    @classmethod
    def install(cls):
        """Returns the file whose removal undoes this."""
        worker = re.search("^ExecStart=(.*)", sh("systemctl", "cat", WORKER), re.MULTILINE)[1]
        strace = f"strace -D -o {cls.LOG} -e trace=rename -e inject=rename:signal=STOP"
        path = drop_in(WORKER, f"ExecStart=\nExecStart={strace} {worker}")
        sh("systemctl", "daemon-reload")
        return path

    def __init__(self, pid, *options, kernel=NEXT):
        self.LOG.write_text("")
        command = ("ksu-update", "--json", "--pid", pid, *options, kernel)
        self.command = spawn(*command, stdout=subprocess.PIPE)
        self.stops = 0
        assert self._await_stop(), self.result()
        self.worker = int(show(WORKER, "MainPID"))

    def _await_stop(self):
        """False if the worker has ended instead."""

        def stopped():
            return read(self.LOG).count("stopped by SIGSTOP") > self.stops

        wait_for(
            lambda: stopped() or "+++" in read(self.LOG) or self.command.poll() in range(6),
            "the worker to stop or end",
        )
        held = stopped()
        self.stops += 1
        return held

    def step(self):
        os.kill(self.worker, signal.SIGCONT)
        return self._await_stop()

    def phase(self):
        return ksu_json(4, "--status")["phases"][-1]["name"]

    def run_to(self, phase):
        while self.phase() != phase:
            assert self.step(), self.result()
        return self

    def run_on(self):
        while self.step():
            pass

    def result(self):
        record = json.loads(self.command.communicate()[0])
        assert record["exit_code"] == self.command.returncode, record
        return record
