# SPDX-License-Identifier: GPL-2.0
"""A service that tells systemd that it is well, and says so in its status."""

import itertools
import os
import socket
import time

with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
    for count in itertools.count():
        systemd.sendto(b"READY=1\nWATCHDOG=1\nSTATUS=%d" % count, os.environ["NOTIFY_SOCKET"])
        time.sleep(0.5)
