# SPDX-License-Identifier: GPL-2.0
"""What is particular to each server. The units are Debian's, unchanged."""

import contextlib
import os
import signal
import subprocess
import uuid
from pathlib import Path

from ksujob import expect, wait_for
from ksujob.servers import quake
from ksujob.servers.common import GUEST, REDIS_VALUES
from ksujob.servers.unit import Unit, identity, sh, stat

JOB = Path.cwd()


def opened_file(descriptor):
    with contextlib.suppress(FileNotFoundError):
        return os.readlink(descriptor)


def open_files(pids):
    return [opened_file(fd) for pid in pids for fd in Path(f"/proc/{pid}/fd").iterdir()]


def journal(unit):
    return sh("journalctl", "--boot", "--output=cat", f"_SYSTEMD_UNIT={unit}")


class FileServer(Unit):
    def before_update(self):
        """The server has yet to read the end of the large download."""
        super().before_update()
        assert "/srv/ftp/large" in open_files(self.processes), "no download is in flight"


class Nginx(FileServer):
    def finish(self):
        """A reload finds the server by its pid file, and replaces the workers."""
        expect(int(Path("/run/nginx.pid").read_text()), self.pid)
        super().finish()


class Vsftpd(FileServer):
    def configure(self):
        expect(Path(f"/proc/{self.pid}/attr/current").read_text(), "vsftpd (enforce)\n")


class Redis(Unit):
    DATA = Path("/var/lib/redis")
    saver = dump_inode = None

    def configure(self):
        settings = ["bind", "*", "protected-mode", "no", "save", "", "rdb-key-save-delay", "1000"]
        expect(sh("redis-cli", "config", "set", *settings), "OK")

    def interrupt_work(self):
        """Stop the saving child halfway, so that it is there however late the update comes."""
        expect(sh("redis-cli", "bgsave"), "Background saving started")
        dump = wait_for(lambda: next(self.DATA.glob("temp-*.rdb"), None), "the save to begin")
        self.saver = int(dump.stem.removeprefix("temp-"))
        wait_for(lambda: dump.stat().st_size, "the save to write")
        os.kill(self.saver, signal.SIGSTOP)
        wait_for(lambda: stat(self.saver)[0] == "T", "the save to stop")
        self.dump_inode = dump.stat().st_ino

    def finish_work(self):
        os.kill(self.saver, signal.SIGCONT)
        wait_for(lambda: not Path(f"/proc/{self.saver}").exists(), "the save to end")
        assert "rdb_last_bgsave_status:ok" in sh("redis-cli", "info", "persistence")
        expect((self.DATA / "dump.rdb").stat().st_ino, self.dump_inode)
        report = sh("redis-check-rdb", self.DATA / "dump.rdb")
        assert "Checksum OK" in report and f" {REDIS_VALUES + 1} keys read" in report, report


class PostgreSQL(Unit):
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

    def configure(self):
        sh("passwd", "--delete", "user")

    @staticmethod
    def find_login():
        shell = int(sh("pgrep", "--oldest", "--euid=user", "--exact", "bash"))
        session = Path(f"/proc/{shell}/sessionid").read_text()
        state = sh("loginctl", "show-session", "-pLeader", "-pScope", "-pState", "-pTTY", session)
        return shell, identity(shell), state

    def interrupt_work(self):
        self.login = self.find_login()

    def finish_work(self):
        expect(self.find_login(), self.login)

    def after_update(self):
        """The client has made a new login."""
        super().after_update()
        wait_for(lambda: "Accepted" in journal(self.unit), "a line in the journal")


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
        Unit("memcached", 11211, "crash"),
        Redis("redis", 6379, "crash", "redis-server"),
        Nginx("nginx", 443, "restart"),
        FileServer("apache", 8443, "crash", "apache2"),
        PostgreSQL("postgresql", 5432, "stop", "postgresql@15-main"),
        MariaDB("mariadb", 3306, "restart"),
        Ssh("ssh", 22, "crash"),
        Vsftpd("vsftpd", 21, "restart"),
        Quake(),
        Transient("mumble", 64738, "murmurd", "-fg", "-ini", JOB / "mumble.ini"),
    ]
