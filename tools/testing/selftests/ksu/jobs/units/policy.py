# SPDX-License-Identifier: GPL-2.0
"""What has a say in an update: locks, hand-made addresses and mounts, and Automatic=."""

import fcntl
import os
import socket
import subprocess
from pathlib import Path
from typing import IO

from ksujob import PATIENCE, expect, wait_for
from ksujob.support import (
    JOB,
    NEXT,
    NEXT_INITRD,
    NEXT_RELEASE,
    Case,
    asleep,
    ksu_json,
    leftovers,
    read,
    sh,
    show,
    spawn,
    stop_at_end,
    with_release,
)

AUTOMATIC = "ksu-automatic.service"
DROP_IN = Path("/etc/ksu/ksu.conf.d/policy.conf")
PENDING = Path("/var/lib/ksu/pending")
FRONTEND_LOCK, BACKEND_LOCK = "/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock"
LOCKS_SEEN = JOB / "locks-seen"
REBOOT_REQUEST = Path("/run/reboot-required")


def put(path: Path, text: str) -> None:
    """Add to a file, until the case ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        leftovers.callback(path.write_text, path.read_text())
    else:
        leftovers.callback(path.unlink, missing_ok=True)
    with path.open("a") as file:
        file.write(text)


def lock(path: str) -> IO[str]:
    file = leftovers.enter_context(Path(path).open("w"))
    fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return file


def inhibit(what: str, mode: str, why: str = "a backup") -> int:
    who = f"{mode} {what}"
    options = [f"--what={what}", f"--mode={mode}", f"--who={who}", f"--why={why}"]
    holder = spawn("systemd-inhibit", *options, "sleep", "infinity")
    wait_for(lambda: who in sh("systemd-inhibit", "--list"), "the lock")
    return holder.pid


def holder_of(*fds: int) -> int:
    return asleep(spawn("sleep", "infinity", pass_fds=fds).pid)


def the_inhibitor_of_a_scrub_does_not_block() -> None:
    inhibit("shutdown:sleep", "block", "Unknown (mdraid-check-job)")
    ksu_json(0, "--dry-run", NEXT)


def locks_block() -> None:
    inhibit("shutdown", "delay")
    inhibit("sleep", "block")
    inhibitor = inhibit("shutdown:sleep", "block")
    lock(BACKEND_LOCK)
    blockers = ksu_json(3, "--pid", holder_of(), NEXT)["blockers"]
    expect([(b["kind"], b["pid"]) for b in blockers], [("lock", inhibitor), ("lock", os.getpid())])
    assert '"block shutdown:sleep" inhibits shutdown (a backup)' in blockers[0]["message"], blockers
    assert f"{BACKEND_LOCK} is locked" in blockers[1]["message"], blockers


def add_address(address: str, *options: str) -> None:
    sh("ip", "address", "add", address, "dev", "lo", *options)
    leftovers.callback(sh, "ip", "address", "flush", "dev", "lo", "to", address)


def bound_to(address: str) -> int:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    return leftovers.enter_context(socket.create_server((address, 0), family=family)).fileno()


def mount_by_hand(point: str) -> None:
    sh("mount", "--mkdir", "-t", "tmpfs", "none", point)
    leftovers.callback(sh, "umount", "--lazy", point)


def open_in(point: str) -> int:
    return leftovers.enter_context(Path(point, "file").open("w")).fileno()


def hand_made_addresses_block_and_mounts_warn() -> None:
    wait_for(
        lambda: sh("systemctl", "show", "--value", "-pFinishTimestampMonotonic") != "0",
        "the boot to finish",
    )
    configuration = "address 198.51.100.2/32\n#address 198.51.100.1\naddress 198.51.100.10\n"
    configuration += "  gateway 198.51.100.1\n"
    put(Path("/etc/network/interfaces.bak"), "address 198.51.100.1\n")
    put(Path("/var/lib/dhcp/dhclient.leases"), "  fixed-address 198.51.100.4;\n")
    put(Path("/etc/network/interfaces.d/policy"), configuration)
    put(Path("/etc/fstab"), "none /srv/listed/ tmpfs defaults\nnone /srv/noauto tmpfs noauto\n")
    unit = "[Mount]\nWhat=none\nType=tmpfs\nWhere=/srv/unit\n[Install]\nWantedBy=local-fs.target\n"
    put(Path("/etc/systemd/system/srv-unit.mount"), unit)
    sh("systemctl", "enable", "--quiet", "srv-unit.mount")
    leftovers.callback(sh, "systemctl", "disable", "--quiet", "--no-reload", "srv-unit.mount")

    points = ["/srv/by hand", "/srv/noauto", "/srv/listed", "/srv/unit"]
    for point in [*points, "/srv/by"]:
        mount_by_hand(point)
    addresses = ["198.51.100.1", "2001:db8:1::1", "198.51.100.2"]
    for address in [*addresses, "198.51.100.3"]:
        add_address(address, *["nodad"] * (":" in address))
    lease = "valid_lft", "9000", "preferred_lft", "9000"
    add_address("198.51.100.4", *lease)
    add_address("198.51.100.5", *lease, "noprefixroute")
    add_address("198.51.100.6", *lease)
    add_address("169.254.7.7", "scope", "link")
    by_hand = [*addresses[:2], "198.51.100.6", "169.254.7.7"]
    addresses += ["198.51.100.4", "198.51.100.5", "198.51.100.6", "169.254.7.7"]
    addresses += ["127.0.0.1", os.environ["KSU_GUEST"]]
    pid = holder_of(*map(open_in, points), *map(bound_to, addresses))
    bound_to("198.51.100.3")

    record = ksu_json(3, "--dry-run", "--pid", pid, NEXT)
    uses = f"pid {pid} (sleep) uses "
    things = [line.partition(uses)[2].partition(",")[0] for line in record["warnings"]]
    expect(things, ["/srv/by hand (tmpfs)", "/srv/noauto (tmpfs)"])
    blockers = [(item["pid"], item["reason"].partition(",")[0]) for item in record["blockers"]]
    expect(sorted(blockers), sorted((pid, f"it uses the address {one}") for one in by_hand))


def only_blocker(*args: str) -> str:
    (blocker,) = ksu_json(3, "--dry-run", *args, NEXT)["blockers"]
    return str(blocker["message"])


def sysctl_that_waits_for_the_boot_blocks() -> None:
    keep, path = f"--pid={holder_of()}", Path("/etc/sysctl.d/policy.conf")
    put(path, "# vm.overcommit_ratio = 1\nvm.overcommit_memory = 2\nvm.overcommit_memory=0\n")
    ksu_json(0, "--dry-run", keep, NEXT)
    put(path, " -kernel/sched_rt_runtime_us\t= 300000\r\n")
    assert "sched_rt_runtime_us from 950000 to 300000" in only_blocker(keep)


def masked_restore_blocks() -> None:
    keep, unit = f"--pid={holder_of()}", "ksu-restore.service"
    assert "would be masked" in only_blocker(keep, f"--append=systemd.mask={unit}")
    sh("systemctl", "mask", "--quiet", "--no-reload", unit)
    leftovers.callback(sh, "systemctl", "unmask", "--quiet", "--no-reload", unit)
    assert "would be masked" in only_blocker(keep)


def is_automatic() -> tuple[int, str]:
    return subprocess.getstatusoutput("/usr/libexec/ksu/ksu-worker is-automatic")


def hook_can_ask() -> None:
    expect(is_automatic(), (1, ""))
    put(DROP_IN, "[Update]\nAutomatic=yes\n")
    expect(is_automatic(), (0, ""))
    put(DROP_IN, "Automatic=soon\n")
    expect(is_automatic(), (2, f"ksu-update: {DROP_IN}:3: 'soon' is neither yes nor no"))


def install(kernel: str | Path) -> None:
    """Do as a kernel package's hook does."""
    PENDING.parent.mkdir(mode=0o700, exist_ok=True)
    PENDING.unlink(missing_ok=True)
    PENDING.symlink_to(kernel)
    leftovers.callback(PENDING.unlink, missing_ok=True)
    stop_at_end(AUTOMATIC)
    sh("systemctl", "start", AUTOMATIC)


