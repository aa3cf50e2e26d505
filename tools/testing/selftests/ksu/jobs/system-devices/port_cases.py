# SPDX-License-Identifier: GPL-2.0
"""The devices that the peer plugs in, and the numbers of all devices."""

import errno
import fcntl
import os
import signal
import termios
import tty
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ksujob import PATIENCE, expect, wait_for
from ksujob.support import leftovers, read

COUNTER, CONSOLE = Path("/dev/virtio-ports/org.example.counter"), Path("/dev/hvc0")


def open_device(path):
    wait_for(path.exists, f"{path} to appear")
    fd = os.open(path, os.O_RDWR | os.O_NOCTTY)
    leftovers.callback(os.close, fd)
    return fd


def read_exactly(fd, size):
    data = b""
    while len(data) < size:
        more = os.read(fd, size - len(data))
        assert more, "the end of the file"
        data += more
    return data


def a_port_loses_no_input():
    """The peer keeps the queue full. Each read is longer than all that the queue can hold."""
    fd = open_device(COUNTER)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
    fcntl.fcntl(fd, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(fd, fcntl.F_SETFL, os.O_ASYNC)
    data = read_exactly(fd, 1005)
    for _ in range(2):
        # The device raises no interrupt while earlier input waits. The new queue starts empty.
        wait_for(lambda: not signal.sigtimedwait([signal.SIGIO], 1), "the signals to end")
        yield
        assert signal.sigtimedwait([signal.SIGIO], 30)
        data += read_exactly(fd, 1_200_000)
        assert os.path.samestat(os.fstat(fd), COUNTER.stat())
    lines = data.split(b"\n")[:-1]
    expect(next((n for n, line in enumerate(lines) if line != b"%09d" % n), None), None)
    try:
        os.close(os.open(COUNTER, os.O_RDONLY))
    except OSError as error:
        expect(error.errno, errno.EBUSY)
    else:
        raise AssertionError("the port could be opened twice")


def a_console_keeps_its_settings_and_its_reader():
    fd = open_device(CONSOLE)
    tty.setraw(fd)
    termios.tcsetwinsize(fd, (33, 99))
    settings = termios.tcgetattr(fd)
    blocked = signal.SIG_BLOCK, [signal.SIGIO]
    pool = ThreadPoolExecutor(initializer=signal.pthread_sigmask, initargs=blocked)
    reader = pool.submit(read_exactly, fd, 5)
    yield
    expect((termios.tcgetattr(fd), termios.tcgetwinsize(fd)), (settings, (33, 99)))
    os.write(fd, b"hello")
    expect(reader.result(PATIENCE), b"hello")
    pool.shutdown()


def device_numbers():
    majors = read("/proc/devices").partition("\n\n")[0].splitlines()[1:]
    misc = [f"{number} misc/{name}" for number, name in map(str.split, Path("/proc/misc").open())]
    numbers = {name: number for number, name in map(str.split, majors + misc)}
    virtio = (device.resolve() for device in Path("/sys/bus/virtio/devices").iterdir())
    return numbers | {device.parent.name: device.name for device in virtio}


def devices_keep_their_numbers():
    before = device_numbers()
    for _ in range(2):
        yield
        now = device_numbers()
        expect({name: now[name] for name in now if now[name] != before.get(name, now[name])}, {})
        os.close(os.open("/dev/userfaultfd", os.O_RDONLY))


CASES = [
    a_port_loses_no_input,
    a_console_keeps_its_settings_and_its_reader,
    devices_keep_their_numbers,
]
