# SPDX-License-Identifier: GPL-2.0
"""Run the selftests, the jobs beside them and the tests of these tools."""

import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple

from . import host, kernel, ktap, overlay, packages, payload

SELFTESTS = host.CHECKOUT / "tools/testing/selftests/ksu"
PROGRAMS = "selftests"
TOOL_TESTS = "tools"
# A guest leaves much of its two CPUs idle.
MAX_GUESTS = 2
MAX_TRIES = 3
DOWNWARDS = ("boot-files", "command")
# With these, a first run of CI would not end in its time.
ONLY_IN_FULL = ("apparmor", "clocks", "connections", "memory", "network", "workloads")


class Step(NamedTuple):
    """A job, the tools' tests, or the selftests: all of them or these areas and programs."""

    name: str
    route: kernel.Route
    programs: str = ""
    options: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.name if self.name == TOOL_TESTS else f"{self.name} ({self.route})"


class Outcome(NamedTuple):
    lines: list[str]
    status: int


def jobs() -> list[str]:
    return sorted(path.name for path in SELFTESTS.glob("jobs/*") if path.is_dir())


def chosen_plan(route: kernel.Route, words: list[str]) -> list[Step]:
    """Each word names a job, the tools' tests, or an area or a program of the selftests."""
    chosen = [word.removeprefix("jobs/") for word in ",".join(words).split(",") if word]
    names = [*jobs(), TOOL_TESTS]
    programs = [word for word in chosen if word not in (PROGRAMS, *names)]
    steps = [Step(name, route) for name in names if name in chosen or not chosen]
    if PROGRAMS in chosen or not chosen:
        return [Step(PROGRAMS, route), *steps]
    return [Step(PROGRAMS, route, ",".join(programs)), *steps] if programs else steps


def upgrade() -> kernel.Route:
    return kernel.Route.parse(overlay.supported()[0], overlay.supported()[-1])


def usual_plan() -> list[Step]:
    """Most jobs update there and back, so one way will do."""
    up, down = upgrade(), upgrade().reversed()
    names = [name for name in (TOOL_TESTS, *jobs()) if name not in ONLY_IN_FULL]
    rest = [Step(name, down if name in DOWNWARDS else up) for name in names]
    return [Step(PROGRAMS, up), Step(PROGRAMS, down), *rest]


def full_plan() -> list[Step]:
    plain = [kernel.Build(series) for series in overlay.supported()]
    debug = kernel.Build(plain[-1].series, "debug")
    everything = [kernel.Route(old, new) for old in plain for new in plain if old != new]
    everything.append(kernel.Route(debug, debug))
    selftests = [kernel.Route(build, build) for build in plain]
    selftests += [kernel.Route(plain[-1], debug), kernel.Route(debug, plain[-1])]
    steps = [Step(name, route) for route in everything for name in (PROGRAMS, *jobs())]
    return [*steps, *(Step(PROGRAMS, route) for route in selftests), Step(TOOL_TESTS, upgrade())]


def rehearsal(route: kernel.Route, job: Path) -> list[host.Arg]:
    """The ksu-vm command for a job, with the arguments in its file of options."""
    path = job / "options"
    options = shlex.split(path.read_text(), comments=True) if path.exists() else []
    name = f"{host.CHECKOUT.name}-{job.name}-{route.old}-{route.new}.log"
    console = host.cache("consoles") / name
    options += [f"--from={route.old}", f"--to={route.new}", f"--console={console}"]
    return [host.TOOLS / "ksu-vm", "run", *options, job]


def attempt(step: Step, command: list[host.Arg], live: bool) -> Outcome:
    """Unless live, the output is held back until the end, so that two jobs' do not mix."""
    host.say(f"starting {step}")
    start = time.monotonic()
    lines = []
    command = ["setpriv", "--pdeathsig=TERM", *command]
    with host.child(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert process.stdout
        for line in process.stdout:
            lines.append(line.decode(errors="backslashreplace").rstrip())
            if live:
                print(lines[-1], flush=True)
        status = process.wait()
    held = [] if live else [f"# job {step}", *lines]
    end = f"# job {step}: status {status} after {time.monotonic() - start:.0f} s"
    print("\n".join([*held, end, ""]), end="", flush=True)
    return Outcome(lines, status)


def watch(step: Step, command: list[host.Arg], live: bool) -> Outcome:
    """Only the emulator's own fault earns another try: it says nothing of the guest."""
    for _ in range(MAX_TRIES):
        outcome = attempt(step, command, live)
        failed = any(line.startswith("not ok") for line in outcome.lines)
        if outcome.status != host.EXIT_QEMU_FAULT or failed:
            break
    return outcome


def copy_job(step: Step, scratch: Path) -> Path:
    """Have the selftests' Makefile make the job."""
    if step.name == PROGRAMS:
        built, goal = "job", [f"T={step.programs}", "job"]
    else:
        built, goal = f"jobs/{step.name}", [f"job-{step.name}"]
    source = overlay.pristine(overlay.supported()[-1])
    with payload.workspace("selftests") as objects:
        payload.make(SELFTESTS, f"O={objects}", f"KDIR={source}", *goal)
        return Path(shutil.copytree(objects / built, scratch / step.name))


def run_step(step: Step, live: bool) -> Outcome:
    if step.name == TOOL_TESTS:
        return watch(step, [host.TOOLS / "tests/run"], live)
    with tempfile.TemporaryDirectory(prefix="ksu-job-") as scratch:
        try:
            job = copy_job(step, Path(scratch))
        except host.Error as error:
            host.say(f"{step} could not be built: {error}")
            return Outcome([], host.EXIT_BROKEN)
        return watch(step, [*rehearsal(step.route, job), *step.options], live)


def collect(tally: ktap.Tally, plan: list[Step]) -> None:
    packages.need_for_guests(*overlay.supported())
    packages.need("git")
    # Were the kernels' builds left to the jobs, each would fail on the same error.
    for route in dict.fromkeys(step.route for step in plan):
        kernel.pair(route)
    with ThreadPool(min(host.JOBS, MAX_GUESTS)) as pool:
        outcomes = pool.imap(partial(run_step, live=len(plan) == 1), plan)
        for step, outcome in zip(plan, outcomes, strict=True):
            tally.add(str(step), *outcome)


def run(plan: list[Step], failures: Iterable[str] = ()) -> int:
    """Whatever goes wrong, the last line is the count."""
    tally = ktap.Tally(failures=list(failures))
    try:
        collect(tally, plan)
    except host.Error as error:
        tally.failures.append(str(error))
    for failure in tally.failures:
        print(f"FAILED {failure}")
    print(tally)
    return 1 if tally.failures else 0
