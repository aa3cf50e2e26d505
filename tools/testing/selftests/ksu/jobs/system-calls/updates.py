# SPDX-License-Identifier: GPL-2.0
"""Makes an update of the whole system, with the program saver."""

import os
import subprocess

from ksujob import expect
from ksujob.carried import other_kernel
from ksujob.support import JOB, read

OUTPUT = JOB / "saver-output"


def save(*args):
    """Returns the status and the output. After a jump the saver is gone, which counts as 0."""
    env = os.environ | {"KSU_NEXT": other_kernel()}
    # A pipe to the saver, which is not kept, would block the update.
    with OUTPUT.open("w") as output:
        status = subprocess.call([JOB / "saver", *args], env=env, stdout=output)
    return status, read(OUTPUT)


def update():
    kernel = other_kernel()
    expect(save("update"), (0, ""))
    expect(f"/boot/vmlinuz-{os.uname().release}", kernel)
