# SPDX-License-Identifier: GPL-2.0
"""Earlier commits of this repository, for the updates that start from one."""

import importlib
import subprocess
import sys
from pathlib import Path
from types import ModuleType

from . import host, overlay, packages

# The last release. An update from its kernel, made by its commands, must always work.
RELEASE = "7e9d0ff"
GIT: list[host.Arg] = ["git", "-C", host.CHECKOUT]


def resolve(name: str) -> str:
    """The full id of the commit that an id, a tag or a branch names."""
    packages.need("git")
    command = [*GIT, "rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}"]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode or not result.stdout.strip().isalnum():
        message = f"this repository has no commit {name!r}; in a shallow clone, fetch it first"
        raise host.Error(message, host.EXIT_USAGE)
    return result.stdout.strip()


def files(commit: str) -> Path:
    """The repository as it was at a commit. With no commit, the checkout."""

    def export(stage: Path) -> None:
        host.prune(stage.parent, keep=8, hours=24 * 7)
        host.run(*GIT, "archive", f"--output={stage}/files.tar", commit)
        host.run("tar", "--extract", "--no-same-owner", "--touch", "--file=files.tar", cwd=stage)
        (stage / "files.tar").unlink()

    return host.cached(host.cache("commits") / commit, export) if commit else host.CHECKOUT


def overlay_of(commit: str) -> ModuleType:
    """A commit's own overlay module, which knows how its hooks are laid out."""
    if not commit:
        return overlay
    package = ModuleType(f"ksuvm_{commit}")
    package.__path__ = [str(files(commit) / "tools/ksu/ksuvm")]
    sys.modules.setdefault(package.__name__, package)
    return importlib.import_module(f"{package.__name__}.overlay")
