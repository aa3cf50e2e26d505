# SPDX-License-Identifier: GPL-2.0
"""Watch one job through all its boots, and judge it.

Four sockets lead to QEMU: the console, its monitor, the job's output and a
control port. The guest's side of the last is tools/ksu/guest/job:

    guest: boot SIZE            the output file holds SIZE bytes
    host:  NUMBER OFFSET        this boot's number; send the output from OFFSET on
    guest: carried              an update has carried the guest's side, and its output goes on
    host:  NUMBER               this counts as a boot, with this number
    guest: exit STATUS SIZE     ./run has ended, with SIZE bytes written by then

Two more are the peer's: a second monitor and a second serial line.
"""

import os
import re
import select
import signal
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, NamedTuple

from . import emulator, host, network, qemu

KERNEL_FAULT = re.compile(
    rb"WARNING: (CPU:|possible|suspicious|inconsistent|bad|held|lock|kernel stack)"
    rb"|\[ cut here \]|\bBUG[: ]|PANIC: early|general protection fault,"
    rb"|\b(UBSAN|KASAN):|INFO: task .* blocked for|rcu: INFO: .* stall"
)
KERNEL_OOPS = re.compile(rb"\bOops\b")
KERNEL_PANIC = re.compile(rb"Kernel panic")
KERNEL_FAILED = "the guest's kernel warned, oopsed or panicked"
RESET_NOTE = b"ksu-vm: the guest was reset\n"
CONSOLE_LINES = 60
TICK_SECONDS = 0.2
# How long the rest of a trace, or the job's last words, may take after a failure.
GRACE_SECONDS = 3
PEER_REMINDER_SECONDS = 30


class Job(NamedTuple):
    directory: Path
    peer_command: list[host.Arg]
    may_panic: bool
    may_oops: bool


class Lines:
    """Hands on whole lines, so that two streams never mix within one."""

    def __init__(self, sink: Callable[[bytes], None]):
        self.sink = sink
        self.rest = b""

    def feed(self, data: bytes) -> None:
        *lines, self.rest = (self.rest + data).split(b"\n")
        for line in lines:
            self.sink(line + b"\n")

    def flush(self) -> None:
        if self.rest:
            self.feed(b"\n")


def show(line: bytes) -> None:
    sys.stdout.buffer.write(line)
    sys.stdout.buffer.flush()


