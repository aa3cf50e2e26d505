# SPDX-License-Identifier: GPL-2.0
"""The virtual machine."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from . import emulator, host, image, network
from .kernel import Kernel

# Level 5 lets warnings through. The emulated TSC and timer look faulty on a busy
# host, and without the TSC the vDSO would only make system calls.
CMDLINE = (
    f"root=/dev/vda rootfstype=ext4 rw init={image.INIT} console=ttyS0,115200 quiet loglevel=5"
    " tsc=reliable no_timer_check net.ifnames=0"
    # Linux 6.1 has memfd_secret() only on request.
    " secretmem.enable=1"
    # As in Debian's 6.12. Without it, the mount of Debian 12 cannot use a loop device.
    " bdev_allow_write_mounted=1"
)
# The VESA mode of 800 by 600 pixels, in 32 bits.
SCREEN_MODE = "vga=0x343"
# The guest can write the firmware's variables, but the changes end with the run.
UEFI = [
    *("-drive", "file=/usr/share/OVMF/OVMF_CODE_4M.fd,format=raw,if=pflash,readonly=on"),
    *("-drive", "file=/usr/share/OVMF/OVMF_VARS_4M.fd,format=raw,if=pflash,snapshot=on"),
]
# Room for memory that a peer plugs in.
MEMORY_SLOTS = 4
PLUGGABLE_MIB = 4096
# The devices that make up a further disk. Each has a controller of its own.
DISKS = {
    "virtio": ["virtio-blk-pci,{slot},{disk}"],
    "scsi": ["virtio-scsi-pci,{slot},id={bus}", "scsi-hd,bus={bus}.0,{disk}"],
    "sata": ["ahci,{slot},id={bus}", "ide-hd,bus={bus}.0,{disk}"],
    "nvme": ["nvme,{slot},{disk}"],
}
NICS = {"virtio": "virtio-net-pci", "rss": "virtio-net-pci,rss=on", "e1000": "e1000"}
# Further disks and NICs take the PCI slots after these, so that vda and eth0 stay what they are.
DISK_SLOTS = 0x10
NIC_SLOTS = 0x17
MAX_FURTHER = 7


def drive(path: Path, options: str, interface: str = "virtio") -> list[str]:
    return ["-drive", f"file={str(path).replace(',', ',,')},format=raw,if={interface},{options}"]


class Disk(NamedTuple):
    kind: str
    file: Path

    def options(self, number: int) -> list[str]:
        name = f"ksu-disk{number}"
        fields = {
            "slot": f"addr={DISK_SLOTS + number:x}",
            "bus": f"controller{number}",
            "disk": f"drive={name},serial={name}",
        }
        options = drive(self.file, f"id={name},cache=unsafe", "none")
        for device in DISKS[self.kind]:
            options += ["-device", device.format_map(fields)]
        return options


def nic_options(model: str, number: int) -> list[str]:
    """Without offloads, the frames that a peer sees on the tap device are complete."""
    tap = f"tap{number}"
    place = f"addr={NIC_SLOTS + number:x},mac={network.further_mac(number)}"
    return [
        *("-netdev", f"tap,id={tap},ifname={tap},script=no,downscript=no,vnet_hdr=off"),
        *("-device", f"{NICS[model]},netdev={tap},{place},romfile="),
    ]


@dataclass(frozen=True)
class Machine:
    kernel: Kernel
    append: str
    root: Path
    payload: Path
    scratch: Path
    memory_mib: int
    cpus: int
    uefi: bool
    screen: bool
    count_instructions: bool
    disks: list[Disk]
    nics: list[str]

    def further_devices(self) -> list[str]:
        options = []
        for number, disk in enumerate(self.disks, 1):
            options += disk.options(number)
        for number, model in enumerate(self.nics, 1):
            options += nic_options(model, number)
        return options

    def nodes(self) -> list[str]:
        """Two NUMA nodes, for the kernels that know of such things."""
        if self.cpus < 2:
            return []
        half = self.memory_mib // 2
        options = []
        for node, (size, cpus) in enumerate(
            [(half, "0"), (self.memory_mib - half, f"1-{self.cpus - 1}")]
        ):
            options += ["-object", f"memory-backend-ram,id=node{node},size={size}M"]
            options += ["-numa", f"node,memdev=node{node},cpus={cpus}"]
        return options

    def command(self) -> list[host.Arg]:
        """QEMU in its network namespace, still without a console."""
        # QEMU heeds the first mode that it finds.
        cmdline = [CMDLINE, self.append, SCREEN_MODE if self.screen else ""]
        slots = f"slots={MEMORY_SLOTS},maxmem={self.memory_mib + PLUGGABLE_MIB}M"
        return [
            *network.unshare(len(self.nics)),
            *emulator.command(self.count_instructions),
            *("-nodefaults", "-no-user-config", "-display", "none"),
            # The default machine works out its interrupt routes in AML, for seconds if emulated.
            *("-machine", "q35,sata=off,smbus=off,smm=off,vmport=off"),
            *(("-device", "VGA") if self.screen else ("-machine", "i8042=off")),
            *(UEFI if self.uefi else ()),
            *("-m", f"{self.memory_mib}M,{slots}", "-smp", f"sockets={self.cpus}", *self.nodes()),
            *("-kernel", self.kernel.image, "-initrd", self.kernel.initrd),
            *("-append", " ".join(filter(None, cmdline))),
            *drive(self.root, "snapshot=on"),
            *drive(self.payload, "readonly=on"),
            *drive(self.scratch, "cache=unsafe"),
            *("-netdev", f"tap,id=net,ifname={network.TAP},script=no,downscript=no"),
            *("-device", f"virtio-net-pci,netdev=net,mac={network.GUEST_MAC},romfile="),
            *("-device", "i6300esb"),
            *self.further_devices(),
        ]
