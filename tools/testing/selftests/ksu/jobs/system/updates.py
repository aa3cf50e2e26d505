# SPDX-License-Identifier: GPL-2.0
"""Makes an update of the whole system, with the program saver."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from ksujob import expect, wait_for
from ksujob.support import JOB, NEXT, NEXT_RELEASE

KERNELS = [f"/boot/vmlinuz-{os.uname().release}", NEXT]


def holders_of_ports():
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            if os.readlink(link).startswith("/dev/vport"):
                yield int(link.parts[2])


@contextlib.contextmanager
def detached_from_ksu_vm():
    """The ports through which the guest talks to ksu-vm cannot be carried."""
    for pid in set(holders_of_ports()):
        os.kill(pid, signal.SIGTERM)
    wait_for(lambda: not list(holders_of_ports()), "the ports to be closed")
    try:
        yield
    finally:
        subprocess.run(["setsid", "--fork", "/etc/ksu-vm/job"], check=True)
        wait_for(lambda: len(set(holders_of_ports())) > 1, "the ports to be open again")


def other_kernel():
    return KERNELS[os.uname().release != NEXT_RELEASE]


def save(*args, **how):
    """After a jump the saver is gone without a trace, which Python takes for success."""
    with detached_from_ksu_vm():
        env = os.environ | {"KSU_NEXT": other_kernel()}
        return subprocess.run([JOB / "saver", *args], env=env, check=False, **how)


def update():
    kernel = other_kernel()
    save("update").check_returncode()
    expect(f"/boot/vmlinuz-{os.uname().release}", kernel)
