# SPDX-License-Identifier: GPL-2.0
"""Takes all the daemons through each stage together. One that fails drops out alone."""

import contextlib
import os
import re
import subprocess
import time
import traceback
from fnmatch import fnmatch
from multiprocessing.pool import ThreadPool

import housekeeping
import mail
import network
import sharing
import stores
import web
from daemon import LIMIT, Daemon, as_user, eventually, text_of
from ksujob import carried, expect, system
from ksujob.faults import parameter
from ksujob.support import CGROUPS, ksu_json
from logs import Logs

# With daemons.updates=0 on the kernel's command line, the job shows what happens anyway.
UPDATES = parameter("daemons.updates", 2)
# Most of them wait, while a few keep the CPUs busy.
AT_ONCE = 6
PROPERTIES = "--property=Id,SubState,MainPID,InvocationID,NRestarts,ControlGroup,CanReload"


class RestOfTheSystem(Daemon):
    """It answers for the messages and blockers that are no daemon's."""

    # Debian 13 has no /run/utmp, in which sshd would note the end of a login.
    at_the_end = (r"logout\(\) returned an error",)

    def ask(self):
        expect(self.systemctl("--failed", "--plain", "--no-legend"), "")

    def session(self):
        def identities():
            units = "systemd-journald", "systemd-logind", "systemd-udevd", "dbus"
            return system.start_time(1), self.systemctl("show", PROPERTIES, *units)

        first = identities()
        while True:
            yield
            expect(identities(), first)


def eldest(cgroup):
    """It stands in for the main process of a service that is made from an init script."""
    starts = []
    for pid in text_of(f"{CGROUPS}{cgroup}/cgroup.procs").split():
        with contextlib.suppress(OSError):
            starts.append((int(system.start_time(pid)), int(pid)))
    return min(starts, default=None)


class Case:
    def __init__(self, daemon):
        self.daemon = daemon
        self.patterns = [f"{unit}.service" for unit in daemon.units]
        self.session = daemon.session()
        self.services = {}
        self.faults = []
        self.has_dropped_out = False

    def attempt(self, step, stage):
        """Returns the seconds that it has taken."""
        start = time.monotonic()
        try:
            step(self)
        except Exception:
            self.fail(stage, traceback.format_exc(-3))
            self.has_dropped_out = True
        return time.monotonic() - start

    def fail(self, stage, text):
        self.faults.append(stage)
        carried.comment(f"{self.daemon.name} FAILS {stage}:\n{text}")

    def running_services(self):
        blocks = self.daemon.systemctl("show", PROPERTIES, *self.patterns) if self.patterns else ""
        units = [dict(re.findall(r"(\w+)=(.*)", block)) for block in blocks.split("\n\n")]
        return {
            unit["Id"]: unit | {"eldest": eldest(unit["ControlGroup"])}
            for unit in units
            if unit.get("SubState") == "running"
        }

    def ask_when_ready(self):
        """Few daemons tell systemd when they are."""
        deadline = time.monotonic() + LIMIT
        while time.monotonic() < deadline:
            with contextlib.suppress(Exception):
                return self.daemon.ask()
            time.sleep(2)
        return self.daemon.ask()

    def start(self):
        """Most have started with the machine."""
        if units := [name for name in self.patterns if "*" not in name]:
            self.daemon.systemctl("start", *units)
        self.ask_when_ready()
        self.services = self.running_services()
        assert len(self.services) >= len(self.patterns), f"only these run: {self.services}"

    def converse(self):
        next(self.session)

    def is_unharmed(self):
        self.daemon.ask()
        expect(self.running_services(), self.services)

    def hang_up(self):
        self.session.close()

    def reload(self):
        units = [name for name, unit in self.services.items() if unit["CanReload"] == "yes"]
        if units and self.daemon.survives_reload:
            self.daemon.systemctl("reload", *units)
            self.ask_when_ready()
            now = eventually(self.running_services, "the reload to end")
            expect(invocations(now), invocations(self.services))

    def restart(self):
        if self.services:
            self.daemon.systemctl("restart", *self.services)

    def has_restarted(self):
        self.ask_when_ready()
        old, new = invocations(self.services), invocations(self.running_services())
        assert old.keys() == new.keys() and not old.items() & new.items(), (old, new)

    def stop(self):
        """With the sockets and path units that would start it again."""
        self.has_dropped_out = True
        with contextlib.suppress(Exception):
            self.hang_up()
        self.daemon.systemctl("stop", *(f"{unit}.*" for unit in self.daemon.units))


def invocations(services):
    return {name: unit["InvocationID"] for name, unit in services.items()}


def comes_of_a_pause(daemon, text):
    return any(re.search(pattern, text) for pattern in daemon.after_a_pause)


