# SPDX-License-Identifier: GPL-2.0
"""A hardware watchdog, which systemd or another program feeds."""

import array
import contextlib
import ctypes
import fcntl
import os
import threading
from pathlib import Path

from ksujob import carried, expect, faults, wait_for
from ksujob.support import JOB, ksu_json, leftovers, sh, show

SYSTEMD_CONF = Path("/etc/systemd/system.conf.d/watchdog.conf")
GETSTATUS, SETOPTIONS, KEEPALIVE, GETTIMEOUT = 0x80045701, 0x80045704, 0x80045705, 0x80045707
SETTIMEOUT = 0xC0045706
DISABLECARD, ENABLECARD = 1, 2
MAGICCLOSE, KEEPALIVEPING = 0x100, 0x8000
PIDFD_GETFD = 438
SHORT_TIMEOUT = 15


def ask(watchdog, request, argument=0):
    value = array.array("i", [argument])
    fcntl.ioctl(watchdog, request, value)
    return value[0]


def is_active(watchdog):
    """The status tells of a ping once, and only if the watchdog has taken it."""
    ask(watchdog, GETSTATUS)
    ask(watchdog, KEEPALIVE)
    return bool(ask(watchdog, GETSTATUS) & KEEPALIVEPING)


def watchdogs_of_init():
    links = {int(fd.name): str(fd.resolve()) for fd in Path("/proc/1/fd").iterdir()}
    return [(fd, path) for fd, path in links.items() if path.startswith("/dev/watchdog")]


def state_in_init():
    ((number, path),) = watchdogs_of_init()
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, init := os.pidfd_open(1))
        stack.callback(os.close, fd := ctypes.CDLL(None).syscall(PIDFD_GETFD, init, number, 0))
        return number, path, ask(fd, GETTIMEOUT), is_active(fd)


def configure_systemd(seconds):
    SYSTEMD_CONF.parent.mkdir(exist_ok=True)
    SYSTEMD_CONF.write_text(f"[Manager]\nRuntimeWatchdogSec={seconds}\n")
    sh("systemctl", "daemon-reload")
    wait_for(lambda: bool(watchdogs_of_init()) == bool(seconds), "systemd to open or close it")


def dry_run():
    ksu_json(0, "--dry-run", carried.other_kernel())


def systemd_keeps_its_watchdog():
    """A reload would start the timer's count again. The core leaves it running through a kexec."""
    sh("modprobe", "watchdog", "stop_on_reboot=0")
    sh("modprobe", "i6300esb")
    configure_systemd(600)
    leftovers.callback(configure_systemd, 0)
    sh("systemd-run", "--quiet", "--unit=later", "--on-active=1d", "true")
    before = state_in_init(), show("later.timer", "NextElapseUSecMonotonic")
    expect(before[0][2:], (600, True))
    dry_run()
    expect(state_in_init(), before[0])
    for _ in range(2):
        yield
        expect((state_in_init(), show("later.timer", "NextElapseUSecMonotonic")), before)


def a_daemon_keeps_its_watchdog_through_a_slow_boot():
    def feed():
        while not done.wait(1):
            ask(watchdog, KEEPALIVE)

    hook = JOB / "dawdle"
    hook.write_text(f"#!/bin/sh\nsleep {SHORT_TIMEOUT}\n")
    hook.chmod(0o755)
    faults.hook_loader(hook)
    watchdog = leftovers.enter_context(open("/dev/watchdog", "wb", 0))
    watchdog.write(b"V")
    ask(watchdog, SETOPTIONS, DISABLECARD)
    dry_run()
    assert not is_active(watchdog)

    ask(watchdog, SETTIMEOUT, SHORT_TIMEOUT)
    ask(watchdog, SETOPTIONS, ENABLECARD)
    done, feeder = threading.Event(), threading.Thread(target=feed)
    feeder.start()
    leftovers.callback(feeder.join)
    leftovers.callback(done.set)
    yield
    expect(os.readlink(f"/proc/self/fd/{watchdog.fileno()}"), "/dev/watchdog")
    expect((ask(watchdog, GETTIMEOUT), is_active(watchdog)), (SHORT_TIMEOUT, True))
    assert ask(watchdog, GETSTATUS) & MAGICCLOSE


def a_watchdog_that_would_count_on_blocks():
    with open("/dev/watchdog", "wb", 0) as watchdog:
        ask(watchdog, SETTIMEOUT, 2000)
        watchdog.write(b"x")
    found = carried.blockers()
    assert "/dev/watchdog0 has been closed without being stopped" in found, found
    Path("/dev/watchdog").write_text("V")

    sh("modprobe", "--remove", "i6300esb")
    sh("modprobe", "i6300esb", "nowayout=1")
    configure_systemd(2000)
    (found,) = carried.blockers().splitlines()
    assert "/dev/watchdog0 cannot be stopped (nowayout)" in found, found


CASES = [systemd_keeps_its_watchdog]
LAST_CASES = [
    a_daemon_keeps_its_watchdog_through_a_slow_boot,
    a_watchdog_that_would_count_on_blocks,
]
