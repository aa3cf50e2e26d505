# SPDX-License-Identifier: GPL-2.0
"""The QEMU that runs the guest, and how it runs the guest's CPUs.

With a thread for each emulated CPU, Debian 12's QEMU 7.2 now and then crashes,
or runs code that the guest's kernel has just patched. So emulation uses the
QEMU of Debian's backports, unpacked in the cache and not installed.

That one has a fault of its own. While one CPU changes the machine's memory map,
as Linux does to size each PCI BAR, another CPU's access to a device is looked
up in the new map by its index in the old one. QEMU then aborts, or the access
goes to the wrong device. The victim is nearly always the local APIC, where a
lost end of interrupt leaves the CPU deaf. An x2APIC is reached through MSRs and
not through the memory map, so the guest gets one.
"""

import json
import os
import re
import subprocess
from pathlib import Path

from . import host, image

QEMU = "qemu-system-x86_64"
BACKPORTS = f"{image.SUITE}-backports"
PACKAGES = ["qemu-system-x86", "qemu-system-common", "qemu-system-data", "seabios"]
INTERRUPT_FLAG = 0x200

# Emulated, "rep movsb" moves a byte at a time: do not advertise it as fast.
EMULATED_CPU = ["-cpu", "max,erms=off,fsrm=off,la57=off"]
# Without KVM, Linux uses the x2APIC only together with interrupt remapping.
X2APIC = ["-device", "intel-iommu,intremap=on,eim=on"]
ONE_THREAD = ["-accel", "tcg,thread=single", *EMULATED_CPU]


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


def unpack_backport(stage: Path) -> None:
    """Download with lists of its own, so that this machine's sources stay as they are."""
    host.say(f"fetching QEMU from {BACKPORTS} (the first time only)")
    mirrors = [line.split()[1] for line in image.apt_sources() if line.split()[2] == image.SUITE]
    if not mirrors:
        raise host.Error(f"this machine has no source for {image.SUITE}")
    (stage / "lists/partial").mkdir(parents=True)
    (stage / "sources.list").write_text(f"deb [arch=amd64] {mirrors[0]} {BACKPORTS} main\n")
    settings = {
        "Dir::Etc::SourceList": stage / "sources.list",
        "Dir::Etc::SourceParts": "/dev/null",
        "Dir::State::Lists": stage / "lists",
        "Dir::Cache": stage,
        "APT::Sandbox::User": "root",
    }
    apt = ["apt-get", "-qq", *(f"--option={name}={value}" for name, value in settings.items())]
    host.run(*apt, "update")
    host.run(*apt, "download", *(f"{name}/{BACKPORTS}" for name in PACKAGES), cwd=stage)
    for package in stage.glob("*.deb"):
        host.run("dpkg-deb", "--extract", package, stage)
        package.unlink()
    # Its libraries are those that the installed QEMU has brought.
    host.output(stage / "usr/bin" / QEMU, "--version")


def command(count_instructions: bool) -> list[host.Arg]:
    if count_instructions:
        # Only one thread can count, and with one the installed QEMU is sound.
        return [QEMU, *ONE_THREAD, "-icount", "shift=0,sleep=off"]
    if kvm_works():
        return [QEMU, "-accel", "kvm", "-cpu", "host"]
    try:
        usr = host.cached(host.cache("qemu") / BACKPORTS, unpack_backport) / "usr"
    except host.Error as error:
        host.say(f"{error}; using the installed QEMU, more slowly, on one thread")
        return [QEMU, *ONE_THREAD]
    firmware: list[host.Arg] = ["-L", usr / "share/qemu", "-L", usr / "share/seabios"]
    return [usr / "bin" / QEMU, *firmware, "-accel", "tcg,thread=multi", *EMULATED_CPU, *X2APIC]


def cpu_queries(cpus: int) -> bytes:
    """Monitor commands that stop the guest and ask what has_deaf_cpu() needs."""
    commands: list[object] = [{"execute": "stop"}]
    for cpu in range(cpus):
        for line in ("info registers", "info lapic"):
            arguments = {"command-line": line, "cpu-index": cpu}
            commands.append({"execute": "human-monitor-command", "arguments": arguments, "id": cpu})
    return "".join(f"{json.dumps(command)}\n" for command in commands).encode()


def has_deaf_cpu(replies: list[bytes]) -> bool:
    """Whether a CPU idles with an interrupt still in service, which blocks all later ones.

    Linux acknowledges each before it returns, so only the emulator leaves a CPU like that.
    """
    states: dict[int, str] = {}
    for reply in (json.loads(line) for line in replies if b'"id":' in line):
        if "id" in reply:
            states[reply["id"]] = states.get(reply["id"], "") + reply.get("return", "")
    for state in states.values():
        halted = re.search(r"RFL=([0-9a-f]+) .* HLT=1", state)
        if halted and int(halted[1], 16) & INTERRUPT_FLAG and re.search(r"\nISR\s+\d", state):
            return True
    return False
