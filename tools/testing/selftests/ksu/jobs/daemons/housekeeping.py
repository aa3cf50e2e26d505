# SPDX-License-Identifier: GPL-2.0
"""The daemons that look after the machine itself, and the administrator's own services."""

import contextlib
import itertools
import json
import os
import re
import socket
import subprocess
import uuid
import xmlrpc.client
from pathlib import Path

from daemon import (
    FILES,
    Conversational,
    Daemon,
    as_user,
    await_text,
    client,
    connect,
    contains,
    eventually,
    new_word,
    run,
    text_of,
)
from ksujob import expect
from ksujob.support import show
from web import fetch, request


class Cron(Daemon):
    units = ("cron",)

    def ask(self):
        word = new_word()
        run("crontab", "-u", "alice", "-", input=f"* * * * * echo {word} >{FILES}/cron\n")
        await_text(FILES / "cron", word)
        run("crontab", "-u", "alice", "-r")


class Atd(Daemon):
    units = ("atd",)

    def ask(self):
        word = new_word()
        run("at", "now", input=f"echo {word} >{FILES}/at\n")
        await_text(FILES / "at", word)


class Rsyslog(Conversational):
    units = ("rsyslog",)
    kernel_messages = 0

    def expect_kernel_message(self):
        """It reads the kernel's log itself, and must neither miss nor repeat a line."""

        def count():
            return text_of("/var/log/kern.log").count("sysrq: HELP")

        Path("/proc/sysrq-trigger").write_text("h")
        self.kernel_messages += 1
        eventually(lambda: count() >= self.kernel_messages, "the kernel's message")
        expect(count(), self.kernel_messages)

    def session(self):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log:
            log.connect("/dev/log")
            while True:
                word = new_word()
                log.send(f"<14>job: {word}".encode())
                await_text("/var/log/user.log", word)
                self.expect_kernel_message()
                yield


class Auditd(Daemon):
    units = ("auditd",)
    logs = ("audit/audit.log",)

    def ask(self):
        path = Path("/srv/watched", new_word())
        path.touch()
        await_text("/var/log/audit/audit.log", f'name="{path}"')


class Fail2ban(Daemon):
    units = ("fail2ban",)
    logs = ("fail2ban.log",)
    addresses = (f"198.51.100.{number}" for number in itertools.count(100))
    # Its filter knows sshd by the name of the process.
    SSHD = Path("/run/sshd-stand-in/sshd")

    def log_failures(self, address, count):
        if not self.SSHD.exists():
            self.SSHD.parent.mkdir()
            self.SSHD.symlink_to("/usr/bin/logger")
        with client(self.SSHD, "--id", "--tag=sshd", "--priority=auth.info") as log:
            for _ in range(count):
                word = new_word()
                log.send(f"Invalid user {word} from {address} port 1024\n")
            await_text("/var/log/fail2ban.log", f"Found {address} ")

    @staticmethod
    def await_ban(address):
        await_text("/var/log/fail2ban.log", f"Ban {address}\n")
        eventually(lambda: address in run("nft", "list", "ruleset"), f"a rule for {address}")

    def ask(self):
        self.log_failures(address := next(self.addresses), 5)
        self.await_ban(address)

    def session(self):
        """It bans at the fifth failure, and remembers those from before an update."""
        while True:
            self.log_failures(address := next(self.addresses), 3)
            yield
            self.log_failures(address, 2)
            self.await_ban(address)


class UnattendedUpgrades(Daemon):
    """What runs all the time is the program that delays a shutdown during an upgrade."""

    units = ("unattended-upgrades",)
    logs = ("unattended-upgrades/*.log",)

    def ask(self):
        pid = int(show("unattended-upgrades", "MainPID"))
        logind = "org.freedesktop.login1", "/org/freedesktop/login1"
        call = "call", *logind, f"{logind[0]}.Manager", "ListInhibitors"
        inhibitors = json.loads(run("busctl", "--json=short", *call))["data"][0]
        expect([(x[0], x[3]) for x in inhibitors if x[5] == pid], [("shutdown", "delay")])
        contains(run("busctl", "list", "--unique"), f" {pid} unattended-upgr")


class Polkit(Daemon):
    units = ("polkit",)
    RULE = 'polkit.addRule(function(action) { if (action.lookup("word") == "%s") return "yes"; });'

    def ask(self):
        """It notices a new rule, and applies it."""
        word = new_word()
        Path("/etc/polkit-1/rules.d/10-job.rules").write_text(self.RULE % word)
        with client("sh", "-c", "echo $$; read line", **as_user("alice")) as subject:
            question = ["--action-id", "org.freedesktop.login1.set-wall-message"]
            question += ["--process", subject.until(r"\n").strip(), "--detail", "word", word]
            check = ["sh", "-c", 'pkcheck "$@" >/dev/null; echo $?', "sh", *question]
            eventually(lambda: run(*check) == "0", "the rule to apply")


