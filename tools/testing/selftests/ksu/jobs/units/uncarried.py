# SPDX-License-Identifier: GPL-2.0
"""Runs its arguments, or else sleeps, with a userfaultfd, which no kernel carries."""

import ctypes
import os
import sys

USERFAULTFD, USER_MODE_ONLY = 323, 1

assert ctypes.CDLL(None).syscall(USERFAULTFD, USER_MODE_ONLY) >= 0
command = sys.argv[1:] or ["sleep", "infinity"]
os.execvp(command[0], command)
