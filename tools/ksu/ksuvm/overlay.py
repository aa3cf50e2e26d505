# SPDX-License-Identifier: GPL-2.0
"""What KSU adds to a kernel tree, and what it changes there.

Where a function takes a root, that is the checkout or an earlier commit's files.
"""

import os
import re
import shutil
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
PATCHES = "patches"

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


def supported(root: Path = host.CHECKOUT) -> list[str]:
    """The series that there are hooks for, oldest first."""
    names = [path.name for path in root.glob(f"{PATCHES}/*") if path.is_dir()]
    return sorted(names, key=lambda name: [int(part) for part in name.split(".")])


def check_series(series: str, root: Path) -> None:
    if series not in supported(root):
        known = ", ".join(supported(root)) or "none"
        raise host.Error(f"KSU has no port to Linux {series}; it has: {known}", host.EXIT_USAGE)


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


def sources(root: Path = host.CHECKOUT) -> dict[str, Path]:
    """KSU's own files, by their path in a kernel tree."""
    found = {"kernel/ksu/Kconfig": root / "Kconfig"}
    for directory in DIRECTORIES:
        for path in sorted((root / directory).rglob("*")):
            name = str(path.relative_to(root))
            if path.is_file() and not LITTER.search(name):
                found[name] = path
    return found


def patches(series: str, root: Path = host.CHECKOUT) -> list[Path]:
    return sorted((root / PATCHES / series).glob("*.patch"))


def appends(series: str, root: Path = host.CHECKOUT) -> list[tuple[str, str]]:
    """Pairs of a kernel file and a file of KSU's that is compiled as its tail."""
    pairs = []
    for path in sorted((root / PATCHES / series).glob("*.append")):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            words = line.partition("#")[0].split()
            if not words:
                continue
            if len(words) != 2 or not (root / words[1]).is_file():
                raise host.Error(f"{path}:{number}: expected a kernel file and a file of KSU's")
            pairs.append((words[0], words[1]))
    return pairs


def apply(patch: Path, directory: Path) -> None:
    # With two lines of context, the default fuzz would let a hunk land anywhere.
    options = ["--strip=1", "--fuzz=1", "--force", "--no-backup-if-mismatch", "--reject-file=-"]
    result = subprocess.run(
        ["patch", *options, "--input", patch], cwd=directory, capture_output=True, check=False
    )
    if result.returncode:
        report = (result.stdout + result.stderr).decode().rstrip()
        raise host.Error(f"{patch} does not apply:\n{report}")


def hooked(series: str, source: Path, root: Path = host.CHECKOUT) -> dict[str, File]:
    """The kernel's files that have hooks, with the hooks in place."""
    names = {name for name, _ in appends(series, root)}
    for patch in patches(series, root):
        names.update(re.findall(r"^\+\+\+ b/(\S+)", patch.read_text(), re.MULTILINE))
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        for name in names:
            if not (source / name).is_file():
                raise host.Error(f"patches/{series} hooks {name}, which Linux {series} lacks")
            (work / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source / name, work / name)
        for patch in patches(series, root):
            apply(patch, work)
        for name, tail in appends(series, root):
            relative = os.path.relpath(tail, os.path.dirname(name))
            with open(work / name, "a") as file:
                file.write(f'\n#ifdef CONFIG_KSU\n#include "{relative}"\n#endif\n')
        return {name: File.read(work / name) for name in sorted(names)}


def files(series: str, source: Path, root: Path = host.CHECKOUT) -> dict[str, File]:
    """Every file in which a kernel tree with KSU differs from the pristine one."""
    added = {name: File.read(path) for name, path in sources(root).items()}
    for name in added:
        if (source / name).exists():
            raise host.Error(f"{name} would replace a file of the kernel's: use a hook")
    return added | hooked(series, source, root)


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
