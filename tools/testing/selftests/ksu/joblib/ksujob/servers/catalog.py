# SPDX-License-Identifier: GPL-2.0
"""What is particular to each server.

The units and the settings are Debian's. Documentation/ksu/developer/testing.rst sums
up the changes, which are made here and in joblib/servers/.
"""

import contextlib
import os
import re
import signal
import subprocess
import uuid
from pathlib import Path

from ksujob import expect, wait_for
from ksujob.servers import quake
from ksujob.servers.common import DOCUMENTS, GUEST, REDIS_VALUES
from ksujob.servers.unit import Unit, identity, stat
from ksujob.support import JOB, sh


def opened_file(descriptor):
    with contextlib.suppress(FileNotFoundError):
        return os.readlink(descriptor)


def open_files(pids):
    return [opened_file(fd) for pid in pids for fd in Path(f"/proc/{pid}/fd").iterdir()]


def journal(unit):
    return sh("journalctl", "--boot", "--output=cat", f"_SYSTEMD_UNIT={unit}")


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text, f"{name} has no {old!r}"
    Path(name).write_text(text.replace(old, new))


def append(name, *lines):
    with open(name, "a") as file:
        print(*lines, sep="\n", file=file)


class Memcached(Unit):
    def launch(self):
        edit("/etc/memcached.conf", "\n-l 127.0.0.1\n", "\n")
        super().launch()


class FileServer(Unit):
    def before_update(self):
        """The server has yet to read the end of the large download."""
        super().before_update()
        assert f"{DOCUMENTS}/large" in open_files(self.processes), "no download is in flight"


class Nginx(FileServer):
    def finish(self):
        """A reload finds the server by its pid file, and replaces the workers."""
        expect(int(Path("/run/nginx.pid").read_text()), self.pid)
        super().finish()


class Vsftpd(FileServer):
    """Each session has pid, IPC and network namespaces of its own."""

    def interrupt_work(self):
        """Two sessions remain, of two processes each."""
        wait_for(lambda: len(self.members()) == 5, "the earlier sessions to end")

    def configure(self):
        expect(Path(f"/proc/{self.pid}/attr/current").read_text(), "vsftpd (enforce)\n")


class Redis(Unit):
    DATA = Path("/var/lib/redis")
    SAVED = DATA / "interrupted.rdb"
    saver = None

    def configure(self):
        expect(sh("redis-cli", "config", "set", "bind", "*", "protected-mode", "no"), "OK")

    @staticmethod
    def begin_slow_save():
        """The child keeps the delay. It does not begin while Redis saves by itself."""
        delay = "config set rdb-key-save-delay"
        orders = f"{delay} 1000\nbgsave\n{delay} 0\n"
        return "saving started" in subprocess.check_output("redis-cli", input=orders, text=True)

    def interrupt_work(self):
        """Stop the saving child halfway, so that it is there however late the update comes."""
        wait_for(self.begin_slow_save, "Redis to agree to a save")
        dump = wait_for(lambda: next(self.DATA.glob("temp-*.rdb"), None), "the save to begin")
        self.saver = int(dump.stem.removeprefix("temp-"))
        wait_for(lambda: dump.stat().st_size, "the save to write")
        os.kill(self.saver, signal.SIGSTOP)
        wait_for(lambda: stat(self.saver)[0] == "T", "the save to stop")
        # The next save may replace dump.rdb at once.
        self.SAVED.hardlink_to(dump)

    def finish_work(self):
        os.kill(self.saver, signal.SIGCONT)
        wait_for(lambda: not Path(f"/proc/{self.saver}").exists(), "the save to end")
        assert "rdb_last_bgsave_status:ok" in sh("redis-cli", "info", "persistence")
        log = Path("/var/log/redis/redis-server.log").read_text()
        assert re.search(f"^{self.saver}:C .* DB saved on disk", log, re.MULTILINE), log
        report = sh("redis-check-rdb", self.SAVED)
        assert "Checksum OK" in report and f" {REDIS_VALUES + 1} keys read" in report, report
        self.SAVED.unlink()


