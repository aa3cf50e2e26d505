# SPDX-License-Identifier: GPL-2.0
"""The databases and caches."""

from daemon import Conversational, Daemon, as_user, client, connect, contains, new_word, run
from ksujob import expect


class Database(Daemon):
    command, account = (), "root"
    TABLE = "CREATE TABLE IF NOT EXISTS words (word TEXT);"

    def query(self, statements):
        return run(*self.command, input=statements, **as_user(self.account))

    def ask(self):
        word = new_word()
        self.query(f"{self.TABLE} INSERT INTO words VALUES ('{word}');")
        contains(self.query("SELECT word FROM words;"), word)

    def session(self):
        """Each update comes in the middle of a transaction."""
        with client(*self.command, **as_user(self.account)) as line:
            while True:
                word = new_word()
                insert = f"BEGIN; INSERT INTO words VALUES ('{word}'); SELECT 'open';\n"
                expect(line.ask(insert), "open\n")
                yield
                count = f"SELECT count(*) FROM words WHERE word = '{word}';\n"
                expect(line.ask(f"COMMIT; {count}"), "1\n")


class Postgresql(Database):
    units = ("postgresql@*",)
    logs = ("postgresql/*.log",)
    command = ("psql", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1")
    account = "postgres"

    def ask(self):
        super().ask()
        contains(self.query("SELECT pg_read_file('/proc/self/maps');"), "/anon_hugepage")


class Mariadb(Database):
    units = ("mariadb",)
    command = ("mariadb", "--skip-column-names", "--unbuffered", "--skip-reconnect", "mysql")


class Redis(Conversational):
    units = ("redis-server",)
    logs = ("redis/*.log",)

    def session(self):
        with connect(6379) as line:
            key = new_word()
            while True:
                expect(line.ask(f"SET {key} {(word := new_word())}\r\n"), "+OK\r\n")
                expect(line.ask("SAVE\r\n"), "+OK\r\n")
                yield
                contains(line.ask(f"GET {key}\r\n", r"\n.*\n"), word)


class Memcached(Conversational):
    units = ("memcached",)

    def session(self):
        with connect(11211) as line:
            key = new_word()
            while True:
                word = new_word()
                expect(line.ask(f"set {key} 0 0 {len(word)}\r\n{word}\r\n"), "STORED\r\n")
                yield
                contains(line.ask(f"get {key}\r\n", r"END\r\n"), word)


DAEMONS = [Postgresql, Mariadb, Redis, Memcached]
