# SPDX-License-Identifier: GPL-2.0
"""What the jobs that make updates fail share: the load, and ways to stop in each phase."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

from ksujob import wait_for
from ksujob.support import JOB, NEXT, drop_in, ksu_json, leftovers, read, sh, show, spawn

WORKER = "ksu-update.service"
ORDERS = Path("/run/held")
FAIL_KSU = Path("/sys/kernel/debug/fail_ksu")
KERNEL_PHASES = "prepare quiesce save check_room keep_fallback clean_disks seal verify".split()
# Each of these kernel parameters makes the next kernel fail, for this reason.
EARLY_PANIC = " ".join(f"v{number}=1" for number in range(40)), "Too many boot env vars"
NO_NETWORK_CARD = "initcall_blacklist=virtio_net_driver_init", "the NIC eth0 has not appeared"


def parameter(name, default):
    """From the kernel's command line, which every boot of a job inherits."""
    words = dict(word.partition("=")[::2] for word in read("/proc/cmdline").split())
    return type(default)(words.get(name, default))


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


def hook_loader(program):
    sh(JOB / "ksujob/hook-loader", program)


def preload_worker():
    """For a job that uses "held". Returns the file whose removal undoes this."""
    ORDERS.mkdir()
    worker = re.search("^ExecStart=(.*)", sh("systemctl", "cat", WORKER), re.MULTILINE)[1]
    path = drop_in(WORKER, f"ExecStart=\nExecStart=env LD_PRELOAD={JOB}/held.so {worker}")
    sh("systemctl", "daemon-reload")
    return path


def order(name):
    """Until the case ends, the preloaded worker and its saver do this: see held.so.c."""
    (ORDERS / name).write_text("")
    leftovers.callback((ORDERS / name).unlink, missing_ok=True)


class HeldUpdate:
    """An update whose worker stops whenever it has recorded a phase. It needs preload_worker()."""

    def __init__(self, *options, kernel=NEXT):
        order("stop")
        self.command = spawn("ksu-update", "--json", *options, kernel, stdout=subprocess.PIPE)
        self.stops = 0
        wait_for(lambda: self._stops() or self.command.poll() is not None, "the worker's stop")
        assert self._stops(), self.result()
        self.worker = int(show(WORKER, "MainPID"))
        assert self._await_stop(), self.result()

    @staticmethod
    def _stops():
        return (ORDERS / "stop").stat().st_size

    def _state(self):
        try:
            return read(f"/proc/{self.worker}/stat").rpartition(")")[2].split()[0]
        except OSError:
            return None

    def _await_stop(self):
        """False if the worker has ended instead."""

        def stopped():
            return self._stops() > self.stops and self._state() == "T"

        wait_for(lambda: stopped() or not self._state(), "the worker to stop or end")
        self.stops += 1
        return self._state() == "T"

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