class Rehearsal:
    def __init__(self, job: Job, log: BinaryIO, stack: ExitStack):
        self.job = job
        self.log = log
        self.stack = stack
        self.readers: dict[int, Callable[[bytes], None]] = {}
        self.console = Lines(self._on_console)
        self.output = Lines(show)
        self.peer_output = Lines(show)
        self.last_lines: deque[bytes] = deque(maxlen=CONSOLE_LINES)
        self.peer: subprocess.Popen[bytes] | None = None
        self.peer_fds: dict[str, int] = {}
        self.boots = 0
        self.received = 0
        self.verdict: tuple[int, int] | None = None
        self.fault: bytes | None = None
        # Unlike fault, this also counts a panic or an oops that the job allows.
        self.kernel_has_failed = False
        self.replies: list[bytes] = []

    def _channel(self, reader: Callable[[bytes], None]) -> tuple[socket.socket, socket.socket]:
        ours, theirs = map(self.stack.enter_context, socket.socketpair())
        self.readers[ours.fileno()] = reader
        return ours, theirs

    def _peer_channel(self, variable: str) -> socket.socket:
        """QEMU's end of a socket whose other end the peer finds in a variable."""
        ours, theirs = map(self.stack.enter_context, socket.socketpair())
        self.peer_fds[variable] = ours.fileno()
        return theirs

    def start(self, machine: qemu.Machine) -> None:
        ends = {}
        _, ends["console"] = self._channel(self.console.feed)
        _, ends["output"] = self._channel(self._on_output)
        self.control, ends["control"] = self._channel(Lines(self._on_control).feed)
        self.cpus = machine.cpus
        self.monitor, ends["monitor"] = self._channel(Lines(self._on_monitor).feed)
        self.monitor.sendall(b'{"execute": "qmp_capabilities"}\n')
        ends["peer-monitor"] = self._peer_channel("KSU_MONITOR_FD")
        ends["peer-serial"] = self._peer_channel("KSU_SERIAL_FD")
        command = machine.command()
        for name, end in ends.items():
            command += ["-chardev", f"socket,id={name},fd={end.fileno()}"]
        command += ["-serial", "chardev:console", "-mon", "monitor,mode=control"]
        command += ["-serial", "chardev:peer-serial", "-mon", "peer-monitor,mode=control"]
        command += ["-device", "virtio-serial-pci,max_ports=4"]
        command += ["-device", "virtserialport,nr=1,chardev=control"]
        command += ["-device", "virtserialport,nr=2,chardev=output"]
        fds = [end.fileno() for end in ends.values()]
        self.qemu = self.stack.enter_context(
            host.child("setpriv", "--pdeathsig=KILL", *command, pass_fds=fds, stdout=sys.stderr)
        )
        # Asked more politely, QEMU would announce its end.
        self.stack.callback(self.qemu.kill)

    def _start_peer(self) -> None:
        command = [*network.enter(self.qemu.pid), "setpriv", "--pdeathsig=KILL"]
        command += self.job.peer_command
        env = os.environ | network.ADDRESSES | {name: str(fd) for name, fd in self.peer_fds.items()}
        fds = list(self.peer_fds.values())
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.peer = self.stack.enter_context(
            host.child(*command, cwd=self.job.directory, env=env, pass_fds=fds, **streams)
        )
        assert self.peer.stdout
        self.readers[self.peer.stdout.fileno()] = self.peer_output.feed

    def _on_console(self, line: bytes) -> None:
        line = line.replace(b"\r", b"")
        self.log.write(line)
        self.last_lines.append(line)
        for pattern, allowed in [
            (KERNEL_PANIC, self.job.may_panic),
            (KERNEL_OOPS, self.job.may_oops),
            (KERNEL_FAULT, False),
        ]:
            if pattern.search(line):
                self.kernel_has_failed = True
                if not allowed and not self.fault:
                    self.fault = line

    def _on_output(self, data: bytes) -> None:
        self.received += len(data)
        self.output.feed(data)

    def _on_monitor(self, line: bytes) -> None:
        self.replies.append(line)
        # The firmware answers one reset with more of its own.
        if b'"RESET"' in line and RESET_NOTE not in list(self.last_lines)[-1:]:
            self.console.sink(RESET_NOTE)
            host.say("the guest was reset")

    def _on_control(self, line: bytes) -> None:
        match line.split():
            case [b"boot", size] if size.isdigit():
                self.boots += 1
                # A reset may have cost the file some of what it had already sent.
                self.received = min(self.received, int(size))
                self.control.sendall(f"{self.boots} {self.received}\n".encode())
                if self.boots == 1 and (self.job.directory / "peer").exists():
                    self._start_peer()
            case [b"carried"]:
                self.boots += 1
                self.control.sendall(f"{self.boots}\n".encode())
            case [b"exit", status, size] if status.isdigit() and size.isdigit():
                self.verdict = int(status), int(size)
            case _:
                raise host.Error(f"the guest's control port said {line!r}")

    def _read(self, timeout: float) -> bool:
        ready = select.select(list(self.readers), [], [], timeout)[0]
        for fd in ready:
            if data := os.read(fd, 1 << 20):
                self.readers[fd](data)
            else:
                del self.readers[fd]
        return bool(ready)

    def _drain(self, quiet: float) -> None:
        """Read until all has been quiet for that long, but not for ever."""
        end = time.monotonic() + GRACE_SECONDS
        while self._read(quiet) and time.monotonic() < end:
            pass
        for stream in (self.output, self.peer_output, self.console):
            stream.flush()

    def _lost_an_interrupt(self) -> bool:
        self.replies.clear()
        try:
            self.monitor.sendall(emulator.cpu_queries(self.cpus))
        except OSError:
            return False
        self._drain(quiet=1)
        return emulator.has_deaf_cpu(self.replies)

    def _fail(self, reason: str, status: int = host.EXIT_BROKEN) -> host.Error:
        """Once the kernel has failed, the emulator is never blamed: the job would be repeated."""
        self._drain(quiet=1)
        if not self.fault and self._lost_an_interrupt() and not self.kernel_has_failed:
            reason = f"QEMU lost an interrupt ({reason})"
            status = host.EXIT_QEMU_FAULT
        if self.fault:
            report = self.fault.decode(errors="replace").strip()
            reason, status = f"{KERNEL_FAILED}: {report}", host.EXIT_BROKEN
        elif self.kernel_has_failed and status == host.EXIT_QEMU_FAULT:
            reason, status = f"{reason}, after a panic or an oops", host.EXIT_BROKEN
        if self.last_lines:
            host.say(f"the console's last lines (all are in {self.log.name}):")
            sys.stderr.buffer.writelines(self.last_lines)
        return host.Error(reason, status)

    def _check(self) -> None:
        if self.fault:
            raise self._fail(KERNEL_FAILED)
        if self.qemu.poll() in (-signal.SIGSEGV, -signal.SIGABRT):
            raise self._fail("QEMU itself crashed", host.EXIT_QEMU_FAULT)
        if self.qemu.returncode is not None:
            raise self._fail(f"the guest stopped with no verdict (QEMU: {self.qemu.returncode})")
        if self.peer and (status := self.peer.poll()):
            status = status if status > 0 else 128 - status
            raise self._fail(f"the peer failed with status {status}", status)

    def _wait(self, done: Callable[[], bool], deadline: float) -> bool:
        while not done():
            if time.monotonic() > deadline:
                return False
            self._read(TICK_SECONDS)
            self._check()
        return True

    def _finish_peer(self, deadline: float) -> None:
        """The end of its input tells the peer that ./run has passed. The guest stays up."""
        peer = self.peer
        if not peer or not peer.stdin:
            return
        peer.stdin.close()
        reminder = min(deadline, time.monotonic() + PEER_REMINDER_SECONDS)
        if not self._wait(lambda: peer.poll() is not None, reminder):
            host.say("./run has ended; waiting for the peer")
        if not self._wait(lambda: peer.poll() is not None, deadline):
            raise self._fail("timed out: the peer did not end", host.EXIT_TIMEOUT)

    def _has_ended(self) -> bool:
        return self.verdict is not None and self.received >= self.verdict[1]

    def judge(self, timeout: float) -> int:
        deadline = time.monotonic() + timeout
        if not self._wait(self._has_ended, deadline):
            where = f"after ./run started in boot {self.boots}" if self.boots else "before ./run"
            raise self._fail(f"timed out at {timeout:g} s, {where}", host.EXIT_TIMEOUT)
        assert self.verdict
        status = self.verdict[0]
        if not status:
            self._finish_peer(deadline)
        self._drain(quiet=TICK_SECONDS if status else 0)
        if not status or self.fault:
            self._check()
        return status


def rehearse(machine: qemu.Machine, job: Job, console: Path, timeout: float) -> int:
    """Run a job, and return the status that its last ./run ended with."""
    with open(console, "wb", buffering=0) as log, ExitStack() as stack:
        rehearsal = Rehearsal(job, log, stack)
        rehearsal.start(machine)
        return rehearsal.judge(timeout)
