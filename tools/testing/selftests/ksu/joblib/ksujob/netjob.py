# SPDX-License-Identifier: GPL-2.0
"""What the network jobs share. They restore by hand, so they use the system calls directly."""

import ctypes
import os
import socket
import struct
import subprocess
import sys
import traceback
from pathlib import Path
from typing import NamedTuple

from ksujob import wait_for

ENABLE_SAVE_STATE, IS_STATE_PRESENT, LOAD_SAVED_STATE, WAS_STATE_RESTORED = range(600, 604)
KSU_SAVE_REFUSAL, KSU_LOAD_DISCARD = 8, 1
LINUX_REBOOT_CMD_KEXEC = 0x45584543
BLOCKER = struct.Struct("32x16x256s")

BOOT = int(os.environ["KSU_BOOT"])
libc = ctypes.CDLL(None, use_errno=True)


class Times(NamedTuple):
    quiesce: int
    save: int
    jump: int
    boot: int
    restore: int
    commit: int


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def syscall(number, *arguments):
    words = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in (number, *arguments)]
    return checked(libc.syscall(*words))


def enable_save_state(flags, pids=()):
    """Return the reasons of the blockers."""
    array = (ctypes.c_int * len(pids))(*pids)
    count = 8 if flags == KSU_SAVE_REFUSAL else 0
    blockers = ctypes.create_string_buffer(count * BLOCKER.size)
    attr = struct.pack(
        "QIIQI20x",
        ctypes.addressof(array) if pids else 0,
        len(pids),
        count,
        ctypes.addressof(blockers) if count else 0,
        BLOCKER.size if count else 0,
    )
    found = syscall(ENABLE_SAVE_STATE, attr, len(attr), flags)
    return [text.rstrip(b"\0").decode() for (text,) in BLOCKER.iter_unpack(blockers.raw)][:found]


def update_times():
    info = ctypes.create_string_buffer(416)
    syscall(IS_STATE_PRESENT, info, len(info), 0)
    return Times(*struct.unpack_from("40x6Q", info))


def updates():
    return syscall(WAS_STATE_RESTORED, 0)


def load(flags=0):
    syscall(LOAD_SAVED_STATE, None, 0, flags)


def run(command):
    return subprocess.run(command.split(), check=True, stdout=subprocess.PIPE, text=True).stdout


def update():
    """Carry the keeper into the next kernel, or return why that was refused."""
    kernel = os.environ["KSU_NEXT"]
    initrd = kernel.replace("vmlinuz-", "initrd.img-")
    subprocess.check_call(["kexec", "-s", "-l", kernel, f"--initrd={initrd}", "--reuse-cmdline"])
    enable_save_state(0, [int(Path("pid").read_text())])
    libc.reboot(LINUX_REBOOT_CMD_KEXEC)
    return enable_save_state(KSU_SAVE_REFUSAL)


def post(event):
    Path("event " + event).touch()


def posted(event):
    if Path("event failure").exists():
        sys.exit(Path("log").read_text())
    return Path("event " + event).exists()


def wait(event):
    wait_for(lambda: posted(event), f"the event {event!r}")


def start_keeper(body):
    """Run body() in a process of its own, with its output in the file "log"."""
    pid = os.fork()
    if pid:
        Path("pid").write_text(str(pid))
        return
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(os.open("log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 1)
        os.dup2(1, 2)
        os.closerange(3, 1024)
        body()
    except Exception:
        traceback.print_exc()
        post("failure")
    finally:
        os._exit(0)


def call_peer(command, variable="KSU_PEER"):
    peer = socket.create_connection((os.environ[variable], 7000))
    peer.sendall(command.encode() + b"\n")
    return peer


def expect(sock, data):
    received = sock.recv(len(data), socket.MSG_WAITALL)
    assert received == data, f"expected {data}, received {received}"


def peer_saw(port, kind):
    with call_peer(f"saw {port} {kind}") as peer:
        return int(peer.makefile().read())
