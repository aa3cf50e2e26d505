# SPDX-License-Identifier: GPL-2.0
"""A container with a terminal, limits and a network of its own, and the clients that attend it."""

import os
import re
import select
import subprocess
from pathlib import Path

import images
from ksujob import PATIENCE, expect, tries, wait_for
from ksujob.support import JOB, read, spawn
from workload import OnEngine

MAIN = "trap 'exit 42' USR1; while :; do sleep 1d & wait; done"
ALIAS = "shell.test"


class Terminal:
    """A shell that counts its commands."""

    def __init__(self, *command):
        self.master, slave = os.openpty()
        self.client = spawn(*command, stdin=slave, stdout=slave, stderr=slave)
        os.close(slave)
        self.count = 0
        self.await_text("# ")

    def await_text(self, pattern):
        text = ""
        for _ in tries(f"{pattern!r} on the terminal"):
            if match := re.search(pattern, text):
                return match
            assert self.client.poll() is None, f"the client has ended: {text}"
            if select.select([self.master], [], [], 1)[0]:
                text += os.read(self.master, 4096).decode()

    def ask(self, command):
        """Returns the exit status, and all that the terminal has shown."""
        os.write(self.master, f"{command}; echo =$?=$((count += 1))=\n".encode())
        answer = self.await_text(r"=(\d+)=(\d+)=")
        self.count += 1
        expect(int(answer[2]), self.count)
        return int(answer[1]), answer.string

    def expect(self, command, status, words=""):
        actual, text = self.ask(command)
        assert actual == status and words in text, text

    def leave(self):
        os.write(self.master, b"exit 7\n")
        expect(self.client.wait(PATIENCE), 7)


class Session(OnEngine):
    subject = "session"
    endings = ("executes", "keeps_its_limits", "exits_with_its_status", "builds_and_runs")

    def start(self):
        options = ["--interactive", "--tty", "--init", "--memory=48m", "--pids-limit=32"]
        self.engine.image(images.tools)
        if self.engine.has_bridges:
            self.engine("network", "create", "own")
            options += ["--network=own", f"--network-alias={ALIAS}"]
        self.box = self.run(images.tools, options, "sh", "-c", MAIN)

        self.log, self.ticks = JOB / f"{self.name}.log", 0
        with self.log.open("w") as log:
            command = [*self.engine.command, "logs", "--follow", self.box.id]
            self.follower = spawn(*command, stdout=log, stderr=subprocess.STDOUT)
        self.terminal = Terminal(*self.engine.command, "exec", "-it", self.box.id, "sh")
        self.terminal.expect("echo note >/note && exec 3</note && rm /note", 0)
        self.converse()

    def converse(self):
        """The follower shows each line once."""
        self.ticks += 1
        self.terminal.expect(f"echo {self.ticks} >/dev/console", 0)
        lines = [str(tick + 1) for tick in range(self.ticks)]
        wait_for(lambda: len(read(self.log).split()) >= self.ticks, "a line in the log")
        expect((read(self.log).split(), self.follower.poll()), (lines, None))
        self.terminal.expect("grep -q note /proc/$$/fd/3", 0)
        if self.engine.has_bridges:
            self.terminal.expect(f"nslookup -type=a {ALIAS}.", 0, "Name:")

    after_update = converse

    def executes(self):
        """The new process is in the old namespaces, and sees the old processes."""
        shell = re.search(r"pid(\d+)", self.terminal.ask("echo pid$$")[1])[1]
        expect(self.box.execute("cat", f"/proc/{shell}/fd/3"), "note")

    def keeps_its_limits(self):
        self.terminal.expect("mknod /disk b 254 0 && head -c1 /disk", 1, "not permitted")
        self.terminal.expect("echo 1 >/proc/sys/vm/drop_caches", 1, "Read-only")
        self.terminal.expect("dd if=/dev/zero of=/dev/null bs=96M count=1", 128 + 9)
        forks = "for i in $(seq 40); do sleep 1d <&- >&- 2>&- & done"
        self.terminal.expect(f"sh -c '{forks}'", 2, "can't fork")

    def exits_with_its_status(self):
        self.terminal.leave()
        self.box("kill", "--signal=USR1")
        expect(self.box("wait"), "42")
        wait_for(lambda: self.follower.poll() is not None, "the follower to end")
        self.box("rm")
        if self.engine.has_bridges:
            self.engine("network", "rm", "own")

    def builds_and_runs(self):
        context = Path("/srv/contexts", self.engine.name)
        context.mkdir(parents=True)
        recipe = f"FROM {self.engine.image(images.tools)}\nRUN echo built >/note\n"
        (context / "Dockerfile").write_text(recipe)
        self.engine.build("localhost/built", context)
        expect(self.engine("run", "--rm", "localhost/built", "cat", "/note"), "built")
