# SPDX-License-Identifier: GPL-2.0
"""The machine that builds: the checkout, the cache, commands and messages."""

import fcntl
import hashlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

CHECKOUT = Path(__file__).resolve().parents[3]
TOOLS = CHECKOUT / "tools/ksu"
JOBS = len(os.sched_getaffinity(0))

EXIT_USAGE = 2
EXIT_QEMU_FAULT = 122
EXIT_TIMEOUT = 124
EXIT_BROKEN = 125

Arg = str | Path


class Error(Exception):
    """A failure that its message explains in full."""

    def __init__(self, message: str, status: int = EXIT_BROKEN):
        super().__init__(message)
        self.status = status


def say(message: str) -> None:
    print(f"{Path(sys.argv[0]).name}: {message}", file=sys.stderr, flush=True)


def main(command: Callable[[], int]) -> NoReturn:
    """Run a tool, so that every way of ending it unwinds and cleans up."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    # Debian leaves mke2fs and friends off a plain user's path.
    os.environ["PATH"] = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"
    try:
        sys.exit(command())
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except (Error, OSError) as error:
        say(str(error))
        sys.exit(error.status if isinstance(error, Error) else EXIT_BROKEN)


def cache(*parts: str) -> Path:
    """A directory in the cache, which all checkouts share."""
    xdg = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = Path(os.environ.get("KSU_CACHE") or xdg / "ksu", *parts).resolve()
    path.mkdir(parents=True, exist_ok=True)
    return path


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def environment(**extra: str) -> dict[str, str]:
    """An environment for builds that the caller's make variables cannot upset."""
    keep = {name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR") if name in os.environ}
    return keep | {"LC_ALL": "C"} | extra


def run(*command: Arg, **options: Any) -> None:
    """Run a command that must succeed. Standard output stays free for results."""
    options.setdefault("stdout", sys.stderr)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    status = subprocess.run(command, check=False, **options).returncode
    if status:
        raise Error(f"status {status} from: {shlex.join(map(str, command))}")


def output(*command: Arg, **options: Any) -> str:
    """What a command that must succeed prints."""
    with tempfile.TemporaryFile("w+") as file:
        run(*command, stdout=file, **options)
        file.seek(0)
        return file.read()


@contextmanager
def child(*command: Arg, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """A command whose whole process group is gone once the block is left."""
    options.setdefault("stdin", subprocess.DEVNULL)
    with subprocess.Popen(command, process_group=0, **options) as process:
        try:
            yield process
        finally:
            for number in (signal.SIGTERM, signal.SIGKILL):
                try:
                    os.killpg(process.pid, number)
                    process.wait(5)
                except (ProcessLookupError, subprocess.TimeoutExpired):
                    pass


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[bool]:
    """Hold the lock of a cache entry. Without wait, yield whether it was free."""
    with open(f"{path}.lock", "w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = True
        except BlockingIOError:
            held = wait
            if wait:
                say(f"waiting for another build that uses {path}")
                fcntl.flock(file, fcntl.LOCK_EX)
        yield held


def deliver(file: Path, directory: Path) -> Path:
    directory.mkdir(exist_ok=True)
    return Path(shutil.move(file, directory / file.name))


def remove(path: Path) -> None:
    if path.exists():
        shutil.rmtree(path)


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A directory that takes the name of a locked entry only once it is complete."""
    stage = Path(f"{path}.new")
    remove(stage)
    stage.mkdir()
    try:
        yield stage
        stage.rename(path)
    finally:
        remove(stage)


def cached(path: Path, make: Callable[[Path], None]) -> Path:
    """A cache entry, which make fills the first time that it is needed."""
    if not path.exists():
        with locked(path):
            if not path.exists():
                with staged(path) as stage:
                    make(stage)
    os.utime(path)
    return path


def entries(directory: Path) -> list[Path]:
    """The complete entries of a cache directory, the last used first."""
    used = {}
    for path in directory.iterdir():
        try:
            if path.suffix != ".new" and path.is_dir():
                used[path] = path.stat().st_mtime
        except FileNotFoundError:
            continue
    return sorted(used, key=used.__getitem__, reverse=True)


def prune(directory: Path, keep: int, hours: float) -> None:
    """Of all but the last used entries, remove those that have lain idle."""
    for path in entries(directory)[keep:]:
        with locked(path, wait=False) as held:
            if held and path.exists() and path.stat().st_mtime < time.time() - hours * 3600:
                # Renamed first, so that half an entry is never taken for one.
                remove(Path(f"{path}.new"))
                remove(path.rename(f"{path}.new"))
                os.unlink(f"{path}.lock")
