# SPDX-License-Identifier: GPL-2.0
"""The images that are kept as test data, and the programs that read them.

See Documentation/ksu/developer/format.rst.
"""

import base64
import gzip
import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from . import host, kernel, overlay, packages, payload

SOURCE = host.TOOLS / "image"
DATA = host.TOOLS / "tests/data"
SCHEMA = DATA / "schema.txt"
SANITISED = "-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all"
FUZZING = ["clang", "libclang-rt-dev"]
LONGEST_BLOB = 64


def build(name: str, into: Path, series: str | None = None, *variables: str) -> Path:
    """One of the programs in tools/ksu/image, with the kernel of this series linked in."""
    if series:
        tree = kernel.Tree(kernel.Build(series))
        with tree.grafted():
            library = tree.kernels(["a"])["a"].image.with_name("vmlinux.o")
        variables += (f"KERNEL={library}",)
    with payload.workspace("image-fuzz" if name == "fuzz" else "image-test") as objects:
        goal = objects / name
        payload.make(SOURCE, f"O={objects}", f"CFLAGS={SANITISED}", *variables, str(goal))
        return Path(shutil.copy(goal, into / f"{name}-{series}" if series else into))


def images() -> list[Path]:
    return sorted(DATA.glob("*.ksu"))


def content(tool: Path, image: Path) -> list[str]:
    """What an image means, with a line of JSON for the header and for each record."""
    shown = json.loads(host.output(tool, "--json", "--data", image))
    for record in shown["records"]:
        for value in record["fields"].values():
            if isinstance(value, dict) and value["size"] > LONGEST_BLOB:
                value["sha256"] = hashlib.sha256(bytes.fromhex(value.pop("data"))).hexdigest()
    return [json.dumps(item) for item in [shown["header"], *shown["records"]]]


def allows_as_much(old: str, new: str) -> bool:
    """Whether a line of ksu-image --schema means what another did, and takes all that it took."""
    if old == new:
        return True
    name, kind, limit = old.split()[1:]
    new_name, new_kind, new_limit = new.split()[1:]
    if new_name != name or (new_kind != kind and (kind, new_kind) != ("ref", "optional-ref")):
        return False
    if kind == "u64":
        return not int(limit, 16) & ~int(new_limit, 16)
    if limit.isdigit():
        return int(new_limit) >= int(limit)
    return new_limit == limit or (new_limit == "any" and limit != "none")


def broken_promises(kept: str, current: str) -> list[str]:
    """How one listing of the schema takes back what an earlier one said."""
    lines: dict[str, str] = {}
    found = []
    for line in current.splitlines():
        if lines.setdefault(line.split()[0], line) != line:
            found.append(f"{line}: its number is taken")
    for old in kept.splitlines():
        new = lines.get(old.split()[0])
        if not new or not allows_as_much(old, new):
            found.append(f"{old}: is now {new or 'gone'}")
    return found


def update_schema(tool: Path) -> None:
    current = host.output(tool, "--schema")
    if found := broken_promises(SCHEMA.read_text() if SCHEMA.exists() else "", current):
        raise host.Error("\n".join(["the schema may only grow:", *found]), 1)
    SCHEMA.write_text(current)


def dump_sample(series: str, job: Path) -> bytes:
    with payload.workspace("image") as objects:
        payload.make(SOURCE, f"O={objects}", str(objects / "sample"))
        shutil.copy(objects / "sample", job)
    shutil.copy(SOURCE / "test/run", job)
    # The bitmap of frames grows with the memory.
    command = [str(host.TOOLS / "ksu-vm"), "run", f"--from={series}", "--memory=512M", str(job)]
    quick = os.environ | {"KSU_QUICK": "1"}
    result = subprocess.run(command, stdout=subprocess.PIPE, env=quick, check=False)
    if result.returncode:
        raise host.Error(f"no image from Linux {series}:\n{result.stdout.decode().rstrip()}")
    return gzip.decompress(base64.b64decode(result.stdout))


def add_image(tool: Path, series: str, job: Path) -> None:
    """Under a name of its own: an image that has been kept is never replaced."""
    number = 1
    while (image := DATA / f"{series}-{number}.ksu").exists():
        number += 1
    (job / "dump.ksu").write_bytes(dump_sample(series, job))
    lines = content(tool, job / "dump.ksu")
    shutil.move(job / "dump.ksu", image)
    image.with_suffix(".jsonl").write_text("\n".join(lines) + "\n")
    print(image.relative_to(host.CHECKOUT))


def make_test_data(series: list[str]) -> int:
    """Bring the list of tags up to date, and add an image from each of these series."""
    packages.need_for_guests(*series)
    DATA.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        tool = build("ksu-image", Path(scratch))
        update_schema(tool)
        for name in series:
            add_image(tool, name, Path(tempfile.mkdtemp(dir=scratch)))
    return 0


def series_without_image() -> list[str]:
    return [series for series in overlay.supported() if not any(DATA.glob(f"{series}-*.ksu"))]


def fuzz(series: str, seconds: str) -> int:
    if not seconds.isdecimal() or not int(seconds):
        raise host.Error(f"TIME takes a number of seconds, not {seconds!r}", host.EXIT_USAGE)
    packages.need(*packages.GUEST, *FUZZING)
    corpus, findings = host.cache("fuzz/corpus"), host.cache("fuzz/findings")
    for image in images():
        shutil.copy(image, corpus)
    options = [f"-max_total_time={seconds}", "-timeout=25", "-max_len=262144"]
    options += [f"-artifact_prefix={findings}/", "-print_final_stats=1"]
    flags = ["CC=clang", f"CFLAGS={SANITISED} -fsanitize=fuzzer"]
    program = build("fuzz", host.cache("fuzz"), series, *flags)
    return int(subprocess.run([program, *options, corpus], check=False).returncode != 0)
