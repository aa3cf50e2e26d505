# SPDX-License-Identifier: GPL-2.0
"""All that the command settles before it changes anything."""

import ctypes
import errno
import json
import os
import re
import shutil
import struct
import threading
from pathlib import Path
from typing import Any

from ksujob import expect, wait_for
from ksujob.support import (
    JOB,
    NEXT,
    NEXT_INITRD,
    NEXT_RELEASE,
    UNCARRIED,
    Arg,
    Case,
    Record,
    Talker,
    asleep,
    boot_id,
    cgroup,
    expect_no_trace,
    ksu_json,
    ksu_update,
    leftovers,
    read,
    sh,
    show,
    sleeper,
    spawn,
    start_unit,
    with_release,
)

FILES = JOB / "files"
RECORDS = Path("/var/lib/ksu")


def rejected(cause: str, *args: Arg, **how: Any) -> None:
    result = ksu_update(2, *args, **how)
    expect(result.stdout, "")
    assert re.fullmatch(f"ksu-update: .*{cause}.*\n", result.stderr), result.stderr


def scratch(name: str, data: bytes) -> Path:
    FILES.mkdir(exist_ok=True)
    leftovers.callback(shutil.rmtree, FILES, ignore_errors=True)
    (FILES / name).write_bytes(data)
    return FILES / name


def dry_run(*args: Arg) -> Record:
    return ksu_json(0, "--dry-run", "--pid", sleeper(), *args)


def bad_usage() -> None:
    assert ksu_update(0, "--help").stdout.startswith("Usage: ksu-update")
    rejected("unknown option --frob", "--frob", NEXT)
    rejected("--pid needs a value", NEXT, "--pid")
    rejected("unexpected argument 'b'", "a", "b")
    rejected("--wait goes with --status", "--wait", NEXT)
    rejected("--status goes with", "--status", NEXT)
    for option in ("--initrd", "--fallback", "--deadline", "--dump"):
        rejected(f"{option} takes one value.* '1' and '2'", option, "1", option, "2", NEXT)
    expect(ksu_json(2, "--frob")["outcome"], "invalid")


def newest_kernel_is_the_default() -> None:
    boot, running = Path("/boot"), os.uname().release

    def chosen() -> str:
        """The deadline is rejected only once there is a kernel."""
        return str(ksu_json(2, "--deadline=never")["to"]["kernel"])

    releases = ["5.19.200", "99.0.9", "99.0.10", "99.1.0", "99.2.0.old"]
    _, older, newest, plain, _ = (with_release(release, boot) for release in releases)
    plain.write_bytes(plain.read_bytes().replace(b"KSU!", b"none"))
    expect(chosen(), str(newest))

    for kernel in (Path(NEXT), older, newest):
        leftovers.callback(kernel.rename(JOB / kernel.name).rename, kernel)
    expect(chosen(), str(plain))

    leftovers.callback(plain.rename(JOB / plain.name).rename, plain)
    wanted = f"nothing to do: no kernel in /boot is newer than {running}, which runs\n"
    expect(ksu_update(0).stdout, wanted)
    expect(ksu_json(0, "--dry-run")["outcome"], "none")


def bad_pids() -> None:
    for text in ("", "x", "-5", "0", "7 8", "7,8", "+7", "4294967298"):
        rejected("takes one process id", "--pid", text, NEXT)
    rejected("pid 1 cannot be kept", "--pid", 1, NEXT)
    rejected("is a kernel thread", "--pid", 2, NEXT)

    child = spawn("true")
    wait_for(lambda: ") Z " in read(f"/proc/{child.pid}/stat"), "a zombie")
    rejected("has exited", "--pid", child.pid, NEXT)
    child.wait()
    rejected("no such process", "--pid", child.pid, NEXT)

    done = threading.Event()
    leftovers.callback(done.set)
    thread = threading.Thread(target=done.wait)
    thread.start()
    rejected(f"is a thread: .* {os.getpid()}", "--pid", str(thread.native_id), NEXT)


