# SPDX-License-Identifier: GPL-2.0
"""Build the Debian packages, and try them as an admin would."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from . import debian_config, host, kernel, packages, plans, suite

OUTPUT = host.CHECKOUT / "debs"
INSTALL_JOB = host.TOOLS / "package/test"
# All that debian/rules reads.
SOURCES = ["CHANGELOG.md", "debian", "Documentation", "include", "kernel/ksu", "tools/ksu"]
FOR_COMMANDS = """
    build-essential debhelper libjson-c-dev libkmod-dev libmnl-dev libmount-dev libsystemd-dev
    python3-docutils zlib1g-dev
""".split()


def deliver(package: Path, directory: Path) -> Path:
    directory.mkdir(exist_ok=True)
    return Path(shutil.move(package, directory / package.name))


def commands(directory: Path) -> Path:
    """The package ksu."""
    packages.need(*FOR_COMMANDS)
    with tempfile.TemporaryDirectory(prefix="ksu-deb-") as scratch:
        source = Path(scratch, "ksu")
        source.mkdir()
        host.run("cp", "--recursive", "--parents", *SOURCES, source, cwd=host.CHECKOUT)
        options = ["--build=binary", "--no-sign", "--no-pre-clean"]
        environment = host.environment(DEB_BUILD_OPTIONS="noautodbgsym terse")
        host.run("dpkg-buildpackage", *options, cwd=source, env=environment, umask=0o022)
        (package,) = Path(scratch).glob("ksu_*.deb")
        return deliver(package, directory)


def kernel_packages(build: kernel.Build, revision: int, directory: Path) -> list[Path]:
    tree = kernel.Tree(build, debian_config.modules())
    with tree.grafted():
        return tree.package(str(revision), directory)


def build_in_clone(build: kernel.Build, revision: int, directory: Path) -> None:
    """The clone has the same path each time, and so the same kernel tree."""
    clone = host.cache() / "clone"
    with host.locked(clone):
        host.remove(clone)
        host.run("git", "clone", "--quiet", host.CHECKOUT, clone)
        choice = [f"SERIES={build.series}-{build.flavour}", f"REVISION={revision}"]
        host.run("make", f"--directory={clone}", "deb", "LSMOD=/dev/null", *choice)
        for package in (clone / OUTPUT.name).iterdir():
            if not package.name.startswith("linux-headers"):
                deliver(package, directory)


def rehearse(route: kernel.Route) -> int:
    """The job servers, with package/test/ laid over it."""
    packages.need("git")
    plain = kernel.Route.parse(None, None)
    with tempfile.TemporaryDirectory(prefix="ksu-job-") as scratch:
        job = suite.copy_job(plans.Step("servers", plain), Path(scratch)).rename(f"{scratch}/deb")
        shutil.copytree(INSTALL_JOB, job, dirs_exist_ok=True)
        build_in_clone(route.old, 1, job / "old")
        build_in_clone(route.new, 2, job / "new")
        # The first kernel is not to pass its small region on. Emulated, mitigations only slow.
        options = ["--no-ksu", "--append=ksu_region=0 mitigations=off", "--timeout=3600"]
        command = [*suite.rehearsal(plain, job), *options]
        return subprocess.run(command, check=False).returncode
