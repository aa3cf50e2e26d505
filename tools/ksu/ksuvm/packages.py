# SPDX-License-Identifier: GPL-2.0
"""Install what this machine lacks."""

import os
import shutil
import subprocess

from . import host

BUILD = """
    bc bison ccache flex gcc kmod libc6-dev libelf-dev libssl-dev lz4 make openssl patch
    sbsigntool xz-utils
""".split()
KERNEL_PACKAGES = ["build-essential", "cpio", "debhelper", "fakeroot", "kmod", "rsync"]
GUEST = """
    debian-archive-keyring e2fsprogs fakeroot iproute2 libjson-c-dev libkmod-dev libmnl-dev
    libmount-dev libsystemd-dev mmdebstrap qemu-system-x86 uidmap util-linux zlib1g-dev
""".split()


def missing(packages: list[str]) -> list[str]:
    if not shutil.which("dpkg-query"):
        raise host.Error("this needs Debian 12: there is no dpkg-query")
    query = ["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n", *packages]
    known = subprocess.run(query, capture_output=True, text=True, check=False).stdout.splitlines()
    return [name for name in packages if f"{name} installed" not in known]


def apt_get(*arguments: str) -> None:
    command = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet", "--yes"]
    command += ["--option=DPkg::Lock::Timeout=600", *arguments]
    host.run(*(["sudo"] if os.geteuid() else []), *command)


def need(*packages: str) -> None:
    names = missing(list(packages))
    if not names:
        return
    if os.geteuid() and not shutil.which("sudo"):
        raise host.Error(f"there is no sudo; as root, run: apt-get install {' '.join(names)}")
    host.say(f"installing {' '.join(names)}")
    try:
        apt_get("update")
    except host.Error:
        # The broken source may well be one that none of these packages comes from.
        host.say("some package lists are out of date; trying with those at hand")
    apt_get("install", "--no-install-recommends", *names)


def need_for_guests(*series: str) -> None:
    """All at once, so that sudo asks before the long builds and not amid them."""
    need(*(f"linux-source-{name}" for name in set(series)), *BUILD, *GUEST)
