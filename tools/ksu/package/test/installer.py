# SPDX-License-Identifier: GPL-2.0
"""The first boot, which sets the server up as Debian's installer would."""

import mmap
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import common
from common import PATHS
from ksujob import carried, expect
from ksujob.support import JOB, read, sh

TARGET = Path("/mnt")
ROOT = "/dev/mapper/vg-root"
ARRAY = "/dev/md0"
# The volumes with nofail, and their disks.
EXTRAS = {"third": 3, "fourth": 4, "fifth": 5}
NIC_ADDRESSES = ["52:54:00:4b:53:02", *(f"52:54:00:4b:54:0{number}" for number in range(1, 5))]

FSTAB = """\
/dev/mapper/vg-root / ext4 errors=remount-ro 0 1
UUID={boot} /boot ext2 defaults 0 2
UUID={efi} /boot/efi vfat umask=0077 0 1
/dev/mapper/vg-swap none swap sw 0 0
/dev/mapper/vg-thin /srv/thin ext4 defaults 0 2
LABEL=absent /srv/absent ext4 nofail,x-systemd.device-timeout=5s 0 2
"""
INTERFACES = """\
auto lo
iface lo inet loopback

auto {0}
iface {0} inet static
    address {static}.2/24

allow-hotplug {1}
iface {1} inet dhcp

auto bond0
iface bond0 inet manual
    bond-slaves {3} {4}
    bond-mode active-backup
    bond-miimon 100

auto bond0.{vlan}
iface bond0.{vlan} inet manual

auto br0
iface br0 inet static
    address {bridge}.2/24
    bridge_ports bond0.{vlan}
    bridge_fd 0
"""
WIREGUARD = """\
[Interface]
Address = {wireguard}.2/24
ListenPort = {port}
PrivateKey = {private}

[Peer]
AllowedIPs = {wireguard}.1
Endpoint = {static}.1:{port}
PublicKey = {public}
"""


def say(text):
    carried.comment(f"{time.monotonic():.0f} s: {text}")


def disk(number, partition=0):
    suffix = f"-part{partition}" if partition else ""
    return next(Path("/dev/disk/by-id").glob(f"*ksu-disk{number}{suffix}")).resolve()


def release(folder):
    (package,) = (JOB / folder).glob("linux-image-*.deb")
    return package.name.removeprefix("linux-image-").partition("_")[0]


# The small kernels have only virtio drivers, and no iSCSI, multipath or NFS.
IS_DEBIAN = all("-debian-" in release(folder) for folder in ("old", "new"))


def feed(text, *command):
    return subprocess.check_output(command, input=text, text=True)


def apt_install(folder, *prefix):
    options = "--yes", "--quiet", "--option=Dpkg::Use-Pty=0"
    command = [*prefix, "apt-get", "install", *options, *(JOB / folder).glob("*.deb")]
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    say(result.stdout)
    expect(result.returncode, 0)
    return result.stdout


def boot(root):
    """This stands in for a boot loader, and starts the first kernel."""
    replaced = "root", "rw", "ro", "init", "net.ifnames", "systemd.unit", "systemd.wants", "ksu_"
    words = [word for word in read("/proc/cmdline").split() if not word.startswith(replaced)]
    line = " ".join([f"root={ROOT}", "ro", *words])
    kernel, initrd = (root / f"boot/{x}-{release('old')}" for x in ("vmlinuz", "initrd.img"))
    sh("kexec", "-s", "-l", kernel, f"--initrd={initrd}", f"--append={line}")
    sh("systemctl", "kexec")


def partition():
    """The root's array has one half on SCSI, and the other on NVMe."""
    tables = {1: ",36M,uefi\n,160M,linux\n,20G,raid", 2: ",20G,raid"}
    for number, table in (tables | dict.fromkeys(EXTRAS.values(), ",16M,linux")).items():
        feed(f"label: gpt\n{table}\n", "sfdisk", "--quiet", "--lock", disk(number))
    sh("udevadm", "settle")
    sh("mkfs.vfat", "-F", 32, disk(1, 1))
    sh("mkfs.ext2", "-q", disk(1, 2))
    for label, number in EXTRAS.items():
        sh("mkfs.ext4", "-q", "-L", label, disk(number, 1))


def stack_volumes():
    mirror = "--level=1 --raid-devices=2 --metadata=1.2 --bitmap=internal --assume-clean".split()
    sh("mdadm", "--create", "--quiet", "--run", ARRAY, *mirror, disk(1, 3), disk(2, 1))
    quick = "--pbkdf=pbkdf2", "--pbkdf-force-iterations=1000", "--luks2-keyslots-size=1m"
    feed(common.passphrase(), "cryptsetup", "luksFormat", "--key-file=-", *quick, ARRAY)
    feed(common.passphrase(), "cryptsetup", "open", "--key-file=-", ARRAY, "md0_crypt")
    root_size = sh("blockdev", "--getsize64", "/dev/vda")
    sh("vgcreate", "vg", "/dev/mapper/md0_crypt")
    sh("lvcreate", f"--size={root_size}b", "--name=root", "vg")
    sh("lvcreate", "--size=128m", "--name=swap", "vg")
    pool = "--thinpool=pool", "--size=256m", "--poolmetadataspare=n", "--monitor=n"
    sh("lvcreate", *pool, "--virtualsize=128m", "--name=thin", "vg")
    sh("mkswap", "/dev/vg/swap")
    sh("mkfs.ext4", "-q", "/dev/vg/thin")


