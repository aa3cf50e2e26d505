# SPDX-License-Identifier: GPL-2.0
"""The clients of each server. They check every answer, and replace no lost connection.

They repeat nothing but datagrams, which may be lost in the pause.

Each class has loads(), which are generators that yield after every round, and
hold(), a generator that yields once, with work half done, for the update.
"""

import ftplib
import functools
import http.client
import itertools
import socket
import subprocess

from ksujob import expect, memcached
from ksujob.echo import Echo
from ksujob.servers.common import (
    DOCUMENTS,
    FILES,
    GUEST,
    PASSWORD,
    PORTS,
    REDIS_VALUES,
    USER,
    connect,
    content,
    secure,
)
from ksujob.servers.mariadb import MariaDB
from ksujob.servers.mumble import Mumble
from ksujob.servers.postgres import PostgreSQL
from ksujob.servers.quake import Quake

HEAD = 1 << 20
PAGES = [name for name in FILES if name != "large"]


class Web:
    def __init__(self, port, tls_port):
        self.ports = port, tls_port

    def open(self, port):
        client = http.client.HTTPConnection(GUEST, port)
        client.auto_open = False
        client.sock = connect(port)
        if port == self.ports[1]:
            client.sock = secure(client.sock)
        return client

    @staticmethod
    def get(client, name):
        client.request("GET", f"/{name}")
        response = client.getresponse()
        expect(response.status, 200)
        return response

    def keep_alive(self, port):
        client = self.open(port)
        for page in itertools.cycle(PAGES):
            response = self.get(client, page)
            expect(response.read(), content(page))
            # The server announces the last request that it takes on one connection.
            if response.getheader("Connection") == "close":
                client = self.open(port)
            yield

    def churn(self, port):
        for page in itertools.cycle(PAGES):
            client = self.open(port)
            expect(self.get(client, page).read(), content(page))
            client.close()
            yield

    def loads(self):
        return [load(port) for load in (self.keep_alive, self.churn) for port in self.ports]

    def hold(self):
        clients = [self.open(port) for port in self.ports]
        downloads = [self.get(client, "large") for client in clients]
        heads = [download.read(HEAD) for download in downloads]
        yield
        for head, download in zip(heads, downloads, strict=True):
            expect(head + download.read(), content("large"))


class Firewalled(Web):
    @staticmethod
    def knock():
        """At no moment of a boot does a port that the firewall shuts give any answer."""
        while True:
            for _ in range(10):
                try:
                    socket.create_connection((GUEST, 81), timeout=0.2)
                except TimeoutError:
                    continue
                raise AssertionError("a connection came through the firewall")
            yield

    def loads(self):
        return [*super().loads(), self.knock()]


class Ssh:
    """A login with a terminal, whose shell counts."""

    COMMAND = (
        "env", "SSH_ASKPASS=./askpass", "SSH_ASKPASS_REQUIRE=force",
        "ssh", "-oLogLevel=ERROR", "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null",
    )

    def count(self):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with subprocess.Popen([*self.COMMAND, "-tt", f"{USER}@{GUEST}"], **streams) as login:
            try:
                for count in itertools.count(1):
                    login.stdin.write(b"echo count=$((++count))=\n")
                    answers = (line for line in login.stdout if b"=$" not in line and b"t=" in line)
                    expect(int(next(answers).split(b"=")[-2]), count)
                    yield
            except GeneratorExit:
                login.stdin.write(b"exit 7\n")
                expect(login.wait(), 7)

    def loads(self):
        return [self.count()]

    def hold(self):
        yield
        command = [*self.COMMAND, "-n", f"{USER}@{GUEST}", "whoami"]
        expect(subprocess.check_output(command), f"{USER}\n".encode())


