# SPDX-License-Identifier: GPL-2.0
"""Updates that end the kernel, and what the next boot must find."""

import ctypes
import os
import re
import shlex
import shutil
from pathlib import Path

from ksujob import expect, wait_for
from ksujob.support import (
    CGROUPS,
    JOB,
    NEXT,
    NEXT_RELEASE,
    Case,
    Gate,
    Talker,
    asleep,
    boot_id,
    borrow_socket,
    cgroup,
    drop_in,
    ksu_json,
    ksu_update,
    memory,
    read,
    remember,
    sh,
    sleeper,
    spawn,
    start_transient,
    start_unit,
)

APPEND = 'ksu_test.text="a  b" console=ttyS0,115200 -- ksu_test.init'
LAST_WORDS = JOB / "last-words"
CHILD_PID = JOB / "child.pid"
SCRAP = Path("/tmp/scrap")
SHELL_LOG = JOB / "shell.log"
RESTORE = "ksu-restore.service"
LASTING_UNITS = Path("/etc/systemd/system")
RB_AUTOBOOT = 0x01234567


def remember_kernel() -> None:
    remember(boot_id=boot_id(), release=os.uname().release, next_release=NEXT_RELEASE)
    remember(cmdline=read("/proc/cmdline"))


def start_time(pid: int) -> str:
    return read(f"/proc/{pid}/stat").rpartition(")")[2].split()[19]


def expect_server_alive() -> None:
    facts = memory()
    assert boot_id() != facts["boot_id"]
    expect(os.uname().release, facts["next_release"])
    expect(start_time(asleep(facts["server"])), facts["server_start"])


def journal_was_replayed() -> bool:
    return "recovery complete" in sh("dmesg")


def update_from_transient_unit() -> None:
    """Keep one unit's main process, and a child of the caller's unit, which stops midway."""
    server = asleep(start_transient("server.service", "-pTasksMax=10", "sleep", "infinity"))
    remember_kernel()
    remember(server=server, server_start=start_time(server))
    farewell = f"ExecStop=sh -c 'seq 20000 >{LAST_WORDS}'"
    start_unit("writer.service", f"[Service]\nExecStart=sleep infinity\n{farewell}\n")
    SCRAP.write_text("scrap")
    gate = Gate()
    script = JOB / "caller"
    script.write_text(f"""
        sleep infinity &
        echo $! >{CHILD_PID}
        exec ksu-update --pid $! --pid {server} --append {shlex.quote(APPEND)} {NEXT}
    """)
    caller = start_transient("caller.service", "sh", script)
    wait_for(
        lambda: gate.REACHED.exists() or not Path(f"/proc/{caller}").exists(),
        "the gate to be reached",
    )
    sh("systemctl", "stop", "caller.service")
    assert not Path(f"/proc/{caller}").exists()
    gate.open()
    ksu_update(0, "--status", "--wait")


def worker_and_child_outlive_the_caller() -> None:
    expect_server_alive()
    assert cgroup(asleep(int(read(CHILD_PID)))).endswith("/caller.service")


def status_tells_of_the_update() -> None:
    facts, record = memory(), ksu_json(0, "--status", "--wait")
    expect((record["outcome"], record["warnings"]), ("updated", []))
    assert record["from"].pop("kernel_id") != record["to"]["kernel_id"], record
    expect(record["from"], {"release": facts["release"], "boot_id": facts["boot_id"]})
    expect((record["to"]["release"], record["to"]["boot_id"]), (os.uname().release, boot_id()))
    server = {"pid": facts["server"], "comm": "sleep", "unit": "server.service"}
    child = {"pid": int(read(CHILD_PID)), "comm": "sleep", "unit": "caller.service"}
    expect(sorted(record["processes"], key=lambda process: process["unit"]), [child, server])
    expect((record["kept"]["processes"], record["kept"]["threads"]), (2, 2))
    assert record["kept"]["memory_bytes"] > 0

    phases = {phase["name"]: phase["duration_us"] for phase in record["phases"]}
    expect(" ".join(phases), "check move load plan stop sync quiesce save jump boot restore")
    assert min(phases.values()) >= 0, phases
    paused = list(phases.values())[-5:]
    assert abs(sum(paused) - record["pause_us"]) <= 1, record

    text = ksu_update(0, "--status").stdout
    kernels = facts["release"], os.uname().release, record["to"]["kernel_id"]
    for part in (*kernels, "(sleep) from server.service", *phases):
        assert part in text, text


def restoring_again_changes_nothing() -> None:
    before = ksu_json(0, "--status")
    sh("systemctl", "restart", RESTORE)
    expect(ksu_json(0, "--status"), before)
    expect_server_alive()


def process_outlives_a_unit_of_the_same_name() -> None:
    expect(read(f"{CGROUPS}{cgroup(memory()['server'])}/pids.max"), "10")
    start_transient("server.service", "sleep", "infinity")
    sh("systemctl", "stop", "server.service")
    expect_server_alive()


def services_stopped_and_disk_clean() -> None:
    expect(read(LAST_WORDS), sh("seq", 20000))
    assert not journal_was_replayed()


