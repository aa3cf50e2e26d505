# SPDX-License-Identifier: GPL-2.0
"""The far ends of the guest's terminals."""

import codecs
import fcntl
import json
import os
import re
import struct
import subprocess
import termios
import threading
import time

from ksujob import wait_for

ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|[()].|.)|\r")


class Terminal:
    """Collects all that comes, each piece with its time."""

    def __init__(self, fd):
        self.fd = fd
        self.events = []
        self.seen = 0
        self.reader = threading.Thread(target=self.collect, daemon=True)
        self.reader.start()

    def collect(self):
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        try:
            while data := os.read(self.fd, 65536):
                self.events.append((time.monotonic(), decoder.decode(data)))
        except OSError:
            pass

    def text(self):
        return ESCAPES.sub("", "".join(text for _, text in self.events))

    def send(self, text):
        os.write(self.fd, text.encode())

    def expect(self, pattern):
        """The next match, which later calls do not find again."""

        def search():
            is_open = self.reader.is_alive()
            match = re.compile(pattern, re.DOTALL).search(self.text(), self.seen)
            assert match or is_open, f"the connection ended before {pattern!r}"
            return match

        match = wait_for(search, repr(pattern))
        self.seen = match.end()
        return match


class SerialLogin(Terminal):
    """A shell that reads whole lines, so that the kernel does the editing."""

    def __init__(self):
        super().__init__(int(os.environ["KSU_SERIAL_FD"]))
        self.set_up_shell()

    def set_up_shell(self):
        self.expect("# ")
        self.send("set +o emacs; stty -echo; PS1=; export PAGER=cat; echo quiet$?\n")
        self.expect("quiet0\n")

    def finish(self, text):
        self.send(f'{text}; echo "<$?>"\n')
        output, status = self.expect(r"(.*?)<(\d+)>\n").groups()
        return int(status), output.strip()

    def run(self, command):
        status, output = self.finish(command)
        assert not status, f"{command}: status {status}: {output}"
        return output


class SshLogin(Terminal):
    """OpenSSH's client, on a terminal of its own."""

    COLUMNS, ROWS = 100, 30

    def __init__(self, key):
        master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", self.ROWS, self.COLUMNS, 0, 0))
        options = ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "LogLevel=ERROR"]
        self.client = subprocess.Popen(
            ["ssh", "-F/dev/null", f"-i{key}", *(f"-o{option}" for option in options),
             f"root@{os.environ['KSU_GUEST']}"],
            stdin=slave, stdout=slave, stderr=slave, start_new_session=True,
            env=os.environ | {"TERM": "screen"},
        )
        os.close(slave)
        super().__init__(master)

    def type(self, text):
        for key in text:
            self.send(key)
            time.sleep(0.03)

    def write_recording(self, path):
        """In the asciicast format, version 2."""
        start = self.events[0][0]
        lines = [{"version": 2, "width": self.COLUMNS, "height": self.ROWS}]
        lines += [[round(when - start, 3), "o", text] for when, text in self.events]
        with open(path, "w") as file:
            file.writelines(json.dumps(line) + "\n" for line in lines)
