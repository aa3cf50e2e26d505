# SPDX-License-Identifier: GPL-2.0
"""Postfix and Dovecot, each by itself and both together."""

import contextlib
import imaplib
import smtplib

from daemon import (
    LIMIT,
    LOCAL,
    PASSWORD,
    Daemon,
    await_text,
    connect,
    contains,
    eventually,
    new_word,
    run,
)


def letter(word):
    return f"From: root@localhost\r\nSubject: {word}\r\n\r\n{word}\r\n"


def smtp():
    return smtplib.SMTP(LOCAL, local_hostname="localhost", timeout=LIMIT)


@contextlib.contextmanager
def inbox(account):
    with imaplib.IMAP4(LOCAL, timeout=LIMIT) as imap:
        imap.login(account, PASSWORD)
        imap.select()
        yield imap


def await_letter(imap, word):
    def find():
        imap.noop()
        return imap.search(None, "SUBJECT", word)[1][0]

    number = eventually(find, "the letter").decode()
    contains(imap.fetch(number, "(BODY[TEXT])")[1][0][1].decode(), word)


class Postfix(Daemon):
    units = ("postfix*",)

    def ask(self):
        """A local letter goes through the pickup service, whose socket wakes the master."""
        run("sendmail", "user", input=letter(word := new_word()))
        await_text("/var/mail/user", word)

    def session(self):
        """Each update comes in the middle of a letter."""
        with smtp() as server:
            server.ehlo()
            while True:
                server.mail("root@localhost")
                server.rcpt("user@localhost")
                contains(server.docmd("DATA"), 354)
                server.send(letter(word := new_word()))
                try:
                    yield
                finally:
                    contains(server.docmd("."), 250)
                await_text("/var/mail/user", word)


class Dovecot(Daemon):
    units = ("dovecot",)
    after_a_pause = ("Time (moved|jumped) forward",)
    at_the_end = ("SIGHUP received",)

    def ask(self):
        word = new_word()
        with inbox("alice") as imap:
            imap.append("INBOX", None, None, letter(word).encode())
            await_letter(imap, word)

    def session(self):
        """An idling client hears of each new letter."""
        with connect(143) as line:
            contains(line.ask(f"a LOGIN alice {PASSWORD}\r\n", r"\na .*\n"), "\na OK")
            contains(line.ask("b SELECT INBOX\r\n", r"\nb .*\n"), "\nb OK")
            line.ask("c IDLE\r\n", r"\+ idling")
            try:
                while True:
                    yield
                    line.discard()
                    self.ask()
                    line.until(r"\d+ EXISTS")
            finally:
                line.ask("DONE\r\nd LOGOUT\r\n", r"\nd OK.*\n")


class MailFromSmtpToImap(Daemon):
    def ask(self):
        word = new_word()
        with smtp() as server:
            server.sendmail("root@localhost", "bob@localhost", letter(word))
        with inbox("bob") as imap:
            await_letter(imap, word)


DAEMONS = [Postfix, Dovecot, MailFromSmtpToImap]
