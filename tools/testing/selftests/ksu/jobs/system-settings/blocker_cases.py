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


def written(undo, path, value, usual):
    Path(path).write_text(f"{value}\n")
    undo.callback(Path(path).write_text, f"{usual}\n")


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
    return f"the module ip_set_hash_ip is in use, and Linux {NEXT_RELEASE} does not have it"


def driver_override(undo):
    path = "/sys/bus/pci/devices/0000:00:00.0/driver_override"
    written(undo, path, "none", "")
    return f"a device's driver is overridden ({path})"


def added_device_id(undo):
    """The updates of the other cases show that the way out works."""
    path = Path("/sys/bus/pci/drivers/virtio-pci/new_id")
    path.write_text("1234 9999")
    undo.callback(Path("/proc/ksu_changed_files").write_text, str(path))
    undo.callback(path.with_name("remove_id").write_text, "1234 9999")
    return f"{path} has been written, and does not tell what that has set"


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
