# SPDX-License-Identifier: GPL-2.0
"""The servers that the peer loads. Its clients are those of the job servers."""

import http.client
import pwd

import images
from ksujob import PATIENCE, expect, wait_for
from ksujob.servers import catalog
from ksujob.servers.common import DOCUMENTS, PORTS, content
from ksujob.servers.unit import identity, tell_peer
from ksujob.support import read, sh
from workload import OnEngine, Workload, root_mount

# The clients are not emulated and never rest, so the servers give way to the job's own commands.
GIVES_WAY = "--cpu-shares=2"


class Server(OnEngine):
    client = None

    def load(self):
        tell_peer(self.client, "load")

    def before_update(self):
        tell_peer(self.client, "hold")

    def after_update(self):
        tell_peer(self.client, "release")

    def unload(self):
        tell_peer(self.client, "stop")


class Nginx(Server):
    subject = "nginx"
    endings = ("reloads", "restarts", "stops")

    def __init__(self, engine):
        super().__init__(engine)
        self.client = engine.name.split()[0]
        self.port, self.tls_port = PORTS[self.client]

    def connect(self):
        """Docker serves the host's own clients through docker-proxy."""
        self.local = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        self.local.connect()
        self.local.auto_open = False

    def fetch(self):
        self.local.request("GET", "/page3")
        expect(self.local.getresponse().read(), content("page3"))

    def await_workers(self):
        """They start once the ports are open."""
        wait_for(lambda: len(self.server.members()) == 3, "the workers")
        self.connect()
        self.fetch()

    def start(self):
        options = [f"--publish={self.port}:80", f"--publish={self.tls_port}:443"]
        options += [f"--volume={DOCUMENTS}:{DOCUMENTS}:ro", GIVES_WAY]
        self.server = self.run(images.nginx, options, "/usr/sbin/nginx", "-g", "daemon off;")
        assert " - overlay " in root_mount(self.server.pid), root_mount(self.server.pid)
        self.await_workers()
        tell_peer(self.client, "start")

    def processes(self):
        return {pid: identity(pid) for pid in self.server.members()}

    def before_update(self):
        """Without a bridge, the buffers of Podman's proxy may take the rest of the download."""
        super().before_update()
        self.before = self.processes()
        if self.engine.has_bridges:
            assert f"{DOCUMENTS}/large" in catalog.open_files(self.before), "no download is on"

    def after_update(self):
        expect(self.processes(), self.before)
        self.fetch()
        super().after_update()

    def reloads(self):
        """The pid file has the number that the server has in its own namespace."""
        old = set(self.server.members()) - {self.server.pid}
        self.local.close()
        self.server.execute("/usr/sbin/nginx", "-s", "reload")
        wait_for(lambda: old.isdisjoint(self.server.members()), "the old workers to end")
        self.await_workers()

    def restarts(self):
        """Its upper layer stays."""
        log = "/proc/{}/root/var/log/nginx/access.log"
        requests = read(log.format(self.server.pid))
        self.server("restart")
        pid = self.server.inspect()["State"]["Pid"]
        assert pid != self.server.pid, "it is the same process"
        self.await_workers()
        assert read(log.format(pid)).startswith(requests)

    def stops(self):
        self.server("stop")
        expect(self.server("wait"), "0")
        self.server("rm")
        wait_for(lambda: not self.server.cgroup.exists(), "its cgroup to go")
        listeners = ["ss", "--no-header", "--listening", "--tcp", f"sport = {self.port}"]
        wait_for(lambda: not sh(*listeners), "its port to close")


class PostgreSQL(Server):
    subject = client = "postgresql"
    endings = ("stops",)

    def start(self):
        """Its volume is the cluster that Debian's package has made."""
        user, icu = pwd.getpwnam("postgres"), images.ICU_DATA.resolve()
        options = [
            "--publish=5432:5432", "--stop-signal=INT", f"--user={user.pw_uid}:{user.pw_gid}",
            f"--volume={user.pw_dir}/15/main:/data", f"--volume={icu}:{icu}:ro", GIVES_WAY,
        ]
        command = [images.POSTGRES, "--config-file=/etc/postgresql.conf"]
        self.server = self.run(images.postgresql, options, *command)
        status = f"{user.pw_dir}/15/main/postmaster.pid"
        wait_for(lambda: len(self.server.members()) > 4 and "ready" in read(status), "the server")
        tell_peer(self.client, "start")

    def stops(self):
        self.server("stop", f"--time={PATIENCE // 2}")
        expect(self.server("wait"), "0")
        assert self.server.log().endswith("database system is shut down\n"), self.server.log()
        self.server("rm")


class Vsftpd(Workload):
    name = "vsftpd"
    endings = ("restarts",)

    def __init__(self):
        self.unit = unit = catalog.Vsftpd("vsftpd", 21, "restart")
        self.start, self.unload = unit.start, unit.unload
        self.before_update, self.after_update = unit.before_update, unit.after_update
        self.restarts, self.describe = unit.finish, unit.describe

    def load(self):
        sh("systemctl", "set-property", "--runtime", self.unit.unit, "CPUWeight=1")
        self.unit.tell_peer("load")

    def marks(self):
        return [self.name]

    def abandon(self):
        sh("systemctl", "stop", self.unit.unit)
