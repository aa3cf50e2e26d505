# SPDX-License-Identifier: GPL-2.0
"""MariaDB's clients: sysbench, and a transaction that stays open."""

import re
import signal
import subprocess

from ksujob import expect, wait_for
from ksujob.servers.common import GUEST

ROWS = 2000
SYSBENCH = ["sysbench", "oltp_read_write", f"--mysql-host={GUEST}", f"--table-size={ROWS}"]


class Connection:
    def __init__(self):
        options = ["--batch", "--skip-column-names", "--unbuffered", "--skip-reconnect"]
        self.client = subprocess.Popen(
            ["mariadb", f"--host={GUEST}", "--user=sbtest", *options, "sbtest"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1,
        )

    def ask(self, statements):
        """They must yield one row in all."""
        self.client.stdin.write(f"{statements};\n")
        return self.client.stdout.readline().strip()


class MariaDB:
    def __init__(self):
        subprocess.run([*SYSBENCH, "prepare"], stdout=subprocess.DEVNULL, check=True)
        self.observer = Connection()
        self.observer.ask("CREATE TABLE held (n INT); INSERT INTO held VALUES (0); SELECT 1")
        self.held = 0

    def sysbench(self):
        """It gives up at any error but a deadlock, which one thread cannot have."""
        db = Connection()
        options = ["--threads=1", "--time=0", "--mysql-ignore-errors="]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        bench = subprocess.Popen([*SYSBENCH, *options, "run"], **streams)

        def commits():
            return int(db.ask("SHOW GLOBAL STATUS LIKE 'Com_commit'").split()[1])

        try:
            while bench.poll() is None:
                before = commits()
                wait_for(lambda n=before: commits() > n or bench.poll() is not None, "a commit")
                yield
        except GeneratorExit:
            bench.terminate()
        report = bench.communicate()[0]
        assert bench.returncode == -signal.SIGTERM and not re.search("FATAL|ALERT", report), report
        expect(db.ask("SELECT count(*) FROM sbtest1"), str(ROWS))
        expect(db.ask("CHECK TABLE sbtest1 EXTENDED").split()[-1], "OK")
        print(f"# mariadb: {commits()} commits")

    def loads(self):
        return [self.sysbench()]

    def hold(self):
        """Afterwards the pages are written out, through the ring that was carried."""
        db, observer = Connection(), self.observer
        expect(db.ask("BEGIN; UPDATE held SET n = n + 1; SELECT n FROM held"), str(self.held + 1))
        yield
        expect(observer.ask("SELECT n FROM held"), str(self.held))
        self.held += 1
        expect(db.ask("COMMIT; FLUSH TABLES held FOR EXPORT; UNLOCK TABLES; SELECT 1"), "1")
        expect(observer.ask("SELECT n FROM held"), str(self.held))
