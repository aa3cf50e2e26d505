# SPDX-License-Identifier: GPL-2.0
"""The file servers."""

import contextlib
import ftplib
import os
import socket
import struct

from daemon import (
    FILES,
    GUEST,
    LIMIT,
    LOCAL,
    PASSWORD,
    Conversational,
    Daemon,
    connect,
    contains,
    new_word,
    run,
    text_of,
)
from ksujob import expect


def new_file():
    """It holds its own name."""
    word = new_word()
    (FILES / word).write_text(word)
    (FILES / word).chmod(0o666)
    return word


class Smb2:
    """As much of a guest's client as it takes to hold an oplock, which smbclient never does."""

    NEGOTIATE, SESSION_SETUP, TREE_CONNECT, CREATE, CLOSE, READ, OPLOCK_BREAK = 0, 1, 3, 5, 6, 8, 18
    HEADER = struct.Struct("<4sHHIHHIIQIIQ16x")
    DIALECT, EXCLUSIVE, MORE_PROCESSING, PENDING = 0x202, 8, 0xC0000016, 0x103
    # Unicode, NTLM and anonymous.
    NTLM_FLAGS = 0xA01

    def __init__(self, line, share):
        self.line, self.number, self.tree, self.session = line, 0, 0, 0
        self.call(self.NEGOTIATE, struct.pack("<HHH30xH", 36, 1, 1, self.DIALECT))
        self.authenticate(struct.pack("<II16x", 1, self.NTLM_FLAGS), self.MORE_PROCESSING)
        empty_fields = struct.pack("<HHI", 0, 0, 64) * 6
        self.authenticate(struct.pack("<I48sI", 3, empty_fields, self.NTLM_FLAGS), 0)
        path = rf"\\{LOCAL}\{share}".encode("utf-16le")
        self.call(self.TREE_CONNECT, struct.pack("<HxxHH", 9, 72, len(path)) + path)

    def authenticate(self, message, status):
        token = b"NTLMSSP\0" + message
        body = struct.pack("<HxB8xHH8x", 25, 1, 88, len(token)) + token
        self.call(self.SESSION_SETUP, body, status)

    def receive(self):
        packet = self.line.read(int.from_bytes(self.line.read(4)))
        return self.HEADER.unpack_from(packet), packet[self.HEADER.size :]

    def call(self, command, body, status=0):
        numbers = self.number, 0, self.tree, self.session
        packet = self.HEADER.pack(b"\xfeSMB", 64, 0, 0, command, 1, 0, 0, *numbers) + body
        self.number += 1
        self.line.send(len(packet).to_bytes(4) + packet)
        header, reply = self.receive()
        while header[3] == self.PENDING:
            header, reply = self.receive()
        expect((header[4], hex(header[3])), (command, hex(status)))
        self.session = header[11]
        if command == self.TREE_CONNECT:
            self.tree = header[10]
        return reply

    def open_with_oplock(self, name):
        read_and_write, share_all, existing = 3, 7, 1
        how = struct.pack(
            "<HxBI16xI4xII4x", 57, self.EXCLUSIVE, 2, read_and_write, share_all, existing
        )
        name = name.encode("utf-16le")
        reply = self.call(self.CREATE, how + struct.pack("<HH8x", 120, len(name)) + name)
        expect(reply[2], self.EXCLUSIVE)
        return reply[64:80]

    def read(self, handle):
        return self.call(self.READ, struct.pack("<HxxI8x16s17x", 49, 100, handle))[16:].decode()

    def give_up_oplock(self, handle):
        """Once the server asks for it."""
        header, notice = self.receive()
        expect((header[4], notice[8:24]), (self.OPLOCK_BREAK, handle))
        self.call(self.OPLOCK_BREAK, notice)

    def close(self, handle):
        self.call(self.CLOSE, struct.pack("<H6x16s", 24, handle))


class Smbd(Daemon):
    units = ("smbd",)
    logs = ("samba/log.smbd", "samba/log.", "samba/log.127.*", "samba/log.ksu")

    def ask(self):
        word = new_file()
        contains(run("smbclient", "-N", f"//{LOCAL}/files", "-c", f"get {word} -"), word)

    def session(self):
        """A program on the server opens a file that the client holds, and the client is told."""
        with connect(445) as line:
            smb = Smb2(line, "files")
            while True:
                handle = smb.open_with_oplock(word := new_file())
                yield
                expect(smb.read(handle), word)
                with contextlib.suppress(BlockingIOError):
                    os.close(os.open(FILES / word, os.O_WRONLY | os.O_NONBLOCK))
                    raise AssertionError("smbd has no lease")
                smb.give_up_oplock(handle)
                smb.close(handle)


class Nmbd(Daemon):
    units = ("nmbd",)
    logs = ("samba/log.nmbd",)

    def ask(self):
        name = socket.gethostname()
        contains(run("nmblookup", "--unicast", GUEST, name), f"{GUEST} {name}<00>")


class Vsftpd(Conversational):
    """Each session has pid, IPC and network namespaces of its own."""

    units = ("vsftpd",)
    logs = ("vsftpd.log",)

    def session(self):
        with ftplib.FTP(LOCAL, "alice", PASSWORD, timeout=LIMIT) as ftp:
            while True:
                word, lines = new_file(), []
                ftp.retrlines(f"RETR {FILES / word}", lines.append)
                expect(lines, [word])
                yield


class Rsync(Daemon):
    units = ("rsync",)

    def ask(self):
        word = new_file()
        run("rsync", "--ignore-times", f"rsync://{LOCAL}/files/{word}", FILES / "copy")
        expect(text_of(FILES / "copy"), word)


DAEMONS = [Smbd, Nmbd, Vsftpd, Rsync]