class Irqbalance(Daemon):
    units = ("irqbalance",)

    def ask(self):
        with connect(f"/run/irqbalance/irqbalance{show('irqbalance', 'MainPID')}.sock") as line:
            line.ask("stats", r"TYPE \d+ NUMBER \d+ LOAD")


class Acpid(Conversational):
    """The guest's only event is its power button, so there is none to wait for."""

    units = ("acpid",)

    def session(self):
        with connect("/run/acpid.socket") as line:
            accepted = rf' {os.fstat(line.socket.fileno()).st_ino} +users:\(\("acpid"'
            sockets = "ss", "--unix", "--processes", "src", "/run/acpid.socket"
            while True:
                eventually(lambda: re.search(accepted, run(*sockets)), "acpid to hold its client")
                yield


class Uuidd(Daemon):
    units = ("uuidd",)
    latest = 0

    def ask(self):
        previous, self.latest = self.latest, uuid.UUID(run("uuidd", "--time")).time
        assert previous < self.latest <= uuid.uuid1().time


class Monit(Daemon):
    units = ("monit",)
    logs = ("monit.log",)

    def ask(self):
        with open(FILES / "monitored", "a") as file:
            file.write(new_word())
            size = f"<size>{file.tell()}</size>"

        def has_measured():
            """It resets a client that takes half a second to speak, as an emulated one may."""
            subprocess.run(["monit", "monitor", "monitored"], capture_output=True, check=False)
            with contextlib.suppress(ConnectionError):
                return size in fetch(2812, "/_status?format=xml")

        eventually(has_measured, "monit to measure the file")


class Supervisor(Conversational):
    units = ("supervisor",)
    logs = ("supervisor/supervisord.log",)
    at_the_end = ("unset environment variable", r"stopped: cat \(terminated by SIGTERM")

    def session(self):
        with connect("/run/supervisor.sock") as line:

            def call(method, *args):
                body = xmlrpc.client.dumps(args, f"supervisor.{method}")
                return xmlrpc.client.loads(request(line, "/RPC2", body))[0][0]

            child = call("getProcessInfo", "cat")["pid"]
            while True:
                call("sendProcessStdin", "cat", word := new_word())
                await_text("/var/log/supervisor/cat.out", word)
                expect(call("getProcessInfo", "cat")["pid"], child)
                yield


class Containerd(Daemon):
    units = ("containerd",)

    def ask(self):
        word = new_word()
        run("ctr", "content", "ingest", word, input=word)
        digest = run("sha256sum", input=word).split()[0]
        expect(run("ctr", "content", "get", f"sha256:{digest}"), word)

    def session(self):
        with client("ctr", "events", endless=True) as events:

            def announce():
                run("ctr", "namespaces", "create", word := new_word())
                return word

            eventually(lambda: announce() and events.has_news(), "the subscription")
            while True:
                events.until(announce())
                yield


class Notes(Conversational):
    """The program /usr/local/bin/notes, which a socket starts."""

    directory = "/run"

    def session(self):
        with connect(f"{self.directory}/{self.units[0]}") as line:
            while True:
                word = new_word()
                expect(line.ask(f"{word}\n"), f"{word} protected\n")
                yield


class HardenedService(Notes):
    units = ("notes-hardened",)


class ServiceWithDynamicUser(Notes):
    units = ("notes-dynamic",)


class ServiceWithPrivateNetwork(Notes):
    units = ("notes-offline",)


class ServiceOfLingeringUser(Notes):
    units = ("notes-personal",)

    @property
    def directory(self):
        return as_user("bob")["env"]["XDG_RUNTIME_DIR"]

    def systemctl(self, *args):
        eventually(Path(self.directory, "systemd/private").exists, "the user's manager")
        return run("systemctl", "--user", *args, **as_user("bob"))


# cron comes first, because it takes up to a minute.
DAEMONS = [
    Cron,
    Atd,
    Rsyslog,
    Auditd,
    Fail2ban,
    UnattendedUpgrades,
    Polkit,
    Irqbalance,
    Acpid,
    Uuidd,
    Monit,
    Supervisor,
    Containerd,
    HardenedService,
    ServiceWithDynamicUser,
    ServiceWithPrivateNetwork,
    ServiceOfLingeringUser,
]
