# SPDX-License-Identifier: GPL-2.0
"""What a monitor such as atop holds and turns on."""

import ctypes
import os
from pathlib import Path

from ksujob import expect
from ksujob.support import sh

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


CASES = [descriptors_of_initial_namespaces_stay]
if Path("/proc/sys/kernel/acct").exists():
    CASES.append(process_accounting_goes_on)
