# SPDX-License-Identifier: GPL-2.0
"""Build the Debian packages."""

import shutil
import tempfile
from pathlib import Path

from . import host, image, kernel, packages

OUTPUT = host.CHECKOUT / "debs"
# All that debian/rules reads.
SOURCES = ["debian", "Documentation", "include", "kernel/ksu", "tools/ksu"]
FOR_COMMANDS = ["build-essential", "debhelper", "libjson-c-dev", "python3-docutils", "zlib1g-dev"]
FOR_KERNELS = ["build-essential", "cpio", "debhelper", "fakeroot", "kmod", "rsync"]


def deliver(package: Path, directory: Path) -> Path:
    directory.mkdir(exist_ok=True)
    return Path(shutil.move(package, directory / package.name))


def commands(directory: Path) -> Path:
    """The package ksu."""
    packages.need(*FOR_COMMANDS)
    with tempfile.TemporaryDirectory(prefix="ksu-deb-") as scratch:
        source = Path(scratch, "ksu")
        for name in SOURCES:
            shutil.copytree(host.CHECKOUT / name, source / name, symlinks=True)
        options = ["--build=binary", "--no-sign", "--no-pre-clean"]
        environment = host.environment(DEB_BUILD_OPTIONS="noautodbgsym terse")
        host.run("dpkg-buildpackage", *options, cwd=source, env=environment, umask=0o022)
        (package,) = Path(scratch).glob("ksu_*.deb")
        return deliver(package, directory)


def kernel_packages(build: kernel.Build, revision: int, directory: Path) -> list[Path]:
    """Each revision has a release of its own, so that the running kernel stays to fall back to."""
    packages.need(*FOR_KERNELS)
    tree = kernel.Tree(build)
    with tree.grafted():
        tree.compile(str(revision), "all")
        release = (tree.objects / "include/config/kernel.release").read_text()
        version = f"{release.partition('-')[0]}-{revision}"
        names = [f"KDEB_PKGVERSION={version}", f"KDEB_CHANGELOG_DIST={image.SUITE}"]
        tree.make("bindeb-pkg", *names)
        # Debian's own linux-libc-dev stays.
        wanted = [*tree.source.glob("linux-image-*.deb"), *tree.source.glob("linux-headers-*.deb")]
        built = [deliver(package, directory) for package in wanted]
        for rest in tree.source.glob(f"linux-*_{version}_*"):
            rest.unlink()
    return built
