# SPDX-License-Identifier: GPL-2.0
"""Names, time, logins, tunnels and monitoring."""

import os
import re
import select
import shutil
import socket
import struct
import time
from pathlib import Path

from daemon import (
    GUEST,
    LIMIT,
    LOCAL,
    Conversational,
    Daemon,
    as_user,
    client,
    connect,
    contains,
    eventually,
    new_word,
    run,
)
from ksujob import expect
from web import request


def datagram_socket():
    sock = socket.socket(type=socket.SOCK_DGRAM)
    sock.settimeout(LIMIT)
    return sock


def dns_query(name):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return struct.pack("!6H", 1, 0, 1, 0, 0, 0) + labels + struct.pack("!xHH", 1, 1)


def expect_own_address(answer):
    contains(answer, struct.pack("!H", 4) + socket.inet_aton(GUEST))


class Bind(Daemon):
    """It closes an idle connection after 30 seconds."""

    units = ("named",)

    def ask(self):
        query = dns_query(f"{new_word()}.job.test")
        with datagram_socket() as sock:
            sock.connect((GUEST, 53))
            sock.send(query)
            expect_own_address(sock.recv(512))
        with connect(53) as line:
            line.send(struct.pack("!H", len(query)) + query)
            expect_own_address(line.read(int.from_bytes(line.read(2))))
        contains(run("rndc", "zonestatus", "job.test"), "serial: 1")


class Avahi(Daemon):
    units = ("avahi-daemon",)

    def ask(self):
        with datagram_socket() as sock:
            sock.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(GUEST))

            def is_answered():
                sock.sendto(dns_query(f"{socket.gethostname()}.local"), ("224.0.0.251", 5353))
                return select.select([sock], [], [], 2)[0]

            eventually(is_answered, "an answer")
            expect_own_address(sock.recv(512))


class Chrony(Daemon):
    units = ("chrony",)
    # If select() returns over 10 seconds late, it drops its samples and takes new ones.
    after_a_pause = ("Forward time jump detected", "Can't synchronise: no selectable sources")

    def ask(self):
        def samples():
            report = run("chronyc", "-n", "ntpdata", os.environ["KSU_PEER"])
            return int(re.search(r"Total valid RX *: (\d+)", report)[1])

        before = samples()
        eventually(lambda: samples() > before, "the time from the peer")


class Ssh(Daemon):
    units = ("ssh",)
    KEY = Path("/root/job-key")
    LOGIN = ("ssh", "-q", "-i", KEY, "-oStrictHostKeyChecking=no", "-oBatchMode=yes", "-luser")

    def ask(self):
        if not self.KEY.exists():
            run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", self.KEY)
            run("mkdir", "/home/user/.ssh", **as_user("user"))
            shutil.copy(f"{self.KEY}.pub", "/home/user/.ssh/authorized_keys")
        expect(run(*self.LOGIN, LOCAL, "uname -r"), os.uname().release)

    def session(self):
        """A shell on a terminal."""
        with client(*self.LOGIN, "-tt", LOCAL) as shell:
            try:
                while True:
                    word = new_word()
                    shell.ask(f"echo {word} $(uname -r)\n", re.escape(f"{word} {os.uname()[2]}"))
                    yield
            finally:
                shell.send("exit\n")


class Openvpn(Daemon):
    units = ("openvpn-server@job", "openvpn-client@job")

    def ask(self):
        """Each socket is bound to its end, so the packet can take no other way."""
        with datagram_socket() as near, datagram_socket() as far:
            near.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"tun-client")
            far.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"tun-server")
            near.bind(("10.8.0.2", 0))
            far.bind(("10.8.0.1", 0))
            for sender, receiver in (near, far), (far, near):
                receiver.settimeout(LIMIT / 4)
                sender.sendto(word := new_word().encode(), receiver.getsockname())
                expect(receiver.recv(100), word)


class Rpcbind(Daemon):
    units = ("rpcbind",)

    def ask(self):
        contains(run("rpcinfo", "-p", LOCAL), "111  portmapper")
        contains(run("rpcinfo", "-u", LOCAL, "portmapper", "4"), "ready and waiting")


class Snmpd(Daemon):
    units = ("snmpd",)
    UPTIME = "1.3.6.1.2.1.25.1.1.0"

    def ask(self):
        before = time.monotonic()
        ticks = run("snmpget", "-v2c", "-cpublic", "-t10", "-r0", "-Oqvt", LOCAL, self.UPTIME)
        assert before - 2 < int(ticks) / 100 < time.monotonic() + 2, (before, ticks)


class NodeExporter(Conversational):
    units = ("prometheus-node-exporter",)
    # Its unit sends SIGHUP, for which it has no handler.
    survives_reload = False

    def session(self):
        """It has no limit for an idle connection."""
        with connect(9100) as line:
            while True:
                contains(request(line, "/metrics"), f'release="{os.uname().release}"')
                yield


class Mosquitto(Conversational):
    units = ("mosquitto",)
    logs = ("mosquitto/mosquitto.log",)
    CONNECT, PUBLISH, SUBSCRIBE, DISCONNECT = 0x10, 0x30, 0x82, 0xE0

    def session(self):
        """A subscriber gets what it publishes."""

        def packet(kind, body=b""):
            return bytes([kind, len(body)]) + body

        def string(text):
            return struct.pack("!H", len(text)) + text.encode()

        with connect(1883) as line:
            name = string(new_word())
            line.send(packet(self.CONNECT, string("MQTT") + struct.pack("!BBH", 4, 2, 3600) + name))
            expect(line.read(4), b"\x20\2\0\0")
            line.send(packet(self.SUBSCRIBE, b"\0\1" + name + b"\0"))
            expect(line.read(5), b"\x90\3\0\1\0")
            try:
                while True:
                    line.send(message := packet(self.PUBLISH, name + new_word().encode()))
                    expect(line.read(len(message)), message)
                    yield
            finally:
                line.send(packet(self.DISCONNECT))


DAEMONS = [Bind, Avahi, Chrony, Ssh, Openvpn, Rpcbind, Snmpd, NodeExporter, Mosquitto]
