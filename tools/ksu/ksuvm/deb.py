# SPDX-License-Identifier: GPL-2.0
"""Build the Debian packages, and try them as an admin would."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from . import debian_config, host, image, kernel, packages, plans, suite

OUTPUT = host.CHECKOUT / "debs"
JOBS = ("daemons", "machine")
MACHINE_JOB = host.TOOLS / "package/test"
# All that debian/rules reads.
SOURCES = ["CHANGELOG.md", "debian", "Documentation", "include", "kernel/ksu", "tools/ksu"]
FOR_COMMANDS = """
    build-essential ccache debhelper libjson-c-dev libkmod-dev libmnl-dev libmount-dev
    libsystemd-dev python3-docutils zlib1g-dev
""".split()


def commands(directory: Path) -> Path:
    """The package ksu. It is built from scratch, but always in one place, for ccache."""
    packages.need(*FOR_COMMANDS)
    scratch = host.cache() / "deb"
    with host.locked(scratch):
        host.remove(scratch)
        source = scratch / "ksu"
        source.mkdir(parents=True)
        host.run("cp", "--recursive", "--parents", *SOURCES, source, cwd=host.CHECKOUT)
        options = ["--build=binary", "--no-sign", "--no-pre-clean"]
        environment = host.environment(
            CCACHE_DIR=str(host.cache("ccache")),
            DEB_BUILD_OPTIONS="noautodbgsym terse",
            PATH=f"/usr/lib/ccache:{os.environ['PATH']}",
        )
        host.run("dpkg-buildpackage", *options, cwd=source, env=environment, umask=0o022)
        (package,) = scratch.glob("ksu_*.deb")
        return host.deliver(package, directory)


def kernel_packages(build: kernel.Build, revision: int, directory: Path) -> list[Path]:
    tree = kernel.Tree(build, debian_config.modules())
    with tree.grafted():
        return tree.package(str(revision), directory)


def wrap(built: kernel.Kernel, build: kernel.Build, directory: Path) -> None:
    """A package of one of the small kernels, with no more than the job needs."""
    name = f"linux-image-{built.release}"
    hooks = f"run-parts --arg={built.release} --arg=/boot/vmlinuz-{built.release}"
    files = {
        "DEBIAN/control": f"Package: {name}\nVersion: 1\nArchitecture: amd64\n"
        "Maintainer: nobody\nDescription: a kernel for tests",
        "DEBIAN/postinst": f"#!/bin/sh\nexec {hooks} /etc/kernel/postinst.d",
        f"boot/config-{built.release}": "\n".join(build.options()),
    }
    with tempfile.TemporaryDirectory(prefix="ksu-deb-") as scratch:
        for path, text in files.items():
            Path(scratch, path).parent.mkdir(exist_ok=True)
            Path(scratch, path).write_text(f"{text}\n")
        for path in ("", "DEBIAN", "DEBIAN/postinst"):
            Path(scratch, path).chmod(0o755)
        shutil.copy(built.image, f"{scratch}/boot/vmlinuz-{built.release}")
        shutil.copytree(built.modules, f"{scratch}/lib/modules/{built.release}")
        package = directory / f"{name}_1_amd64.deb"
        host.run("dpkg-deb", "--build", "--root-owner-group", "-Znone", scratch, package)


def machine_job(route: kernel.Route, release: str, job: Path) -> Path:
    shutil.copytree(MACHINE_JOB, job)
    shutil.copytree(plans.SELFTESTS / "joblib/ksujob", job / "ksujob")
    commands(job / "old")
    (job / "new").mkdir()
    for built, build, folder in zip(kernel.pair(route, True), route, ("old", "new"), strict=True):
        if built.package:
            shutil.copy(built.package, job / folder)
        else:
            wrap(built, build, job / folder)
    options = (job / "options").read_text() + (job / f"options-{release}").read_text()
    # The small kernels have no other drivers.
    if any(build.flavour != kernel.DEBIAN for build in route):
        options = re.sub(r"(--disk|--nic) \w+", r"\1 virtio", options)
    (job / "options").write_text(options)
    return job


def make_job(step: plans.Step, scratch: Path) -> Path:
    name, release = step.name.split("-")
    if name == "machine":
        return machine_job(step.route, release, scratch / step.name)
    return suite.copy_job(step._replace(name=name), scratch).rename(scratch / step.name)


def choose(known: tuple[str, ...], asked: str | None, what: str) -> list[str]:
    names = [name for name in (asked or "").split(",") if name]
    for name in names:
        if name not in known:
            message = f"there is no {what} {name!r}; there are: {', '.join(known)}"
            raise host.Error(message, host.EXIT_USAGE)
    return list(dict.fromkeys(names or known))


def rehearse(route: kernel.Route, words: list[str], suites: str | None) -> int:
    """Run each job on each release of Debian."""
    # apt can install a second kernel only if that has a release of its own.
    os.environ["KSU_QUICK"] = "0"
    plan = [
        plans.Step(f"{name}-{release}", route, options=(f"--suite={release}",))
        for name in choose(JOBS, ",".join(words), "job")
        for release in choose(image.SUITES, suites, "suite")
    ]
    return suite.run(plan, make_job=make_job)
