# SPDX-License-Identifier: GPL-2.0
"""No unit notices an update, and what the next kernel could not bring back blocks by name."""

import json
import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

from common import UPDATES
from installer import IS_DEBIAN, disk
from ksujob import carried, expect, system, wait_for
from ksujob.support import JOB, ksu_json, memory, sh

# These end by themselves when they are idle.
IDLING = [f"systemd-{name}.service" for name in ("fsckd", "hostnamed", "rfkill", "timedated")]
PLAN = "pids", "processes", "units"
TARGET = "iqn.2000-01.test.ksu:disk"


def no_unit_has_failed_in_the_boot():
    expect(memory()["failed_units"], "")


def no_unit_restarts():
    for _ in UPDATES:
        before = system.picture(*IDLING, "ksu-automatic.service")
        yield
        system.expect_carried(before)
    expect(sh("systemctl", "--failed", "--no-legend"), "")


def last_update():
    status = subprocess.run(["ksu-update", "--status", "--json"], capture_output=True, check=False)
    return {key: x for key, x in json.loads(status.stdout).items() if key not in PLAN}


def no_update_warns_or_loses_anything():
    troubles = []
    for _ in UPDATES:
        yield
        record = last_update()
        troubles += record["warnings"] + record["lost"]
        carried.comment("\n".join(map(str, record["warnings"] + record["lost"])))
    expect(troubles, [])


def no_program_logs_a_warning():
    cursor = sh("journalctl", "--lines=0", "--show-cursor").rpartition("cursor: ")[2]
    for _ in UPDATES:
        yield
    log = sh("journalctl", "--quiet", f"--after-cursor={cursor}", "--priority=warning", "-ojson")
    entries = [x for x in map(json.loads, log.splitlines()) if x["_TRANSPORT"] != "kernel"]
    lines = [f"{x.get('SYSLOG_IDENTIFIER')}: {x['MESSAGE']}" for x in entries]
    # The fallback is reported.
    expect([line for line in lines if not re.match(r"(systemd: )?ksu-", line)], [])


def expect_blockers(*patterns):
    blockers = carried.blockers()
    carried.comment(blockers)
    expect([pattern for pattern in patterns if not re.search(pattern, blockers)], [])


def missing_modules_block_by_name_and_once_each():
    """They are those of the kernel that is not running."""
    modules = Path("/usr/lib/modules", carried.other_kernel().removeprefix("/boot/vmlinuz-"))
    names = ["8021q", "bonding", "dm-crypt", "raid1", "vfat", "wireguard"]
    names += ["ahci", "e1000", "nvme", "virtio_scsi"] if IS_DEBIAN else []
    with ExitStack() as undo:
        for path in modules.glob("modules.*"):
            undo.callback(shutil.move, shutil.copy(path, JOB), path)
        for name in names:
            (path,) = modules.rglob(f"{name}.ko*")
            undo.callback(shutil.move, shutil.move(path, JOB), path)
        sh("depmod", modules.name)
        record = ksu_json(3, "--dry-run", carried.other_kernel())
    blockers = "\n".join(blocker["message"] for blocker in record["blockers"])
    carried.comment(blockers)
    lacking = re.findall(r"lacks the module (\w+)", blockers)
    expect(sorted(lacking), sorted(name.replace("-", "_") for name in names))


def log_in_to_iscsi(undo):
    sh("truncate", "--size=8M", JOB / "lun")
    sh("systemctl", "start", "tgt")
    undo.callback(sh, "systemctl", "stop", "tgt", "iscsid")
    target = "tgtadm", "--lld=iscsi", "--tid=1"
    sh(*target, "--mode=target", "--op=new", f"--targetname={TARGET}")
    sh(*target, "--mode=logicalunit", "--op=new", "--lun=1", f"--backing-store={JOB}/lun")
    sh(*target, "--mode=target", "--op=bind", "--initiator-address=ALL")
    node = "iscsiadm", "--mode=node", f"--targetname={TARGET}", "--portal=127.0.0.1"
    sh(*node, "--op=new")
    sh(*node, "--login")
    undo.callback(sh, *node, "--logout")
    wait_for(lambda: list(Path("/dev/disk/by-path").glob("*iscsi*lun-1")), "the disk")
    return f"the iSCSI target {TARGET} .*iscsiadm"


def map_paths(undo):
    table = f"0 2048 multipath 0 0 1 1 round-robin 0 1 1 {disk(6)} 1"
    sh("dmsetup", "create", "mpatha", "--uuid=mpath-ksu-disk6", f"--table={table}")
    undo.callback(sh, "dmsetup", "remove", "--retry", "mpatha")
    return "the multipath device mpatha .*multipath -f"


def mount_nfs(undo):
    """nfsd takes its threads' pages without reclaim, and fails on a node that is full of cache."""
    Path("/proc/sys/vm/drop_caches").write_text("1")
    sh("systemctl", "start", "nfs-server")
    undo.callback(sh, "systemctl", "stop", "nfs-server", "nfsdcld", "proc-fs-nfsd.mount")
    sh("exportfs", "-o", "ro,fsid=0,no_subtree_check", "127.0.0.1:/srv/third")
    sh("mount", "--mkdir", "-t", "nfs4", "127.0.0.1:/", "/srv/nfs")
    undo.callback(sh, "umount", "/srv/nfs")
    return "/srv/nfs.* is on another machine.* unmount it"


def remote_storage_blocks_by_name_until_it_is_gone():
    with ExitStack() as undo:
        expect_blockers(*(make(undo) for make in (log_in_to_iscsi, map_paths, mount_nfs)))
    ksu_json(0, "--dry-run", carried.other_kernel())


CASES = [
    no_unit_has_failed_in_the_boot,
    no_unit_restarts,
    no_update_warns_or_loses_anything,
    no_program_logs_a_warning,
]
LAST_CASES = [missing_modules_block_by_name_and_once_each]
if IS_DEBIAN:
    LAST_CASES.append(remote_storage_blocks_by_name_until_it_is_gone)