def comes_of_a_reload(daemon, text):
    return any(re.search(pattern, text) for pattern in daemon.at_the_end)


def comes_of_a_restart(_, text):
    """Most daemons complain when they or their peers are stopped, so systemd is the judge."""
    return "Failed with result" not in text


class Trial:
    def __init__(self, daemons):
        self.rest = Case(RestOfTheSystem())
        self.cases = [*map(Case, daemons), self.rest]
        self.logs = Logs([pattern for daemon in daemons for pattern in daemon.logs])
        self.usual = set()

    def each(self, step, stage):
        start = time.monotonic()
        cases = [case for case in self.cases if not case.has_dropped_out]
        with ThreadPool(AT_ONCE) as pool:
            times = pool.map(lambda case: (case.attempt(step, stage), case.daemon.name), cases, 1)
        slowest = ", ".join(f"{name} {took:.0f} s" for took, name in sorted(times)[:-4:-1])
        carried.comment(f"{stage}: {time.monotonic() - start:.0f} s ({slowest})")

    def learn_usual_messages(self):
        """What a daemon has logged before the first update is not the fault of one."""
        messages = self.logs.news()
        self.usual = {message.shape() for message in messages}
        for case in self.cases:
            if case.faults:
                own = [message for message in messages if message.is_from(case.daemon)]
                carried.comment("\n".join(map(str, own[-15:])))

    def new_complaints(self):
        """Each with its case, and only the first of a kind."""
        for message in self.logs.news():
            if message.is_complaint() and message.shape() not in self.usual:
                self.usual.add(message.shape())
                owners = (case for case in self.cases if message.is_from(case.daemon))
                yield next(owners, self.rest), message

    def check_logs(self, stage, is_excused):
        for case, message in self.new_complaints():
            if is_excused(case.daemon, message.text):
                carried.comment(f"  {message}")
            else:
                case.fail(f"in its log {stage}", str(message))

    def stop_those_that_block(self):
        """The others can then still be tried."""
        culprits = {}
        for blocker in ksu_json(3, "--dry-run", carried.other_kernel())["blockers"]:
            unit = blocker["unit"] or ""
            owners = (case for case in self.cases if any(fnmatch(unit, x) for x in case.patterns))
            messages = [one["message"] for one in (blocker, *blocker["also"])]
            culprits.setdefault(next(owners, self.rest), []).extend(messages)
        for case, messages in culprits.items():
            case.fail("by blocking the update", "\n".join(messages))
        culprits.pop(self.rest, None)
        assert culprits, "no daemon is left to stop"
        for case in culprits:
            case.stop()

    def update(self):
        kernel, start = carried.other_kernel(), time.monotonic()
        command = ["sudo", "ksu-update", kernel]
        how = as_user("user") | {"capture_output": True, "text": True}
        while (result := subprocess.run(command, check=False, **how)).returncode == 3:
            self.stop_those_that_block()
        record = ksu_json(result.returncode, "--status")
        if result.returncode or record["warnings"]:
            self.rest.fail("in the update", result.stdout + result.stderr)
        expect(f"/boot/vmlinuz-{os.uname().release}", kernel)
        took, pause = time.monotonic() - start, record["pause_us"] / 1e6
        carried.comment(f"updated to {kernel} in {took:.0f} s, with a pause of {pause:.1f} s")

    def go_through_stages(self):
        self.each(Case.start, "at the start")
        self.each(Case.converse, "at the start of the session")
        self.learn_usual_messages()
        for number in range(1, UPDATES + 1):
            if number > 1:
                self.each(Case.converse, f"in the session before update {number}")
            self.update()
            self.each(Case.converse, f"in the session after update {number}")
            self.each(Case.is_unharmed, f"after update {number}")
            self.check_logs(f"of update {number}", comes_of_a_pause)
        self.each(Case.hang_up, "at the end of the session")
        self.each(Case.reload, "in the reload")
        self.check_logs("of the reload", comes_of_a_reload)
        self.each(Case.restart, "in the restart")
        self.each(Case.has_restarted, "after the restart")
        self.check_logs("of the restart", comes_of_a_restart)


def run():
    groups = web, housekeeping, mail, network, sharing, stores
    trial = Trial([daemon() for group in groups for daemon in group.DAEMONS])
    print(f"KTAP version 1\n1..{len(trial.cases)}", flush=True)
    carried.comment(f"booted in {time.monotonic():.0f} s")
    web.start_origin()
    trial.go_through_stages()
    for number, case in enumerate(trial.cases, 1):
        print("not ok" if case.faults else "ok", number, case.daemon.name, flush=True)
    return not any(case.faults for case in trial.cases)
