# SPDX-License-Identifier: GPL-2.0
"""Run cases over several boots, and print KTAP."""

import os
import traceback

from ksujob.support import Case, memory, remember, remove_leftovers, sh


def attempt(case: Case) -> bool:
    try:
        case()
    except Exception:
        journal = sh("journalctl", "--boot", "--quiet", "--lines=60", "--output=short-monotonic")
        for line in (traceback.format_exc() + journal).splitlines():
            print("#", line)
        return False
    return True


def main(boots: list[tuple[list[Case], Case | None]]) -> int:
    """Each boot runs its cases and then, but for the last, ends the kernel."""
    boot = int(os.environ["KSU_BOOT"])
    cases, leave = boots[boot - 1]
    if boot == 1:
        print(f"KTAP version 1\n1..{sum(len(cases) for cases, _ in boots)}", flush=True)
    done = sum(len(cases) for cases, _ in boots[: boot - 1])
    for number, case in enumerate(cases, done + 1):
        passed = attempt(case)
        print("ok" if passed else "not ok", number, case.__name__, flush=True)
        if not passed:
            remember(failed=True)
        remove_leftovers()
    if not leave:
        return int("failed" in memory())
    attempt(leave)
    print(f"Bail out! {leave.__name__} did not end the kernel", flush=True)
    return 1
