# SPDX-License-Identifier: GPL-2.0
"""What the cases share: the command, processes to keep, and units to stop."""

import contextlib
import ctypes
import json
import os
import re
import signal
import socket
import struct
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ksujob import PATIENCE, expect, wait_for

Case = Callable[[], None]
Record = dict[str, Any]
Arg = str | bytes | int | Path

NEXT = os.environ["KSU_NEXT"]
NEXT_RELEASE = NEXT.removeprefix("/boot/vmlinuz-")
NEXT_INITRD = f"/boot/initrd.img-{NEXT_RELEASE}"
JOB = Path("/srv/job")
CGROUPS = Path("/sys/fs/cgroup")
UNITS = Path("/run/systemd/system")

# No kernel carries an open /dev/kmsg.
UNCARRIED = "/dev/kmsg"
NO_STREAMS = ["-pStandardOutput=null", "-pStandardError=null"]

leftovers = contextlib.ExitStack()


def remove_leftovers() -> None:
    leftovers.close()


def memory() -> Record:
    path = JOB / "memory.json"
    return dict(json.loads(path.read_text())) if path.exists() else {}


def remember(**facts: Any) -> None:
    """Keep these for later boots."""
    (JOB / "memory.json").write_text(json.dumps(memory() | facts))


def read(path: str | Path) -> str:
    return Path(path).read_text().removesuffix("\n")


def words(args: tuple[Arg, ...]) -> list[bytes]:
    return [os.fsencode(str(arg) if isinstance(arg, int) else arg) for arg in args]


def sh(*args: Arg) -> str:
    return subprocess.check_output(words(args), text=True, timeout=PATIENCE).strip()


def ksu_update(code: int, *args: Arg, **how: Any) -> subprocess.CompletedProcess[str]:
    """Run the command. Its output must be UTF-8, or it cannot be decoded."""
    command = words(("/usr/sbin/ksu-update", *args))
    how |= {"capture_output": True, "text": True, "timeout": PATIENCE}
    result = subprocess.run(command, check=False, **how)
    # The plan is long, and says little about what has gone wrong.
    output = re.sub(r'(?ms)^  "(pids|processes|units)": \[$.*?^  \],$', "", result.stdout)
    assert result.returncode == code, (
        f"{args}: {result.returncode}, not {code}: {output}{result.stderr}"
    )
    return result


def ksu_json(code: int, *args: Arg) -> Record:
    result = ksu_update(code, "--json", *args)
    record = dict(json.loads(result.stdout))
    expect((record["exit_code"], result.stderr), (code, ""))
    return record


def with_release(release: str, folder: Path = JOB) -> Path:
    """A copy of the next kernel, whose header names another release."""
    image = bytearray(Path(NEXT).read_bytes())
    banner = 0x200 + struct.unpack_from("<H", image, 0x20E)[0]
    image[banner : banner + len(release) + 1] = f"{release} ".encode()
    path = folder / f"vmlinuz-{release}"
    path.write_bytes(image)
    leftovers.callback(path.unlink)
    return path


def spawn(*args: Arg, **how: Any) -> subprocess.Popen[Any]:
    """Start a process tree that ends with the case."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(words(args), start_new_session=True, **(quiet | how))

    @leftovers.callback
    def end() -> None:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    return process


def asleep(pid: int) -> int:
    """Wait until the process has got as far as sleep(1), so that it holds still."""
    wait_for(lambda: os.readlink(f"/proc/{pid}/exe").endswith("/sleep"), "sleep to be executed")
    wait_for(
        lambda: Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2][1:2] == b"S",
        "sleep to block",
    )
    return pid


def sleeper(setup: str = "") -> int:
    return asleep(spawn("bash", "-c", f"{setup}\nexec sleep infinity").pid)


class Talker:
    """A process to keep, with a Unix and a TCP connection to this one, which is not kept."""

    def __init__(self, script: str = "exec sleep infinity") -> None:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            tcp = socket.create_connection(listener.getsockname()), listener.accept()[0]
        ends, self.peers = zip(socket.socketpair(), tcp, strict=True)
        self.fds = [end.fileno() for end in ends]
        self.pid = spawn("bash", "-c", script.format(*self.fds), pass_fds=self.fds).pid
        for end, peer in zip(ends, self.peers, strict=True):
            end.close()
            leftovers.enter_context(peer).sendall(b"queued")

    def disconnects(self) -> list[str]:
        return [f"--disconnect={self.pid}:{fd}" for fd in self.fds]


def borrow_socket(pid: int, fd: int) -> socket.socket:
    pidfd_getfd, pidfd = 438, os.pidfd_open(pid)
    leftovers.callback(os.close, pidfd)
    borrowed = socket.socket(fileno=ctypes.CDLL(None).syscall(pidfd_getfd, pidfd, fd, 0))
    return leftovers.enter_context(borrowed)


def cgroup(pid: int) -> str:
    return read(f"/proc/{pid}/cgroup").removeprefix("0::")


def boot_id() -> str:
    return read("/proc/sys/kernel/random/boot_id")


def show(unit: str, name: str) -> str:
    return sh("systemctl", "show", "--value", f"--property={name}", "--", unit)


def stop_at_end(unit: str) -> None:
    leftovers.callback(subprocess.run, ["systemctl", "stop", unit], capture_output=True)


def start_unit(unit: str, text: str) -> None:
    (UNITS / unit).write_text(text)
    stop_at_end(unit)
    sh("systemctl", "start", unit)


def start_transient(unit: str, *args: Arg) -> int:
    stop_at_end(unit)
    sh("systemd-run", "--quiet", "--collect", f"--unit={unit}", *NO_STREAMS, *args)
    return int(show(unit, "MainPID"))


def drop_in(unit: str, text: str, units: Path = UNITS) -> Path:
    path = units / f"{unit}.d/test.conf"
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"[Service]\n{text}\n")
    return path


class Gate:
    """A service that will not finish stopping, and so holds an update, until it is told to."""

    UNIT = "gate.service"
    REACHED = Path("/run/gate-reached")
    OPEN = Path("/run/gate-open")

    def __init__(self) -> None:
        self.REACHED.unlink(missing_ok=True)
        self.OPEN.unlink(missing_ok=True)
        stop = f"touch {self.REACHED}; until test -e {self.OPEN}; do sleep 0.3; done"
        start_unit(
            self.UNIT,
            "[Service]\nType=oneshot\nRemainAfterExit=yes\nTimeoutStopSec=infinity\n"
            f"ExecStop=sh -c '{stop}'\n",
        )
        leftovers.callback(self.open)

    def hold(self, *args: Arg) -> subprocess.Popen[bytes]:
        """Begin an update, and return the command once the worker is at the gate."""
        command = spawn("ksu-update", "--json", *args, NEXT, stdout=subprocess.PIPE)
        wait_for(
            lambda: self.REACHED.exists() or command.poll() is not None, "the gate to be reached"
        )
        assert command.poll() is None, command.communicate()[0].decode()
        return command

    def open(self) -> None:
        self.OPEN.touch()


def expect_no_trace() -> None:
    expect(read("/sys/kernel/kexec_loaded"), "0")
    expect(list(UNITS.glob("ksu-*.target")), [])
    assert not (CGROUPS / "ksu").exists()
    assert not Path("/run/ksu-update").exists()
