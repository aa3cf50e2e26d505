# SPDX-License-Identifier: GPL-2.0
"""Debian's own kernel configuration, and the modules that it is trimmed to."""

import lzma
import os
from pathlib import Path

from . import host, packages

ALWAYS_KEPT = host.TOOLS / "config/debian.modules"
FOR_TESTS = host.TOOLS / "package/test.modules"
LOADED = Path("/proc/modules")


def text(series: str) -> str:
    packages.need(f"linux-config-{series}", "zstd")
    packed = Path(f"/usr/src/linux-config-{series}/config.amd64_none_amd64.xz")
    return lzma.decompress(packed.read_bytes()).decode()


def first_words(path: Path) -> set[str]:
    lines = [line.partition("#")[0].split() for line in path.read_text("utf-8-sig").splitlines()]
    return {words[0] for words in lines if words} - {"Module"}


def for_tests() -> list[str]:
    return sorted(first_words(FOR_TESTS) | first_words(ALWAYS_KEPT))


def modules() -> list[str]:
    """Those that LSMOD lists, or else that this machine has loaded. No names means all."""
    asked = os.environ.get("LSMOD")
    if asked == "all":
        return []
    try:
        own = first_words(Path(asked or LOADED)) if asked or LOADED.exists() else set()
    except (OSError, UnicodeError) as error:
        message = f"LSMOD is neither 'all' nor the output of lsmod: {error}"
        raise host.Error(message, host.EXIT_USAGE) from error
    return sorted(own | first_words(ALWAYS_KEPT))
