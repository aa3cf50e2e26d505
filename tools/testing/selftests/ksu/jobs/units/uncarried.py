# SPDX-License-Identifier: GPL-2.0
"""Sleeps with a userfaultfd, which no kernel carries."""

import ctypes
import os

USERFAULTFD = 323

assert ctypes.CDLL(None).syscall(USERFAULTFD, 0) >= 0
os.execvp("sleep", ["sleep", "infinity"])
