# SPDX-License-Identifier: GPL-2.0
"""File systems without a journal, the files that monitors hold, and the lockdown level."""

import fcntl
import os
import select
import struct
import subprocess
from pathlib import Path

from ksujob import carried, expect, wait_for
from ksujob.support import CGROUPS, JOB, leftovers, read, sh, spawn

SCRATCH = os.environ["KSU_SCRATCH"]
SECTORS = 131072
DM_DEV_ARM_POLL, RTC_UIE_ON = 0xC138FD10, 0x7003
LOCKDOWN = Path("/sys/kernel/security/lockdown")


def mount_partition(number, kind, options, *mkfs_options):
    device, point = Path(f"{SCRATCH}{number}"), JOB / kind
    with open(SCRATCH, "r+b") as disk:
        disk.seek(446 + 16 * (number - 1))
        disk.write(struct.pack("<4xB3xII", 0x83, number * SECTORS, SECTORS))
        disk.seek(510)
        disk.write(b"\x55\xaa")
    sh("udevadm", "settle")
    sh("partx", "--update", SCRATCH)
    wait_for(device.exists, "the partition to appear")
    sh(f"mkfs.{kind}", *mkfs_options, device)
    point.mkdir()
    sh("mount", "-t", kind, "-o", options, device, point)
    (point / "before").write_text("1")
    return device, point


def stays_mounted(point):
    def describe():
        return sh("findmnt", "--noheadings", "--output=SOURCE,MAJ:MIN,OPTIONS", point)

    before = describe()
    for name in ("between", "after"):
        yield
        expect((describe(), read(point / "before")), (before, "1"))
        (point / name).write_text("2")
    sh("umount", point)


def an_idle_vfat_stays_clean():
    device, point = mount_partition(1, "vfat", "umask=0077,shortname=winnt")
    with subprocess.Popen(["cat"], cwd=point, stdin=subprocess.PIPE):
        found = carried.blockers()
    assert f"the vfat mount {point} can be carried only while no process uses it" in found, found
    yield from stays_mounted(point)
    assert "not properly unmounted" not in sh("dmesg")
    sh("fsck.vfat", "-n", device)


def an_ext4_without_a_journal_stays_clean():
    device, point = mount_partition(2, "ext4", "noatime", "-q", "-O", "^has_journal")
    yield from stays_mounted(point)
    assert "unchecked fs" not in sh("dmesg")
    assert "not clean" not in sh("dumpe2fs", "-h", device)


def monitors_keep_their_files():
    sh("modprobe", "md_mod")
    files = [open(f"/proc/{name}", "rb", 0) for name in ("mdstat", "devices", "net/tcp6")]
    firsts = [leftovers.enter_context(file).read(9) for file in files]
    yield
    expect(select.select([], [], files[:1], 0)[2], files[:1])
    for file, first in zip(files, firsts, strict=True):
        assert file.read()
        file.seek(0)
        expect(file.read(9), first)


def the_mapper_control_reports_a_change():
    sh("modprobe", "dm_mod")
    control = leftovers.enter_context(open("/dev/mapper/control", "r+b", 0))
    for _ in range(2):
        fcntl.ioctl(control, DM_DEV_ARM_POLL, struct.pack("4I296x", 4, 0, 0, 312))
        expect(select.select([control], [], [], 0)[0], [])
        yield
        expect(select.select([control], [], [], 0)[0], [control])


def a_real_time_clock_goes_on_ticking():
    clock = leftovers.enter_context(open("/dev/rtc0", "rb", 0))
    fcntl.ioctl(clock, RTC_UIE_ON)
    yield
    for _ in range(2):
        expect(select.select([clock], [], [], 60)[0], [clock])
        clock.read(8)


def a_pressure_trigger_fires():
    group = CGROUPS / "pressure"
    group.mkdir()
    trigger = leftovers.enter_context(open(group / "cpu.pressure", "r+b", 0))
    trigger.write(b"some 100000 2000000\0")
    epoll = leftovers.enter_context(select.epoll())
    epoll.register(trigger, select.EPOLLPRI)
    yield
    expect(epoll.poll(0), [])
    (group / "cgroup.procs").write_text(str(spawn("taskset", "1", "yes").pid))
    (group / "cgroup.procs").write_text(str(spawn("taskset", "1", "yes").pid))
    expect(epoll.poll(60), [(trigger.fileno(), select.EPOLLPRI)])
    (group / "cgroup.kill").write_text("1")


def the_lockdown_level_stays():
    yield
    LOCKDOWN.write_text("integrity")
    yield
    assert "[integrity]" in read(LOCKDOWN), read(LOCKDOWN)
    assert "locked down from the previous kernel" in sh("dmesg")


CASES = [
    an_idle_vfat_stays_clean,
    an_ext4_without_a_journal_stays_clean,
    monitors_keep_their_files,
    the_mapper_control_reports_a_change,
    the_lockdown_level_stays,
]
if Path("/dev/rtc0").exists():
    CASES.append(a_real_time_clock_goes_on_ticking)
if Path("/proc/pressure").exists():
    CASES.append(a_pressure_trigger_fires)
