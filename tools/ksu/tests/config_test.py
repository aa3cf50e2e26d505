# SPDX-License-Identifier: GPL-2.0
"""ksu.conf as people type it, and saved records, read under ASan and UBSan."""

import functools
import json
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from ksuvm import dumps, host

UPDATE = host.TOOLS / "update"
RELEASED_RECORD = host.CHECKOUT / "tools/testing/selftests/ksu/jobs/command/released-record.json"
SCRATCH = tempfile.TemporaryDirectory(prefix="ksu-config-")
DEFAULTS = {"units": [], "restart": [], "automatic": False}

SAMPLE = "[Update]\nUnit=nginx redis-server.service\nRestart=php*-fpm.service\nAutomatic=yes\n"
MEANING = {
    "units": ["nginx", "redis-server.service"],
    "restart": ["php*-fpm.service"],
    "automatic": True,
}
SPELLINGS = {
    "as it is": SAMPLE,
    "no last newline": SAMPLE.rstrip(),
    "CRLF": SAMPLE.replace("\n", "\r\n"),
    "CR": SAMPLE.replace("\n", "\r"),
    "byte order mark": "\ufeff" + SAMPLE,
    "no-break space": SAMPLE.replace(" ", "\xa0"),
    "blanks": SAMPLE.replace("=", " \t= ").replace("\n", " \t\n\n  "),
    "lower case": SAMPLE.lower(),
    "upper case": SAMPLE.replace("Automatic=yes", "AUTOMATIC=YES"),
    "no heading": SAMPLE.removeprefix("[Update]\n"),
    "heading twice": SAMPLE.replace("Restart", "[ Update ]\nRestart"),
    "comments": SAMPLE.replace("\n", "\n# it's = [not] \\\n  ; Unit=x\n"),
    "comments at the end": SAMPLE.replace("\n", "\t# Bob's wish\n"),
    "commas": SAMPLE.replace("nginx ", "nginx,").replace(".service\n", ".service, \n"),
    "quotes": re.sub(r"=(.*)", r'="\1"', SAMPLE),
    "quoted words": SAMPLE.replace("nginx", "'nginx'"),
    "repeated": SAMPLE.replace("nginx ", "nginx\nUnit="),
    "reset": "Unit=a\nRestart=b\nUnit=\nRestart=''\nAutomatic=no\n" + SAMPLE,
    "continued": SAMPLE.replace("nginx ", "\\\n  nginx\\ \r\n# not this \\\n  "),
    "continued to a blank line": SAMPLE.replace("\nRestart", " \\\n\nRestart"),
    "continued to the end": SAMPLE.rstrip() + "\\",
}
FAULTS = {
    "Restrat=cron": "unknown setting 'Restrat': there are Unit, Restart and Automatic",
    "=cron": "unknown setting ''",
    "Restart cron": "'Restart cron' is not of the form Setting=value",
    "Automatic: yes": "is not of the form Setting=value",
    "Automatic=maybe": "'maybe' is neither yes nor no",
    "Automatic=yes no": "'yes no' is neither yes nor no",
    "[Service]": "unknown section [Service]: there is only [Update]",
    "[Update": "the heading lacks its ']'",
    "[Update] Unit=a": "needs a line of its own",
    'Unit="a b': "a quote is not closed",
    "Unit=a ; b": "begin a comment with '#'",
    "Unit=a#b": "'a#b' is not a unit's name",
    "Unit=a \\\nRestart=b": "'Restart=b' is not a unit's name: each setting needs a line",
    "Unit=/usr/sbin/nginx": "'/usr/sbin/nginx' is not a unit's name",
    "Unit=\u201ca\u201d": "'\u201ca\u201d' is not a unit's name",
    "Unit=\x1b[2J": "'\\x1b[2J' is not a unit's name",
    "Unit=" + "a" * 256: "at most 255 characters",
    "Restart=* !postgresql": "'!postgresql': a list cannot have exceptions",
    "Restart=* ! postgresql": "'!': a list cannot have exceptions",
    "Restart=*,^postgresql": "'^postgresql': a list cannot have exceptions",
    "Restart=* -postgresql": "'-postgresql': a list cannot have exceptions",
    "Restart=~postgresql": "'~postgresql': a list cannot have exceptions",
    "Restart=*!postgresql": "'*!postgresql' can match no unit",
    "Restart=php[78": "'php[78' can match no unit",
    "Restart=php]7[": "'php]7[' can match no unit",
    "Unit=a\0b": "there is a NUL byte",
}


@functools.cache
def program():
    path = Path(SCRATCH.name, "show_record")
    names = "input/config lib/list lib/text lib/util record/json record/mapper record/record"
    sources = [UPDATE / f"{name}.c" for name in names.split()]
    sources.append(Path(__file__).with_name("show_record.c"))
    flags = [*dumps.SANITISED.split(), "-D_GNU_SOURCE", f"-idirafter{host.CHECKOUT}/include/uapi"]
    host.run("cc", *flags, f"-I{UPDATE}", "-o", path, *sources, "-ljson-c")
    return path


def show(test, status, *arguments):
    command = [program(), *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)
    test.assertEqual(result.returncode, status, result)
    return result.stderr if status else json.loads(result.stdout)


