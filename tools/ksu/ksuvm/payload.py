# SPDX-License-Identifier: GPL-2.0
"""What one run adds to the guest: a tar file, unpacked before systemd first starts."""

import io
import os
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from . import history, host, image, network
from .kernel import Kernel, Route

GLUE = host.TOOLS / "guest"
UNITS = "/etc/systemd/system"
# Where the next kernel's commands wait, if they are not those of the first kernel.
NEXT_COMMANDS = "/usr/local/lib/ksu-vm/next"

# Booting is part of every test and every pause, and these do nothing for this guest.
MASKED_UNITS = """
    apt-daily-upgrade.timer apt-daily.timer dev-hugepages.mount dpkg-db-backup.timer
    e2scrub_all.timer e2scrub_reap.service fstrim.timer getty-static.service getty.target
    kexec-load.service kexec.service ldconfig.service modprobe@.service
    systemd-ask-password-console.path systemd-ask-password-wall.path systemd-firstboot.service
    systemd-journal-catalog-update.service systemd-journal-flush.service
    systemd-machine-id-commit.service systemd-modules-load.service systemd-pstore.service
    systemd-random-seed.service systemd-remount-fs.service systemd-sysusers.service
    systemd-tmpfiles-clean.timer systemd-tmpfiles-setup-dev.service systemd-update-done.service
    systemd-update-utmp-runlevel.service systemd-update-utmp.service
    systemd-user-sessions.service
""".split()
MASKED_GENERATORS = """
    cryptsetup getty gpt-auto hibernate-resume integritysetup rc-local run system-update
    veritysetup
""".split()
# These start on demand instead.
UNWANTED = ["dbus.service", "systemd-logind.service"]


class Extras(NamedTuple):
    """What the guest has besides the job. A stock guest boots all of Debian's units."""

    route: Route
    stock: bool
    ksu: bool


@contextmanager
def workspace(name: str, source: Path = host.CHECKOUT) -> Iterator[Path]:
    """A build directory for the programs of this checkout or of a commit, locked."""
    path = host.cache("programs", f"{name}-{host.digest(str(source))}")
    with host.locked(path):
        os.utime(path)
        host.prune(path.parent, keep=8, hours=24)
        yield path


def make(directory: Path, *arguments: str) -> None:
    command = ["make", "--silent", f"--jobs={host.JOBS}", f"--directory={directory}"]
    host.run(*command, *arguments, env=host.environment())


def install_ksu(root: Path, commit: str) -> None:
    root.mkdir()
    source = history.files(commit)
    for tool in ("update", "image"):
        with workspace(tool, source) as objects:
            make(source / "tools/ksu" / tool, f"O={objects}", f"DESTDIR={root}", "install")


def normalise(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Everything is root's, and readable by all whatever the umask was."""
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
    member.mtime = int(member.mtime)
    return member


class Payload(tarfile.TarFile):
    def copy(self, name: str, path: Path, follow_links: bool = True) -> None:
        self.dereference = follow_links
        self.add(path, name, filter=normalise)

    def text(self, name: str, text: str) -> None:
        member = tarfile.TarInfo(name.lstrip("/"))
        member.size = len(text.encode())
        member.mtime = 1
        self.addfile(member, io.BytesIO(text.encode()))

    def symlink(self, name: str, target: str) -> None:
        member = tarfile.TarInfo(name.lstrip("/"))
        member.type = tarfile.SYMTYPE
        member.linkname = target
        member.mtime = 1
        self.addfile(member)

    def trim_boot(self) -> None:
        for unit in MASKED_UNITS:
            self.symlink(f"{UNITS}/{unit}", os.devnull)
        for unit in UNWANTED:
            self.symlink(f"{UNITS}/multi-user.target.wants/{unit}", os.devnull)
        for name in MASKED_GENERATORS:
            self.symlink(f"{UNITS}-generators/systemd-{name}-generator", os.devnull)
        # It is systemd-user-sessions.service that would lift this ban.
        self.symlink("/etc/tmpfiles.d/systemd-nologin.conf", os.devnull)
        # Its BPF firewall would have to pass the verifier at every boot.
        self.text(f"{UNITS}/systemd-journald.service.d/ksu-vm.conf", "[Service]\nIPAddressDeny=\n")

    def add_glue(self) -> None:
        self.symlink(image.INIT, "/sbin/init")
        for name in ("end-run", "environment", "job", "shell"):
            self.copy(f"/etc/ksu-vm/{name}", GLUE / name)
        for unit in ("ksu-vm.service", "ksu-vm-network.service"):
            self.copy(f"{UNITS}/{unit}", GLUE / unit)
            self.symlink(f"{UNITS}/multi-user.target.wants/{unit}", f"../{unit}")
        self.text("/etc/ksu-vm/network", network.GUEST_SETUP)
        addresses = "".join(f"{name}={value}\n" for name, value in network.ADDRESSES.items())
        self.text("/etc/ksu-vm/addresses", addresses)

    def add_kernels(self, old: Kernel, new: Kernel) -> None:
        for kernel in {old, new}:
            self.copy(f"/boot/vmlinuz-{kernel.release}", kernel.image)
            self.copy(f"/boot/initrd.img-{kernel.release}", kernel.initrd)

    def add_modules(self, old: Kernel, new: Kernel) -> None:
        if not old.has_modules:
            # Each request for a module would start modprobe in vain.
            self.text("/etc/sysctl.d/ksu-vm.conf", "kernel.modprobe =\n")
            # The kernel has a mount point for binfmt_misc, which is a module.
            for unit in ("proc-sys-fs-binfmt_misc.automount", "systemd-binfmt.service"):
                self.symlink(f"{UNITS}/{unit}", os.devnull)
        for kernel in {old, new}:
            self.copy(f"/usr/lib/modules/{kernel.release}", kernel.modules)

    def add_commands(self, scratch: Path, route: Route) -> None:
        install_ksu(scratch / "first", route.old.commit)
        for path in (scratch / "first").iterdir():
            self.copy(path.name, path, follow_links=False)
        if route.new.commit != route.old.commit:
            install_ksu(scratch / "next", route.new.commit)
            self.copy(NEXT_COMMANDS, scratch / "next", follow_links=False)

    def add_job(self, job: Path) -> None:
        """Only the files of its root/ are copied, so that directories keep their owners."""
        self.copy("/srv/job", job)
        self.copy(f"{UNITS}/ksu-update.service.d/ksu-vm.conf", GLUE / "end-run.conf")
        for path in (job / "root").rglob("*"):
            if path.is_file():
                self.copy(str(path.relative_to(job / "root")), path)


def write(scratch: Path, old: Kernel, new: Kernel, job: Path | None, extras: Extras) -> Path:
    """Pack the kernels, KSU's tools, and the job or else the interactive shell."""
    with Payload(scratch / "payload.tar", "w") as payload:
        payload.add_glue()
        payload.text("/etc/ksu-vm/releases", f"{old.release} {new.release}\n")
        payload.add_modules(old, new)
        if not extras.stock:
            payload.trim_boot()
        if extras.ksu:
            payload.add_kernels(old, new)
            payload.add_commands(scratch, extras.route)
        if job:
            payload.add_job(job)
        else:
            payload.copy(f"{UNITS}/ksu-vm.service.d/shell.conf", GLUE / "shell.conf")
    return scratch / "payload.tar"
