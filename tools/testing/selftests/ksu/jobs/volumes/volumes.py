# SPDX-License-Identifier: GPL-2.0
"""Files that the next boot would not have in time block an update."""

import ctypes
import fcntl
import os
import socket
import struct
from pathlib import Path

from ksujob import expect
from ksujob.support import (
    JOB,
    NEXT,
    Case,
    asleep,
    ksu_json,
    leftovers,
    remove_leftovers,
    sh,
    sleeper,
    spawn,
)

SCRATCH = os.environ["KSU_SCRATCH"]
PARTITION = f"{SCRATCH}1"
START, SECTORS = 2048, 65536
VOLUME = JOB / "a volume"
LATE = "is on a volume that the next boot will not have in time: "
AWAIT = "the boot does not wait for it. List it in /etc/fstab, without nofail"

DM_DEV_CREATE, DM_DEV_REMOVE, DM_DEV_SUSPEND, DM_TABLE_LOAD = 3, 4, 6, 9
DM_DEFERRED_REMOVE = 1 << 17
DM_IOCTL = struct.Struct("=3I3Ii3IQ128s129s7x")
FS_IOC_SET_ENCRYPTION_POLICY = 0x800C6613
IN_MODIFY = 2


def put(path: str, text: str) -> None:
    """Replace a file, until the case ends."""
    file = Path(path)
    if file.exists():
        leftovers.callback(file.write_text, file.read_text())
    else:
        leftovers.callback(file.unlink)
    file.write_text(text)


def list_in_fstab(device: str, options: str) -> None:
    put("/etc/fstab", f"{device} {JOB}/a\\040volume ext4 {options}\n")


def mount(device: str, *mkfs_options: str) -> None:
    sh("mkfs.ext4", "-qF", "-Enodiscard", *mkfs_options, device, "16m")
    sh("mount", "--mkdir", device, VOLUME)
    leftovers.callback(sh, "umount", "--recursive", VOLUME)
    (VOLUME / "file").touch()


def holder_of(fd: int) -> int:
    """Takes the descriptor over."""
    pid = asleep(spawn("sleep", "infinity", pass_fds=[fd]).pid)
    os.close(fd)
    return pid


def reasons(*pids: int) -> dict[int | None, str]:
    blockers = ksu_json(3, "--dry-run", *(f"--pid={pid}" for pid in pids), NEXT)["blockers"]
    found = {blocker["pid"]: blocker["reason"] for blocker in blockers}
    expect(len(found), len(blockers))
    return found


def expect_ready(pid: int) -> None:
    expect(ksu_json(0, "--dry-run", "--pid", pid, NEXT)["warnings"], [])


def write_partition_table(*entry: int) -> None:
    table = struct.pack("<4xB3xII48xH", *entry, 0xAA55) if entry else bytes(66)
    with open(SCRATCH, "r+b") as disk:
        disk.seek(446)
        disk.write(table)


def each_use_of_a_late_volume_blocks() -> None:
    sh("addpart", SCRATCH, 1, START, SECTORS)
    leftovers.callback(sh, "delpart", SCRATCH, 1)
    mount(PARTITION)
    sh("cp", "/usr/bin/sleep", VOLUME)
    sh("mount", "--mkdir", "-t", "tmpfs", "none", VOLUME / "above")

    libc = ctypes.CDLL(None)
    watcher = libc.inotify_init()
    expect(libc.inotify_add_watch(watcher, bytes(VOLUME / "file"), IN_MODIFY), 1)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(bytes(VOLUME / "socket"))
    binds = f"mount --bind '{VOLUME}' /mnt; exec sleep infinity"
    uses = {
        sleeper(f"exec 7<'{VOLUME}/file'"): VOLUME / "file",
        sleeper(f"cd '{VOLUME}'"): VOLUME,
        sleeper(f"cd '{VOLUME}/above'"): VOLUME / "above",
        asleep(spawn(VOLUME / "sleep", "infinity").pid): VOLUME / "sleep",
        holder_of(watcher): "a watched file",
        holder_of(listener.detach()): VOLUME / "socket",
        asleep(spawn("unshare", "--mount", "sh", "-c", binds).pid): "its mount /mnt",
    }
    onlooker = asleep(spawn("unshare", "--mount", "sleep", "infinity").pid)
    why = f"{Path(PARTITION).name} is not in the partition table of {Path(SCRATCH).name}"
    expect(reasons(onlooker, *uses), {pid: f"{what} {LATE}{why}" for pid, what in uses.items()})

    user = next(iter(uses))
    list_in_fstab(PARTITION, "defaults")
    expect(reasons(onlooker), {None: f"the next boot would wait in vain for {VOLUME}: {why}"})
    write_partition_table(0x83, START, SECTORS)
    leftovers.callback(write_partition_table)
    list_in_fstab(PARTITION, "_netdev")
    expect(reasons(user), {user: f"{VOLUME}/file {LATE}/etc/fstab says that it needs the network"})
    list_in_fstab(PARTITION, "noauto")
    expect_ready(user)


def device_mapper(command: int, uuid: str = "", flags: int = 0, target: bytes = b"") -> int:
    """Returns the device's minor number."""
    sizes = DM_IOCTL.size + len(target), DM_IOCTL.size, bool(target)
    header = DM_IOCTL.pack(4, 0, 0, *sizes, 0, flags, 0, 0, 0, b"vault", uuid.encode())
    request = bytearray(header + target)
    with open("/dev/mapper/control", "rb") as control:
        fcntl.ioctl(control, 0xC000FD00 | DM_IOCTL.size << 16 | command, request)
    return os.minor(DM_IOCTL.unpack_from(request)[10])


