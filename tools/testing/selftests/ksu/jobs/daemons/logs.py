# SPDX-License-Identifier: GPL-2.0
"""What has been logged, in the journal and in /var/log, and which of it is a complaint."""

import json
import re
import syslog
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from daemon import run

DIRECTORY = Path("/var/log")
FIELDS = "MESSAGE,PRIORITY,SYSLOG_IDENTIFIER,UNIT,USER_UNIT,_SYSTEMD_UNIT,_SYSTEMD_USER_UNIT"
# Many daemons log everything with the same priority.
TROUBLE = re.compile(
    r"(?i)\berr\b|error|fail(?!2ban)|warn|fatal|panic|\bcrit|alert|emerg|can.?not|can't|could.?n.t"
    r"|unable|denied|refus|invalid|\bbad\b|wrong|unexpected|broken|\blost\b|abort|abend|corrupt"
    r"|\breset|timed? ?out|no such|not found|killed|died|crash|segfault|traps:|jump|exception"
    r"|traceback|overflow|stale"
)
# Most of the kernel's messages are those of any boot, and tell of the emulator's quirks.
ABOUT_PROCESSES = re.compile(r"^ksu: |apparmor=|segfault|traps: ")
DATES = r"\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\b"
VARYING = re.compile(rf"{DATES}|<[\w+/]+>|\b[0-9a-fA-F]{{6,}}\b|\d+|\s+")


class Message(NamedTuple):
    # A unit, or a file in /var/log.
    source: str
    text: str
    priority: int = syslog.LOG_INFO

    def __str__(self):
        return f"{self.source}: {self.text:.400}"

    def shape(self):
        return VARYING.sub("", f"{self.source} {self.text}")

    def is_complaint(self):
        if self.source == "kernel" and not ABOUT_PROCESSES.search(self.text):
            return self.priority <= syslog.LOG_ERR
        return self.priority <= syslog.LOG_WARNING or bool(TROUBLE.search(self.text))

    def is_from(self, daemon):
        patterns = [*(f"{unit}.service" for unit in daemon.units), *daemon.logs]
        return any(fnmatch(self.source, pattern) for pattern in patterns)


def from_journal(entry):
    units = ("USER_UNIT", "UNIT", "_SYSTEMD_USER_UNIT", "_SYSTEMD_UNIT", "SYSLOG_IDENTIFIER")
    source = next((entry[field] for field in units if field in entry), "")
    text = entry.get("MESSAGE") or ""
    if not isinstance(text, str):
        text = bytes(text).decode(errors="replace")
    return Message(source, text, int(entry.get("PRIORITY", syslog.LOG_INFO)))


class Logs:
    def __init__(self, patterns):
        self.patterns = patterns
        self.offsets = {}

    def journal(self):
        options = ["--output=json", "--all", f"--output-fields={FIELDS}"]
        run("journalctl", "--sync")
        for line in run("journalctl", "--cursor-file=/run/job.cursor", *options).splitlines():
            yield from_journal(json.loads(line))

    def files(self):
        for path in (path for pattern in self.patterns for path in DIRECTORY.glob(pattern)):
            data, start = path.read_bytes(), self.offsets.get(path, 0)
            self.offsets[path] = data.rfind(b"\n") + 1
            for line in data[start : self.offsets[path]].splitlines():
                yield Message(str(path.relative_to(DIRECTORY)), line.decode(errors="replace"))

    def news(self):
        """All since the last call."""
        return [*self.journal(), *self.files()]
