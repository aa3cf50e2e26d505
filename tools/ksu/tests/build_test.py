# SPDX-License-Identifier: GPL-2.0
"""The graft, and the patch that stands for it."""

import re
import tempfile
import unittest
from pathlib import Path

from ksuvm import host, kernel, overlay


def scratch(test):
    return Path(test.enterContext(tempfile.TemporaryDirectory(dir=host.cache())))


class Graft(unittest.TestCase):
    def test_only_changes_are_written_and_removals_undone(self):
        tree = kernel.Tree(kernel.Build.parse(None))
        tree.top = scratch(self) / "tree"
        tree.source = tree.top / "linux"
        tree.source.mkdir(parents=True)
        (tree.source / "README").hardlink_to(tree.pristine / "README")
        original = overlay.File.read(tree.pristine / "README")

        def graft(**files):
            tree.files = {name: overlay.File(data, 0o644) for name, data in files.items()}
            with tree.grafted():
                return {path.name: path.read_bytes() for path in tree.source.iterdir()}

        files = {"README": b"hooked", "same": b"1", "edited": b"2", "removed": b"3"}
        self.assertEqual(graft(**files), files)
        self.assertEqual(overlay.File.read(tree.pristine / "README"), original)
        host.run("touch", "--date=@1", *tree.source.iterdir())
        files = {"same": b"1", "edited": b"4"}
        self.assertEqual(graft(**files), files | {"README": original.data})
        untouched = [path.name for path in tree.source.iterdir() if path.stat().st_mtime == 1]
        self.assertEqual(untouched, ["same"])


class Patch(unittest.TestCase):
    def test_makes_the_tree_that_is_tested(self):
        for series in overlay.supported():
            tree = kernel.Tree(kernel.Build(series))
            patched = scratch(self) / "linux"
            host.run("cp", "--archive", "--link", tree.pristine, patched)
            host.run("patch", "-sp1", "--fuzz=0", cwd=patched, input=overlay.diff(series))
            with tree.grafted():
                listings = [self.listing(top, tree) for top in (patched, tree.source)]
            self.assertEqual(*listings)
            self.assertIn("kernel/ksu/Kconfig", listings[0])

    def listing(self, top, tree):
        """The files that differ from the pristine tree's. Most are links to those."""
        find = ["find", "-path", "./build*", "-prune", "-o", "-type", "f", "-printf", "%i %P\\n"]
        pristine = set(host.output(*find, cwd=tree.pristine).splitlines())
        changed = set(host.output(*find, cwd=top).splitlines()) - pristine
        names = {line.split(" ", 1)[1] for line in changed}
        return {
            name: file
            for name in names
            if (file := overlay.File.read(top / name))
            and not ((old := tree.pristine / name).exists() and overlay.File.read(old) == file)
        }

    def test_porting_guide_names_and_counts_every_hook(self):
        guide = (host.CHECKOUT / "Documentation/ksu/porting.rst").read_text()
        for series in overlay.supported():
            text = "".join(patch.read_text() for patch in overlay.patches(series))
            hooked = set(re.findall(r"(?m)^\+\+\+ b/(\S+)", text))
            self.assertEqual([name for name in hooked if f"``{name}``" not in guide], [])
            tails = overlay.appends(series)
            files = len(hooked | {name for name, _ in tails})
            lines = len(re.findall(r"(?m)^[-+](?!-- a/|\+\+ b/)", text)) + 4 * len(tails)
            row = re.search(rf"(?m)^{re.escape(series)} +(\d+) +(\d+)$", guide)
            self.assertEqual(row.groups(), (str(files), str(lines)), series)

    def test_hooks_compile_to_nothing_without_ksu(self):
        for series in overlay.supported():
            tree = kernel.Tree(kernel.Build(series))
            options = kernel.Build(series, "off").options()
            # This has a hook, and is no part of the guest's kernel.
            options.append("CONFIG_MEMTEST=y")
            objects = tree.source / "build-without-ksu"
            # kbuild cannot be asked for a single object of the decompressor's.
            hooked = overlay.hooked(series, tree.pristine)
            targets = [x[:-1] + "o" for x in hooked if x.endswith(".c") and "/boot/" not in x]
            with tree.grafted():
                with self.assertRaisesRegex(host.Error, "did not take CONFIG_NO_SUCH=y"):
                    tree.write_config([*options, "CONFIG_NO_SUCH=y"], objects)
                tree.write_config(options, objects)
                tree.make("KCFLAGS=-Werror", *targets, objects=objects)
                symbols = host.output("nm", *targets, cwd=objects)
            self.assertEqual(re.findall(r"\w*(?<![a-z])ksu\w*", symbols), [])
