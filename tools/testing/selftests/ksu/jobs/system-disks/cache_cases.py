# SPDX-License-Identifier: GPL-2.0
"""The kernel flushes a disk's cache whenever the disk has one."""

from pathlib import Path

from ksujob import carried, expect
from ksujob.support import ksu_json, read

DISK = Path("/sys/block/vda")


def a_cache_that_the_reset_has_turned_on_is_flushed_and_reported():
    """With the write forgotten, it is as if the disk itself had been told, as hdparm does."""
    (DISK / "cache_type").write_text("write through")
    Path("/proc/ksu_changed_files").write_text(str((DISK / "cache_type").resolve()))
    expect(read(DISK / "queue/write_cache"), "write through")
    record = ksu_json(5, carried.other_kernel())
    expect([read(DISK / name) for name in ("cache_type", "queue/write_cache")], ["write back"] * 2)
    assert 'the cache of the disk vda was "write through"' in str(record["lost"]), record


LAST_CASES = [a_cache_that_the_reset_has_turned_on_is_flushed_and_reported]
