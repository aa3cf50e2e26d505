# SPDX-License-Identifier: GPL-2.0
"""The clients of each server. They check every answer, and never retry or reconnect.

Each class has loads(), which are generators that yield after every round, and
hold(), a generator that yields once, with work half done, for the update.
"""

import ftplib
import http.client
import itertools
import random
import socket
import ssl
import struct

from common import FILES, GUEST, REDIS_VALUES, content, expect, wait_for

HEAD = 1 << 20
PAGES = [name for name in FILES if name != "large"]


def connect(port):
    sock = socket.socket()
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 128 << 10)
    sock.setsockopt(socket.SOL_TCP, socket.TCP_NODELAY, 1)
    sock.setsockopt(socket.SOL_TCP, socket.TCP_SYNCNT, 20)
    sock.connect((GUEST, port))
    return sock


class Web:
    def __init__(self, port, tls_port):
        self.ports = port, tls_port
        # The guest's certificate is self-signed.
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.tls.check_hostname = False
        self.tls.verify_mode = ssl.CERT_NONE

    def open(self, port):
        client = http.client.HTTPConnection(GUEST, port)
        client.auto_open = False
        client.sock = connect(port)
        if port == self.ports[1]:
            client.sock = self.tls.wrap_socket(client.sock)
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
            expect(self.get(client, page).read(), content(page))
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


class Ftp:
    def __init__(self):
        # They stay open, so that no process of a session is ending as the guest lists them.
        self.sessions = []

    def login(self):
        session = ftplib.FTP(GUEST)
        session.login()
        session.voidcmd("TYPE I")
        self.sessions.append(session)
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
        expect(self.login().size("large"), FILES["large"])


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


class PostgresConnection:
    def __init__(self):
        self.stream = connect(5432).makefile("rwb")
        self.send(b"", struct.pack("!HH", 3, 0) + b"user\0postgres\0\0")
        self.result()

    def send(self, kind, body):
        self.stream.write(kind + struct.pack("!I", len(body) + 4) + body)
        self.stream.flush()

    def submit(self, query):
        self.send(b"Q", query.encode() + b"\0")

    def result(self):
        """The first column of the first row, or else the command's tag."""
        answers = []
        while True:
            header = self.stream.read(5)
            assert len(header) == 5, "PostgreSQL closed the connection"
            kind, size = struct.unpack("!cI", header)
            body = self.stream.read(size - 4)
            assert kind not in b"EN", f"PostgreSQL said {body!r}"
            if kind == b"D":
                answers.append(body[6 : 6 + int.from_bytes(body[2:6])].decode())
            elif kind == b"C":
                answers.append(body[:-1].decode())
            elif kind == b"Z":
                return answers[0] if answers else None

    def ask(self, query):
        self.submit(query)
        return self.result()


class PostgreSQL:
    """A bank. The tellers share the first accounts, and the held transaction has the last two."""

    TELLERS, ACCOUNTS = 3, 8
    SCHEMA = f"""
        CREATE TABLE accounts (id int PRIMARY KEY, balance int);
        CREATE TABLE ledger (teller int, account int, amount int);
        INSERT INTO accounts SELECT generate_series(0, {ACCOUNTS + 1}), 0"""
    AUDIT = """
        SELECT sum(balance) = 0 AND bool_and(balance =
            (SELECT coalesce(sum(amount), 0) FROM ledger WHERE account = id)) FROM accounts"""

    def __init__(self):
        # They stay open, so that no backend is ending as the guest lists them.
        self.connections = []
        self.open().ask(self.SCHEMA)
        self.held = 0

    def open(self):
        self.connections.append(connection := PostgresConnection())
        return connection

    @staticmethod
    def book(db, teller, account, amount):
        change = f"UPDATE accounts SET balance = balance + {amount} WHERE id = {account}"
        expect(db.ask(change), "UPDATE 1")
        expect(db.ask(f"INSERT INTO ledger VALUES ({teller}, {account}, {amount})"), "INSERT 0 1")

    def transfers(self, teller):
        db = self.open()
        for count in itertools.count(1):
            # Rows that are locked in order cannot deadlock.
            payer, payee = sorted(random.sample(range(self.ACCOUNTS), 2))
            amount = random.randrange(1, 100)
            expect(db.ask("BEGIN"), "BEGIN")
            self.book(db, teller, payer, -amount)
            self.book(db, teller, payee, amount)
            expect(db.ask("COMMIT"), "COMMIT")
            expect(db.ask(f"SELECT count(*) FROM ledger WHERE teller = {teller}"), str(2 * count))
            expect(db.ask(self.AUDIT), "t")
            yield

    def loads(self):
        return [self.transfers(teller) for teller in range(self.TELLERS)]

    def hold(self):
        """Leave a transfer half booked, and another backend waiting for its row."""
        db, waiter, observer = self.open(), self.open(), self.connections[0]
        balance = f"SELECT balance FROM accounts WHERE id = {self.ACCOUNTS}"
        waiting = f"SELECT pg_blocking_pids({waiter.ask('SELECT pg_backend_pid()')}) <> '{{}}'"
        expect(db.ask("BEGIN"), "BEGIN")
        self.book(db, self.TELLERS, self.ACCOUNTS, 1)
        waiter.submit(f"{balance} FOR UPDATE")
        wait_for(lambda: observer.ask(waiting) == "t", "a backend to block")
        yield
        expect((observer.ask(waiting), observer.ask(balance)), ("t", str(self.held)))
        self.book(db, self.TELLERS, self.ACCOUNTS + 1, -1)
        expect(db.ask("COMMIT"), "COMMIT")
        self.held += 1
        expect(waiter.result(), str(self.held))
        expect(observer.ask("CHECKPOINT"), "CHECKPOINT")
        expect(self.open().ask(self.AUDIT), "t")


CLIENTS = {
    "nginx": lambda: Web(80, 443),
    "apache": lambda: Web(8080, 8443),
    "redis": Redis,
    "postgresql": PostgreSQL,
    "vsftpd": Ftp,
}
