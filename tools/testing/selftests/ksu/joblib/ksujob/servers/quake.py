# SPDX-License-Identifier: GPL-2.0
"""QuakeWorld: the least map that mvdsv loads, and players for it.

Debian has the game's rules, in ktx, but no map and no client that runs headless.
"""

import contextlib
import itertools
import re
import struct
import time

from ksujob import PATIENCE, expect, tries
from ksujob.servers.common import datagrams

PORT = 27500
PROTOCOL = 28
NO_CHANNEL = b"\xff" * 4
CLC_NOP, CLC_STRINGCMD = b"\x01", b"\x04"
SVC_SERVERDATA = b"\x0b"
FLAG = 1 << 31
RESEND_SECONDS = 0.5
# The server silences a player who says more than four lines in four seconds.
CHAT_SECONDS = 0.6


def level():
    """An endless floor, in version 29 of the BSP format."""
    empty, solid = -1, -2
    bounds = [-4096] * 3 + [4096] * 3
    spots = [f'{{ "classname" "info_player_deathmatch" "origin" "{x} 0 32" }}' for x in (0, 500)]
    entities = "\n".join(['{ "classname" "worldspawn" }', *spots, "\0"]).encode()
    planes = b"".join(struct.pack("<4fi", 0, 0, 1, height, 2) for height in (0, 24))
    nodes = struct.pack("<i2h6h4x", 0, ~1, ~0, *bounds)
    clip_nodes = struct.pack("<i2h", 1, empty, solid)
    leaves = b"".join(struct.pack("<2i6h8x", contents, -1, *bounds) for contents in (solid, empty))
    models = struct.pack("<6f28xi8x", *bounds, 1)
    lumps = {0: entities, 1: planes, 5: nodes, 9: clip_nodes, 10: leaves, 14: models}
    header, body = struct.pack("<i", 29), b""
    for lump in (lumps.get(number, b"") for number in range(15)):
        header += struct.pack("<2i", 4 + 15 * 8 + len(body), len(lump))
        body += lump + bytes(-len(lump) % 4)
    return header + body


def query(sock, request, kind):
    """Ask outside any channel."""
    sock.send(NO_CHANNEL + request.encode() + b"\n")
    answer = sock.recv(1 << 16)
    assert answer.startswith(NO_CHANNEL + kind), f"the server said {answer!r}"
    return answer[5:].partition(b"\0")[0].decode("latin-1")


class Channel:
    """The game's numbered datagrams, with one reliable message under way in each direction."""

    def __init__(self, sock):
        self.sock = sock
        self.qport = sock.getsockname()[1]
        self.sent = self.seen = self.acknowledged = self.reliable_at = 0
        self.our_flag = self.their_flag = self.acknowledged_flag = 0
        self.heard = b""

    def exchange(self, reliable=b""):
        self.sent += 1
        if reliable:
            self.reliable_at = self.sent
        numbers = self.sent | FLAG * bool(reliable), self.seen | self.their_flag
        self.sock.send(struct.pack("<2IH", *numbers, self.qport) + (reliable or CLC_NOP))
        with contextlib.suppress(TimeoutError):
            while self.acknowledged < self.sent:
                self.take(self.sock.recv(1 << 16))

    def take(self, packet):
        if packet.startswith(NO_CHANNEL):
            return
        number, acknowledged = struct.unpack_from("<2I", packet)
        assert number & ~FLAG > self.seen, f"datagram {number & ~FLAG} came after {self.seen}"
        self.seen = number & ~FLAG
        self.acknowledged, self.acknowledged_flag = acknowledged & ~FLAG, acknowledged & FLAG
        if number & FLAG:
            self.their_flag ^= FLAG
            self.heard += packet[8:]

    def command(self, text):
        message = CLC_STRINGCMD + text.encode() + b"\0"
        self.our_flag ^= FLAG
        for _ in tries(f"the server to take {text}"):
            # Only a later datagram that is acknowledged without the message shows it lost.
            self.exchange(message if self.acknowledged >= self.reliable_at else b"")
            if self.acknowledged_flag == self.our_flag:
                return

    def hear(self, pattern):
        for _ in tries(pattern):
            if match := re.search(pattern, self.heard, re.DOTALL):
                self.heard = self.heard[match.end() :]
                return match
            self.exchange()


def join(name):
    sock = datagrams(PORT, PATIENCE)
    challenge = query(sock, "getchallenge", b"c")
    player = Channel(sock)
    query(sock, rf'connect {PROTOCOL} {player.qport} {challenge} "\name\{name}\rate\25000"', b"j")
    sock.settimeout(RESEND_SECONDS)
    player.command("new")
    player.hear(b"cmd pext\n")
    player.command("pext")
    player.hear(b"cmd new\n")
    player.command("new")
    game = player.hear(SVC_SERVERDATA + struct.pack("<i", PROTOCOL) + b"(....)")[1]
    game = int.from_bytes(game, "little")
    player.command(f"prespawn {game} 0 0")
    while step := player.hear(rb"cmd ((?:pre)?spawn [ \d]+)\n|skins\n")[1]:
        player.command(step.decode())
    player.command(f"begin {game}")
    return player


class Quake:
    def __init__(self):
        self.players = {name: join(name) for name in ("alice", "bob")}
        self.roster = self.list_players()
        expect([name for _, name in self.roster], list(self.players))

    @staticmethod
    def list_players():
        status = query(datagrams(PORT, PATIENCE), "status", b"n")
        return re.findall(r'^(\d+) [-\d ]+ "(\w+)"', status, re.MULTILINE)

    def play(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            for player in self.players.values():
                player.exchange()

    def chat(self):
        """Each line reaches each player once, and in order."""
        for count, (name, speaker) in enumerate(itertools.cycle(self.players.items())):
            speaker.command(f"say line {count}")
            for player in self.players.values():
                line = player.hear(rb"(\w+): line (\d+)\n")
                expect((line[1].decode(), int(line[2])), (name, count))
            self.play(CHAT_SECONDS)
            yield

    def loads(self):
        return [self.chat()]

    def hold(self):
        yield
        expect(self.list_players(), self.roster)
