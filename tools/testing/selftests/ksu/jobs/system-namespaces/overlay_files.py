# SPDX-License-Identifier: GPL-2.0
"""What programs hold on an overlay. Each scenario runs in a new overlay, which is its directory.

As a program, this mounts that overlay as root or in a user namespace, and takes all scenarios a
step further for each line that it reads. It answers with a line of their failures.
"""

import ctypes
import errno
import fcntl
import json
import mmap
import os
import shutil
import socket
import struct
import subprocess
import sys
import traceback
from pathlib import Path

from ksujob import expect
from ksujob.container import call
from ksujob.support import asleep, read

NOBODY = 65534
NEW_USER_AND_MOUNTS, SET_DUMPABLE, GETDENTS64 = 0x10020000, 4, 217
IN_CREATE, IN_MODIFY, IN_DELETE_SELF, IN_IGNORED = 0x100, 0x2, 0x400, 0x8000
NAMES = [f"entry-{number}" for number in range(200)]
FILES = "plain copied linked renamed shared locked watched gone replaced".split()

libc = ctypes.CDLL(None, use_errno=True)
libc.mmap.restype = ctypes.c_void_p


def fill_lower(lower):
    for name in FILES:
        (lower / name).write_text("lower")
    os.link(lower / "linked", lower / "link")
    for name in ("merged", "lower-only", "copied-dir"):
        (lower / name).mkdir()
        for entry in NAMES:
            (lower / name / entry).touch()
    for name in ("gone-dir", "watched-dir"):
        (lower / name).mkdir()
    os.mkfifo(lower / "fifo")
    for name in ("bin", "old-bin"):
        (lower / name).mkdir()
        shutil.copy("/usr/bin/sleep", lower / name)


def identity(file):
    stat = os.stat(file)
    return stat.st_dev, stat.st_ino, stat.st_nlink, stat.st_mode, stat.st_uid


def name_of(fd):
    return os.readlink(f"/proc/self/fd/{fd}")


def map_file(fd, protection=mmap.PROT_READ):
    """Unlike mmap.mmap(), this keeps no descriptor."""
    address = libc.mmap(None, 5, protection, mmap.MAP_SHARED, fd, ctypes.c_long(0))
    return (ctypes.c_char * 5).from_address(address)


def fails_with(number, function, *args):
    try:
        function(*args)
    except OSError as error:
        return error.errno == number
    return False


def open_files_go_on():
    fds = {name: os.open(name, os.O_RDONLY) for name in ("plain", "renamed")}
    fds["new"] = os.open("new", os.O_RDWR | os.O_CREAT | os.O_APPEND)
    # This is for ioctl() alone, and copies nothing up.
    fds["neither"] = os.open("plain", os.O_ACCMODE)
    os.write(fds["new"], b"upper")
    os.rename("renamed", "moved")
    os.lseek(fds["plain"], 2, os.SEEK_SET)
    before = [(identity(fd), name_of(fd)) for fd in fds.values()]
    yield
    yield
    expect([(identity(fd), name_of(fd)) for fd in fds.values()], before)
    expect(identity("moved"), identity(fds["renamed"]))
    expect(os.read(fds["plain"], 9), b"wer")
    os.write(fds["new"], b"more")
    expect(read("new"), "uppermore")


def a_mapping_from_before_a_copy_up_stays_with_the_lower_file():
    fds = {name: os.open(name, os.O_RDONLY) for name in ("copied", "linked")}
    old = [map_file(fd) for fd in fds.values()]
    for name in fds:
        Path(name).write_text("upper")
    before = [identity(fd) for fd in fds.values()]
    yield
    yield
    expect([mapping.raw for mapping in old], [b"lower"] * 2)
    expect([map_file(fd).raw for fd in fds.values()], [b"lower"] * 2)
    expect([os.pread(fd, 9, 0) for fd in fds.values()], [b"upper"] * 2)
    expect([identity(name) for name in fds], before)
    expect(read("link"), "lower")


def a_shared_mapping_writes_to_its_file():
    fd = os.open("shared", os.O_RDWR)
    mapping = map_file(fd, mmap.PROT_READ | mmap.PROT_WRITE)
    os.close(fd)
    for text in ("first", "again"):
        mapping.raw = text.encode()
        yield
        expect((read("shared"), mapping.raw), (text, text.encode()))


def deleted_files_stay_deleted():
    contents = {"gone": b"lower", "replaced": b"upper", "temporary": b"upper"}
    fds = {"gone": os.open("gone", os.O_RDONLY)}
    for name in ("replaced", "temporary"):
        fds[name] = os.open(name, os.O_RDWR | os.O_CREAT)
        os.write(fds[name], b"upper")
    mappings = [map_file(fd) for fd in fds.values()]
    for name in fds:
        os.unlink(name)
    Path("replaced").write_text("other")
    before = [(identity(fd), name_of(fd)) for fd in fds.values()]
    yield
    yield
    expect([(identity(fd), name_of(fd)) for fd in fds.values()], before)
    expect({name: os.pread(fd, 9, 0) for name, fd in fds.items()}, contents)
    os.pwrite(fds["temporary"], b"later", 0)
    expect([mapping.raw for mapping in mappings], [b"lower", b"upper", b"later"])
    expect([name for name in fds if os.path.exists(name)], ["replaced"])
    expect(read("replaced"), "other")


def deleted_directories_stay_deleted():
    os.mkdir("new-dir")
    fds = {name: os.open(name, os.O_RDONLY) for name in ("gone-dir", "new-dir")}
    for name in fds:
        os.rmdir(name)
    before = [(identity(fd), name_of(fd)) for fd in fds.values()]
    yield
    yield
    expect([(identity(fd), name_of(fd)) for fd in fds.values()], before)
    for name, fd in fds.items():
        assert not os.path.exists(name)
        assert fails_with(errno.ENOENT, lambda at: os.mkdir("child", dir_fd=at), fd)


