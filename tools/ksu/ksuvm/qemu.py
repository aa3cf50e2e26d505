# SPDX-License-Identifier: GPL-2.0
"""The virtual machine."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import host, image, network
from .kernel import Kernel

QEMU = "qemu-system-x86_64"

# Level 5 lets warnings through. The emulated TSC and timer look faulty on a busy
# host, and without the TSC the vDSO would only make system calls.
CMDLINE = (
    f"root=/dev/vda rootfstype=ext4 rw init={image.INIT} console=ttyS0,115200 quiet loglevel=5"
    " tsc=reliable no_timer_check net.ifnames=0"
)


def kvm_works() -> bool:
    """Some virtual machines have a /dev/kvm with nothing behind it."""
    offered = re.search(r"^flags\b.* (vmx|svm)\b", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    if not offered or not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return False
    # With nothing to boot the firmware resets the machine, which here ends QEMU.
    probe = "-accel kvm -cpu host -nodefaults -display none -no-reboot -boot reboot-timeout=0"
    try:
        subprocess.run([QEMU, *probe.split()], capture_output=True, timeout=10, check=True)
    except subprocess.SubprocessError:
        return False
    return True


def accelerator() -> list[str]:
    if kvm_works():
        return ["-accel", "kvm", "-cpu", "host"]
    # Emulated, "rep movsb" moves a byte at a time: do not advertise it as fast.
    return ["-accel", "tcg,thread=multi", "-cpu", "max,erms=off,fsrm=off,la57=off"]


def drive(path: Path, options: str) -> list[str]:
    return ["-drive", f"file={str(path).replace(',', ',,')},format=raw,if=virtio,{options}"]


@dataclass(frozen=True)
class Machine:
    kernel: Kernel
    append: str
    root: Path
    payload: Path
    scratch: Path
    memory_mib: int
    cpus: int

    def command(self) -> list[host.Arg]:
        """QEMU in its network namespace, still without a console."""
        return [
            *network.unshare(),
            *(QEMU, "-nodefaults", "-no-user-config", "-display", "none", *accelerator()),
            # The default machine works out its interrupt routes in AML, for seconds if emulated.
            *("-machine", "q35,sata=off,smbus=off,smm=off"),
            *("-m", f"{self.memory_mib}M", "-smp", str(self.cpus)),
            *("-kernel", self.kernel.image, "-initrd", self.kernel.initrd),
            *("-append", f"{CMDLINE} {self.append}".strip()),
            *drive(self.root, "snapshot=on"),
            *drive(self.payload, "readonly=on"),
            *drive(self.scratch, "cache=unsafe"),
            *("-netdev", f"tap,id=net,ifname={network.TAP},script=no,downscript=no"),
            *("-device", f"virtio-net-pci,netdev=net,mac={network.GUEST_MAC},romfile="),
        ]