def await_word(text: str) -> None:
    options = ["--boot", "--follow", "--no-tail", "--output=cat", "--identifier=ksu-worker"]
    journal = spawn("timeout", PATIENCE, "journalctl", *options, stdout=subprocess.PIPE)
    assert journal.stdout and any(text.encode() in line for line in journal.stdout), text
    journal.terminate()


def await_end(text: str, state: str) -> None:
    await_word(text)
    wait_for(lambda: show(AUTOMATIC, "ActiveState") == state, "the automatic update to end")


def automatic_knows_when_not_to() -> None:
    install(NEXT)
    await_end("done: Automatic= is off", "inactive")
    put(DROP_IN, "Automatic=yes\n")
    install("/etc/passwd")
    await_end("giving up: kernel /etc/passwd is not a Linux kernel", "failed")
    install(f"/boot/vmlinuz-{os.uname().release}")
    await_end("done: no new kernel is installed", "inactive")
    install(with_release("5.19.200"))
    await_end("is older than the running kernel", "inactive")


def update_automatically(in_the_way: list[str]) -> None:
    """After an installation that goes through each thing to wait for."""
    put(DROP_IN, "Automatic=yes\n")
    status = Path("/var/lib/dpkg/status")
    settled = status.read_text()
    package = "Package: linux-next\nStatus: install ok half-configured\nVersion: 1\n"
    status.write_text(f"{settled}{package}Architecture: all\nMaintainer: x\nDescription: x\n")

    modules = Path("/lib/modules/99.0.0")
    modules.symlink_to(NEXT_RELEASE)
    leftovers.callback(modules.unlink)
    REBOOT_REQUEST.touch()
    Path(f"{REBOOT_REQUEST}.pkgs").write_text(f"linux-image-{NEXT_RELEASE}\n")

    with lock(FRONTEND_LOCK):
        # The next kernel may be of an older series.
        install(with_release("99.0.0"))
        await_word(f"waiting: pid {os.getpid()} (python3): packages are being changed")
    await_word("waiting: dpkg has not finished: the package linux-next is half-configured")
    status.write_text(settled)
    await_word("waiting: there is no initrd for 99.0.0")
    (JOB / "initrd.img-99.0.0").symlink_to(NEXT_INITRD)
    await_word("trying again")
    put(DROP_IN, f"Restart={' '.join(in_the_way)}\n")
    await_end("done: see ksu-update --status", "inactive")

    record = ksu_json(0, "--status")
    expect((record["outcome"], record["caller_unit"]), ("updated", AUTOMATIC))
    expect(record["to"]["kernel"], os.readlink(PENDING))
    assert not REBOOT_REQUEST.exists()
    for path in (FRONTEND_LOCK, BACKEND_LOCK):
        assert f":{os.stat(path).st_ino} 0 EOF" in read(LOCKS_SEEN), read(LOCKS_SEEN)
        lock(path)


CASES: list[Case] = [
    hook_can_ask,
    automatic_knows_when_not_to,
    the_inhibitor_of_a_scrub_does_not_block,
    locks_block,
    hand_made_addresses_block_and_mounts_warn,
    sysctl_that_waits_for_the_boot_blocks,
    masked_restore_blocks,
]
