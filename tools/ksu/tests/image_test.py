# SPDX-License-Identifier: GPL-2.0
"""The image's format, its reader under ASan and UBSan, and ksu-image."""

import functools
import json
import os
import struct
import subprocess
import tempfile
import unittest
import zlib
from pathlib import Path

from ksuvm import dumps, host, overlay

SEED = os.environ.get("KSU_SEED") or "1"
SERIES = [os.environ["SERIES"].partition("-")[0]] if os.environ.get("SERIES") else None
SERIES = SERIES or overlay.supported()
SCRATCH = tempfile.TemporaryDirectory(prefix="ksu-image-")
# A sanitiser's verdict must not look like one of the tool's exit codes.
SANITISERS = {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99"}

PID, INTERFACE, SECCOMP_FILTER, TIMERFD = 16, 321, 31, 70
OPTIONAL = 0x8000
EM_X86_64, EM_AARCH64 = 62, 183


@functools.cache
def program(name, series=None):
    return dumps.build(name, Path(SCRATCH.name), series)


def run(*command, **options):
    options.setdefault("stdout", subprocess.PIPE)
    options |= {"stderr": subprocess.PIPE, "text": True, "env": SANITISERS, "timeout": 900}
    return subprocess.run(command, check=False, **options)


def field(tag, value):
    data = struct.pack("<q", value) if isinstance(value, int) else value
    return struct.pack("<II", tag, len(data)) + data + bytes(-len(data) % 8)


def record(kind, *fields, number=1, parent=0):
    return struct.pack("<IIII", kind, sum(map(len, fields)), number, parent) + b"".join(fields)


def crc(data):
    return zlib.crc32(data) ^ 0xFFFFFFFF


def dump(*records, bulk=b"", version=1, ids=None, state=3, release=b"test", machine=(0, 0)):
    """Written from format.rst alone, so that the manual is tested too."""
    sections = [struct.pack("<Q", bool(bulk)), b"".join(records), bytes(8 if bulk else 0), bulk]
    header, offset = struct.pack("<II", version, ids or len(records)), 4096
    for data in sections:
        header += struct.pack("<QQI4x", offset, len(data), crc(data))
        offset += len(data)
    header = (header + bytes(40) + release).ljust(400 - 24, b"\0")
    header = (header + struct.pack("<II", *machine)).ljust(4096 - 24, b"\0")
    return b"KSUIMAGE" + struct.pack("<QII", 0, state, crc(header)) + header + b"".join(sections)


def saved(data):
    path = Path(SCRATCH.name, "image")
    path.write_bytes(data)
    return path


class Case(unittest.TestCase):
    def passes(self, *command, **options):
        result = run(*command, **options)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def fails(self, code, cause, *arguments, **options):
        result = run(program("ksu-image"), *arguments, **options)
        self.assertRegex(result.stderr, rf"\Aksu-image: .*{cause}.*\n\Z")
        self.assertEqual((result.returncode, result.stdout or ""), (code, ""))


class KeptData(Case):
    def test_each_series_has_an_image(self):
        self.assertEqual(dumps.series_without_image(), [])

    def test_images_keep_their_meaning(self):
        for image in dumps.images():
            with self.subTest(image.name):
                header, *records = map(json.loads, dumps.content(program("ksu-image"), image))
                kept = list(map(json.loads, image.with_suffix(".jsonl").read_text().splitlines()))
                self.assertEqual(header | kept[0], header)
                for pair in zip(records, kept[1:], strict=True):
                    self.assertEqual(*pair)

    def test_each_kernel_accepts_each_image(self):
        for series in SERIES:
            for image in dumps.images():
                with self.subTest(kernel=series, image=image.name):
                    self.passes(program("ksu-image-kernel", series), "--check", image)

    def test_kernel_rejects_what_only_a_kind_can_see(self):
        image = saved(dump(record(TIMERFD, field(1, 99))))
        self.passes(program("ksu-image"), "--check", image)
        for series in SERIES:
            result = run(program("ksu-image-kernel", series), "--check", image)
            self.assertIn("timerfd record 1: ", result.stderr)
            self.assertEqual(result.returncode, 1)

    def test_schema_only_grows(self):
        current = self.passes(program("ksu-image"), "--schema")
        self.assertEqual(dumps.broken_promises(dumps.SCHEMA.read_text(), current), [])

    def test_each_kernel_has_the_tools_schema(self):
        current = self.passes(program("ksu-image"), "--schema")
        for series in SERIES:
            self.assertEqual(self.passes(program("ksu-image-kernel", series), "--schema"), current)

    def test_what_counts_as_growth(self):
        for old, allowed, forbidden in [
            ("1.1 a.b u32 7", "1.1 a.b u32 10", ["1.1 a.b u32 6", "1.1 a.c u32 7"]),
            ("1.1 a.b u32 7", "1.1 a.b u32 7\n1.2 a.c u32 7", ["1.2 a.b u32 7"]),
            ("1.1 a.b u64 0x5", "1.1 a.b u64 0x7", ["1.1 a.b u64 0x6", "1.1 a.b s64 -"]),
            ("1.1 a.b ref c", "1.1 a.b optional-ref any", ["1.1 a.b ref d", "1.1 a.b blob -"]),
            ("1.1 a.b optional-ref c", "1.1 a.b optional-ref any", ["1.1 a.b ref c"]),
            ("1 a record none", "1 a record none\n2 b record a", ["1 a record any", ""]),
            ("1.1 a.b bool -", "1.1 a.b bool -", ["1.1 a.b bool -\n1.1 a.c bool -"]),
        ]:
            self.assertEqual(dumps.broken_promises(old, allowed), [])
            for new in forbidden:
                self.assertEqual(len(dumps.broken_promises(old, new)), 1, (old, new))


class Properties(Case):
    def test_round_trip_and_limits(self):
        self.passes(program("round-trip"), SEED)

    def test_damage(self):
        for series in SERIES:
            image = [path for path in dumps.images() if path.name.startswith(f"{series}-")][-1]
            with self.subTest(series), image.open("rb") as file:
                self.passes(program("damage", series), SEED, stdin=file)


class Command(Case):
    def show(self, data, *options):
        return self.passes(program("ksu-image"), *options, saved(data))

    def test_values(self):
        blob = field(2, struct.pack("<QQ", 8, 3))
        timer = record(TIMERFD, field(1, -3), field(6, -7), field(8, -1))
        seccomp = record(SECCOMP_FILTER, blob, field(3, 1), number=2)
        image = dump(timer, seccomp, bulk=b"01234567abc")
        self.assertEqual(
            self.show(image).split("\n\n")[1:],
            [
                "timerfd #1\n    clock: -3\n    deadline: -7\n"
                "    ticks: 18446744073709551615 (0xffffffffffffffff)",
                "seccomp_filter #2\n    program: 3 bytes\n    log: true\n",
            ],
        )
        self.assertIn("program: 616263\n", self.show(image, "--data"))
        self.assertEqual(
            [item["fields"] for item in json.loads(self.show(image, "--json"))["records"]],
            [
                {"clock": -3, "deadline": "-7", "ticks": str(2**64 - 1)},
                {"program": {"size": 3}, "log": True},
            ],
        )
        self.assertEqual(self.show(image, "--check"), "")

    def test_a_header_without_a_machine_is_for_x86_64(self):
        for machine in [(0, 0), (EM_X86_64, 4096)]:
            header = json.loads(self.show(dump(record(PID), machine=machine), "--json"))["header"]
            self.assertEqual((header["machine"], header["page_size"]), (EM_X86_64, 4096))

    def test_any_bytes_are_printed_safely(self):
        name = b'\x1b[2J\n"\xff\xc2\x9b\xe2\x80\xae%n'
        image = dump(record(INTERFACE, field(1, name + b"\0")), release=name.ljust(80, b"x"))
        escaped = r'\x1b[2J\x0a"\xff\xc2\x9b\xe2\x80\xae%n'
        self.assertIn(f'name: "{escaped}"\n', self.show(image))
        self.assertIn(f"release: {escaped}{'x' * 58}\n", self.show(image))
        text = self.show(image, "--json")
        self.assertRegex(text, r"\A[ -~\n]*\Z")
        shown = json.loads(text)["records"][0]["fields"]["name"]
        self.assertEqual(shown, name.decode(errors="replace"))

    def test_only_an_optional_tag_is_skipped(self):
        hinted = record(PID, field(OPTIONAL | 999, 1), field(1, 5))
        self.assertIn("nr: 5\n", self.show(dump(hinted)))
        self.fails(1, "pid record 1: tag 999 is unknown", saved(dump(record(PID, field(999, 1)))))

    def test_bad_images(self):
        good = dump(record(PID, field(1, 5)))
        for cause, data in [
            ("it is empty", b""),
            ("not a KSU image", b"x"),
            ("not a KSU image", program("ksu-image").read_bytes()),
            ("cut short", good[:100]),
            ("cut short", good[:-1]),
            ("past its end", good + b"\0"),
            ("header fails its checksum", good[:999] + b"\1" + good[1000:]),
            ("records fail their checksum", good[:-1] + b"\1"),
            ("format is unknown", dump(version=999)),
            ("another architecture", dump(machine=(EM_AARCH64, 4096))),
            ("another page size", dump(machine=(EM_X86_64, 65536))),
            ("not the dump of a dry run", dump(state=1)),
            ("record type 511 is unknown", dump(record(511))),
            ("two records have one id", dump(record(PID), record(PID))),
            ("far more ids than records", dump(record(PID), ids=2**25)),
            ("its parent is missing or of the wrong type", dump(record(PID, parent=1))),
        ]:
            with self.subTest(cause):
                self.fails(1, cause, "--json", saved(data))

    def test_bad_files(self):
        directory = Path(self.enterContext(tempfile.TemporaryDirectory(dir=host.cache())))
        os.mkfifo(directory / "fifo")
        self.fails(2, r"\\x0a: No such file", directory / "\n")
        self.fails(2, "is a directory", directory)
        self.fails(2, "is not a regular file", directory / "fifo")
        with open("/dev/full", "w") as full:
            self.fails(2, "cannot write", saved(dump()), stdout=full)

    def test_bad_usage(self):
        self.assertIn("Usage: ksu-image", self.passes(program("ksu-image"), "--help"))
        self.fails(2, "name the image")
        self.fails(2, "unknown option --jsno", "--jsno")
        self.fails(2, "unknown option -x", "-x")
        self.fails(2, "unexpected argument 'b'", "a", "b")
        self.fails(2, "--check goes with no other", "--check", "--json", "a")
        self.fails(2, "--schema goes with nothing else", "--schema", "a")
