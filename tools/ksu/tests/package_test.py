# SPDX-License-Identifier: GPL-2.0
"""The package ksu, and its hook for kernel packages."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from ksuvm import deb, host, packages

NEW, NEWER, OLD = "99.9-ksu-1", "99.10-ksu-1", "2.6-ksu-1"


def scratch(test):
    return Path(test.enterContext(tempfile.TemporaryDirectory()))


class Package(unittest.TestCase):
    def test_is_clean_and_documents_every_option(self):
        packages.need("lintian", "man-db")
        root = scratch(self)
        package = deb.commands(root)
        host.run("lintian", "--allow-root", "--fail-on=error,warning", package)
        host.run("dpkg-deb", "--extract", package, root)
        self.assertEqual(
            sorted(os.listdir(root / "usr/libexec/ksu")),
            ["kernel-hook", "ksu-init", "ksu-loader", "ksu-worker"],
        )
        for command, section in (("usr/sbin/ksu-update", 8), ("usr/bin/ksu-image", 1)):
            name = Path(command).name
            options = set(re.findall(r"--[a-z][a-z-]+", host.output(root / command, "--help")))
            page = host.output("zcat", root / f"usr/share/man/man{section}/{name}.{section}.gz")
            missing = [x for x in options - {"--help"} if x.replace("-", r"\-") not in page]
            self.assertEqual(missing, [])
            self.assertEqual(self.complete(root, name), options | {"--help"})

    def complete(self, root, name):
        packages.need("bash-completion")
        script = """
            . /usr/share/bash-completion/bash_completion
            . "$1/usr/share/bash-completion/completions/$2"
            COMP_LINE="$2 --" COMP_WORDS=("$2" --) COMP_CWORD=1 COMP_POINT=${#COMP_LINE}
            PATH=$1/usr/sbin:$1/usr/bin:$PATH "_${2/-/_}" "$2"
            echo "${COMPREPLY[@]}"
        """
        return set(host.output("bash", "-c", script, "bash", root, name).split())


class Hook(unittest.TestCase):
    def setUp(self):
        self.root = scratch(self)
        (self.root / "boot").mkdir()

    def hook(self, *arguments):
        """What it tells the admin."""
        command = [host.TOOLS / "package/kernel-hook", *arguments]
        environment = host.environment(DPKG_ROOT=str(self.root))
        result = subprocess.run(command, env=environment, capture_output=True, check=True)
        self.assertEqual(result.stdout, b"")
        return result.stderr.decode()

    def pending(self):
        link = self.root / "var/lib/ksu/pending"
        return os.readlink(link) if link.is_symlink() else None

    def test_notes_the_newest_kernel(self):
        for _ in range(2):
            self.assertIn(f"ksu-update /boot/vmlinuz-{NEW}\n", self.hook("add", NEW))
        self.assertEqual(self.pending(), f"/boot/vmlinuz-{NEW}")
        self.hook("add", NEWER, f"/boot/$(x) y/vmlinuz-{NEWER}")
        self.assertEqual(self.hook("add", NEW), "")
        self.assertEqual(self.pending(), f"/boot/$(x) y/vmlinuz-{NEWER}")

    def test_passes_over_older_kernels_and_the_running_one(self):
        for release in (OLD, os.uname().release):
            self.assertEqual((self.hook("add", release), self.pending()), ("", None))

    def test_says_when_a_reboot_is_needed(self):
        (self.root / f"boot/config-{NEW}").write_text("CONFIG_KEXEC=y\n")
        self.assertIn("takes a reboot", self.hook("add", NEW))
        self.assertIsNone(self.pending())
        (self.root / f"boot/config-{os.uname().release}").write_text("CONFIG_KEXEC=y\n")
        self.assertIn(f"Reboot into {NEWER}", self.hook("add", NEWER))

    def test_forgets_only_a_kernel_that_is_removed(self):
        self.hook("remove", NEW)
        self.hook("add", NEW)
        self.hook("remove", NEWER)
        self.assertIsNotNone(self.pending())
        self.hook("remove", NEW)
        self.assertIsNone(self.pending())
