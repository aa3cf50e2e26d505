# SPDX-License-Identifier: GPL-2.0
"""Mumble's users, since no client runs headless: text over TLS, and encrypted voice over UDP."""

import contextlib
import ctypes
import itertools
import struct
import time

from ksujob import expect, tries
from ksujob.servers.common import connect, datagrams, secure

PORT = 64738
VERSION, AUTHENTICATE, REJECT, SERVER_SYNC, TEXT_MESSAGE, CRYPT_SETUP = 0, 2, 4, 5, 11, 15
UDP_PING, UDP_OPUS = b"\x20", b"\x80"
BLOCK = 16
# The cipher loses step after 128 lost datagrams, which at this pace is longer than any wait.
RESEND_SECONDS = 3
# The server ignores a user who writes more than once a second.
TEXT_SECONDS = 1.1


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def take_varint(stream):
    byte = next(stream)
    return byte if byte < 128 else byte & 127 | take_varint(stream) << 7


def encode(fields):
    """A protocol buffer, from numbers and strings by field."""
    return b"".join(
        varint(field << 3) + varint(value)
        if isinstance(value, int)
        else varint(field << 3 | 2) + varint(len(value)) + value
        for field, value in fields.items()
    )


def decode(message):
    fields, stream = {}, iter(message)
    for key in stream:
        value = take_varint(stream)
        fields[key >> 3] = bytes(itertools.islice(stream, value)) if key & 7 else value
    return fields


class Cipher:
    """One direction of OCB2-AES128, for datagrams of one block at most."""

    library = ctypes.CDLL("libcrypto.so.3")

    def __init__(self, key, nonce):
        self.schedule = ctypes.create_string_buffer(256)
        self.library.AES_set_encrypt_key(key, 8 * BLOCK, self.schedule)
        self.nonce = int.from_bytes(nonce, "little")

    def aes(self, block):
        result = ctypes.create_string_buffer(BLOCK)
        self.library.AES_encrypt(block.to_bytes(BLOCK), result, self.schedule)
        return int.from_bytes(result.raw)

    @staticmethod
    def double(block):
        return block << 1 ^ (1 << 128 | 0x87) * (block >> 127)

    def apply(self, data, decrypting):
        """The header that vouches for the datagram, and its other form."""
        delta = self.double(self.aes(int.from_bytes(self.nonce.to_bytes(BLOCK, "little"))))
        pad = self.aes(delta ^ 8 * len(data)).to_bytes(BLOCK)
        result = bytes(a ^ b for a, b in zip(data, pad[: len(data)], strict=True))
        checksum = int.from_bytes((result if decrypting else data) + pad[len(data) :])
        tag = self.aes(delta ^ self.double(delta) ^ checksum).to_bytes(BLOCK)
        return bytes([self.nonce & 255]) + tag[:3], result

    def encrypt(self, plain):
        self.nonce += 1
        return b"".join(self.apply(plain, decrypting=False))

    def decrypt(self, packet):
        self.nonce += (packet[0] - self.nonce - 1) % 256 + 1
        header, plain = self.apply(packet[4:], decrypting=True)
        expect(packet[:4], header)
        return plain


class User:
    def __init__(self, name):
        self.stream = secure(connect(PORT)).makefile("rwb")
        self.send(VERSION, {1: 0x010304})
        self.send(AUTHENTICATE, {1: name.encode(), 5: True})
        secrets = self.receive(CRYPT_SETUP)
        self.outward, self.inward = Cipher(secrets[1], secrets[2]), Cipher(secrets[1], secrets[3])
        self.session = self.receive(SERVER_SYNC)[1]
        # This tells the server where to send the voices of others.
        self.udp = datagrams(PORT, RESEND_SECONDS)
        self.last_heard = None
        self.transmit(self, UDP_PING + b"\1", UDP_PING + b"\1")

    def send(self, kind, fields):
        message = encode(fields)
        self.stream.write(struct.pack("!HI", kind, len(message)) + message)
        self.stream.flush()

    def receive(self, wanted):
        while header := self.stream.read(6):
            kind, size = struct.unpack("!HI", header)
            message = self.stream.read(size)
            assert kind != REJECT, f"the server said {message!r}"
            if kind == wanted:
                return decode(message)
        raise AssertionError("the server closed the connection")

    def write_to(self, reader, text):
        self.send(TEXT_MESSAGE, {2: reader.session, 5: text})
        message = reader.receive(TEXT_MESSAGE)
        expect((message[1], message[5]), (self.session, text))

    def transmit(self, listener, packet, wanted):
        """What is lost in the pause is sent again, so an earlier packet may yet turn up."""
        for _ in tries("a datagram"):
            self.udp.send(self.outward.encrypt(packet))
            with contextlib.suppress(TimeoutError):
                while (heard := listener.inward.decrypt(listener.udp.recv(1024))) != wanted:
                    expect(heard, listener.last_heard)
                listener.last_heard = heard
                return

    def speak_to(self, listener, count):
        frame = bytes([count % 128, 8]) + count.to_bytes(8)
        self.transmit(listener, UDP_OPUS + frame, UDP_OPUS + bytes([self.session]) + frame)


class Mumble:
    def __init__(self):
        self.alice, self.bob = User("alice"), User("bob")

    def talk(self):
        for count in itertools.count():
            self.alice.speak_to(self.bob, count)
            self.bob.speak_to(self.alice, count)
            yield

    def write(self):
        for count in itertools.count():
            self.alice.write_to(self.bob, b"line %d" % count)
            self.bob.write_to(self.alice, b"answer %d" % count)
            time.sleep(TEXT_SECONDS)
            yield

    def loads(self):
        return [self.talk(), self.write()]

    def hold(self):
        """A newcomer gets in afterwards."""
        yield
        User("carol").stream.close()
