# SPDX-License-Identifier: GPL-2.0
"""A service that tells systemd that it is well. An argument sets its watchdog's timeout."""

import itertools
import os
import socket
import sys
import time

with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
    if len(sys.argv) > 1:
        systemd.sendto(b"WATCHDOG_USEC=%d" % int(sys.argv[1]), os.environ["NOTIFY_SOCKET"])
    for count in itertools.count():
        systemd.sendto(b"READY=1\nWATCHDOG=1\nSTATUS=%d" % count, os.environ["NOTIFY_SOCKET"])
        time.sleep(0.5)