def used_ranges(device):
    """Those of an ext4 file system, in bytes."""
    # The job's standard error is a file on the frozen root.
    text = subprocess.check_output(["dumpe2fs", device], stderr=subprocess.STDOUT, text=True)
    size, count = (int(re.search(rf"Block {x}: *(\d+)", text)[1]) for x in ("size", "count"))
    free = re.findall(r"(\d+)-(\d+)", " ".join(re.findall(r"\n  Free blocks: (.*)", text)))
    start = 0
    for first, last in [*free, (count, count)]:
        yield start * size, int(first) * size
        start = int(last) + 1


def copy_blocks(source, target):
    reader = os.open(source, os.O_RDONLY | os.O_DIRECT)
    writer = os.open(target, os.O_WRONLY | os.O_DIRECT)
    buffer = memoryview(mmap.mmap(-1, 4 << 20))
    for start, end in used_ranges(source):
        for offset in range(start, end, len(buffer)):
            length = os.preadv(reader, [buffer[: end - offset]], offset)
            expect(os.pwrite(writer, buffer[:length], offset), length)
    os.close(reader)
    os.close(writer)


def copy_root():
    """In large pieces, since file by file would take minutes if emulated."""
    # Whatever writes to the root waits that long. The server's own kernel has the default.
    Path("/proc/sys/kernel/hung_task_timeout_secs").write_text("0")
    sh("fsfreeze", "--freeze", "/")
    try:
        copy_blocks("/dev/vda", ROOT)
    finally:
        sh("fsfreeze", "--unfreeze", "/")
    sh("mount", ROOT, TARGET)
    sh("mount", disk(1, 2), TARGET / "boot")
    sh("mount", "--mkdir", disk(1, 1), TARGET / "boot/efi")
    for name in "dev", "dev/pts", "proc", "sys":
        sh("mount", "--bind", f"/{name}", TARGET / name)


def write(path, text):
    (TARGET / path).parent.mkdir(exist_ok=True)
    (TARGET / path).write_text(text)


def uuid(device):
    return sh("blkid", "--probe", "--output=value", "--match-tag=UUID", device)


def configure_disks():
    extras = "".join(f"LABEL={label} /srv/{label} ext4 nofail 0 2\n" for label in EXTRAS)
    write("etc/fstab", FSTAB.format(efi=uuid(disk(1, 1)), boot=uuid(disk(1, 2))) + extras)
    write("etc/crypttab", f"md0_crypt UUID={uuid(ARRAY)} none luks,discard\n")
    write("etc/mdadm/mdadm.conf", f"MAILADDR root\n{sh('mdadm', '--detail', '--scan')}\n")
    write("etc/initramfs-tools/conf.d/resume", "RESUME=/dev/mapper/vg-swap\n")
    write("etc/initramfs-tools/conf.d/open-iscsi", "NO_ISCSI_IN_INITRAMFS=yes\n")


def name_by_udev(address):
    (link,) = (x for x in Path("/sys/class/net").glob("eth*") if read(x / "address") == address)
    facts = dict(x.split("=", 1) for x in sh("udevadm", "info", "-qproperty", link).splitlines())
    return facts.get("ID_NET_NAME_SLOT") or facts["ID_NET_NAME_PATH"]


def configure_network():
    names = map(name_by_udev, NIC_ADDRESSES)
    write("etc/network/interfaces", INTERFACES.format(*names, vlan=common.VLAN, **PATHS))
    keys = {"private": common.private_key("server"), "public": common.public_key("peer")}
    write("etc/wireguard/wg0.conf", WIREGUARD.format(port=common.WIREGUARD_PORT, **keys, **PATHS))
    (TARGET / "etc/systemd/system/multi-user.target.wants/ksu-vm-network.service").unlink()


def configure_system():
    wanted = "systemd-networkd", "wg-quick@wg0", "tunnel", "serial-getty@ttyS1"
    sh("systemctl", "--quiet", f"--root={TARGET}", "enable", *wanted)
    for unit in "nfs-server", "tgt":
        for link in TARGET.glob(f"etc/systemd/system/*.wants/{unit}.service"):
            link.unlink()
    sh("chroot", TARGET, "passwd", "--delete", "user")
    write("etc/sudoers.d/user", "user ALL=(ALL) NOPASSWD: ALL\n")
    # These are ksu-vm's. The server has only what its packages bring.
    shutil.rmtree(TARGET / "usr/lib/modules")


def spare_second_initramfs():
    """It would take minutes if emulated, and an update takes only microcode from it."""
    (TARGET / "etc/kernel/postinst.d/initramfs-tools").unlink()
    (TARGET / f"boot/initrd.img-{release('new')}").symlink_to(f"initrd.img-{release('old')}")


def install():
    assert not shutil.which("ksu-update"), "the guest has KSU already"
    sh("systemctl", "start", "basic.target")
    sh("udevadm", "settle")
    steps = partition, stack_volumes, copy_root, configure_disks, configure_network
    for step in *steps, configure_system:
        say(step.__name__)
        step()
    apt_install("old", "chroot", TARGET)
    spare_second_initramfs()
    boot(TARGET)