def mapped_volume(uuid: str, kind: str, table: str) -> tuple[str, int]:
    """Do as cryptsetup or LVM does. Returns the device, and a process with a file on it."""
    sh("modprobe", "dm-crypt")
    device = f"/dev/dm-{device_mapper(DM_DEV_CREATE, uuid)}"
    leftovers.callback(device_mapper, DM_DEV_REMOVE, flags=DM_DEFERRED_REMOVE)
    target = struct.pack("=QQiI16s256s", 0, SECTORS, 0, 0, kind.encode(), table.encode())
    device_mapper(DM_TABLE_LOAD, target=target)
    device_mapper(DM_DEV_SUSPEND)
    mount(device)
    return device, sleeper(f"cd '{VOLUME}'")


def assembled_volume_must_be_awaited() -> None:
    device, pid = mapped_volume("LVM-test", "linear", f"{SCRATCH} 0")
    list_in_fstab(device, "nofail")
    expect(reasons(pid), {pid: f"{VOLUME} {LATE}vault has to be assembled, and {AWAIT}"})
    list_in_fstab(device, "defaults")
    expect_ready(pid)
    remove_leftovers()
    device, pid = mapped_volume("", "linear", f"{SCRATCH} 0")
    expect(reasons(pid), {pid: f"{VOLUME} {LATE}vault was mapped by hand"})


def passphrase_blocks() -> None:
    table = f"aes-xts-plain64 {os.urandom(32).hex()} 0 {SCRATCH} 0"
    device, pid = mapped_volume("CRYPT-LUKS2-test-vault", "crypt", table)
    expect(reasons(pid), {pid: f"{VOLUME} {LATE}vault is encrypted, and is not in /etc/crypttab"})
    list_in_fstab(device, "defaults")
    put("/etc/crypttab", f"#vault {SCRATCH} /etc/passwd\n\nvault {SCRATCH} none luks\n")
    why = f"the next boot would wait in vain for {VOLUME}: vault is unlocked with a passphrase"
    expect(reasons(sleeper()), {None: why})
    put("/etc/crypttab", f"vault {SCRATCH} /etc/passwd luks\n")
    expect_ready(pid)


def fscrypt_blocks() -> None:
    mount(SCRATCH, "-Oencrypt")
    (VOLUME / "secret").mkdir()
    secret = os.open(VOLUME / "secret", os.O_RDONLY)
    version, aes_256_xts, aes_256_cts = 0, 1, 4
    policy = struct.pack("BBBB8s", version, aes_256_xts, aes_256_cts, 0, b"some key")
    fcntl.ioctl(secret, FS_IOC_SET_ENCRYPTION_POLICY, policy)
    pid = holder_of(secret)
    why = "is encrypted with fscrypt, and the next boot will not have its key"
    expect(reasons(pid, sleeper(f"cd '{VOLUME}'")), {pid: f"{VOLUME}/secret {why}"})


def fstab_must_agree_with_what_is_mounted() -> None:
    mount(SCRATCH)
    reader, writer = (sleeper(f"exec 7{way}'{VOLUME}/file'") for way in "<>")
    list_in_fstab(SCRATCH, "ro")
    why = "is open for writing, and /etc/fstab mounts its volume read-only"
    expect(reasons(reader, writer), {writer: f"{VOLUME}/file {why}"})
    list_in_fstab("/dev/vdb", "nofail")
    why = f"{LATE}/etc/fstab has another device for {VOLUME}"
    expect(reasons(reader), {reader: f"{VOLUME}/file {why}"})
    list_in_fstab("LABEL=gone", "defaults")
    why = "/etc/fstab names LABEL=gone, which does not exist"
    expect(reasons(reader), {None: f"the next boot would wait in vain for {VOLUME}: {why}"})


def array_with_external_metadata_blocks() -> None:
    os.environ.update(MDADM_NO_UDEV="1", MDADM_NO_SYSTEMCTL="1")
    members = []
    for name in ("first", "second"):
        sh("truncate", "--size=96M", JOB / name)
        members.append(sh("losetup", "--find", "--show", JOB / name))
    leftovers.callback(sh, "losetup", "--detach-all")
    leftovers.callback(sh, "mdadm", "--stop", "--quiet", "/dev/md1", "/dev/md0")
    create = ("mdadm", "--create", "--quiet", "--run", "--raid-devices=2")
    sh(*create, "/dev/md0", "--metadata=ddf", *members)
    spawn(*create, "/dev/md1", "--level=1", "--assume-clean", "/dev/md0").wait()
    mount("/dev/md1")
    pid = sleeper()
    why = f"{VOLUME} cannot be written to in the pause, since mdmon keeps the metadata of md1"
    expect(reasons(pid), {None: f"{why}. Unmount it, or mount it read-only"})
    sh("mount", "-oremount,ro", VOLUME)
    expect_ready(pid)


CASES: list[Case] = [
    each_use_of_a_late_volume_blocks,
    assembled_volume_must_be_awaited,
    passphrase_blocks,
    fscrypt_blocks,
    fstab_must_agree_with_what_is_mounted,
    array_with_external_metadata_blocks,
]
