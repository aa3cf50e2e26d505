# SPDX-License-Identifier: GPL-2.0
"""Count the results in a job's output."""

import re
from dataclasses import dataclass, field

RESULT = re.compile(r"(not )?ok \d+\b[ -]*(.*)")
PLAN = re.compile(r"1\.\.(\d+)\s*(#.*)?")
SKIP = re.compile(r"(^|\s)# SKIP\b", re.IGNORECASE)


@dataclass
class Tally:
    passed: int = 0
    skipped: int = 0
    failures: list[str] = field(default_factory=list)
    repeats: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.passed} passed, {len(self.failures)} failed, {self.skipped} skipped"

    def include(self, other: "Tally") -> None:
        self.passed += other.passed
        self.skipped += other.skipped
        self.failures += other.failures
        self.repeats += other.repeats

    def add(self, job: str, lines: list[str], status: int) -> None:
        """Count the outermost results. A job that dies or breaks its plan has failed too."""
        results = [match for line in lines if (match := RESULT.fullmatch(line))]
        plans = [int(match[1]) for line in lines if (match := PLAN.fullmatch(line))]
        failures = [result[2] for result in results if result[1]]
        skipped = sum(1 for result in results if not result[1] and SKIP.search(result[2]))
        self.passed += len(results) - len(failures) - skipped
        self.skipped += skipped

        if any(line.startswith("Bail out!") for line in lines):
            failures.append("bailed out")
        elif sum(plans) != len(results):
            failures.append(f"planned {sum(plans)} tests and ran {len(results)}")
        elif status and not failures:
            failures.append(f"ended with status {status}")
        elif plans and not results:
            self.skipped += 1
        elif not results:
            self.passed += 1
        self.failures += [f"{job}: {failure}" for failure in failures]
