# SPDX-License-Identifier: GPL-2.0
"""State that cannot be carried is refused by name. One dry run shows all of it."""

import contextlib
import fcntl
import mmap
import os
import shutil
import struct
from pathlib import Path

from ksujob import expect
from ksujob.carried import blockers
from ksujob.support import JOB, NEXT_RELEASE, sh

FS_IOC_ADD_ENCRYPTION_KEY = 0xC0506617
FS_IOC_REMOVE_ENCRYPTION_KEY = 0xC0406618
TIOCGSERIAL, TIOCSSERIAL = 0x541E, 0x541F
TRACING = Path("/sys/kernel/tracing")
SCHEDULER = Path("/sys/kernel/debug/sched")


def written(undo, path, value, usual):
    Path(path).write_text(f"{value}\n")
    undo.callback(Path(path).write_text, f"{usual}\n")


def forget(undo, path):
    """The updates of the other cases show that this way out works."""
    undo.callback(Path("/proc/ksu_changed_files").write_text, str(path))


def missing_modules(undo):
    """One is in use, and the other is idle."""
    modules = Path("/lib/modules", NEXT_RELEASE)
    undo.callback(sh, "depmod", NEXT_RELEASE)
    for name in "ip_set_hash_ip", "xt_mark":
        sh("modprobe", name)
        (path,) = modules.rglob(f"{name}.ko*")
        undo.callback(shutil.move, shutil.move(path, JOB), path)
    sh("depmod", NEXT_RELEASE)
    sh("ipset", "create", "holder", "hash:ip")
    undo.callback(sh, "ipset", "destroy", "holder")
    return f"Linux {NEXT_RELEASE} lacks the module ip_set_hash_ip, which is in use"


def driver_override(undo):
    path = "/sys/bus/pci/devices/0000:00:00.0/driver_override"
    written(undo, path, "none", "")
    return f"a device's driver is overridden ({path})"


def added_device_id(undo):
    path = Path("/sys/bus/pci/drivers/virtio-pci/new_id")
    path.write_text("1234 9999")
    forget(undo, path)
    undo.callback(path.with_name("remove_id").write_text, "1234 9999")
    return f"{path} has been written, and does not tell what that has set"


def file_whose_read_fails(undo):
    """A link that is down answers with EINVAL."""
    path = Path("/sys/devices/virtual/net/quiet/carrier")
    sh("ip", "link", "add", "quiet", "up", "type", "dummy")
    undo.callback(sh, "ip", "link", "delete", "quiet")
    path.write_text("0")
    sh("ip", "link", "set", "quiet", "down")
    return f"{path} has been written, and does not tell what that has set"


def scheduler_feature(undo):
    forget(undo, SCHEDULER / "features")
    written(undo, SCHEDULER / "features", "NO_TTWU_QUEUE", "TTWU_QUEUE")
    return "sched/features has been written, and does not tell what that has set"


def trace_buffer(undo):
    (TRACING / "trace_marker").write_text("mark")
    undo.callback((TRACING / "trace").write_text, "")
    return "the trace buffer has entries"


def unbound_keyboard(undo):
    driver = Path("/sys/bus/serio/drivers/atkbd")
    (driver / "unbind").write_text("serio0")
    forget(undo, driver / "unbind")
    undo.callback((driver / "bind").write_text, "serio0")
    return f"{driver}/unbind has been written, and a device on that bus"


def real_time_worker(undo):
    """Unlike the other workers, a workqueue's rescuer never ends."""
    pid = sh("pgrep", "--parent", "2", "^(kworker/R-)?mm_pe")
    sh("chrt", "--fifo", "--pid", "1", pid)
    undo.callback(sh, "chrt", "--other", "--pid", "0", pid)
    return f"(pid {pid}) has been changed"


def set_custom_divisor(divisor):
    port = os.open("/dev/ttyS1", os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
    setup = bytearray(128)
    fcntl.ioctl(port, TIOCGSERIAL, setup)
    struct.pack_into("i", setup, 24, divisor)
    fcntl.ioctl(port, TIOCSSERIAL, setup)
    os.close(port)


def closed_serial_port(undo):
    set_custom_divisor(3)
    undo.callback(set_custom_divisor, 0)
    return "the serial port ttyS1 has settings from setserial"


def crash_kernel(undo):
    sh(JOB / "kdump-config", "load")
    undo.callback(sh, JOB / "kdump-config", "unload")
    return "a crash kernel is loaded, and kdump-tools.service is not there"


def cad_pid(undo):
    written(undo, "/proc/sys/kernel/cad_pid", os.getpid(), 1)
    return f"kernel.cad_pid is {os.getpid()}"


def strict_overcommit(undo):
    """A gigabyte is left for the machine to work on, and that is less than the kernel's reserve."""
    mode = "/proc/sys/vm/overcommit_memory"
    written(undo, mode, 1, 0)
    undo.enter_context(mmap.mmap(-1, 64 << 30, mmap.MAP_PRIVATE)).madvise(mmap.MADV_DONTFORK)
    undo.callback(Path("/proc/sys/vm/overcommit_ratio").write_text, "50")
    Path("/proc/sys/vm/overcommit_kbytes").write_text(str(65 << 20))
    written(undo, mode, 2, 0)
    return "vm.overcommit_memory is 2"


def interpreter_in_memory(undo):
    binfmt = Path("/proc/sys/fs/binfmt_misc")
    if not (binfmt / "register").exists():
        sh("mount", "-t", "binfmt_misc", "binfmt_misc", binfmt)
    interpreter = shutil.copy("/usr/bin/cat", "/dev/shm")
    undo.callback(os.unlink, interpreter)
    (binfmt / "register").write_text(f":held:E::held::{interpreter}:F")
    undo.callback((binfmt / "held").write_text, "-1")
    return f"the binfmt_misc entry held holds the interpreter {interpreter} open"


def audited_device(undo):
    sh("auditctl", "-w", "/dev/full")
    undo.callback(sh, "auditctl", "-W", "/dev/full")
    return "the audit rule for /dev/full cannot be carried"


def fscrypt_key(undo):
    """The updates of the other cases show that a key which has been removed blocks no more."""
    sh("tune2fs", "-O", "encrypt", "/dev/vda")
    root = os.open("/", os.O_RDONLY)
    undo.callback(os.close, root)
    name = struct.pack("I4x32s", 1, b"12345678")
    fcntl.ioctl(root, FS_IOC_ADD_ENCRYPTION_KEY, name + struct.pack("I36x64s", 64, os.urandom(64)))
    undo.callback(fcntl.ioctl, root, FS_IOC_REMOVE_ENCRYPTION_KEY, name + bytes(24))
    return "the ext4 mount / has an fscrypt key"


def what_cannot_be_carried_blocks_by_name():
    setups = (
        missing_modules,
        driver_override,
        added_device_id,
        file_whose_read_fails,
        *[scheduler_feature] * (SCHEDULER / "features").exists(),
        *[trace_buffer] * (TRACING / "trace").exists(),
        unbound_keyboard,
        real_time_worker,
        closed_serial_port,
        crash_kernel,
        cad_pid,
        interpreter_in_memory,
        audited_device,
        fscrypt_key,
        strict_overcommit,
    )
    with contextlib.ExitStack() as undo:
        reasons = [setup(undo) for setup in setups]
        found = blockers()
    assert [found.count(reason) for reason in reasons] == [1] * len(setups), found
    expect(len(found.splitlines()), len(setups))


CASES = [what_cannot_be_carried_blocks_by_name]
