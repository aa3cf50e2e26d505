# SPDX-License-Identifier: GPL-2.0
"""The web servers and proxies."""

import contextlib
import http.client
import http.server
import os
import struct
import threading
from pathlib import Path

from daemon import LOCAL, Conversational, Daemon, connect, contains, new_word
from ksujob import expect

DOCUMENTS = Path("/var/www/html")
# It speaks plain HTTP, but squid opens tunnels to no other port.
ORIGIN = 443


class Origin(http.server.BaseHTTPRequestHandler):
    """What is behind the proxies. It answers with the path."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", len(self.path))
        self.end_headers()
        self.wfile.write(self.path.encode())

    def handle(self):
        """HAProxy closes an idle connection with a reset."""
        with contextlib.suppress(ConnectionResetError):
            super().handle()

    def log_message(self, *_):
        pass


def start_origin():
    server = http.server.ThreadingHTTPServer((LOCAL, ORIGIN), Origin)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def request(line, target, body=""):
    """Unlike the library's client, it never connects again."""
    head = (
        f"POST {target} HTTP/1.1\r\nContent-Length: {len(body)}"
        if body
        else f"GET {target} HTTP/1.1"
    )
    line.send(f"{head}\r\nHost: localhost\r\n\r\n{body}")
    with http.client.HTTPResponse(line.socket) as response:
        response.begin()
        text = response.read().decode()
    assert response.status == 200, f"{response.status}: {text}"
    return text


def fetch(port, target):
    with connect(port) as line:
        return request(line, target)


class WebServer(Conversational):
    port = None

    def session(self):
        with connect(self.port) as line:
            while True:
                (DOCUMENTS / (word := new_word())).write_text(word)
                expect(request(line, f"/{word}"), word)
                yield


class Nginx(WebServer):
    units = ("nginx",)
    logs = ("nginx/error.log",)
    port = 8081


class Apache(WebServer):
    units = ("apache2",)
    logs = ("apache2/error.log",)
    port = 8080
    at_the_end = ("Could not reliably determine the server's fully qualified domain name",)


class PhpFpm(Conversational):
    units = ("php*-fpm",)
    logs = ("php*-fpm.log",)
    SCRIPT = DOCUMENTS / "job.php"
    BEGIN, END, PARAMETERS, INPUT = 1, 3, 4, 5
    RECORD = struct.Struct("!BBHHBx")

    def call(self, line, **parameters):
        """One request of FastCGI, which keeps the connection."""
        pairs = "".join(f"{len(k):c}{len(v):c}{k}{v}" for k, v in parameters.items()).encode()
        records = [(self.BEGIN, struct.pack("!HB5x", 1, 1)), (self.PARAMETERS, pairs)]
        for kind, body in [*records, (self.PARAMETERS, b""), (self.INPUT, b"")]:
            line.send(self.RECORD.pack(1, kind, 1, len(body), 0) + body)
        output = b""
        while kind != self.END:
            _, kind, _, size, padding = self.RECORD.unpack(line.read(self.RECORD.size))
            output += line.read(size + padding)[:size]
        return output.decode()

    def session(self):
        self.SCRIPT.write_text("<?php echo strrev($_GET['word']), php_uname('r');")
        script = {"REQUEST_METHOD": "GET", "SCRIPT_FILENAME": str(self.SCRIPT)}
        with connect("/run/php/php-fpm.sock") as line:
            while True:
                word = new_word()
                page = self.call(line, QUERY_STRING=f"word={word}", **script)
                contains(page, word[::-1] + os.uname().release)
                yield


def fetch_from_origin(line):
    while True:
        path = f"/{new_word()}"
        expect(request(line, path), path)
        yield


class Haproxy(Conversational):
    units = ("haproxy",)
    at_the_end = (r"Proxy \S+ stopped", "Former worker .* exited with code 0")

    def session(self):
        with connect(8082) as line:
            yield from fetch_from_origin(line)


class Squid(Daemon):
    units = ("squid",)
    logs = ("squid/cache.log",)

    def ask(self):
        path = f"/{new_word()}"
        expect(fetch(3128, f"http://{LOCAL}:{ORIGIN}{path}"), path)

    def session(self):
        with connect(3128) as line:
            contains(line.ask(f"CONNECT {LOCAL}:{ORIGIN} HTTP/1.1\r\n\r\n", r"\r\n\r\n"), " 200 ")
            yield from fetch_from_origin(line)


# squid comes first, because it takes 30 seconds to stop.
DAEMONS = [Squid, Nginx, Apache, PhpFpm, Haproxy]
