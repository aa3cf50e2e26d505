# SPDX-License-Identifier: GPL-2.0
"""The graft, and the patch that stands for it."""

import re
import tempfile
import unittest
from pathlib import Path
from unittest import mock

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


class Hunks(unittest.TestCase):
    PATCH = "Prose\n\n--- a/{0}\n+++ b/{0}\n@@ -1,2 +1,3 @@\n one\n+{1}\n two\n"

    def setUp(self):
        self.patches = scratch(self)
        self.enterContext(mock.patch.object(overlay, "PATCHES", self.patches))

    def test_lands_only_where_its_lines_are_unique(self):
        (self.patches / "a.patch").write_text(self.PATCH.format("x.c", "hook"))
        [hunk] = overlay.hunks("6.1")["x.c"]
        self.assertEqual(hunk.applied("x.c", "zero\none\ntwo\n"), "zero\none\nhook\ntwo\n")
        for text, places in [("one\ntwo\nand\none\ntwo\n", 2), ("none\ntwo\n", 0)]:
            with self.assertRaisesRegex(host.Error, f"a.patch: x.c has these lines {places} times"):
                hunk.applied("x.c", text)

    def test_a_series_overrides_only_the_files_that_it_names(self):
        common = self.PATCH.format("x.c", "common") + self.PATCH.format("y.c", "common")[7:]
        (self.patches / "a.patch").write_text(common)
        (self.patches / "6.1").mkdir()
        (self.patches / "6.1/a.patch").write_text(self.PATCH.format("y.c", "special"))
        for series, expected in [("6.1", "special"), ("6.12", "common")]:
            added = {
                name: [hunk.new.split()[1] for hunk in hunks]
                for name, hunks in overlay.hunks(series).items()
            }
            self.assertEqual(added, {"x.c": ["common"], "y.c": [expected]})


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

    def test_porting_guide_counts_the_hooks_and_the_tails(self):
        guide = (host.CHECKOUT / "Documentation/ksu/developer/porting.rst").read_text()

        def row(title):
            return [int(x) for x in re.search(rf"(?m)^{title} +(\d+) +(\d+)$", guide).groups()]

        for name, pattern in [("Common hooks", "*.patch")] + [
            (f"Overrides for {series}", f"{series}/*.patch") for series in overlay.supported()
        ]:
            text = "".join(patch.read_text() for patch in overlay.PATCHES.glob(pattern))
            files = set(re.findall(r"(?m)^\+\+\+ b/(\S+)", text))
            lines = re.findall(r"(?m)^[-+](?!-- a/|\+\+ b/)", text)
            self.assertEqual(row(name), [len(files), len(lines)], name)
        tails = [(host.CHECKOUT / name).read_text() for name in overlay.tails()]
        self.assertEqual(row("Tails"), [len(tails), round("".join(tails).count("\n"), -2)])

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
