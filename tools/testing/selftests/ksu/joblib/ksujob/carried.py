# SPDX-License-Identifier: GPL-2.0
"""Runs cases in a process that is itself carried, with the whole system.

The cases are in the job's files *_cases.py. A case is a generator: at each yield the machine goes
through an update, which all of the CASES share. A case without a yield runs before the first.
The LAST_CASES of a file run one by one when all others have ended, and may make their own updates.
"""

import importlib
import inspect
import os
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from . import expect, wait_for
from .support import JOB, NEXT, NEXT_RELEASE, Arg, Record, ksu_json, leftovers, sh

Case = Callable[[], Iterator[None] | None]
Update = Callable[[], object]

RUNNER, VERDICT = JOB / "runner", JOB / "verdict"
RELEASES = [os.uname().release, NEXT_RELEASE]
KERNELS = [f"/boot/vmlinuz-{RELEASES[0]}", NEXT]


def other_kernel() -> str:
    """The updates go back and forth between the guest's two kernels."""
    return KERNELS[os.uname().release != NEXT_RELEASE]


def update(*options: Arg) -> Record:
    """Returns the record of an update that has lost nothing."""
    release = RELEASES[os.uname().release != NEXT_RELEASE]
    record = ksu_json(0, *options, other_kernel())
    expect((record["outcome"], os.uname().release), ("updated", release))
    print(f"# updated to {release}, with a pause of {record['pause_us'] / 1e6:.1f} s", flush=True)
    return record


def blockers(*options: Arg) -> str:
    """The messages of a dry run that is blocked, a line each."""
    record = ksu_json(3, "--dry-run", *options, other_kernel())
    found = [one for blocker in record["blockers"] for one in (blocker, *blocker["also"])]
    return "\n".join(blocker["message"] for blocker in found)


def find_cases(kind: str) -> Iterator[Case]:
    for path in sorted(JOB.glob("*_cases.py")):
        yield from getattr(importlib.import_module(path.stem), kind, [])


def as_generator(case: Case) -> Iterator[None]:
    yield from case() if inspect.isgeneratorfunction(case) else case() or ()


def comment(text: str) -> None:
    print(*(f"# {line}" for line in text.splitlines()), sep="\n", flush=True)


def interleave(cases: list[Case], results: list[bool], make_update: Update) -> None:
    running = {case.__name__: as_generator(case) for case in cases}
    while running:
        for name, steps in list(running.items()):
            try:
                next(steps)
                continue
            except StopIteration:
                results.append(True)
            except Exception:
                comment(traceback.format_exc())
                comment(subprocess.getoutput("journalctl --quiet --priority=warning --lines=20"))
                results.append(False)
            print("ok" if results[-1] else "not ok", len(results), name, flush=True)
            del running[name]
        if running:
            make_update()
    leftovers.close()


def run_cases(make_update: Update) -> bool:
    if subprocess.call(["systemctl", "--quiet", "is-system-running", "--wait"]):
        raise RuntimeError(sh("systemctl", "--failed"))
    first, last = list(find_cases("CASES")), list(find_cases("LAST_CASES"))
    print(f"KTAP version 1\n1..{len(first + last)}", flush=True)
    results: list[bool] = []
    for cases in [first, *([case] for case in last)]:
        interleave(cases, results, make_update)
    return all(results)


def start_runner(test: Callable[[], bool]) -> None:
    """It is no descendant of ./run, which ends with each kernel."""
    if child := os.fork():
        os.waitpid(child, 0)
        return
    os.setsid()
    if runner := os.fork():
        RUNNER.write_text(str(runner))
        os._exit(0)
    passed = False
    try:
        passed = test()
    except Exception:
        comment(traceback.format_exc())
    VERDICT.write_text("0" if passed else "1")
    os._exit(0)


def carry(test: Callable[[], bool]) -> None:
    """The whole of a job's ./run. The test makes the updates, and returns whether it has passed."""
    if not RUNNER.exists():
        start_runner(test)
    runner = Path(f"/proc/{RUNNER.read_text()}/cmdline")

    def has_ended() -> bool:
        try:
            return b"./run" not in runner.read_bytes()
        except OSError:
            return True

    wait_for(has_ended, "the cases to end", 1800)
    if not VERDICT.exists():
        sys.exit("Bail out! the cases have not come through")
    sys.exit(VERDICT.read_text() != "0")


def main(make_update: Update = update) -> None:
    carry(lambda: run_cases(make_update))