class Record(unittest.TestCase):
    def setUp(self):
        self.released = json.loads(RELEASED_RECORD.read_text())

    def read(self, text, status=0):
        path = Path(SCRATCH.name, "record.json")
        path.write_text(text)
        return show(self, status, "record", path)

    def test_that_of_the_release_is_read_whole(self):
        record = self.read(json.dumps(self.released))
        for kernel in ("from", "to"):
            self.released[kernel]["kernel_id"] = None
        self.assertEqual(record, self.released | {"volumes": []})

    def test_zero_is_not_null(self):
        blocker = dict.fromkeys(["unit", "tid", "disconnect"])
        blocker |= {
            "kind": "mapping",
            "pid": 7,
            "comm": "a",
            "fd": 0,
            "start": "0",
            "end": "f" * 16,
        }
        blocker |= {"reason": "b", "message": "c", "repeats": 0, "remedies": [], "also": []}
        record = self.read(json.dumps(self.released))
        record["fallback"]["deadline_s"] = record["pause_us"] = 0
        record["phases"][0]["duration_us"] = 0
        record["disconnects"] = [{"pid": 7, "fd": fd, "inode": None} for fd in (0, None)]
        record["blockers"] = [blocker | {"also": [blocker]}]
        self.assertEqual(self.read(json.dumps(record)), record)

    def test_a_damaged_one_is_rejected(self):
        changes = [{"units": 1}, {"units": [1]}, {"to": []}, {"id": "7"}, {"pids": [[]]}]
        for text in [
            "",
            "[]",
            "{}",
            '{"schema": 1',
            *(json.dumps(self.released | x) for x in changes),
        ]:
            self.assertEqual(self.read(text, 2), "Bad message\n", text)


class Config(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(dir=SCRATCH.name))
        self.main = self.folder / "ksu.conf"
        self.drop_ins = self.folder / "ksu.conf.d"

    def show(self, status):
        shown = show(self, status, "config", self.folder)
        return shown if status else shown["config"]

    def read(self, text, status=0):
        self.main.write_bytes(text.encode())
        return self.show(status)

    def drop_in(self, name, text):
        self.drop_ins.mkdir(exist_ok=True)
        (self.drop_ins / name).write_text(text)

    def test_defaults(self):
        shipped = (UPDATE / "ksu.conf").read_text()
        self.assertEqual(self.show(0), DEFAULTS)
        for text in ("", shipped, re.sub(r"(?m)^#(?=\w)", "", shipped)):
            self.assertEqual(self.read(text), DEFAULTS)

    def test_spellings(self):
        for name, text in SPELLINGS.items():
            with self.subTest(name):
                self.assertEqual(self.read(text), MEANING)

    def test_booleans(self):
        for value, words in {True: "1 yes Y true t On", False: "0 No n false f off ''"}.items():
            for word in words.split():
                with self.subTest(word):
                    config = self.read(f"Automatic={not value}\nAutomatic={word}")
                    self.assertIs(config["automatic"], value)

    def test_names_stay_as_typed(self):
        names = ["postgresql@15-main.service", r"a\x2db@c:d.service", "Session-[!0-9]?.scope"]
        names += ["php[[:digit:]]*", "[^p]*"]
        names += [f"u{number}" for number in range(5000)]
        self.assertEqual(self.read(f"Unit={' '.join(names)}")["units"], names)

    def test_faults_name_file_and_line(self):
        for line, reason in FAULTS.items():
            with self.subTest(line):
                message = self.read(f"[Update]\r\n\n# x\nUnit=a \\\n b\n{line}\nUnit=c\n", 2)
                self.assertTrue(message.startswith(f"{self.main}:6: "), message)
                self.assertIn(reason, message)

    def test_utf_16_is_refused(self):
        for encoding in ("utf-16", "utf-16-le", "utf-16-be"):
            self.main.write_bytes(SAMPLE.encode(encoding))
            self.assertRegex(self.show(2), "ksu.conf:1: .* save the file as UTF-8")

    def test_drop_ins_follow_in_order(self):
        self.drop_in("20-b.conf", "[Update]\nUnit=b\nAutomatic=no\n")
        self.drop_in("10-a.conf", "[Update]\nUnit=\nUnit=a\nRestart=r \\")
        for name in ("30-c.conf.dpkg-old", "30-c.conf~", ".#30-c.conf", "README"):
            self.drop_in(name, "not read")
        (self.drop_ins / "40-masked.conf").symlink_to("/dev/null")
        wanted = {"units": ["a", "b"], "restart": ["php*-fpm.service", "r"], "automatic": False}
        self.assertEqual(self.read(SAMPLE), wanted)

    def test_drop_in_alone(self):
        self.drop_in("a.conf", SAMPLE)
        self.assertEqual(self.show(0), MEANING)
        self.drop_in("0.conf", "\nUnits=a\n")
        self.assertIn(f"{self.drop_ins}/0.conf:2: unknown setting 'Units'", self.show(2))

    def test_what_cannot_be_read_is_not_skipped(self):
        self.main.symlink_to("gone")
        self.assertIn(f"cannot read {self.main}: No such file", self.show(2))
        self.main.unlink()
        self.drop_ins.touch()
        self.assertIn(f"cannot read {self.drop_ins}: Not a directory", self.show(2))
        self.drop_ins.unlink()
        (self.drop_ins / "a.conf").mkdir(parents=True)
        self.assertIn(f"cannot read {self.drop_ins}/a.conf: Is a directory", self.show(2))
