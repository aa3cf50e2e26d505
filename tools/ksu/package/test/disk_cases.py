# SPDX-License-Identifier: GPL-2.0
"""The disks keep their names and their data, and the key to them stays secret."""

import hashlib
import mmap
import os
import re
import threading
from pathlib import Path

import common
import installer
from common import UPDATES
from installer import ARRAY, EXTRAS, disk
from ksujob import carried, expect, wait_for
from ksujob.support import JOB, ksu_json, memory, read, remember, sh

BLOCK = 4096
MADV_PAGEOUT = 21
DUMP = JOB / "dump"
MD = Path("/sys/block/md0/md")
WRITTEN = ["/var/tmp/written", "/srv/thin/written", *(f"/srv/{x}/written" for x in EXTRAS)]


def blocks(path, first, count):
    digests = (hashlib.sha256(f"{path} {n}".encode()).digest() for n in range(first, first + count))
    return b"".join(digest * (BLOCK // len(digest)) for digest in digests)


def expect_on_disk(count):
    for path in WRITTEN:
        with open(path, "rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            assert file.read(count * BLOCK) == blocks(path, 0, count), f"{path} is damaged"


class Writer(threading.Thread):
    """Appends numbered blocks to each file, and syncs only some of them."""

    def __init__(self):
        super().__init__(daemon=True)
        self.count, self.stop = 0, threading.Event()
        self.start()

    def run(self):
        files = {path: os.open(path, os.O_WRONLY | os.O_CREAT) for path in WRITTEN}
        while not self.stop.wait(1):
            for path, fd in files.items():
                os.write(fd, blocks(path, self.count, 1))
                if self.count % 8 == 0:
                    os.fsync(fd)
            self.count += 1
        for fd in files.values():
            os.close(fd)

    def goes_on(self):
        count = self.count
        wait_for(lambda: self.count > count or not self.is_alive(), "the writer to go on")
        assert self.is_alive()


def every_volume_is_written_throughout():
    assert all(Path(path).parent.is_mount() for path in WRITTEN[1:]), sh("findmnt")
    writer = Writer()
    writer.goes_on()
    for _ in UPDATES:
        yield
        writer.goes_on()
        expect_on_disk(writer.count)
    writer.stop.set()
    writer.join()
    remember(written=writer.count)


def swapped_memory_holds():
    data = blocks("swap", 0, 512)
    with mmap.mmap(-1, len(data), mmap.MAP_PRIVATE) as area:
        area.write(data)
        for _ in UPDATES:
            area.madvise(MADV_PAGEOUT)
            assert int(re.search(r"VmSwap:\s*(\d+)", read("/proc/self/status"))[1])
            yield
            assert area[:] == data


def efi_partition_can_be_written():
    path = Path("/boot/efi/written")
    for number in UPDATES:
        path.write_text(str(number))
        yield
        expect(read(path), str(number))


def picture():
    """The sequence numbers of disks and the ids of mounts start again in each kernel."""
    links = sh("find", "/dev", "-type", "l", "-xtype", "b", "-printf", r"%p %l\n").splitlines()
    drives = [*Path("/sys/block").glob("[nsv][vd]*"), *Path("/sys/class").glob("scsi_generic/*")]
    columns = "MAJ:MIN,SOURCE,TARGET,FSTYPE,OPTIONS,PROPAGATION"
    mounts = sh("findmnt", "--task=1", "-rno", columns, "--types=ext2,ext4,vfat").splitlines()
    return {
        *sh("lsblk", "-arno", "KNAME,MAJ:MIN,SIZE,RO,UUID,MOUNTPOINTS").splitlines(),
        *sh("dmsetup", "table").splitlines(),
        *re.findall("(?m)^(?:Name|State):.*", sh("dmsetup", "info", "vg-root")),
        *sh("swapon", "--noheadings", "--raw", "--show=NAME,SIZE,PRIO").splitlines(),
        *mounts,
        # The first root and its copy have one UUID, and udev may pick either.
        *(link for link in links if not re.search("by-diskseq|by-uuid", link)),
        *(
            f"{x.name} {re.findall(r'0000:00:..[.]0', str((x / 'device').resolve()))}"
            for x in drives
        ),
        *(f"{name} {read(MD / name)}" for name in ("degraded", "sync_action", "uuid")),
    }


def expect_picture(before):
    now = picture()
    assert before <= now, f"{before - now} are gone, and {now - before} are new"


def disks_keep_names_that_the_next_kernel_would_not_give():
    """See the initramfs's script "reverse". At last udev looks at each disk afresh."""
    assert disk(4).name < disk(1).name and disk(5).name < disk(2).name, sh("lsblk", "-o+SERIAL")
    before = picture()
    for _ in UPDATES:
        yield
        expect_picture(before)
    # --settle would wait for the hidden paths of NVMe, which send no uevents.
    sh("udevadm", "trigger", "--subsystem-match=block")
    sh("udevadm", "settle")
    sh("systemctl", "daemon-reload")
    expect_picture(before)


def a_deleted_disk_stays_away_until_it_is_scanned():
    device = Path("/sys/block", disk(6).name, "device")
    (device / "delete").write_text("1")
    sh("udevadm", "settle")
    scsi_devices = len(os.listdir("/sys/class/scsi_device"))
    for _ in UPDATES:
        yield
        expect((device.exists(), len(os.listdir("/sys/class/scsi_device"))), (False, scsi_devices))
    for scan in Path("/sys/class/scsi_host").glob("*/scan"):
        scan.write_text("- - -")
    wait_for(lambda: list(Path("/dev/disk/by-id").glob("*ksu-disk6")), "the disk")


def thin_pool_is_still_monitored():
    query = "lvs", "--noheadings", "--options=seg_monitor", "vg/pool"
    expect(sh(*query), "monitored")
    for _ in UPDATES:
        yield
    expect(sh(*query), "monitored")
    sh("lvextend", "--size=+16m", "vg/pool")
    sh("lvcreate", "--snapshot", "--name=copy", "vg/thin")


def nothing_blocks():
    ksu_json(0, "--dry-run", "--dump", DUMP, carried.KERNELS[0])


def find_secrets(secrets, path, limit=1 << 40):
    with open(path, "rb") as file:
        data = b""
        while file.tell() < limit and (chunk := file.read(4 << 20)):
            data = data[-256:] + chunk
            yield from (f"{name} is in {path}" for name, x in secrets.items() if x in data)


def passphrase_and_key_are_nowhere():
    """This looks in each file that has changed since the root was copied, and on raw disks."""
    dump = "cryptsetup", "luksDump", "--batch-mode", "--dump-volume-key", "--key-file=-", ARRAY
    key = bytes.fromhex(installer.feed(common.passphrase(), *dump).partition("MK dump:")[2])
    expect(len(key), 64)
    secrets = {
        "the passphrase": common.passphrase().encode(),
        "the key": key[:32],
        "the key in hex": key[:32].hex().encode(),
    }
    (JOB / "journal").write_text(sh("journalctl", "--all", "--output=json"))
    mounts = sh("findmnt", "-lno", "TARGET", "-t", "ext2,ext4,vfat,tmpfs,ramfs,devtmpfs").split()
    files = sh("find", *mounts, "-xdev", "-type", "f", "-cnewer", "/etc/fstab").splitlines()
    assert str(DUMP) in files and any(path.startswith("/var/lib/ksu/") for path in files), files
    plain = [disk(1, 1), disk(1, 2), *(disk(number, 1) for number in EXTRAS.values())]
    found = [
        x for path in files + plain if os.path.exists(path) for x in find_secrets(secrets, path)
    ]
    # The headers of the array and of LUKS.
    found += [x for half in (disk(1, 3), disk(2, 1)) for x in find_secrets(secrets, half, 32 << 20)]
    expect(found, [])


def check_after_reboot():
    """The initramfs has assembled the root, and has found everything clean."""
    expect_on_disk(memory()["written"])
    expect([read(MD / name) for name in ("degraded", "resync_start")], ["0", "none"])
    log = read("/run/initramfs/fsck.log") + sh("journalctl", "--boot", "--output=cat")
    expect(re.findall(".*(?:recovering journal|not (?:cleanly|properly) unm|Dirty bit).*", log), [])


CASES = [
    nothing_blocks,
    every_volume_is_written_throughout,
    swapped_memory_holds,
    efi_partition_can_be_written,
    disks_keep_names_that_the_next_kernel_would_not_give,
    thin_pool_is_still_monitored,
]
if installer.IS_DEBIAN:
    CASES.insert(1, a_deleted_disk_stays_away_until_it_is_scanned)
LAST_CASES = [passphrase_and_key_are_nowhere]
