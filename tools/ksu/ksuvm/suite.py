# SPDX-License-Identifier: GPL-2.0
"""Run the selftests, the jobs beside them and the tests of these tools."""

import functools
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple

from . import host, kernel, ktap, overlay, packages, passes, payload
from .plans import PROGRAMS, SELFTESTS, TOOL_TESTS, Step

# A guest leaves much of its two CPUs idle.
MAX_GUESTS = 2
MAX_TRIES = 3
# KASAN and lockdep make a job several times as long.
DEBUG_TIMEOUT = 7200
# Besides its own files and its kernels, this is what a job depends on.
RIG = [
    *(host.TOOLS / name for name in ("guest", "image", "ksuvm", "update")),
    *(host.CHECKOUT / name for name in ("include", "kernel")),
]
# Makes a step's job in a scratch directory.
JobMaker = Callable[[Step, Path], Path]


class Outcome(NamedTuple):
    lines: list[str]
    status: int
    repeats: tuple[str, ...] = ()


def rehearsal(route: kernel.Route, job: Path) -> list[host.Arg]:
    """The ksu-vm command for a job. One that needs modules asks for them in its file of options."""
    path = job / "options"
    options = shlex.split(path.read_text(), comments=True) if path.exists() else []
    if any(build.flavour == "debug" for build in route):
        options.append(f"--timeout={DEBUG_TIMEOUT}")
    name = f"{host.CHECKOUT.name}-{job.name}-{route.old}-{route.new}.log"
    console = host.cache("consoles") / name
    options += [f"--from={route.old}", f"--to={route.new}", f"--console={console}"]
    return [host.TOOLS / "ksu-vm", "run", "--no-modules", *options, job]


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


def emulator_fault(outcome: Outcome) -> str | None:
    """What ksu-vm has blamed on QEMU, if nothing else has failed. A job can exit with 122 too."""
    if outcome.status != host.EXIT_QEMU_FAULT or any(x.startswith("not ok") for x in outcome.lines):
        return None
    return next((line for line in outcome.lines if line.startswith("ksu-vm: QEMU ")), None)


def watch(step: Step, command: list[host.Arg], live: bool) -> Outcome:
    """Only the emulator's own fault earns another try: it says nothing of the guest."""
    repeats: list[str] = []
    outcome = attempt(step, command, live)
    while len(repeats) + 1 < MAX_TRIES and (fault := emulator_fault(outcome)):
        repeats.append(f"{step}: {fault}")
        outcome = attempt(step, command, live)
    return outcome._replace(repeats=tuple(repeats))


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


def run_step(step: Step, live: bool, make_job: JobMaker) -> Outcome:
    if step.name == TOOL_TESTS:
        series = step.route.new.series if step.route.old == step.route.new else ""
        words = step.programs.split(",")
        return watch(step, ["env", f"SERIES={series}", host.TOOLS / "tests/run", *words], live)
    with tempfile.TemporaryDirectory(prefix="ksu-job-") as scratch:
        try:
            job = make_job(step, Path(scratch))
        except host.Error as error:
            host.say(f"{step} could not be built: {error}")
            return Outcome([], host.EXIT_BROKEN)
        return watch(step, [*rehearsal(step.route, job), *step.options], live)


def inputs(step: Step) -> str:
    """A digest of all that a step's result depends on."""
    kernels = [kernel.Tree(build).state() for build in dict.fromkeys(step.route)]
    if step.name == TOOL_TESTS:
        # They check the manual and the packaging too.
        tops = [path for path in sorted(host.CHECKOUT.glob("[!.]*/")) if path.name != "debs"]
        files = passes.contents(*tops)
    else:
        with tempfile.TemporaryDirectory(prefix="ksu-job-") as scratch:
            files = passes.contents(copy_job(step, Path(scratch)), *RIG)
    return host.digest(step, kernels, files, kernel.is_quick(), os.environ.get("KSU_SEED"))


class Run:
    """One run of a plan. If resumable, it leaves out what has passed on the same inputs."""

    def __init__(self, plan: list[Step], resumable: bool, make_job: JobMaker):
        self.make_job = make_job
        self.resumable = resumable
        self.left = list(plan)
        self.tally = ktap.Tally()
        self.inputs: dict[Step, str] = {}

    def recall(self) -> None:
        self.inputs = {step: inputs(step) for step in self.left}
        for step, digest in self.inputs.items():
            if earlier := passes.recall(digest):
                print(f"# job {step}: has passed on the same inputs")
                self.tally.include(earlier)
                self.left.remove(step)
        print(*(f"# job {step}: still to run" for step in self.left), sep="\n")
        print(f"# {len(self.left)} of {len(self.inputs)} jobs are left", flush=True)

    def take(self, step: Step, live: bool) -> tuple[Step, ktap.Tally]:
        lines, status, repeats = run_step(step, live, self.make_job)
        tally = ktap.Tally(repeats=list(repeats))
        tally.add(str(step), lines, status)
        # An edit during the run may have reached the step, or not.
        if self.resumable and not tally.failures and inputs(step) == self.inputs[step]:
            passes.remember(self.inputs[step], tally)
        return step, tally

    def collect(self) -> None:
        packages.need_for_guests(*overlay.supported())
        packages.need("git")
        if self.resumable:
            self.recall()
        # Were the kernels' builds left to the jobs, each would fail on the same error.
        for route in dict.fromkeys(step.route for step in self.left):
            kernel.pair(route)
        take = functools.partial(self.take, live=len(self.left) == 1)
        with ThreadPool(min(host.JOBS, MAX_GUESTS)) as pool:
            for step, tally in pool.imap_unordered(take, list(self.left)):
                self.tally.include(tally)
                self.left.remove(step)

    def summarise(self) -> None:
        for label, items in [
            ("REPEATED", self.tally.repeats),
            ("FAILED", self.tally.failures),
            ("LEFT", map(str, self.left)),
        ]:
            for item in items:
                print(label, item)
        print(self.tally, flush=True)


def run(
    plan: list[Step],
    failures: Iterable[str] = (),
    resumable: bool = False,
    make_job: JobMaker | None = None,
) -> int:
    """Whatever goes wrong, and on an interrupt too, the last line is the count."""
    this = Run(plan, resumable, make_job or copy_job)
    this.tally.failures += failures
    try:
        this.collect()
    except host.Error as error:
        this.tally.failures.append(str(error))
    finally:
        this.summarise()
    return 1 if this.tally.failures else 0
