# SPDX-License-Identifier: GPL-2.0
"""The client of the verifying load, which echoes what one connection sends."""

import os

from ksujob import reach

PORT = 7000
CHUNK = 16384


class Echo:
    def __init__(self):
        self.connection = reach((os.environ["KSU_GUEST"], PORT))
        self.replies = self.connection.makefile("rb")
        self.total = 0

    def round(self):
        data = os.urandom(CHUNK)
        self.connection.sendall(data)
        assert self.replies.read(CHUNK) == data, f"a wrong or missing byte after {self.total}"
        self.total += CHUNK
