# SPDX-License-Identifier: GPL-2.0
"""The scratch disk, and the tools that the cases build on it with."""

import os
import struct
from pathlib import Path

from ksujob.support import JOB, sh

INITRD = JOB / "initrd"
PASSPHRASE = JOB / "passphrase"
SECTORS = 131072
VIRTIO_BLK = Path("/sys/bus/virtio/drivers/virtio_blk")
# The disks change their names, so they are known by their devices.
PAYLOAD, SCRATCH = (
    Path("/sys/block", name, "device").resolve()
    for name in ("vdb", Path(os.environ["KSU_SCRATCH"]).name)
)


def settle():
    sh("udevadm", "settle")


def tell_driver(verb, *devices):
    for device in devices:
        (VIRTIO_BLK / verb).write_text(device.name)
        settle()


def scratch(partition=""):
    (disk,) = (SCRATCH / "block").iterdir()
    return f"/dev/{disk.name}{partition}"


def write_partition_table(count):
    """udev has the kernel read it."""
    entries = (struct.pack("<4xB3xII", 0x83, n * SECTORS, SECTORS) for n in range(1, count + 1))
    with open(scratch(), "r+b") as disk:
        disk.seek(446)
        disk.write(b"".join(entries).ljust(64, b"\0") + b"\x55\xaa")
    settle()


def add_partition(number):
    sh("addpart", scratch(), number, number * SECTORS, SECTORS)
    settle()
    return scratch(number)


def create_array(name, *members):
    options = "--quiet --run --level=1 --raid-devices=2 --metadata=1.2 --assume-clean".split()
    sh("mdadm", "--create", f"/dev/{name}", *options, "--bitmap=internal", *members)
    settle()
    return Path("/sys/block", name, "md")


def encrypt(device, name, *options):
    PASSPHRASE.write_text("nobody types this again")
    quick = "--pbkdf=pbkdf2", "--pbkdf-force-iterations=1000", "--luks2-keyslots-size=256k"
    sh("cryptsetup", "luksFormat", "--batch-mode", *quick, device, PASSPHRASE)
    sh("cryptsetup", "open", *options, "--key-file", PASSPHRASE, device, name)


def attach_loop(file, *options):
    sh("modprobe", "loop")
    sh("truncate", "--size=8M", file)
    return sh("losetup", "--find", "--show", *options, file)


def iso9660(name, data):
    """An image with one short file. Its sectors 16 to 19 are in use."""

    def both(kind, number):
        return struct.pack(f"<{kind}", number) + struct.pack(f">{kind}", number)

    def entry(name, sector, size, flags):
        fields = both("I", sector) + both("I", size) + bytes([100, 1, 1, 0, 0, 0, 0, flags, 0, 0])
        fields += both("H", 1) + bytes([len(name)]) + name + bytes(~len(name) % 2)
        return bytes([len(fields) + 2, 0]) + fields

    root, parent = (entry(name, 18, 2048, 2) for name in (b"\0", b"\1"))
    primary = b"\1CD001\1".ljust(80, b"\0") + both("I", 20) + bytes(32)
    primary += both("H", 1) * 2 + both("H", 2048) + bytes(24) + root
    directory = root + parent + entry(f"{name}.;1".encode(), 19, len(data), 0)
    sectors = [b""] * 16 + [primary, b"\xffCD001\1", directory, data]
    return b"".join(sector.ljust(2048, b"\0") for sector in sectors)
