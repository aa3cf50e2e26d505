# SPDX-License-Identifier: GPL-2.0
"""What the guest and the peer agree on."""

import functools
import os
import random
import time

GUEST = os.environ["KSU_GUEST"]
CONTROL = (os.environ["KSU_PEER"], 7000)
PATIENCE = 300
REDIS_VALUES = 2000

# Socket buffers hold little over 4 MiB, so a server cannot be done with "large" until it is read.
FILES = {"large": 8 << 20} | {f"page{number}": 1 + 5000 * number for number in range(8)}


@functools.cache
def content(name):
    return random.Random(name).randbytes(FILES.get(name, 1000))


def expect(actual, wanted):
    assert actual == wanted, f"got {actual!r:.500}, not {wanted!r:.500}"


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.2)
    return result