def tmp_is_not_emptied() -> None:
    expect(read(SCRAP), "scrap")


def command_line_is_extended() -> None:
    others = memory()["cmdline"].replace(" console=ttyS0,115200", "")
    expect(read("/proc/cmdline"), f"{others} {APPEND}")


def update_from_kept_shell() -> None:
    """The shell keeps itself, and so the command."""
    remember_kernel()
    talker = Talker()
    remember(talker=asleep(talker.pid), talker_fds=talker.fds)
    keep = f"--pid $$ --pid {memory()['server']} --append {shlex.quote(APPEND)} {NEXT}"
    keep += f" --pid {talker.pid} {shlex.join(talker.disconnects())}"
    script = f"""
        exec >{SHELL_LOG} 2>&1
        ksu-update --dry-run {keep} >/dev/null || exit
        ksu-update {keep}
        echo "exit code $? in $(uname -r)"
    """
    spawn("sh", "-c", script).wait()
    raise AssertionError(read(SHELL_LOG) + ksu_update(0, "--status").stdout)


def kept_command_returns_in_the_new_kernel() -> None:
    wait_for(lambda: "exit code" in read(SHELL_LOG), "the command's exit code")
    old, new = re.escape(memory()["release"]), re.escape(os.uname().release)
    wanted = rf"{old} -> {new}, paused [0-9.]+ s, 4 processes kept\nexit code 0 in {new}"
    assert re.fullmatch(wanted, read(SHELL_LOG)), read(SHELL_LOG)
    expect_server_alive()


def disconnected_ends_read_their_queues_and_the_end() -> None:
    for fd in memory()["talker_fds"]:
        end = borrow_socket(memory()["talker"], fd)
        expect((end.recv(99), end.recv(99)), (b"queued", b""))


def command_line_does_not_grow() -> None:
    expect(read("/proc/cmdline"), memory()["cmdline"])


def update_and_discard() -> None:
    discard = "python3 -c 'import ctypes; ctypes.CDLL(None).syscall(602, None, 0, 1)'"
    drop_in(RESTORE, f"ExecStartPre={discard}", LASTING_UNITS)
    remember_kernel()
    ksu_update(0, "--pid", memory()["server"], NEXT)


def expect_loss(cause: str) -> None:
    record = ksu_json(5, "--status", "--wait")
    expect((record["outcome"], record["kept"]), ("lost", None))
    assert cause in record["message"], record["message"]
    assert record["message"] in sh("journalctl", "--boot", f"--unit={RESTORE}")


def discarded_image_is_a_loss() -> None:
    expect_loss("discarded")
    command_line_does_not_grow()


def update_and_spoil_restore() -> None:
    held = JOB / "held"
    held.touch()
    drop_in(RESTORE, f"ExecStartPre=rm {held}", LASTING_UNITS)
    # The lockdown is for the next case but one. It ends with the reset.
    options = ("--fallback=/dev/null", "--append=lockdown=integrity")
    ksu_update(0, *options, "--pid", sleeper(f"exec 7<{held}"), NEXT)


def failed_restore_is_a_loss() -> None:
    shutil.rmtree(LASTING_UNITS / f"{RESTORE}.d")
    expect_loss(f"{JOB}/held")


def lockdown_refuses_a_dump() -> None:
    args = ("--dry-run", "--pid", sleeper(), NEXT)
    assert "lockdown" in ksu_json(2, "--dump", JOB / "dump", *args)["message"]
    assert not (JOB / "dump").exists()
    ksu_json(0, *args)


def reset_during_update() -> None:
    os.sync()
    Gate().hold("--pid", sleeper())
    ctypes.CDLL(None).reboot(RB_AUTOBOOT)


def reset_is_a_loss() -> None:
    expect_loss("restarted without them in the stop phase")


def reset_leaves_disk_unclean() -> None:
    """So the check for a clean disk can fail, and an ordinary boot does empty /tmp."""
    assert journal_was_replayed()
    assert not SCRAP.exists()


def disabled_kexec_blocks() -> None:
    """Last, because it cannot be undone."""
    sh("sysctl", "kernel.kexec_load_disabled=1")
    record = ksu_json(3, "--dry-run", "--pid", sleeper(), NEXT)
    assert "kexec_load_disabled" in record["blockers"][0]["message"], record


AFTER_TRANSIENT_UNIT: list[Case] = [
    worker_and_child_outlive_the_caller,
    status_tells_of_the_update,
    restoring_again_changes_nothing,
    process_outlives_a_unit_of_the_same_name,
    services_stopped_and_disk_clean,
    tmp_is_not_emptied,
    command_line_is_extended,
]
AFTER_KEPT_SHELL: list[Case] = [
    kept_command_returns_in_the_new_kernel,
    disconnected_ends_read_their_queues_and_the_end,
    command_line_does_not_grow,
]
AFTER_SPOILT_RESTORE: list[Case] = [failed_restore_is_a_loss, lockdown_refuses_a_dump]
AFTER_RESET: list[Case] = [reset_is_a_loss, reset_leaves_disk_unclean, disabled_kexec_blocks]