def programs_go_on():
    def picture(child):
        maps = read(f"/proc/{child.pid}/maps").splitlines()
        links = [os.readlink(f"/proc/{child.pid}/{link}") for link in ("exe", "cwd")]
        return links, [line.split()[:3] + line.split()[5:] for line in maps if "sleep" in line]

    children = []
    for home in ("bin", "old-bin"):
        child = subprocess.Popen(["./sleep", "infinity"], cwd=home, stdout=subprocess.DEVNULL)
        asleep(child.pid)
        children.append(child)
    shutil.rmtree("old-bin")
    before = list(map(picture, children))
    yield
    yield
    expect(list(map(picture, children)), before)
    for child in children:
        child.terminate()
        expect(child.wait(), -15)


def next_names(fd):
    """Reads a few entries. The C library would read them all at once."""
    buffer, names, at = ctypes.create_string_buffer(512), [], 0
    length = libc.syscall(GETDENTS64, fd, buffer, len(buffer))
    while at < length:
        names.append(ctypes.string_at(ctypes.addressof(buffer) + at + 19).decode())
        at += struct.unpack_from("H", buffer, at + 16)[0]
    return names


def listings_miss_and_repeat_nothing():
    Path("merged/upper").touch()
    fds = {name: os.open(name, os.O_RDONLY) for name in ("merged", "lower-only", "copied-dir")}
    seen = {name: next_names(fd) for name, fd in fds.items()}
    for name in ("merged", "copied-dir"):
        for number in range(50):
            Path(f"{name}/later-{number}").touch()
    for _ in range(2):
        yield
        for name, fd in fds.items():
            seen[name] += next_names(fd)
    for name, fd in fds.items():
        while names := next_names(fd):
            seen[name] += names
        expect(sorted(seen[name]), sorted([".", "..", *NAMES, *["upper"] * (name == "merged")]))
    os.lseek(fds["merged"], 0, os.SEEK_SET)
    expect(len(os.listdir(fds["merged"])), len(NAMES) + 51)


def locks_hold():
    holder = os.open("locked", os.O_RDONLY)
    fcntl.flock(holder, fcntl.LOCK_EX)
    yield
    yield
    other = os.open("locked", os.O_RDWR)
    assert fails_with(errno.EAGAIN, fcntl.flock, other, fcntl.LOCK_EX | fcntl.LOCK_NB)
    os.close(holder)
    fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)


def watches_report_only_what_happens():
    fd = libc.inotify_init1(os.O_NONBLOCK)
    holder = os.open("watched-gone", os.O_RDWR | os.O_CREAT)
    watches = {b"watched": IN_MODIFY, b"watched-dir": IN_CREATE, b"watched-gone": IN_DELETE_SELF}
    for name, mask in watches.items():
        assert libc.inotify_add_watch(fd, name, mask) > 0
    os.unlink("watched-gone")
    yield
    yield
    assert fails_with(errno.EAGAIN, os.read, fd, 4096)
    with open("watched", "a") as file:
        file.write("more")
    os.mkdir("watched-dir/new")
    os.close(holder)
    events, found = os.read(fd, 4096), []
    while events:
        wd, mask, _, length = struct.unpack_from("iIII", events)
        found.append((wd, mask & 0xFFFF))
        events = events[16 + length :]
    expect(found, [(1, IN_MODIFY), (2, IN_CREATE), (3, IN_DELETE_SELF), (3, IN_IGNORED)])


def fifos_and_sockets_are_found_by_their_names():
    fifo = os.open("fifo", os.O_RDWR)
    os.write(fifo, b"queued")
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as client:
        listener.bind("socket")
        listener.listen()
        yield
        yield
        expect(os.read(os.open("fifo", os.O_RDONLY | os.O_NONBLOCK), 9), b"queued")
        client.connect("socket")
        client.send(b"hello")
        expect(listener.accept()[0].recv(9), b"hello")


SCENARIOS = [
    open_files_go_on,
    a_mapping_from_before_a_copy_up_stays_with_the_lower_file,
    a_shared_mapping_writes_to_its_file,
    deleted_files_stay_deleted,
    deleted_directories_stay_deleted,
    programs_go_on,
    listings_miss_and_repeat_nothing,
    locks_hold,
    watches_report_only_what_happens,
    fifos_and_sockets_are_found_by_their_names,
]


def the_overlay_still_belongs_to_its_mounter():
    before = identity("../work/work")[3:]
    yield
    yield
    expect(identity("../work/work")[3:], before)
    # Only the owner of a file system may reconfigure it.
    call("mount", None, os.getcwd(), None, 0x20, None)


def become_rootless():
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    call("prctl", SET_DUMPABLE, 1)
    call("unshare", NEW_USER_AND_MOUNTS)
    own = {"setgroups": "deny", "uid_map": f"0 {NOBODY} 1", "gid_map": f"0 {NOBODY} 1"}
    for name, text in own.items():
        Path(f"/proc/self/{name}").write_text(text)


def serve(options):
    scenarios = SCENARIOS
    if "userxattr" in options:
        become_rootless()
        scenarios = [*SCENARIOS, the_overlay_still_belongs_to_its_mounter]
    call("mount", "overlay", "root", "overlay", 0, options)
    os.chdir("root")
    running = [scenario() for scenario in scenarios]
    for _ in sys.stdin:
        failures = []
        for steps in running:
            try:
                next(steps, None)
            except Exception:
                failures.append(traceback.format_exc())
        print(json.dumps(failures), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
