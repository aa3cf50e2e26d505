# SPDX-License-Identifier: GPL-2.0
"""Takes all the workloads through each stage together. One that fails drops out alone."""

import contextlib
import json
import os
import subprocess
import time
import traceback
from multiprocessing.pool import ThreadPool

from engines import DOCKER, PODMAN, ROOTLESS
from ksujob import carried, system
from ksujob.faults import parameter
from ksujob.servers import steps
from ksujob.servers.unit import expect_lines
from ksujob.support import read
from machine import Machine
from services import Nginx, PostgreSQL, Vsftpd
from sessions import Session
from trouble import Advice, Fuse, Loss
from workload import Workload, picture

# With containers.updates=0 on the kernel's command line, the job shows what happens anyway.
UPDATES = parameter("containers.updates", 2)
ONLY = parameter("containers.only", "").split(",")
BLOCKED = 3
CARRIED = "comes_through"


class Host(Workload):
    """No unit restarts, and so neither do the engines."""

    name = "host"

    def before_jump(self):
        self.before = system.picture()

    def after_jump(self):
        system.expect_carried(self.before)


class Case:
    def __init__(self, workload, is_carried=True):
        self.workload = workload
        self.tests = [*[CARRIED] * is_carried, *workload.endings]
        self.failed = set()
        self.has_dropped_out = False

    def fail(self, test, text):
        self.failed.add(test)
        carried.comment(f"{self.workload.name} FAILS {test}:\n{text}")

    def attempt(self, step, test=CARRIED):
        try:
            step()
        except Exception:
            self.fail(test, traceback.format_exc(-4))
            with contextlib.suppress(Exception):
                carried.comment(self.workload.describe())
            return False
        return True

    def drop_out(self):
        self.has_dropped_out = True
        self.failed.update(self.tests)
        self.attempt(self.workload.abandon)

    def take_step(self, name):
        if not self.attempt(getattr(self.workload, name)):
            self.drop_out()

    def take_pictures(self):
        self.pictures = {pid: picture(pid) for pid in self.workload.first_pids()}

    def compare_pictures(self):
        for pid, before in self.pictures.items():
            expect_lines(picture(pid), before)

    def end(self):
        for name in self.workload.endings:
            self.attempt(getattr(self.workload, name), name)
        if self.failed or CARRIED not in self.tests:
            self.attempt(self.workload.abandon)


def all_about(blocker):
    """An engine's helper has the id of its container on its command line."""
    text = json.dumps(blocker)
    for name in ("cgroup", "cmdline"):
        with contextlib.suppress(OSError):
            text += read(f"/proc/{blocker['pid']}/{name}")
    return text


class Trial:
    def __init__(self, workloads):
        self.host = Case(Host())
        self.cases = [*map(Case, workloads)]

    def sound(self):
        return [case for case in self.cases if not case.has_dropped_out]

    def each(self, stage, step):
        def timed(case):
            step(case)
            return f"{case.workload.name} {time.monotonic() - start:.0f}"

        start = time.monotonic()
        with ThreadPool(len(self.cases) or 1) as pool:
            times = pool.map(timed, self.sound(), 1)
        carried.comment(f"{stage}, in seconds: {', '.join(times)}")

    def take_step(self, name):
        self.each(name, lambda case: case.take_step(name))

    def stop_those_that_block(self, blockers):
        """The others can then still be tried. If none is named, the last is the first suspect."""
        assert self.sound(), f"no workload is left to stop: {blockers}"
        culprits = []
        for blocker in (one for leader in blockers for one in (leader, *leader["also"])):
            carried.comment(f"blocker: {blocker['message']}")
            text = all_about(blocker)
            culprits += [x for x in self.sound() if any(y in text for y in x.workload.marks())]
        for case in dict.fromkeys(culprits or self.sound()[-1:]):
            case.fail(CARRIED, "It is stopped, because the update is blocked.")
            case.drop_out()

    def run_command(self, kernel):
        self.host.workload.before_jump()
        command = ["ksu-update", "--json", kernel]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)

    def update(self):
        kernel, start = carried.other_kernel(), time.monotonic()
        while (record := self.run_command(kernel))["exit_code"] == BLOCKED:
            self.stop_those_that_block(record["blockers"])
        took, pause = time.monotonic() - start, (record["pause_us"] or 0) / 1e6
        carried.comment(f"{record['message']} ({took:.0f} s, with a pause of {pause:.1f} s)")
        trouble = {key: record[key] for key in ("blockers", "failure", "lost", "warnings")}
        if any(trouble.values()) or kernel != f"/boot/vmlinuz-{os.uname().release}":
            self.host.fail(CARRIED, json.dumps(trouble, indent=1))
        self.host.attempt(self.host.workload.after_jump)

    def go_through_stages(self):
        self.take_step("start")
        self.take_step("load")
        for _ in range(UPDATES):
            self.take_step("before_update")
            self.each("pictures", lambda case: case.attempt(case.take_pictures))
            self.update()
            self.each("comparison", lambda case: case.attempt(case.compare_pictures))
            self.take_step("after_update")
        self.take_step("unload")
        self.each("endings", Case.end)


def chosen(*workloads):
    return [workload for workload in workloads if any(word in workload.name for word in ONLY)]


def report(case, results):
    for test in case.tests:
        results.append(test not in case.failed)
        verdict = "ok" if results[-1] else "not ok"
        print(verdict, len(results), f"{case.workload.name} {test}", flush=True)


def run():
    on_engines = [kind(x) for x in (DOCKER, PODMAN, ROOTLESS) for kind in (Nginx, Session)]
    trial = Trial(chosen(Vsftpd(), PostgreSQL(DOCKER), *on_engines, Machine()))
    alone = [Case(workload, False) for workload in chosen(Advice(DOCKER), Fuse(), Loss())]
    together, results = [*trial.cases, trial.host], []
    print(f"KTAP version 1\n1..{sum(len(case.tests) for case in together + alone)}", flush=True)

    trial.host.attempt(steps.check_system)
    carried.comment(f"booted in {time.monotonic():.0f} s")
    steps.publish()
    if trial.cases:
        trial.go_through_stages()
    for case in together:
        report(case, results)
    for case in alone:
        case.end()
        report(case, results)
    return all(results)
