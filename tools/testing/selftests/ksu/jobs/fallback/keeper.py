# SPDX-License-Identifier: GPL-2.0
"""Holds memory and files of several kinds. Answers one client, and checks them when asked."""

import fcntl
import hashlib
import mmap
import os
import socket
from pathlib import Path

from ksujob.system import kernel_start

PORT = 7000
SIZE = 4 << 20


def filled(memory):
    memory.write(os.urandom(len(memory)))
    return memory


def mapped_file(fd):
    os.ftruncate(fd, SIZE)
    return filled(mmap.mmap(fd, SIZE))


def make_state():
    huge = mmap.mmap(-1, 2 * SIZE, flags=mmap.MAP_PRIVATE)
    huge.madvise(mmap.MADV_HUGEPAGE)
    sealed = os.memfd_create("sealed", os.MFD_ALLOW_SEALING)
    os.write(sealed, os.urandom(SIZE))
    fcntl.fcntl(sealed, fcntl.F_ADD_SEALS, fcntl.F_SEAL_WRITE)
    deleted = mapped_file(os.open("deleted", os.O_RDWR | os.O_CREAT))
    os.unlink("deleted")
    return [
        filled(huge),
        filled(mmap.mmap(-1, SIZE, flags=mmap.MAP_PRIVATE)),
        filled(mmap.mmap(-1, SIZE)),
        mmap.mmap(sealed, SIZE, flags=mmap.MAP_PRIVATE),
        deleted,
        mapped_file(os.open("/dev/shm/keeper", os.O_RDWR | os.O_CREAT)),
    ]


def digest(state):
    return hashlib.md5(b"".join(state)).hexdigest()


def main():
    state = make_state()
    wanted = digest(state)
    checked = None
    with socket.create_server(("", PORT)) as listener:
        client = listener.accept()[0].makefile("rw")
    for line in client:
        kernel = kernel_start()
        fresh = kernel != checked
        assert not fresh or digest(state) == wanted
        checked = kernel
        client.write(f"{line.strip()} {os.getpid()} {kernel}\n")
        client.flush()
        if fresh:
            Path("answered").write_text(f"{os.getpid()} {kernel}")


if __name__ == "__main__":
    main()
