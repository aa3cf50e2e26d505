# SPDX-License-Identifier: GPL-2.0
"""Audit rules, swap areas, the crash kernel and binfmt_misc."""

import mmap
import os
import shutil
from pathlib import Path

from ksujob import expect, wait_for
from ksujob.support import JOB, read, sh, show

BINFMT = Path("/proc/sys/fs/binfmt_misc")
MADV_PAGEOUT = 21


def audit_settings():
    status = sh("auditctl", "-s").splitlines()
    moving = "lost ", "backlog ", "backlog_wait_time_actual "
    return sh("auditctl", "-l"), [line for line in status if not line.startswith(moving)]


def expect_audited(key, path):
    def records():
        return read("/var/log/audit/audit.log").count(f'key="{key}"')

    before = records()
    path.write_text("changed")
    wait_for(lambda: records() > before, f"a record with the key {key}", 30)


def audit_rules_still_log():
    sh("systemctl", "start", "auditd")
    Path("/run/audited/tree").mkdir(parents=True)
    files = {
        "on-disk": JOB / "audited",
        "in-memory": Path("/run/audited/file"),
        "in-tree": Path("/run/audited/tree/file"),
    }
    for key, path in files.items():
        path.touch()
        sh("auditctl", "-w", path.parent if key == "in-tree" else path, "-p", "w", "-k", key)
    sh("auditctl", "-A", "never,exit", "-F", "arch=b64", "-S", "getpgid", "-F", "uid=77")
    sh("auditctl", "-a", "always,exit", "-F", "arch=b64", "-S", "acct", "-F", "exe=/usr/bin/env")
    sh("auditctl", "-r", 500, "-b", 4321, "-f", 0)
    sh("auditctl", "--loginuid-immutable")
    for enabled in 1, 2:
        sh("auditctl", "-e", enabled)
        before = audit_settings()
        yield
        expect(audit_settings(), before)
        for key, path in files.items():
            expect_audited(key, path)
    expect(os.stat("/run/audited/tree").st_mode & 0o777, 0o755)


def swap_areas():
    """The column of what is used is left out."""
    lines = [line.split() for line in read("/proc/swaps").splitlines()]
    return [line[:3] + line[4:] for line in lines], read("/sys/kernel/mm/ksu_swap_discard")


def make_swap(path, loop=False):
    Path(path).write_bytes(bytes(4 << 20))
    os.chmod(path, 0o600)
    sh("mkswap", "--quiet", path)
    return sh("losetup", "--find", "--show", path) if loop else path


def swap_stays_on():
    sh("modprobe", "loop")
    sh("swapon", make_swap("/swap with spaces"))
    sh("swapon", "--priority=5", "--discard=pages", make_swap("/swap.img", loop=True))
    unit = "swapfile.swap"
    Path("/run/systemd/system", unit).write_text(f"[Swap]\nWhat={make_swap('/swapfile')}\n")
    sh("systemctl", "start", unit)
    memory = mmap.mmap(-1, 1 << 20, mmap.MAP_PRIVATE)
    memory.write(data := os.urandom(len(memory)))

    def state():
        return swap_areas(), show(unit, "ActiveState"), show(unit, "StateChangeTimestampMonotonic")

    before = state()
    expect(before[0][1][-3:], "010")
    for _ in range(2):
        memory.madvise(MADV_PAGEOUT)
        yield
        expect(state(), before)
        assert memory[:] == data


def swap_on_zram_stays():
    """Only the second of the two disks is left."""
    sh("modprobe", "zram", "num_devices=2")
    sh("udevadm", "settle")
    Path("/sys/class/zram-control/hot_remove").write_text("0")
    disk = Path("/sys/block/zram1")
    for name, value in ("comp_algorithm", "zstd"), ("disksize", "32M"), ("mem_limit", "16M"):
        (disk / name).write_text(value)
    sh("mkswap", "--quiet", "/dev/zram1")
    sh("swapon", "--priority=100", "/dev/zram1")
    memory = mmap.mmap(-1, 1 << 20, mmap.MAP_PRIVATE)
    memory.write(data := os.urandom(64) * (len(memory) // 64))

    def statistic(column):
        return int(read(disk / "mm_stat").split()[column])

    def is_swapped_out():
        memory.madvise(MADV_PAGEOUT)
        return statistic(0) > len(memory) // 2

    def state():
        files = (read(disk / name) for name in ("comp_algorithm", "disksize", "dev"))
        uuid = sh("blkid", "--probe", "--match-tag=UUID", "/dev/zram1")
        return *files, uuid, statistic(3), list(disk.parent.glob("zram*"))

    before = state()
    for _ in range(2):
        wait_for(is_swapped_out, "the memory to be swapped out", 30)
        yield
        expect(state(), before)
        assert "/dev/zram1 " in read("/proc/swaps")
        assert memory[:] == data


def the_crash_kernel_is_loaded_again():
    script = shutil.copy(JOB / "kdump-config", "/usr/sbin")
    unit = f"[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart={script} load\n"
    Path("/run/systemd/system/kdump-tools.service").write_text(unit)
    sh("systemctl", "start", "kdump-tools")
    for _ in range(2):
        yield
        expect(read("/sys/kernel/kexec_crash_loaded"), "1")


def program(name, text):
    path = JOB / name
    path.write_text(text)
    path.chmod(0o755)
    return path


def binfmt_entries_still_run():
    def entries():
        return [(name, read(BINFMT / name)) for name in os.listdir(BINFMT) if name != "register"]

    if not (BINFMT / "register").exists():
        sh("mount", "-t", "binfmt_misc", "binfmt_misc", BINFMT)
    held = shutil.copy("/usr/bin/echo", JOB / "held:echo")
    for entry in (
        ":older:E::word::/usr/bin/false:",
        ":newer:E::word::/usr/bin/cat:",
        ":off:E::word::/usr/bin/false:",
        rf"|magic|M|1|K\x00U|\xff\x00\xff|{held}|F",
    ):
        (BINFMT / "register").write_text(entry)
    (BINFMT / "off").write_text("0")
    word, magic = program("a.word", "by extension"), program("by-magic", ".KSU")
    before = entries()
    yield
    expect(entries(), before)
    os.rename(held, JOB / "moved")
    expect((sh(word), sh(magic)), ("by extension", str(magic)))
    os.rename(JOB / "moved", held)
    (BINFMT / "status").write_text("0")
    before = entries()
    yield
    expect(entries(), before)
    (BINFMT / "status").write_text("1")
    expect(sh(word), "by extension")


CASES = [
    audit_rules_still_log,
    swap_stays_on,
    the_crash_kernel_is_loaded_again,
    binfmt_entries_still_run,
]
if any(Path("/lib/modules", os.uname().release).rglob("zram.ko*")):
    CASES.insert(0, swap_on_zram_stays)
