# SPDX-License-Identifier: GPL-2.0
"""Rehearse kernel updates in a throw-away Debian guest. See Documentation/ksu/admin/ksu-vm.rst."""

import argparse
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import host, image, kernel, packages, payload, qemu, rehearsal

MIN_MEMORY_MIB = 384
MAX_CPUS = 16
SCRATCH_BYTES = 4 << 30
DISK_BYTES = 32 << 30


def mebibytes(text: str) -> int:
    match = re.fullmatch(r"([0-9]+)(?:([MG])(?:iB)?)?", text, re.IGNORECASE)
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 768M or 2G")
    size = int(match[1]) * (1024 if match[2] in ("G", "g") else 1)
    if size < MIN_MEMORY_MIB:
        raise argparse.ArgumentTypeError(f"the guest needs at least {MIN_MEMORY_MIB}M")
    return size


def positive(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def cpu_count(text: str) -> int:
    if positive(text) > MAX_CPUS:
        raise argparse.ArgumentTypeError(f"the guest's kernel supports {MAX_CPUS} CPUs at most")
    return int(text)


def package_names(text: str) -> list[str]:
    for name in text.split(","):
        if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]+", name):
            raise argparse.ArgumentTypeError(f"{name!r} is not the name of a Debian package")
    return text.split(",")


def job_directory(text: str) -> Path:
    job = Path(text)
    if not job.is_dir():
        raise argparse.ArgumentTypeError(f"{job} is not a directory")
    if not (job / "run").exists():
        raise argparse.ArgumentTypeError(f"{job} has no program named run")
    for program in (job / "run", job / "peer"):
        if program.exists() and not (program.is_file() and program.stat().st_mode & 0o100):
            raise argparse.ArgumentTypeError(f"{program} is not an executable file")
    for parent, _, names in os.walk(job, followlinks=True):
        for path in (Path(parent, name) for name in names):
            if not (path.is_file() and os.access(path, os.R_OK)):
                raise argparse.ArgumentTypeError(f"{path} is not a readable file")
    return job.resolve()


def parser() -> argparse.ArgumentParser:
    guest = argparse.ArgumentParser(add_help=False)
    add = guest.add_argument
    add(
        "--from",
        dest="old",
        metavar="KERNEL",
        help="as 6.1, 6.12-debug or 6.12@COMMIT (default: the newest series)",
    )
    add("--to", dest="new", metavar="KERNEL", help="the kernel to update to (default: the same)")
    add("--suite", choices=image.SUITES, default=image.SUITE, help="default: %(default)s")
    add("--uefi", action="store_true", help="boot through OVMF")
    add(
        "--modules",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="build and install the kernels' modules",
    )
    add("--memory", type=mebibytes, default="1G", metavar="SIZE", help="default: %(default)s")
    add("--cpus", type=cpu_count, default=2, metavar="N", help="default: %(default)s")
    add(
        "--install",
        type=package_names,
        action="extend",
        default=[],
        metavar="PKG,...",
        help="further Debian packages for the guest",
    )
    add("--append", action="append", default=[], metavar="TEXT", help="further kernel parameters")
    add("--disk", choices=qemu.DISKS, action="append", default=[], help="add a blank disk")
    add("--nic", choices=qemu.NICS, action="append", default=[], help="add a network adapter")
    add("--screen", action="store_true", help="add a screen, a keyboard and a mouse")
    add("--count-instructions", action="store_true", help="let each take the guest a nanosecond")
    add("--stock", action="store_true", help="boot all the units that Debian does")
    add("--no-ksu", action="store_true", help="leave out KSU's commands and the kernels in /boot")

    top = argparse.ArgumentParser(description=__doc__)
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    job = commands.add_parser("run", parents=[guest], help="run DIR/run after every boot")
    job.set_defaults(command=run)
    add = job.add_argument
    add("--timeout", type=positive, default=900, metavar="SECONDS", help="default: %(default)s")
    add("--console", type=Path, metavar="FILE", help="where to write the guest's console")
    add("--chroot-peer", action="store_true", help="give the peer the guest's packages")
    add("--may-panic", action="store_true", help="go on after a kernel panic")
    add("--may-oops", action="store_true", help="go on after an oops as well")
    add("job", type=job_directory, metavar="DIR", help="holds run, and perhaps peer")
    interactive = commands.add_parser("shell", parents=[guest], help="a root shell in a guest")
    interactive.set_defaults(command=shell, job=None)
    return top


def blank_disk(path: Path, size: int) -> Path:
    with open(path, "wb") as file:
        file.truncate(size)
    return path


@contextmanager
def prepared(args: argparse.Namespace) -> Iterator[qemu.Machine]:
    """Build whatever is missing."""
    if max(len(args.disk), len(args.nic)) > qemu.MAX_FURTHER:
        message = f"--disk and --nic can each be given {qemu.MAX_FURTHER} times at most"
        raise host.Error(message, host.EXIT_USAGE)
    route = kernel.Route.parse(args.old, args.new)
    packages.need_for_guests(route.old.series, route.new.series)
    if args.uefi:
        packages.need("ovmf")
    root = image.disk(args.suite, args.install)
    old, new = kernel.pair(route, args.modules)
    with tempfile.TemporaryDirectory(prefix="ksu-vm-") as scratch:
        extras = payload.Extras(route, args.stock, not args.no_ksu)
        archive = payload.write(Path(scratch), old, new, args.job, extras)
        blank = blank_disk(Path(scratch, "blank.img"), SCRATCH_BYTES)
        disks = [
            qemu.Disk(kind, blank_disk(Path(scratch, f"disk{number}.img"), DISK_BYTES))
            for number, kind in enumerate(args.disk)
        ]
        append = " ".join(args.append)
        hardware = (args.memory, args.cpus, args.uefi, args.screen, args.count_instructions)
        yield qemu.Machine(old, append, root, archive, blank, *hardware, disks, args.nic)


def run(args: argparse.Namespace) -> int:
    console = args.console or host.cache("consoles") / f"{host.CHECKOUT.name}.log"
    with prepared(args) as machine:
        peer: list[host.Arg] = ["./peer"]
        if args.chroot_peer:
            peer = ["unshare", "--mount", payload.GLUE / "chroot-peer", image.files(machine.root)]
        job = rehearsal.Job(args.job, peer, args.may_panic or args.may_oops, args.may_oops)
        return rehearsal.rehearse(machine, job, console, args.timeout)


def shell(args: argparse.Namespace) -> int:
    with prepared(args) as machine:
        return subprocess.run([*machine.command(), "-serial", "mon:stdio"], check=False).returncode


def main() -> int:
    args = parser().parse_args()
    return int(args.command(args))
