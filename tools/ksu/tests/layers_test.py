# SPDX-License-Identifier: GPL-2.0
"""The shape of the code, as internals.rst and user-space.rst in the manual give it."""

import os
import re
import unittest

from ksuvm import host, overlay

IMAGE, ENGINE, KINDS, PHASES = range(4)
SOURCES = {
    name: path.read_text()
    for name, path in overlay.sources().items()
    if name.endswith((".c", ".h", ".S")) and not name.startswith("tools/")
}


def layer(name):
    if re.match(r"(kernel|include)/ksu/(image|schema|compat)/|include/ksu/limits", name):
        return IMAGE
    if re.match(r"(kernel|include)/ksu/engine/", name):
        return ENGINE
    if re.fullmatch(r"kernel/ksu/[^/]+", name):
        return PHASES
    # The hooks' headers and the uapi include nothing of KSU's.
    return IMAGE if re.match(r"mm/ksu_reserve|include/(linux|net|uapi)/", name) else KINDS


def includes(name):
    """Those of KSU's files that this one includes."""
    found = [f"include/{x}" for x in re.findall(r"#include <(.*)>", SOURCES[name])]
    for path in re.findall(r'#include "(.*)"', SOURCES[name]):
        found.append(os.path.normpath(os.path.join(os.path.dirname(name), path)))
    return [x for x in found if x in SOURCES]


def edges():
    return [(name, other) for name in SOURCES for other in includes(name)]


class Layers(unittest.TestCase):
    def test_no_layer_includes_one_above_it(self):
        self.assertEqual([(a, b) for a, b in edges() if layer(a) < layer(b)], [])

    def test_kinds_use_only_the_public_headers_of_the_layers_below(self):
        private = ("kernel/ksu/engine/", "kernel/ksu/image/")
        found = [(a, b) for a, b in edges() if layer(a) == KINDS and b.startswith(private)]
        self.assertEqual(found, [])

    def test_neither_the_engine_nor_the_phases_name_a_type_of_record(self):
        pattern = r"KSU_TYPE_(?!none|any)[a-z]\w*|ksu_register_kind\(|<ksu/schema/(?!core)"
        for name, text in SOURCES.items():
            if layer(name) in (ENGINE, PHASES) and name.endswith(".c"):
                self.assertEqual(re.findall(pattern, text), [], name)

    def test_the_top_folder_stays_small(self):
        self.assertLessEqual(sum(layer(name) == PHASES for name in SOURCES), 10)

    def test_no_source_file_is_included_unless_it_is_a_tail(self):
        self.assertEqual([(a, b) for a, b in edges() if b.endswith(".c")], [])

    def test_nothing_depends_on_a_version_number(self):
        found = [name for name, text in SOURCES.items() if "LINUX_VERSION_CODE" in text]
        self.assertEqual(found, [])


class Commands(unittest.TestCase):
    ORDER = "lib machine init record input save plan advice system boot worker command loader"
    FILES = sorted((host.TOOLS / "update").rglob("*.[ch]"))

    def test_no_folder_includes_a_later_one(self):
        order = self.ORDER.split()
        for path in self.FILES:
            own = order.index(path.relative_to(host.TOOLS / "update").parts[0])
            folders = re.findall(r'#include "(\w+)/', path.read_text())
            self.assertEqual([x for x in folders if order.index(x) > own], [], path)

    def test_json_stays_at_the_edge(self):
        found = {path.stem for path in self.FILES if "json_object" in path.read_text()}
        self.assertEqual(found, {"json", "mapper", "text"})
