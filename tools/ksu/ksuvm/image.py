# SPDX-License-Identifier: GPL-2.0
"""The guest's root file system: Debian, made once and never written to."""

import os
import shlex
import subprocess
from functools import partial
from pathlib import Path

from . import host

# The host's release, and the guest's unless another is asked for.
SUITE = "bookworm"
SUITES = (SUITE, "trixie")
SIZE = "16G"
BASE = """
    dbus e2fsprogs iproute2 kexec-tools kmod less libjson-c5 login memcached passwd procps python3
    strace systemd systemd-sysv util-linux xfsprogs
""".split()

# The payload of each run replaces this script with a link to systemd.
INIT = "/etc/ksu-vm/init"
UNPACK = "#!/bin/sh\ntar -xf /dev/vdb -C / --keep-directory-symlink && sync && exec /sbin/init\n"

SETUP = f"""
    useradd --create-home --shell /bin/bash user
    systemctl --quiet disable memcached.service
    echo ksu >/etc/hostname
    echo '127.0.0.1 localhost ksu' >/etc/hosts
    echo '::1 localhost' >>/etc/hosts
    : >/etc/resolv.conf
    install -D /dev/null {INIT}
    printf %s {shlex.quote(UNPACK)} >{INIT}
"""

# Inside, there is no name resolution.
APT_FROM_OUTSIDE = 'APT_CONFIG="$MMDEBSTRAP_APT_CONFIG" apt-get --yes -oDPkg::Chroot-Directory="$1"'


def apt_sources(suite: str = SUITE) -> list[str]:
    """The suite, from where this machine gets Debian. With none, mmdebstrap has a default."""
    line = "deb $(REPO_URI) $(CODENAME) main"
    targets = host.output("apt-get", "indextargets", "--format", line, "Origin: Debian")
    names = {SUITE + part: suite + part for part in ("", "-updates", "-security")}
    sources = {tuple(line.split()[1:3]) for line in targets.splitlines()}
    return sorted(f"deb {uri} {names[name]} main" for uri, name in sources if name in names)


def bootstrap(suite: str, tarball: Path, *options: str) -> None:
    proxies = host.output("apt-config", "dump", "--no-empty", "Acquire").splitlines()
    host.run(
        "mmdebstrap",
        "--architectures=amd64",
        "--skip=output/dev",
        "--dpkgopt=path-exclude=/usr/share/doc/*",
        "--dpkgopt=path-exclude=/usr/share/locale/*",
        *(f"--aptopt={line}" for line in proxies if "::proxy" in line.lower()),
        *options,
        suite,
        tarball,
        *apt_sources(suite),
    )


def format_disk(tarball: Path, disk: Path) -> None:
    # Without root, fakeroot keeps the files' owners from tar to mke2fs.
    script = """
        mkdir -p -m 755 "$2.tree" "$2.tree/dev" &&
        tar -xpf "$1" -C "$2.tree" --numeric-owner &&
        mke2fs -q -t ext4 -E lazy_itable_init=0 -N 262144 -J size=32 -d "$2.tree" "$2" "$3" &&
        rm -rf "$2.tree"
    """
    fakeroot = ["fakeroot"] if os.geteuid() else []
    host.run(*fakeroot, "sh", "-c", script, "sh", tarball, disk, SIZE)


def make_base(suite: str, stage: Path) -> None:
    host.say(f"making the guest's system, Debian {suite} (the first time only: about a minute)")
    bootstrap(
        suite,
        stage / "root.tar",
        "--variant=apt",
        f"--include={','.join(BASE)}",
        f'--customize-hook=chroot "$1" sh -ec {shlex.quote(SETUP)}',
    )
    format_disk(stage / "root.tar", stage / "root.img")


def disk(suite: str, extra: list[str]) -> Path:
    """The root disk with these further packages, which are installed on top of the base."""
    store = host.cache("images")
    base = host.cached(store / host.digest(suite, SIZE, BASE, SETUP), partial(make_base, suite))
    extra = sorted(set(extra) - set(BASE))
    if not extra:
        return base / "root.img"

    def make_variant(stage: Path) -> None:
        host.say(f"adding {', '.join(extra)} to the guest's system (the first time only)")
        host.prune(store, keep=4, hours=24 * 7)
        bootstrap(
            suite,
            stage / "root.tar",
            "--variant=custom",
            f"--setup-hook=tar-in {shlex.quote(str(base / 'root.tar'))} /",
            f"--customize-hook={APT_FROM_OUTSIDE} install -- {shlex.join(extra)}",
        )
        format_disk(stage / "root.tar", stage / "root.img")
        (stage / "root.tar").unlink()

    return host.cached(store / host.digest(base.name, extra), make_variant) / "root.img"


def files(root: Path) -> Path:
    """What a root disk holds, as a directory."""

    def unpack(stage: Path) -> None:
        # It complains of each owner that it may not set, and its status says nothing.
        command: list[host.Arg] = ["debugfs", "-R", "rdump / .", root]
        host.run(*command, cwd=stage, stderr=subprocess.DEVNULL)
        if not (stage / "var/lib/dpkg/status").exists():
            raise host.Error(f"debugfs could not unpack {root}")

    return host.cached(root.with_name("files"), unpack)