class Ftp:
    @staticmethod
    def login():
        session = ftplib.FTP(GUEST, USER, PASSWORD)
        session.cwd(DOCUMENTS)
        session.voidcmd("TYPE I")
        return session

    @staticmethod
    def retrieve(session, name):
        data = connect(session.makepasv()[1])
        expect(session.sendcmd(f"RETR {name}")[:3], "150")
        return data.makefile("rb")

    def fetch_pages(self):
        session = self.login()
        for page in itertools.cycle(PAGES):
            expect(self.retrieve(session, page).read(), content(page))
            session.voidresp()
            yield

    def loads(self):
        return [self.fetch_pages()]

    def hold(self):
        session = self.login()
        download = self.retrieve(session, "large")
        head = download.read(HEAD)
        yield
        expect(head + download.read(), content("large"))
        session.voidresp()
        newcomer = self.login()
        expect(newcomer.size("large"), FILES["large"])
        self.expect_denial(newcomer)
        newcomer.quit()
        session.quit()

    def expect_denial(self, session):
        """Only AppArmor stands between the server and this file."""
        try:
            self.retrieve(session, "secret")
        except ftplib.error_perm:
            return
        raise AssertionError("the server has read what its profile denies")


class RedisConnection:
    def __init__(self):
        self.stream = connect(6379).makefile("rwb")

    def ask(self, *words):
        self.stream.write(b"*%d\r\n" % len(words))
        for word in words:
            data = word.encode() if isinstance(word, str) else word
            self.stream.write(b"$%d\r\n%b\r\n" % (len(data), data))
        self.stream.flush()
        return self.reply()

    def reply(self):
        line = self.stream.readline()
        kind, rest = line[:1], line[1:-2]
        if kind == b"*":
            return [self.reply() for _ in range(int(rest))]
        if kind == b"$":
            return None if rest == b"-1" else self.stream.read(int(rest) + 2)[:-2]
        assert kind in (b"+", b":"), f"Redis said {line!r}"
        return rest.decode()


class Redis:
    def __init__(self):
        self.values = {f"key{number}": content(f"key{number}") for number in range(REDIS_VALUES)}

    def count(self):
        redis = RedisConnection()
        expect(redis.ask("MSET", *itertools.chain(*self.values.items())), "OK")
        for count, key in enumerate(itertools.cycle(self.values), 1):
            expect(redis.ask("INCR", "counter"), str(count))
            expect(redis.ask("GET", key), self.values[key])
            yield

    def loads(self):
        return [self.count()]

    def hold(self):
        subscriber = RedisConnection()
        subscriber.ask("SUBSCRIBE", "news")
        yield
        redis = RedisConnection()
        expect(redis.ask("MGET", *self.values), list(self.values.values()))
        redis.ask("PUBLISH", "news", "updated")
        expect(subscriber.reply(), [b"message", b"news", b"updated"])


class Memcached:
    """The demo's client, with 32 MiB."""

    BATCHES = memcached.batches()[:32]

    def __init__(self):
        self.client = memcached.Client()
        for batch in self.BATCHES:
            self.client.set({str(number): memcached.value(number) for number in batch})

    def count(self):
        client = memcached.Client()
        client.set({"counter": b"0"})
        for count, batch in enumerate(itertools.cycle(self.BATCHES), 1):
            expect(client.ask(b"incr counter 1"), b"%d" % count)
            client.check(batch[:4])
            yield

    def loads(self):
        return [self.count()]

    def hold(self):
        pid = self.client.pid()
        yield
        expect(memcached.Client().pid(), pid)
        for batch in self.BATCHES:
            self.client.check(batch)


class Load(Echo):
    def stream(self):
        while True:
            self.round()
            yield

    def loads(self):
        return [self.stream()]

    def hold(self):
        yield


CLIENTS = {
    "nginx": lambda: Firewalled(80, 443),
    "apache": lambda: Web(8080, 8443),
    "redis": Redis,
    "postgresql": PostgreSQL,
    "mariadb": MariaDB,
    "ssh": Ssh,
    "vsftpd": Ftp,
    "memcached": Memcached,
    "mvdsv": Quake,
    "mumble": Mumble,
    "load": Load,
    **{engine: functools.partial(Web, *ports) for engine, ports in PORTS.items()},
}
