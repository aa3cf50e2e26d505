# SPDX-License-Identifier: GPL-2.0
"""Each case builds on the scratch disk, and finds all as it was after each update."""

import hashlib
import os
import re
import subprocess
import threading
from pathlib import Path

import storage
from ksujob import expect, wait_for
from ksujob.support import JOB, NEXT, ksu_json, read, sh

UPDATES = range(3)
BLOCK = 4096
MIB = 1 << 20
FIRST_DRIVE = Path("/sys/module/kernel/parameters/ksu_first_drive")
# In sectors. An array that works its way through the members waits here, as long as is needed.
HALFWAY = 65536
# There is no thin_check here, and the kernel cannot carry dmeventd.
LVM = '--config=global{thin_check_executable=""} activation{monitoring=0}'


def block(number):
    return hashlib.sha256(str(number).encode()).digest() * (BLOCK // 32)


class Writer(threading.Thread):
    """Appends numbered blocks to a file on a new file system, and syncs only some of them."""

    def __init__(self, device):
        super().__init__(daemon=True)
        self.device, self.point = device, JOB / Path(device).name
        self.count, self.stop = 0, threading.Event()
        sh("mkfs.ext4", "-q", device)
        sh("mount", "--mkdir", device, self.point)
        self.start()

    def run(self):
        with open(self.point / "file", "w+b", buffering=0) as file:
            while not self.stop.wait(0.2):
                file.write(block(self.count))
                if self.count % 16 == 0:
                    os.fsync(file.fileno())
                earlier = self.count // 2
                expect(os.pread(file.fileno(), BLOCK, earlier * BLOCK), block(earlier))
                self.count += 1

    def goes_on(self):
        count = self.count
        wait_for(lambda: self.count > count + 1 or not self.is_alive(), "the writer to go on")
        assert self.is_alive()

    def finish(self):
        self.stop.set()
        self.join()
        sh("umount", self.point)
        sh("e2fsck", "-fn", self.device)
        sh("mount", self.device, self.point)
        assert (self.point / "file").read_bytes() == b"".join(map(block, range(self.count)))
        sh("umount", self.point)

    def through_updates(self):
        for _ in UPDATES:
            self.goes_on()
            yield
        self.goes_on()
        self.finish()


def disks_keep_names_that_the_boot_would_not_give():
    storage.tell_driver("unbind", storage.PAYLOAD, storage.SCRATCH)
    storage.tell_driver("bind", storage.SCRATCH)
    # This leaves the gap that two disks would, had they been detached.
    FIRST_DRIVE.write_text("4")
    storage.tell_driver("bind", storage.PAYLOAD)
    FIRST_DRIVE.write_text("0")
    storage.write_partition_table(4)
    for _ in UPDATES:
        yield
        expect((storage.scratch(), os.listdir(storage.PAYLOAD / "block")), ("/dev/vdb", ["vde"]))
        expect(read(FIRST_DRIVE), "0")


def partitions_differ_from_their_table():
    """Those above 15 have extended minors, which are given out in the order of asking."""
    sh("delpart", storage.scratch(), 4)
    for number in (5, 22, 21, 20):
        storage.add_partition(number)
    sh("delpart", storage.scratch(), 21)
    sh("blockdev", "--setro", storage.scratch(5))
    for _ in UPDATES:
        yield
        assert not os.path.exists(storage.scratch(4))
        expect(sh("blockdev", "--getro", storage.scratch(5), storage.scratch(20)), "1\n0")
        expect(read("/sys/class/block/vdb22/start"), str(22 * storage.SECTORS))


def volumes_on_a_mirror_are_written_throughout():
    array = storage.create_array("md0", storage.scratch(1), storage.scratch(2))
    (array / "sync_speed_max").write_text("12345")
    (array / "sync_force_parallel").write_text("1")
    sh("vgcreate", "mirrored", "/dev/md0")
    sh("lvcreate", "--size=16m", "--name=data", "mirrored")
    sh("lvcreate", "--size=4m", "--name=fixed", "--permission=r", "--zero=n", "mirrored")
    # This gives it a second target.
    sh("lvextend", "--size=+4m", "mirrored/data")
    writer = Writer("/dev/mirrored/data")
    for _ in UPDATES:
        writer.goes_on()
        yield
        facts = [read(array / name) for name in ("degraded", "resync_start", "sync_speed_max")]
        expect(facts, ["0", "none", "12345 (local)"])
    sh("lvextend", "--size=+8m", "mirrored/data")
    expect(sh("blockdev", "--getsize64", "/dev/mirrored/data"), str(28 * MIB))
    writer.goes_on()
    writer.finish()
    sh("vgchange", "--activate=n", "mirrored")
    sh("mdadm", "--action=check", "/dev/md0")
    wait_for(lambda: read(array / "sync_action") == "idle", "the scrub to end")
    expect(read(array / "mismatch_cnt"), "0")
    assert re.search(r"State : (clean|active) *\n", sh("mdadm", "--detail", "/dev/md0"))
    sh("mdadm", "--stop", "--quiet", "/dev/md0")


def expect_halfway(array, action):
    wait_for(lambda: read(array / "sync_completed").startswith(f"{HALFWAY} /"), "the array", 60)
    expect(read(array / "sync_action"), action)


def let_finish(array):
    (array / "sync_max").write_text("max")
    wait_for(lambda: read(array / "sync_action") == "idle", "the array to finish", 60)


def a_scrub_goes_on():
    """All arrays here share a disk, and so would take turns."""
    array = storage.create_array("md1", *map(storage.add_partition, (8, 9)))
    (array / "sync_force_parallel").write_text("1")
    (array / "sync_max").write_text(str(HALFWAY))
    (array / "sync_action").write_text("check")
    expect_halfway(array, "check")
    for _ in UPDATES:
        yield
        expect_halfway(array, "check")
        expect(read(array / "sync_min"), str(HALFWAY))
    let_finish(array)
    expect([read(array / name) for name in ("sync_min", "degraded")], ["0", "0"])
    sh("mdadm", "--stop", "--quiet", "/dev/md1")


def a_rebuild_goes_on():
    old, new = map(storage.add_partition, (16, 17))
    array = storage.create_array("md2", old, "missing")
    writer = Writer("/dev/md2")
    (array / "sync_force_parallel").write_text("1")
    (array / "sync_max").write_text(str(HALFWAY))
    sh("mdadm", "--quiet", "/dev/md2", "--add", new)
    for _ in UPDATES:
        expect_halfway(array, "recover")
        writer.goes_on()
        yield
    let_finish(array)
    sh("mdadm", "--quiet", "/dev/md2", "--fail", old)
    writer.finish()
    sh("mdadm", "--stop", "--quiet", "/dev/md2")


def a_snapshot_keeps_the_old_blocks():
    sh("vgcreate", "shots", storage.add_partition(18))
    sh("lvcreate", "--size=8m", "--name=origin", "shots")
    origin, snapshot = Path("/dev/shots/origin"), Path("/dev/shots/earlier")
    old = b"".join(map(block, range(4)))
    origin.write_bytes(old)
    sh("lvcreate", LVM, "--snapshot", "--size=4m", "--name=earlier", "shots/origin")
    for count in UPDATES:
        origin.write_bytes(new := block(-count - 1) * (count + 1))
        yield
        assert origin.read_bytes().startswith(new)
        assert snapshot.read_bytes().startswith(old)
    storage.settle()
    sh("vgchange", LVM, "--activate=n", "shots")


def a_config_drive_stays_mounted():
    device, point = storage.add_partition(19), JOB / "config"
    Path(device).write_bytes(storage.iso9660("SEED", b"data"))
    sh("mount", "--mkdir", "-t", "iso9660", "-o", "ro,mode=0440,dmode=0550", device, point)
    before = sh("findmnt", point)
    for _ in UPDATES:
        yield
        expect((sh("findmnt", point), read(point / "seed")), (before, "data"))
        expect([path.stat().st_mode & 0o777 for path in (point, point / "seed")], [0o550, 0o440])
    sh("umount", point)


def key_in_a_table_needs_no_passphrase():
    storage.encrypt(storage.scratch(3), "safe", "--disable-keyring")
    yield from Writer("/dev/mapper/safe").through_updates()
    sh("cryptsetup", "close", "safe")


def key_from_a_keyring_needs_no_passphrase_and_stays_secret():
    device, dump = storage.add_partition(7), JOB / "dump"
    storage.encrypt(device, "vault")
    table = sh("dmsetup", "table", "--showkeys", "vault")
    name = re.search(r" :\d+:(logon:\S+)", table)[1]
    options = "--batch-mode", "--dump-volume-key", "--key-file", storage.PASSPHRASE
    key = bytes.fromhex(sh("cryptsetup", "luksDump", *options, device).partition("MK dump:")[2])
    ksu_json(0, "--dry-run", "--dump", dump, NEXT)
    image = dump.read_bytes()
    dump.unlink()
    expect((len(key), name.encode() in image, key in image), (64, True, False))
    del image

    yield from Writer("/dev/mapper/vault").through_updates()
    expect(sh("dmsetup", "table", "--showkeys", "vault"), table)
    sh("cryptsetup", "close", "vault")
    again = subprocess.run(["dmsetup", "create", "vault", f"--table={table}"], check=False)
    assert again.returncode, "the key has outlived the restore"


def thin_volume_keeps_its_new_blocks():
    sh("vgcreate", "lean", storage.add_partition(6))
    sh("lvcreate", LVM, "--thinpool=pool", "--size=32m", "--poolmetadataspare=n", "lean")
    sh("lvcreate", LVM, "--virtualsize=24m", "--name=thin", "lean/pool")
    yield from Writer("/dev/lean/thin").through_updates()
    sh("vgchange", LVM, "--activate=n", "lean")


def loop_devices_keep_their_files():
    options = "--offset=8192", "--sector-size=4096", "--partscan"
    loop = storage.attach_loop(JOB / "an image", *options)
    Path(loop).write_bytes(block(0))
    storage.settle()
    storage.attach_loop(JOB / "fixed", "--read-only")
    columns = "NAME,BACK-FILE,BACK-INO,OFFSET,RO,PARTSCAN,LOG-SEC,DIO"
    before = sorted(sh("losetup", "--output", columns).splitlines())
    for _ in UPDATES:
        yield
        expect(sorted(sh("losetup", "--output", columns).splitlines()), before)
        assert Path(loop).read_bytes().startswith(block(0))


def cpio(**files):
    def entry(name, data):
        fields = 0, 0o100644, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0
        head = ("070701" + "".join(f"{field:08x}" for field in fields) + f"{name}\0").encode()
        return head + bytes(-len(head) % 4) + data + bytes(-len(data) % 4)

    entries = files | {"TRAILER!!!": b""}
    return b"".join(entry(name, data) for name, data in entries.items()) + bytes(512)


def only_early_files_are_taken_from_the_initrd():
    """The size of the initrd that the kernel has unpacked tells what was in it."""
    other = cpio(**{"usr/lib/other": bytes(16 * MIB + 1)})
    early = cpio(**{"kernel/x86/microcode/GenuineIntel.bin": bytes(8 * MIB)})
    storage.INITRD.write_bytes(other + early + b"\x1f\x8b and so on" * 100)
    yield
    kib = int(re.findall(r"Freeing initrd memory: (\d+)K", sh("dmesg"))[-1])
    assert 8 * MIB < kib << 10 < 16 * MIB, kib


def links():
    """The sequence numbers of disks start again in each kernel."""
    found = sh("find", "/dev", "-type", "l", "-xtype", "b", "-printf", r"%p %l\n").splitlines()
    return {link for link in found if "by-diskseq" not in link}


def picture():
    storage.settle()
    units = sh("systemctl", "show", "-pId,SubState,SysFSPath", "*.device", "*.mount")
    return {
        "disks": set(sh("lsblk", "-arno", "KNAME,MAJ:MIN,SIZE,RO,UUID,MOUNTPOINTS").splitlines()),
        "maps": set(sh("dmsetup", "info", "-c", "-oname,devno,attr,uuid").splitlines()),
        "tables": set(sh("dmsetup", "table").splitlines()),
        "links": links(),
        "units": {unit for unit in units.split("\n\n") if re.search(r"/block/|\.mount", unit)},
    }


def expect_picture(before):
    now = picture()
    expect({kind: now[kind] ^ old for kind, old in before.items() if now[kind] != old}, {})


def udev_and_systemd_see_no_change():
    """It is the last to begin, and ends before the others take their volumes apart."""
    sh("udevadm", "trigger", "--subsystem-match=block")
    before = picture()
    assert any(link.startswith("/dev/mapper/mirrored-data ") for link in before["links"]), before
    yield
    expect_picture(before)
    sh("udevadm", "trigger", "--subsystem-match=block")
    storage.settle()
    expect(links() ^ before["links"], set())


CASES = [
    disks_keep_names_that_the_boot_would_not_give,
    partitions_differ_from_their_table,
    volumes_on_a_mirror_are_written_throughout,
    a_scrub_goes_on,
    a_rebuild_goes_on,
    a_snapshot_keeps_the_old_blocks,
    a_config_drive_stays_mounted,
    key_in_a_table_needs_no_passphrase,
    key_from_a_keyring_needs_no_passphrase_and_stays_secret,
    thin_volume_keeps_its_new_blocks,
    loop_devices_keep_their_files,
    only_early_files_are_taken_from_the_initrd,
    udev_and_systemd_see_no_change,
]
