# SPDX-License-Identifier: GPL-2.0
"""Holds memory in blocks, each page with its own number. Takes a step at each SIGUSR1."""

import array
import contextlib
import ctypes
import mmap
import os
import re
import signal
from pathlib import Path

BLOCK = 1 << 20
PAGES = BLOCK // mmap.PAGESIZE
BOOT_SERVICES_CODE, BOOT_SERVICES_DATA = 3, 4

memory = mmap.mmap(-1, os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE, mmap.MAP_PRIVATE)
words = memoryview(memory).cast("Q")
blocks = set()


def stamps(block):
    """The first word of each page of the block."""
    return words[block * BLOCK // 8 : (block + 1) * BLOCK // 8 : mmap.PAGESIZE // 8]


def numbers(block):
    return array.array("Q", range(block * PAGES, (block + 1) * PAGES))


def available_mib():
    return int(re.search(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())[1]) >> 10


def take_until(mib):
    # The first programs of the boot have their code in the frames that the firmware gave up.
    with contextlib.suppress(BlockingIOError):
        Path("/sys/fs/cgroup/memory.reclaim").write_text("1G")
    while available_mib() > mib:
        stamps(len(blocks))[:] = numbers(len(blocks))
        blocks.add(len(blocks))


def firmware_frames():
    """The boot services memory that is still in the EFI map, which kexec passes on."""
    frames = set()
    for entry in Path("/sys/firmware/efi/runtime-map").iterdir():
        kind, start, count = (
            int((entry / name).read_text(), 16) for name in ("type", "phys_addr", "num_pages")
        )
        if kind in (BOOT_SERVICES_CODE, BOOT_SERVICES_DATA):
            frames.update(range(start >> 12, (start >> 12) + count))
    return frames


def blocks_in(frames):
    first = ctypes.addressof(ctypes.c_char.from_buffer(memory)) // mmap.PAGESIZE
    with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
        for block in blocks:
            entries = os.pread(pagemap.fileno(), 8 * PAGES, 8 * (first + block * PAGES))
            if frames & {entry % (1 << 55) for entry in memoryview(entries).cast("Q")}:
                yield block


def keep_only(mib):
    """Returns how many blocks it has held on to for lying in boot services memory."""
    held = set(blocks_in(firmware_frames()))
    for block in sorted(blocks - held)[: max(len(blocks) - mib, 0)]:
        memory.madvise(mmap.MADV_DONTNEED, block * BLOCK, BLOCK)
        blocks.remove(block)
    return len(held)


def verify(_):
    """Returns how many blocks are whole."""
    assert all(stamps(block) == numbers(block) for block in blocks)
    return len(blocks)


signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
Path("answer").write_text("ready")
while signal.sigwait([signal.SIGUSR1]):
    step, argument = Path("order").read_text().split()
    Path("answer").write_text(str(globals()[step](int(argument))))
