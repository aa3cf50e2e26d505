# SPDX-License-Identifier: GPL-2.0
"""PostgreSQL's clients: pgbench, and a transaction in its bank that stays open."""

import re
import signal
import struct
import subprocess

from ksujob import expect, wait_for
from ksujob.servers.common import GUEST, connect

PGBENCH = ["pgbench", f"--host={GUEST}", "--username=postgres", "postgres"]
AUDIT = """
    WITH books AS (SELECT aid, sum(delta) AS total FROM pgbench_history GROUP BY aid)
    SELECT bool_and(coalesce(abalance, 0) = coalesce(total, 0))
        AND sum(abalance) = (SELECT sum(tbalance) FROM pgbench_tellers)
        AND sum(abalance) = (SELECT sum(bbalance) FROM pgbench_branches)
    FROM books FULL JOIN (SELECT * FROM pgbench_accounts WHERE abalance <> 0) used USING (aid)"""
VACUUMED = "SELECT sum(autovacuum_count + autoanalyze_count) > 0 FROM pg_stat_user_tables"
# Two accounts that pgbench does not know of.
PAYER, PAYEE = -1, -2


class Connection:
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
    def __init__(self):
        command = [*PGBENCH, "--initialize", "--init-steps=tGp"]
        setup = subprocess.run(command, capture_output=True, text=True, check=False)
        assert setup.returncode == 0, setup.stderr
        # They stay open, so that no backend is ending as the guest lists them.
        self.connections = []
        self.observer = self.open()
        self.observer.ask(f"INSERT INTO pgbench_accounts VALUES ({PAYER}, 1, 0), ({PAYEE}, 1, 0)")
        self.held = 0

    def open(self):
        self.connections.append(connection := Connection())
        return connection

    def pgbench(self):
        """A round is over when it has committed more. What it counts must all be in the books."""
        db = self.open()
        options = "-n --client=4 --time=86400 --builtin=tpcb-like@9 --file=audit.sql"
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        bench = subprocess.Popen([*PGBENCH, *options.split()], **streams)

        def booked():
            return int(db.ask("SELECT count(*) FROM pgbench_history WHERE aid > 0"))

        try:
            while bench.poll() is None:
                before = booked()
                wait_for(lambda n=before: booked() > n or bench.poll() is not None, "a commit")
                yield
        except GeneratorExit:
            # This is how it learns that its time is up.
            bench.send_signal(signal.SIGALRM)
        report = bench.communicate()[0]
        assert bench.returncode == 0 and "number of failed transactions: 0 " in report, report
        count = int(re.search(r"TPC-B.*?- (\d+) transactions", report, re.DOTALL)[1])
        expect((booked(), db.ask(AUDIT)), (count, "t"))
        wait_for(lambda: db.ask(VACUUMED) == "t", "autovacuum to have worked")
        print(f"# postgresql: pgbench made {count} transfers, and the books have them all")

    def loads(self):
        return [self.pgbench()]

    @staticmethod
    def book(db, account, amount):
        change = f"UPDATE pgbench_accounts SET abalance = abalance + {amount} WHERE aid = {account}"
        entry = f"INSERT INTO pgbench_history (aid, delta) VALUES ({account}, {amount})"
        expect((db.ask(change), db.ask(entry)), ("UPDATE 1", "INSERT 0 1"))

    def hold(self):
        """Leave a transfer half booked, and another backend waiting for its row."""
        db, waiter, observer = self.open(), self.open(), self.observer
        balance = f"SELECT abalance FROM pgbench_accounts WHERE aid = {PAYEE}"
        waiting = f"SELECT pg_blocking_pids({waiter.ask('SELECT pg_backend_pid()')}) <> '{{}}'"
        expect(db.ask("BEGIN"), "BEGIN")
        self.book(db, PAYEE, 1)
        waiter.submit(f"{balance} FOR UPDATE")
        wait_for(lambda: observer.ask(waiting) == "t", "a backend to block")
        yield
        expect((observer.ask(waiting), observer.ask(balance)), ("t", str(self.held)))
        self.book(db, PAYER, -1)
        expect(db.ask("COMMIT"), "COMMIT")
        self.held += 1
        expect(waiter.result(), str(self.held))
        expect(observer.ask("CHECKPOINT"), "CHECKPOINT")
        expect(self.open().ask(AUDIT), "t")
