# SPDX-License-Identifier: GPL-2.0
"""A blocker that passes by itself, and a disk that no kernel can mount again."""

import os
import sys
from pathlib import Path
from subprocess import PIPE

from ksujob import expect, wait_for
from ksujob.carried import blockers, other_kernel
from ksujob.support import asleep, ksu_json, read, sh, show, spawn, start_transient

# It stays in the middle of a directory until it has been paused this often. A pause shows as
# a further context switch within one sleep.
READER = """
import os, resource, sys, time
def switches():
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
fd = os.open("/run", os.O_RDONLY)
os.lseek(fd, 3, os.SEEK_SET)
print(flush=True)
pauses = 0
while pauses < int(sys.argv[1]):
    before = switches()
    time.sleep(0.05)
    pauses += switches() - before > 1
os.close(fd)
time.sleep(1e6)
"""
EXT4_MAGIC_OFFSET = 1080


def reader(pauses):
    process = spawn(sys.executable, "-Sc", READER, pauses, stdout=PIPE)
    expect(process.stdout.readline(), b"\n")
    return process


def a_passing_blocker_is_waited_out():
    stubborn = reader(1000)
    assert "directory /run is on tmpfs and is being read" in blockers()
    stubborn.kill()
    stubborn.wait()
    reader(1)
    expect(ksu_json(0, "--dry-run", other_kernel())["blockers"], [])


def a_disk_that_cannot_be_mounted_loses_only_its_users():
    disk, point = os.environ["KSU_SCRATCH"], Path("/mnt/doomed")
    point.mkdir()
    sh("mkfs.ext4", "-qF", disk, "16M")
    sh("mount", "-o", "ro", disk, point)
    sh("mount", "-t", "tmpfs", "none", point / "lost+found")
    user = start_transient("user.service", f"--working-directory={point}", "sleep", "infinity")
    other = start_transient("other.service", "-pPrivateTmp=yes", "sleep", "infinity")
    asleep(user)
    asleep(other)
    with open(disk, "r+b", buffering=0) as device:
        os.pwrite(device.fileno(), b"\0\0", EXT4_MAGIC_OFFSET)
        os.fsync(device.fileno())
    before = os.uname().release, show("systemd-journald.service", "InvocationID")

    record = ksu_json(5, other_kernel())

    assert f"cannot mount {disk}" in record["failure"]["reason"], record["failure"]
    expect(
        [(item["pid"], item["unit"]) for item in record["lost"] if item["pid"]],
        [(user, "user.service")],
    )
    assert any(f"the file system on {disk}" in item["reason"] for item in record["lost"])
    expect((os.uname().release, show("systemd-journald.service", "InvocationID")), before)
    expect(show("other.service", "MainPID"), str(other))
    wait_for(lambda: show("user.service", "MainPID") == "0", "systemd to see the loss")
    for pid in (1, other):
        assert str(point) not in read(f"/proc/{pid}/mountinfo")


LAST_CASES = [a_passing_blocker_is_waited_out, a_disk_that_cannot_be_mounted_loses_only_its_users]
