# SPDX-License-Identifier: GPL-2.0
"""Makes COUNT of one KIND of thing, says so, and holds them: workload.py KIND COUNT."""

import ctypes
import mmap
import os
import resource
import signal
import socket
import sys

STACK_SIZE = 8192
# CLONE_VM, FS, FILES, SIGHAND, THREAD and SYSVSEM
CLONE_THREAD_FLAGS = 0x50F00

libc = ctypes.CDLL(None)


def address_of(memory: mmap.mmap, offset: int) -> ctypes.c_void_p:
    return ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(memory)) + offset)


def processes(count: int) -> object:
    close_output = [(os.POSIX_SPAWN_CLOSE, 1)]
    return [
        os.posix_spawn("/bin/sleep", ["sleep", "infinity"], {}, file_actions=close_output)
        for _ in range(count)
    ]


def threads(count: int) -> object:
    """Bare ones, on stacks in one mapping, so that nothing else grows with them."""
    stacks = mmap.mmap(-1, count * STACK_SIZE, flags=mmap.MAP_PRIVATE)
    for top in range(STACK_SIZE, len(stacks) + 1, STACK_SIZE):
        assert libc.clone(libc.pause, address_of(stacks, top), CLONE_THREAD_FLAGS, None) > 0
    return stacks


def descriptors(count: int) -> object:
    return [os.eventfd(number) for number in range(count)]


def mappings(count: int) -> object:
    """Of one page each. Every other one is written, and the rest are read-only."""
    memory = mmap.mmap(-1, count * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
    for offset in range(0, len(memory), 2 * mmap.PAGESIZE):
        page = address_of(memory, offset + mmap.PAGESIZE)
        assert not libc.mprotect(page, mmap.PAGESIZE, mmap.PROT_READ)
        memory[offset] = 1
    return memory


def connections(count: int) -> object:
    """Over loopback, with both ends."""
    ends = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for _ in range(count):
            ends.append(socket.socket())
            ends[-1].connect(listener.getsockname())
            ends.append(listener.accept()[0])
    return ends


def main() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (1 << 20, 1 << 20))
    _held = globals()[sys.argv[1]](int(sys.argv[2]))
    os.write(1, b"ready")
    os.close(1)
    signal.pause()


if __name__ == "__main__":
    main()
