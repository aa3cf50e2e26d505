# SPDX-License-Identifier: GPL-2.0
"""Run the selftests, the jobs beside them and the tests of these tools."""

import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from . import host, kernel, ktap, overlay, packages, payload

SELFTESTS = host.CHECKOUT / "tools/testing/selftests/ksu"
TOOL_TESTS = "tools"


def rehearsal(series: str, job: Path) -> list[host.Arg]:
    """The ksu-vm command for a job, with the arguments in its file of options."""
    path = job / "options"
    options = shlex.split(path.read_text(), comments=True) if path.exists() else []
    return [host.TOOLS / "ksu-vm", "run", f"--from={series}", *options, job]


def attempt(name: str, command: list[host.Arg]) -> tuple[list[str], int]:
    print(f"# job {name}", flush=True)
    start = time.monotonic()
    lines = []
    with host.child(*command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        for line in process.stdout:
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
            lines.append(line.decode(errors="replace").rstrip())
        status = process.wait()
    print(f"# job {name}: status {status} after {time.monotonic() - start:.0f} s", flush=True)
    return lines, status


def watch(tally: ktap.Tally, name: str, command: list[host.Arg]) -> None:
    lines, status = attempt(name, command)
    # Only the emulator's own fault earns a second try: it says nothing of the guest.
    if status == host.EXIT_QEMU_FAULT and not any(line.startswith("not ok") for line in lines):
        lines, status = attempt(name, command)
    tally.add(name, lines, status)


def run_job(tally: ktap.Tally, series: str, name: str, built: str, *goal: str) -> None:
    """Have the selftests' Makefile make a job, and run a copy of it."""
    with tempfile.TemporaryDirectory(prefix="ksu-job-") as scratch:
        try:
            with payload.workspace("selftests") as objects:
                payload.make(SELFTESTS, f"O={objects}", f"KDIR={overlay.pristine(series)}", *goal)
                job = shutil.copytree(objects / built, Path(scratch, name))
        except host.Error as error:
            host.say(str(error))
            tally.failures.append(f"{name}: could not be built")
            return
        watch(tally, name, rehearsal(series, job))


def collect(tally: ktap.Tally, series: str, words: list[str]) -> None:
    """Each word names a job, the tools' tests, or an area or a program of the selftests."""
    jobs = sorted(path.name for path in SELFTESTS.glob("jobs/*") if path.is_dir())
    chosen = [word.removeprefix("jobs/") for word in ",".join(words).split(",") if word]
    programs = [word for word in chosen if word not in (*jobs, TOOL_TESTS)]

    packages.need_for_guests(*overlay.supported())
    packages.need("git")
    # Were the kernel's build left to the jobs, each would fail on the same error.
    kernel.pair(series, series)
    if programs or not chosen:
        run_job(tally, series, "selftests", "job", f"T={','.join(programs)}", "job")
    for name in jobs:
        if name in chosen or not chosen:
            run_job(tally, series, name, f"jobs/{name}", f"job-{name}")
    if TOOL_TESTS in chosen or not chosen:
        watch(tally, TOOL_TESTS, [host.TOOLS / "tests/run"])


def run(series: str, words: list[str], failures: Iterable[str] = ()) -> int:
    """Whatever goes wrong, the last line is the count."""
    tally = ktap.Tally(failures=list(failures))
    try:
        collect(tally, series, words)
    except host.Error as error:
        tally.failures.append(str(error))
    for failure in tally.failures:
        print(f"FAILED {failure}")
    print(tally)
    return 1 if tally.failures else 0
