# SPDX-License-Identifier: GPL-2.0
"""What the job knows of a daemon, and the means to talk to one."""

import contextlib
import os
import pwd
import re
import secrets
import select
import socket
import subprocess
import time
from pathlib import Path

from ksujob import tries

GUEST = os.environ["KSU_GUEST"]
LOCAL = "127.0.0.1"
PASSWORD = "seamless"
FILES = Path("/srv/files")
# In seconds. A daemon that is slower than this has given up.
LIMIT = 120


class Daemon:
    """A row of the table, and a case of the job. Its name is that of its class."""

    # Patterns for its services, without the suffix.
    units = ()
    # Patterns for its own files in /var/log.
    logs = ()
    # What it logs because time has passed, as it would after SIGSTOP and SIGCONT.
    after_a_pause = ()
    # What it logs when it reloads or its session ends, even without an update.
    at_the_end = ()
    survives_reload = True

    @property
    def name(self):
        return re.sub(r"\B(?=[A-Z])", "_", type(self).__name__).lower()

    def systemctl(self, *args):
        return run("systemctl", *args)

    def ask(self):
        """Have it do something real for a new client."""
        raise NotImplementedError

    def session(self):
        """Use one connection, or other state, once more at each step. Updates fall between."""
        while True:
            yield


class Conversational(Daemon):
    """A daemon whose new clients do the same as the one that stays."""

    def ask(self):
        with contextlib.closing(self.session()) as session:
            next(session)


def new_word():
    return f"word{secrets.randbelow(10**12):012}"


def as_user(name):
    """Arguments for subprocess."""
    account = pwd.getpwnam(name)
    env = os.environ | {"HOME": account.pw_dir, "XDG_RUNTIME_DIR": f"/run/user/{account.pw_uid}"}
    return {"user": name, "group": account.pw_gid, "extra_groups": [], "env": env, "cwd": "/"}


def run(*command, **how):
    how |= {"capture_output": True, "text": True, "timeout": 3 * LIMIT}
    result = subprocess.run(command, check=False, **how)
    assert not result.returncode, f"{command}: {result.returncode}: {result.stdout}{result.stderr}"
    return result.stdout.strip()


def eventually(condition, what):
    """Like wait_for(), but sparing, since dozens wait at once."""
    for _ in tries(what, LIMIT):
        if result := condition():
            return result
        time.sleep(0.5)
    return None


def text_of(path):
    with contextlib.suppress(FileNotFoundError):
        return Path(path).read_text(errors="replace")
    return ""


def await_text(path, text):
    eventually(lambda: text in text_of(path), f"{text} in {path}")


def contains(text, part):
    assert part in text, f"{part!r} is not in {text!r:.1000}"


class Line:
    """A connection to a daemon, or to the standard streams of its client."""

    def __init__(self, connection):
        connection.settimeout(LIMIT)
        self.socket, self.unread = connection, b""

    def send(self, data):
        self.socket.sendall(data.encode() if isinstance(data, str) else data)

    def has_news(self):
        return bool(select.select([self.socket], [], [], 0)[0])

    def receive(self):
        data = self.socket.recv(1 << 16)
        assert data, f"the connection was closed after {self.unread[-500:]}"
        self.unread += data

    def discard(self):
        while self.has_news():
            self.receive()
        self.unread = b""

    def read(self, size):
        while len(self.unread) < size:
            self.receive()
        data, self.unread = self.unread[:size], self.unread[size:]
        return data

    def until(self, pattern):
        while not (match := re.search(pattern.encode(), self.unread)):
            self.receive()
        return self.read(match.end()).decode(errors="replace")

    def ask(self, text, end=r"\n"):
        self.send(text)
        return self.until(end)


@contextlib.contextmanager
def connect(where):
    """To a local TCP port, or to a Unix socket."""
    is_port = isinstance(where, int)
    with socket.socket(socket.AF_INET if is_port else socket.AF_UNIX) as connection:
        line = Line(connection)
        connection.connect((LOCAL, where) if is_port else str(where))
        yield line


@contextlib.contextmanager
def client(*command, endless=False, **how):
    """A program that ends with its input, unless it is endless."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, **how)
    with ours:
        try:
            yield Line(ours)
        finally:
            ours.shutdown(socket.SHUT_WR)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0 if endless else LIMIT)
            process.kill()
            process.wait()
