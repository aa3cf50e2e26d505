# SPDX-License-Identifier: GPL-2.0
"""What KSU adds to a kernel tree, and what it changes there.

The tools of later commits call supported() and files() to build this commit's kernel.
"""

import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from . import host, packages

DIRECTORIES = """
    Documentation arch block drivers fs include io_uring ipc kernel mm net security
    tools/testing/selftests/ksu
""".split()
LITTER = re.compile(r"(^|/)(__pycache__/|\.#|\..*\.sw.$)|(~|\.o|\.orig|\.rej)$")
PATCHES = host.CHECKOUT / "patches"
TAIL = "ksu_tail_"

# A third of the source, which no x86 kernel is built from.
UNUSED = [
    "Documentation/devicetree",
    "Documentation/translations",
    "arch/*/boot/dts",
    "drivers/gpu/drm/amd/include/asic_reg",
    "tools/perf",
]


class File(NamedTuple):
    data: bytes
    mode: int

    @classmethod
    def read(cls, path: Path) -> "File":
        return cls(path.read_bytes(), 0o755 if path.stat().st_mode & 0o100 else 0o644)

    def write(self, path: Path) -> None:
        """Replace the file: writing into it would reach every tree that links to it."""
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(self.data)
        path.chmod(self.mode)


class Hunk(NamedTuple):
    """Lines of a kernel file, and what a hook makes of them."""

    patch: Path
    old: str
    new: str

    def applied(self, name: str, text: str) -> str:
        """Line numbers differ between series, so the old lines alone must say where it goes."""
        text = "\n" + text
        places = text.count("\n" + self.old)
        if places != 1:
            raise host.Error(f"{self.patch}: {name} has these lines {places} times:\n{self.old}")
        return text.replace("\n" + self.old, "\n" + self.new)[1:]


def supported() -> list[str]:
    """The series that there are hooks for, oldest first."""
    names = [path.name for path in PATCHES.iterdir() if path.is_dir()]
    return sorted(names, key=lambda name: [int(part) for part in name.split(".")])


def pristine(series: str) -> Path:
    """Debian's source of a series, unpacked. Nothing may write to it."""
    packages.need(f"linux-source-{series}", *packages.BUILD)
    tarball = Path(f"/usr/src/linux-source-{series}.tar.xz")
    version = host.output("dpkg-query", "-Wf", "${Version}", f"linux-source-{series}")

    def unpack(stage: Path) -> None:
        host.say(f"unpacking Linux {version}")
        host.prune(stage.parent, keep=len(supported()), hours=24 * 7)
        options = ["--use-compress-program=xz -T0", "--strip-components=1", "--no-same-owner"]
        host.run("tar", "-xf", tarball, "-C", stage, *options, *(f"--exclude={x}" for x in UNUSED))

    return host.cached(host.cache("source") / f"{series}-{host.digest(version)}", unpack)


def sources() -> dict[str, Path]:
    """KSU's own files, by their path in a kernel tree."""
    found = {"kernel/ksu/Kconfig": host.CHECKOUT / "Kconfig"}
    for directory in DIRECTORIES:
        for path in sorted((host.CHECKOUT / directory).rglob("*")):
            name = str(path.relative_to(host.CHECKOUT))
            if path.is_file() and not LITTER.search(name):
                found[name] = path
    return found


def tails() -> dict[str, str]:
    """Each tail, and the kernel file beside it that it is compiled as the end of."""
    return {name: name.replace(f"/{TAIL}", "/") for name in sources() if f"/{TAIL}" in name}


def read_patch(patch: Path) -> dict[str, list[Hunk]]:
    """The hunks of a unified diff, by the file that they change."""

    def side(hunk: str, other: str) -> str:
        lines = re.findall(r".*\n", hunk)
        return "".join(line[1:] or line for line in lines if not line.startswith(other))

    parts = re.split(r"(?m)^--- a/.*\n\+\+\+ b/(\S+)\n", patch.read_text())
    return {
        name: [Hunk(patch, side(x, "+"), side(x, "-")) for x in re.split(r"(?m)^@@.*\n", text)[1:]]
        for name, text in zip(parts[1::2], parts[2::2], strict=True)
    }


def hunks(series: str) -> dict[str, list[Hunk]]:
    """The hooks in each file. A series' patch overrides the common one for the files it names."""
    patches: dict[str, dict[str, list[Hunk]]] = {}
    for patch in [*PATCHES.glob("*.patch"), *PATCHES.glob(f"{series}/*.patch")]:
        patches.setdefault(patch.name, {}).update(read_patch(patch))
    found: dict[str, list[Hunk]] = {}
    for _, changes in sorted(patches.items()):
        for name, more in changes.items():
            found.setdefault(name, []).extend(more)
    return found


def hooked(series: str, source: Path) -> dict[str, File]:
    """The kernel's files that have hooks or a tail, with those in place."""
    hooks, hosts = hunks(series), set(tails().values())
    found = {}
    for name in sorted(hosts.union(hooks)):
        if not (source / name).is_file():
            raise host.Error(f"KSU has a hook or a tail for {name}, which Linux {series} lacks")
        original = File.read(source / name)
        text = original.data.decode()
        for hunk in hooks.get(name, []):
            text = hunk.applied(name, text)
        if name in hosts:
            text += f'\n#ifdef CONFIG_KSU\n#include "{TAIL}{Path(name).name}"\n#endif\n'
        found[name] = File(text.encode(), original.mode)
    return found


def files(series: str, source: Path) -> dict[str, File]:
    """Every file in which a kernel tree with KSU differs from the pristine one."""
    added = {name: File.read(path) for name, path in sources().items()}
    for name in added:
        if (source / name).exists():
            raise host.Error(f"{name} would replace a file of the kernel's: use a hook")
    return added | hooked(series, source)


def diff(series: str) -> bytes:
    """One patch that turns a pristine tree into one with KSU."""
    packages.need("git")
    source = pristine(series)
    with tempfile.TemporaryDirectory() as work:
        for name, file in files(series, source).items():
            file.write(Path(work, "b", name))
            if (source / name).exists():
                File.read(source / name).write(Path(work, "a", name))
        # Unlike diff, git records which of the new files are executable.
        command = ["git", "diff", "--no-index", "--no-prefix", "--no-renames", "a", "b"]
        env = host.environment(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
        result = subprocess.run(command, cwd=work, env=env, capture_output=True, check=False)
    if result.returncode != 1:
        raise host.Error(f"git diff failed: {result.stderr.decode()}")
    return re.sub(rb"(?m)^diff --git b/", b"diff --git a/", result.stdout)
