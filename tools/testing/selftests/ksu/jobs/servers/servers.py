# SPDX-License-Identifier: GPL-2.0
"""How each server is started, and what the guest checks of it."""

import contextlib
import os
import signal
import socket
import subprocess
from pathlib import Path

import quake
from common import CONTROL, GUEST, PATIENCE, REDIS_VALUES, expect, wait_for

JOB = Path.cwd()


def sh(*args):
    return subprocess.check_output(args, text=True, timeout=PATIENCE, cwd="/").strip()


def as_user(user):
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups", "--reset-env"]


def stat(pid):
    """The fields of /proc/PID/stat, from the state on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def tree(root):
    pairs = [map(int, line.split()) for line in sh("ps", "-eo", "pid=,ppid=").splitlines()]
    parents = dict(pairs)
    members = [root]
    for member in members:
        members += [pid for pid, parent in parents.items() if parent == member]
    return members


def identity(pid):
    """Its parent changes if that is not kept, but not its session or start time."""
    fields = stat(pid)
    return os.readlink(f"/proc/{pid}/exe"), fields[3], fields[19]


def opened_file(descriptor):
    with contextlib.suppress(FileNotFoundError):
        return os.readlink(descriptor)


def call_peer():
    with contextlib.suppress(ConnectionRefusedError):
        return socket.create_connection(CONTROL, 2 * PATIENCE)


class Server:
    """An instance lasts through the boots."""

    def __init__(self, name, port, *command):
        self.name, self.port, self.command = name, port, command
        self.log = JOB / f"{name}.log"
        self.pid = None
        self.processes = {}
        self.failed = False

    def tell_peer(self, step):
        with wait_for(call_peer, "the peer") as peer:
            peer.sendall(f"{self.name} {step}\n".encode())
            expect(peer.makefile().read(), "ok")

    def ready(self):
        sockets = "".join(Path("/proc/net", name).read_text() for name in ("tcp", "tcp6", "udp"))
        return f":{self.port:04X} 00000000" in sockets

    def start(self):
        with self.log.open("a") as log:
            process = subprocess.Popen(
                self.command, stdout=log, stderr=log, cwd="/", start_new_session=True
            )
        self.pid = process.pid
        wait_for(lambda: process.poll() is not None or self.ready(), "the server to start")
        expect(process.returncode, None)
        self.tell_peer("start")

    def interrupt_work(self):
        pass

    def finish_work(self):
        pass

    def before_update(self):
        self.tell_peer("hold")
        self.interrupt_work()
        self.processes = {pid: identity(pid) for pid in tree(self.pid)}

    def after_update(self):
        expect({pid: identity(pid) for pid in self.processes}, self.processes)
        self.finish_work()
        self.tell_peer("release")

    def finish(self):
        self.tell_peer("stop")

    def describe(self):
        lines = self.log.read_text(errors="replace").splitlines()[-20:]
        with contextlib.suppress(subprocess.CalledProcessError):
            lines.append(sh("ps", "-o", "pid,ppid,stat,wchan:20,args", "-s", str(self.pid)))
        return "\n".join(lines)


class FileServer(Server):
    def before_update(self):
        """The server has yet to read the end of the large download."""
        super().before_update()
        descriptors = [fd for pid in self.processes for fd in Path(f"/proc/{pid}/fd").iterdir()]
        assert "/srv/ftp/large" in map(opened_file, descriptors), "no download is in flight"


class Redis(Server):
    DATA = Path("/var/lib/redis")

    def __init__(self):
        super().__init__(
            "redis", 6379, *as_user("redis"), "redis-server", "/etc/redis/redis.conf",
            "--daemonize", "no", "--logfile", "", "--bind", "*", "--protected-mode", "no",
            "--save", "", "--rdb-key-save-delay", "1000",
        )
        self.saver = self.dump_inode = None

    def ready(self):
        return "Ready to accept connections" in self.log.read_text()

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


class PostgreSQL(Server):
    def __init__(self):
        (cluster,) = Path("/etc/postgresql").glob("*/main")
        self.programs = Path("/usr/lib/postgresql", cluster.parent.name, "bin")
        # Autovacuum's workers come and go, and every process is expected to stay.
        super().__init__(
            "postgresql", 5432, *as_user("postgres"), self.programs / "postgres", "-D", cluster,
            "--listen_addresses=*", f"--hba_file={JOB}/pg_hba.conf", "--autovacuum=off",
        )

    def ready(self):
        return "ready to accept connections" in self.log.read_text()

    def finish(self):
        """The Unix socket still has its name, and the server can shut down cleanly."""
        super().finish()
        expect(sh(*as_user("postgres"), self.programs / "psql", "-Atc", "SELECT user"), "postgres")
        os.kill(self.pid, signal.SIGINT)
        wait_for(lambda: not Path(f"/proc/{self.pid}").exists(), "the shutdown")
        log = self.log.read_text()
        assert "database system is shut down" in log and "abnormal" not in log


class Quake(Server):
    BASE = JOB / "quake"

    def __init__(self):
        super().__init__(
            "mvdsv", quake.PORT, *as_user("games"), "/usr/games/mvdsv", "-basedir", self.BASE,
            "-ip", GUEST, "+map", "floor",
        )

    def start(self):
        game = self.BASE / "qw"
        (game / "maps").mkdir(parents=True)
        (game / "maps/floor.bsp").write_bytes(quake.level())
        (game / "server.cfg").symlink_to(JOB / "mvdsv.cfg")
        (game / "qwprogs.so").symlink_to("/usr/lib/quakeworld/ktx/qwprogs.so")
        super().start()


def all_servers():
    return [
        FileServer("nginx", 443, "nginx", "-c", JOB / "nginx.conf"),
        FileServer("apache", 8443, "apache2", "-DFOREGROUND", "-f", JOB / "apache.conf"),
        Redis(),
        PostgreSQL(),
        FileServer("vsftpd", 21, "vsftpd", JOB / "vsftpd.conf"),
        Server("memcached", 11211, *as_user("memcache"), "memcached", "--memory-limit=128"),
        Quake(),
        Server("mumble", 64738, "murmurd", "-fg", "-ini", JOB / "mumble.ini"),
    ]
