# SPDX-License-Identifier: GPL-2.0
"""What a monitor such as atop holds and turns on."""

import ctypes
import math
import os
import signal
import time
from pathlib import Path

from ksujob import expect, wait_for
from ksujob.support import sh, spawn

libc = ctypes.CDLL(None)


def descriptors_of_initial_namespaces_stay():
    links = {os.open(link, os.O_RDONLY): link for link in Path("/proc/self/ns").iterdir()}
    for _ in range(2):
        yield
        for fd, link in links.items():
            expect(os.readlink(f"/proc/self/fd/{fd}"), os.readlink(link))
    for fd in links:
        os.close(fd)


def process_accounting_goes_on():
    """A zombie has its record already."""
    log = Path("/run/pacct")
    log.touch()
    expect(libc.acct(bytes(log)), 0)
    if not (zombie := os.fork()):
        Path("/proc/self/comm").write_text("the-zombie")
        os._exit(0)
    os.waitid(os.P_PID, zombie, os.WEXITED | os.WNOWAIT)
    for count in 1, 2:
        yield
        sh("hostid")
        expect([log.read_bytes().count(name) for name in (b"hostid", b"the-zombie")], [count, 1])
    os.waitpid(zombie, 0)
    expect(libc.acct(None), 0)


def the_load_average_goes_on():
    """It is raised well above what a boot causes, by processes that wait for the CPU."""
    script = "for n in $(seq 100); do chrt --idle 0 sh -c 'while :; do :; done' & done; wait"
    idlers = spawn("sh", "-c", script)
    try:
        wait_for(lambda: os.getloadavg()[2] > 2, "the load to rise")
    finally:
        os.killpg(idlers.pid, signal.SIGKILL)
        idlers.wait()
    load, since = os.getloadavg()[2], time.monotonic()
    yield
    # At most, it has decayed as on an idle machine. It is computed every five seconds.
    least = load * math.exp((since - time.monotonic() - 5) / 900) - 0.05
    assert os.getloadavg()[2] > least, (os.getloadavg(), least)


CASES = [descriptors_of_initial_namespaces_stay, the_load_average_goes_on]
if Path("/proc/sys/kernel/acct").exists():
    CASES.append(process_accounting_goes_on)