class PostgreSQL(Unit):
    def configure(self):
        append("/etc/postgresql/15/main/pg_hba.conf", "host all postgres samenet trust")
        os.kill(self.pid, signal.SIGHUP)

    def lasting_members(self):
        """Workers come and go. A child that has no title yet is one, since no client connects."""

        def lasts(pid):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                title = Path(f"/proc/{pid}/cmdline").read_text()
                return title.startswith("postgres: ") and " worker" not in title

        return [pid for pid in self.members() if pid == self.pid or lasts(pid)]

    def stop(self):
        """The Unix socket still has its name, and the server can shut down cleanly."""
        expect(sh("runuser", "-u", "postgres", "--", "psql", "-Atc", "SELECT user"), "postgres")
        super().stop()
        log = Path("/var/log/postgresql/postgresql-15-main.log").read_text()
        assert log.endswith("database system is shut down\n") and "abnormal" not in log, log


class MariaDB(Unit):
    def configure(self):
        wait_for(lambda: self.members() == [self.pid], "Debian's checks of the tables to end")
        grant = "CREATE USER sbtest; GRANT ALL ON *.* TO sbtest"
        sh("mariadb", "-e", f"CREATE DATABASE sbtest; {grant}")
        assert "anon_inode:[io_uring]" in open_files([self.pid]), "it does not use io_uring"

    def finish_work(self):
        """It writes a failed login to its standard error, which is a stream of the journal."""
        stranger = uuid.uuid4().hex
        subprocess.run(["mariadb", f"--user={stranger}"], capture_output=True, check=False)
        wait_for(lambda: stranger in journal(self.unit), "a line in the journal")


class Ssh(Unit):
    login = None

    @staticmethod
    def find_login():
        shell = int(sh("pgrep", "--oldest", "--euid=user", "--exact", "bash"))
        session = Path(f"/proc/{shell}/sessionid").read_text()
        state = sh("loginctl", "show-session", "-pLeader", "-pScope", "-pState", "-pTTY", session)
        return shell, identity(shell), state

    def start(self):
        """The login's mount shows in the other services, and must be there for their pictures."""
        super().start()
        super().load()
        wait_for(Path("/run/user/1000").is_mount, "the login")

    def load(self):
        """It has begun with the login, which the others' load would have slowed."""

    def interrupt_work(self):
        self.login = self.find_login()

    def finish_work(self):
        expect(self.find_login(), self.login)

    def after_update(self):
        """The client has made a new login."""
        super().after_update()
        wait_for(lambda: "Accepted" in journal(self.unit), "a line in the journal")


class Mumble(Unit):
    """Its unit is made from an init script, and systemd knows no main pid."""

    def launch(self):
        edit("/etc/mumble-server.ini", ";timeout=30", "timeout=3600")
        sh("systemctl", "restart", self.unit)

    def main_pid(self):
        return int(Path("/run/mumble-server/mumble-server.pid").read_text())


class Transient(Unit):
    """A server that has no unit of its own."""

    def __init__(self, name, port, *command):
        super().__init__(name, port, "stop")
        self.command = command

    def launch(self):
        sh("systemd-run", "--quiet", "--collect", f"--unit={self.unit}", *self.command)


class Quake(Transient):
    BASE = JOB / "quake"

    def __init__(self):
        super().__init__(
            "mvdsv", quake.PORT, "--uid=games", "/usr/games/mvdsv", "-basedir", self.BASE,
            "-ip", GUEST, "+map", "floor",
        )

    def launch(self):
        game = self.BASE / "qw"
        (game / "maps").mkdir(parents=True)
        (game / "maps/floor.bsp").write_bytes(quake.level())
        (game / "server.cfg").symlink_to(JOB / "mvdsv.cfg")
        (game / "qwprogs.so").symlink_to("/usr/lib/quakeworld/ktx/qwprogs.so")
        super().launch()


def all_servers():
    return [
        Memcached("memcached", 11211, "crash"),
        Redis("redis", 6379, "crash", "redis-server"),
        Nginx("nginx", 443, "restart"),
        FileServer("apache", 8443, "crash", "apache2"),
        PostgreSQL("postgresql", 5432, "stop", "postgresql@15-main"),
        MariaDB("mariadb", 3306, "restart"),
        Ssh("ssh", 22, "crash"),
        Vsftpd("vsftpd", 21, "restart"),
        Quake(),
        Mumble("mumble", 64738, "stop", "mumble-server"),
    ]