def bad_disconnects() -> None:
    pid = sleeper()
    keep = ("--pid", pid, NEXT, "--disconnect")
    for text in ("", "x", "0", f"{pid}:", f"{pid}:-1", f"{pid}:1:2", ":1", f"{pid}:4294967297"):
        rejected("takes PID or PID:FD", *keep, text)
    rejected("no such process", *keep, 2**31 - 1)
    rejected(f"pid {os.getpid()} is not kept", *keep, os.getpid())
    rejected("no such descriptor", *keep, f"{pid}:99")
    rejected("neither a socket nor a pipe", *keep, f"{pid}:1")
    rejected("--status goes with", "--status", "--disconnect", pid)


def bad_files() -> None:
    keep = ("--pid", sleeper())
    kernel = Path(NEXT).read_bytes()
    rejected("No such file", *keep, "/boot/none")
    rejected("is a directory", *keep, "/boot")
    rejected("is empty", *keep, scratch("empty", b""))
    rejected("is not a Linux kernel", *keep, "/etc/passwd")
    rejected("is truncated", *keep, scratch("head", kernel[:1000]))
    rejected("is truncated", *keep, scratch("most", kernel[:-20000]))
    os.mkfifo(FILES / "fifo")
    rejected("is not a regular file", *keep, FILES / "fifo")
    rejected("initrd /boot/none: No such file", *keep, "--initrd", "/boot/none", NEXT)
    rejected("initrd .* is empty", *keep, "--initrd", FILES / "empty", NEXT)
    os.rename(NEXT_INITRD, FILES / "hidden")
    leftovers.callback(os.rename, FILES / "hidden", NEXT_INITRD)
    rejected(f"no initrd for {re.escape(NEXT_RELEASE)}", *keep, NEXT)


