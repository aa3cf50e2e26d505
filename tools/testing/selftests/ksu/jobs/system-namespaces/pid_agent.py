# SPDX-License-Identifier: GPL-2.0
"""Runs each line of its input as Python, and answers with a line for its value or its error."""

import sys

names = {}
exec("import ctypes, mmap, os, subprocess; libc = ctypes.CDLL(None)", names)
for line in sys.stdin:
    names["answer"] = None
    try:
        exec(line, names)
    except Exception as error:
        names["answer"] = type(error).__name__
    print(repr(names["answer"]), flush=True)
