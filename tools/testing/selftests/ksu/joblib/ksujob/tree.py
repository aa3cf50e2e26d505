# SPDX-License-Identifier: GPL-2.0
"""Root directories for containers, made of hard links to the guest's own files."""

import os
import re
from pathlib import Path

from ksujob.support import read, sh

MERGED = ["bin", "lib", "lib64", "sbin"]
EMPTY = "dev etc proc root run sys tmp usr/bin usr/lib usr/lib64 usr/sbin var/log".split()


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.make_directories(*EMPTY)
        (root / "tmp").chmod(0o1777)
        for name in MERGED:
            (root / name).symlink_to(f"usr/{name}")
        self.add("/etc/group", "/etc/nsswitch.conf", "/etc/os-release", "/etc/passwd")

    def __truediv__(self, path: str | Path) -> Path:
        return self.root / str(path).lstrip("/")

    def make_directories(self, *paths: str) -> None:
        for path in paths:
            (self / path).mkdir(parents=True, exist_ok=True)

    def add(self, *paths: str | Path) -> None:
        """A link brings the file that it leads to, and a directory comes empty."""
        for path in map(Path, paths):
            self._add(path.parent.resolve() / path.name)

    def _add(self, path: Path) -> None:
        if os.path.lexists(copy := self / path) or not os.path.lexists(path):
            return
        copy.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir() and not path.is_symlink():
            copy.mkdir()
            return
        os.link(path, copy, follow_symlinks=False)
        if path.is_symlink() and path.is_file():
            self.add(path.parent / path.readlink())

    def add_directories(self, *paths: str) -> None:
        for path in paths:
            self.add(path, *Path(path).rglob("*"))

    def add_programs(self, *paths: str) -> None:
        """With their libraries."""
        self.add(*paths, *set(re.findall(r"(/\S+) \(0x", sh("ldd", *paths))))

    def add_packages(self, *names: str) -> None:
        """Without their manuals, and without the libraries of other packages."""
        for name in names:
            (listing,) = Path("/var/lib/dpkg/info").glob(f"{name}[.:]*list")
            self.add(*(path for path in read(listing).splitlines() if "/share/man/" not in path))