def damaged_kernel_blocks() -> None:
    kernel = bytearray(Path(NEXT).read_bytes())
    kernel[len(kernel) // 2] ^= 1
    record = ksu_json(3, "--dry-run", "--pid", sleeper(), scratch("damaged", bytes(kernel)))
    (blocker,) = record["blockers"]
    assert "is damaged: its checksum is wrong" in blocker["message"], blocker


def bad_command_lines() -> None:
    keep = ("--pid", sleeper())
    rejected("unclosed quote", *keep, "--append", 'a="b', NEXT)
    rejected("control character", *keep, "--append", "a\nb", NEXT)
    rejected("the kernel takes", *keep, "--append", "a" * 5000, NEXT)


def hide_ksu() -> None:
    """A seccomp filter under which the system calls from 600 up do not exist."""
    load_number, jump_if_at_least, answer = 0x20, 0x35, 0x06
    steps = [
        (load_number, 0, 0, 0),
        (jump_if_at_least, 0, 1, 600),
        (answer, 0, 0, 0x50000 | errno.ENOSYS),
        (answer, 0, 0, 0x7FFF0000),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    set_seccomp, mode_filter = 22, 2
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    expect(ctypes.CDLL(None).prctl(set_seccomp, mode_filter, program), 0)


def drop_boot_capability() -> None:
    capbset_drop, cap_sys_boot = 24, 22
    expect(ctypes.CDLL(None).prctl(capbset_drop, cap_sys_boot), 0)


def bad_callers() -> None:
    request = ("--pid", sleeper(), NEXT)
    rejected("must be run as root", *request, user="user")
    rejected("must be run as root", "--status", user="user")
    rejected("needs CAP_SYS_BOOT", *request, preexec_fn=drop_boot_capability)
    rejected("the running kernel has no KSU", *request, preexec_fn=hide_ksu)


def dry_run_changes_nothing() -> None:
    start_unit("bystander.service", "[Service]\nExecStart=sleep infinity\n")
    pid = sleeper()
    before = cgroup(pid), show("bystander.service", "InvocationID")
    record = ksu_json(0, "--dry-run", "--pid", pid, "--pid", pid, NEXT)
    expect((record["outcome"], record["blockers"], record["pids"]), ("ready", [], [pid]))
    expect(record["processes"], [{"pid": pid, "comm": "sleep", "unit": "ksu-vm.service"}])
    assert re.fullmatch(
        "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", record["from"].pop("kernel_id")
    )
    expect(record["from"], {"release": os.uname().release, "boot_id": boot_id()})
    expect(record["to"]["release"], NEXT_RELEASE)
    expect(record["to"]["initrd"], NEXT_INITRD)
    expect(record["to"]["command_line"], read("/proc/cmdline"))
    assert {"name": "bystander.service", "action": "stop", "reason": None} in record["units"]
    expect((cgroup(pid), show("bystander.service", "InvocationID")), before)
    expect_no_trace()


def no_update_yet() -> None:
    """Neither bad input nor a dry run counts as one."""
    expect(ksu_update(0, "--status").stdout, "no update has been made\n")
    expect(ksu_json(0, "--status", "--wait")["outcome"], "none")


def record_of_the_release_opens_whole() -> None:
    old = json.loads(read(JOB / "released-record.json"))
    RECORDS.mkdir(exist_ok=True)
    for name in ("7.json", "last"):
        leftovers.callback((RECORDS / name).unlink)
    shutil.copy(JOB / "released-record.json", RECORDS / "7.json")
    (RECORDS / "last").symlink_to("7.json")
    for kernel in ("from", "to"):
        old[kernel]["kernel_id"] = None
    expect(ksu_json(0, "--status"), old | {"volumes": []})
    text = ksu_update(0, "--status").stdout
    assert re.search(r"(?m)^nginx.service +keep +1  it runs$", text), text
    assert re.search(r"(?m)^dbus.service +restart +1  part of the boot$", text), text


def initrd_is_matched() -> None:
    renamed = scratch("vmlinuz-mine", Path(NEXT).read_bytes())
    (FILES / "link").symlink_to(renamed.name)
    target = dry_run(os.path.relpath(FILES / "link"))["to"]
    expect((target["kernel"], target["initrd"]), (str(renamed), NEXT_INITRD))
    beside = scratch("initramfs-mine.img", Path(NEXT_INITRD).read_bytes())
    expect(dry_run(renamed)["to"]["initrd"], str(beside))
    expect(dry_run("--initrd", "/dev/null", NEXT)["to"]["initrd"], None)


def builds_are_told_apart_by_content() -> None:
    """The file has the running kernel's banner, and another build id."""
    running = Path(f"/boot/vmlinuz-{os.uname().release}")
    kernel, notes = running.read_bytes(), Path("/sys/kernel/notes").read_bytes()
    head = struct.pack("III4s", 4, 20, 3, b"GNU")
    build_id = notes.partition(head)[2][:20]
    before, found, after = kernel.rpartition(head + build_id)
    assert found and b"KSUN" in before[-4096:], "kernel_info has no build id"
    leftovers.callback(running.write_bytes, kernel)
    running.write_bytes(before + head + build_id[::-1] + after)
    request = ("--dry-run", "--pid", sleeper())
    rejected(f"{running}, which is another build", *request, NEXT)
    rejected("is not the running kernel", *request, "--fallback", running, NEXT)
    ksu_json(0, *request, "--fallback", scratch("first", kernel), NEXT)


def append_moves_repeated_words_last() -> None:
    record = dry_run("--append", 'a="b -- c"', "--append", "quiet -- single", NEXT)
    others = read("/proc/cmdline").replace(" quiet", "")
    expect(record["to"]["command_line"], f'{others} a="b -- c" quiet -- single')


def dry_run_lists_every_blocker() -> None:
    many = range(10, 1510)
    first = sleeper(f"exec 7<{UNCARRIED}")
    second = sleeper(f'ulimit -n 2000; for n in {{10..1509}}; do eval "exec $n<{UNCARRIED}"; done')
    record = ksu_json(3, "--dry-run", "--pid", first, "--pid", second, NEXT)
    found = {(blocker["kind"], blocker["pid"], blocker["fd"]) for blocker in record["blockers"]}
    wanted = {("fd", first, 7)} | {("fd", second, fd) for fd in many}
    expect((record["outcome"], found ^ wanted), ("blocked", set()))


def local_peers_block_unless_disconnected() -> None:
    talker = Talker()
    request = ("--dry-run", "--pid", asleep(talker.pid), NEXT)
    blockers = ksu_json(3, *request)["blockers"]
    expect({f"--disconnect={b['disconnect']}" for b in blockers}, set(talker.disconnects()))
    for blocker in blockers:
        assert f"pid {os.getpid()} (" in blocker["reason"], blocker
        assert blocker["message"].endswith(f" --disconnect {blocker['disconnect']}"), blocker

    blockers = ksu_json(3, *request, talker.disconnects()[0])["blockers"]
    expect([blocker["fd"] for blocker in blockers], talker.fds[1:])
    record = ksu_json(0, *request, "--disconnect", talker.pid)
    expect(record["disconnects"], [{"pid": talker.pid, "fd": None, "inode": None}])


def any_bytes_are_printed_safely() -> None:
    name = b'a\x1b[2J\n"\xff\xc2\x9b\xc3\xa9'
    kernel = scratch(os.fsdecode(b"k" + name), Path(NEXT).read_bytes())
    program = FILES / os.fsdecode(name)
    program.symlink_to("/usr/bin/sleep")
    pid = asleep(spawn("sh", "-c", f'exec "$0" infinity 7<{UNCARRIED}', program).pid)

    record = ksu_json(3, "--dry-run", "--pid", pid, kernel)
    expect(record["blockers"][0]["comm"], name.decode(errors="replace"))
    expect(record["to"]["kernel"], f"{FILES}/k{name.decode(errors='replace')}")
    text = ksu_update(3, "--dry-run", "--pid", pid, kernel).stdout
    assert f'\npid {pid} (a\\x1b[2J\\x0a"\\xff\\xc2\\x9bé), fd 7: ' in text, text
    assert text.replace("\n", "").isprintable(), text


def large_initrd_blocks() -> None:
    initrd = scratch("large", b"")
    os.truncate(initrd, 200 << 20)
    record = ksu_json(3, "--pid", sleeper(), "--initrd", initrd, NEXT)
    expect({blocker["kind"] for blocker in record["blockers"]}, {"target"})
    expect_no_trace()


def dump_is_private_and_shown() -> None:
    path = scratch("other", b"").with_name("dump")
    pid = sleeper("umask 027")
    result = ksu_update(0, "--dry-run", "--pid", pid, "--dump", path.name, NEXT, cwd=FILES)
    assert re.search(f"^Dump: +{path}$", result.stdout, re.MULTILINE), result.stdout
    expect(path.stat().st_mode, 0o100600)
    image = json.loads(sh("ksu-image", "--json", path))
    expect(image["header"]["release"], os.uname().release)
    fields = {record["type"]: record["fields"] for record in image["records"]}
    expect((fields["task"]["comm"], fields["pid"]["nr"]), ("sleep", pid))
    expect(fields["fs_context"]["umask"], str(0o027))


def dump_replaces_and_leaves_nothing() -> None:
    precious = scratch("precious", b"precious")
    (FILES / "link").symlink_to("new")
    args = ("--pid", sleeper(), NEXT, "--dump")
    rejected("--dump goes with --dry-run", *args, FILES / "new")
    rejected("File exists", "--dry-run", *args, precious)
    rejected("File exists", "--dry-run", *args, FILES / "link")
    blocked = sleeper(f"exec 7<{UNCARRIED}")
    expect(ksu_json(3, "--dry-run", "--pid", blocked, *args, FILES / "new")["dump"], None)
    expect(sorted(os.listdir(FILES)), ["link", "precious"])
    expect(precious.read_bytes(), b"precious")


def blocked_update_changes_nothing() -> None:
    pid = sleeper(f"exec 7<{UNCARRIED}")
    lines = ksu_update(3, "--pid", pid, NEXT).stderr.splitlines()
    expect(lines[0], "ksu-update: 1 blocker; nothing was changed")
    assert lines[1].startswith(f"pid {pid} (sleep), fd 7: "), lines
    record = ksu_json(3, "--status")
    expect(record["blockers"][0]["message"], lines[1])
    expect([phase["name"] for phase in record["phases"]], ["check"])
    expect_no_trace()


CASES: list[Case] = [
    bad_usage,
    newest_kernel_is_the_default,
    bad_pids,
    bad_disconnects,
    bad_files,
    damaged_kernel_blocks,
    bad_command_lines,
    bad_callers,
    dry_run_changes_nothing,
    no_update_yet,
    record_of_the_release_opens_whole,
    initrd_is_matched,
    builds_are_told_apart_by_content,
    append_moves_repeated_words_last,
    dry_run_lists_every_blocker,
    local_peers_block_unless_disconnected,
    any_bytes_are_printed_safely,
    large_initrd_blocks,
    dump_is_private_and_shown,
    dump_replaces_and_leaves_nothing,
    blocked_update_changes_nothing,
]
