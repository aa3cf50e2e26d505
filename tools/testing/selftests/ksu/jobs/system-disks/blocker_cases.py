# SPDX-License-Identifier: GPL-2.0
"""What the next kernel could not set up again is refused by name. These cases run first."""

import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import storage
from ksujob import carried, wait_for
from ksujob.support import JOB, NEXT_RELEASE, sh

MODULES = Path("/usr/lib/modules", NEXT_RELEASE)


def map_device(undo, name, *options):
    sh("dmsetup", "create", name, *options)
    undo.callback(sh, "dmsetup", "remove", "--retry", name)


def attach_loop(undo, file):
    loop = storage.attach_loop(file)
    undo.callback(Path(file).unlink, missing_ok=True)
    undo.callback(sh, "losetup", "--detach", loop)
    return Path(loop).name


def make_bad_mappings(undo):
    map_device(undo, "bare", "--notable")
    yield "the mapped device bare has no table"
    map_device(undo, "reloaded", "--table=0 8 error")
    sh("dmsetup", "reload", "reloaded", "--table=0 16 error")
    yield "the mapped device reloaded has an inactive table"
    map_device(undo, "counted", "--table=0 8 error")
    sh("dmsetup", "message", "counted", "0", "@stats_create", "-", "/1")
    yield "the mapped device counted collects statistics"
    map_device(undo, "asleep", "--table=0 8 error")
    sh("dmsetup", "suspend", "asleep")
    undo.callback(sh, "dmsetup", "resume", "asleep")
    yield "the mapped device asleep is suspended"
    table = f"--table=0 8 crypt aes-ecb {'17' * 16} 0 {storage.add_partition(14)} 0"
    map_device(undo, "locked", table)
    yield "the encrypted device locked uses the cipher aes-ecb"


def make_bad_loops(undo):
    loop = attach_loop(undo, "/dev/shm/image")
    yield f"the loop device {loop}, for /dev/shm/image, has a file that is not on a disk"
    loop = attach_loop(undo, JOB / "gone")
    (JOB / "gone").unlink()
    yield f"the loop device {loop}, for {JOB}/gone (deleted), has a file that is deleted"
    loop = attach_loop(undo, JOB / "lower")
    map_device(undo, "upper", f"--table=0 8 linear /dev/{loop} 0")
    yield f"the loop device {loop}, for {JOB}/lower, is part of an array or a mapped device"


def stop_array(name):
    """If udev opens the node of an array that has just stopped, it makes an empty one."""

    def is_gone():
        storage.settle()
        subprocess.run(["mdadm", "--stop", "--quiet", f"/dev/{name}"], check=False)
        storage.settle()
        return not Path("/sys/block", name).exists()

    wait_for(is_gone, f"{name} to go")


def make_bad_arrays(undo):
    frozen = storage.create_array("md5", *map(storage.add_partition, (10, 11)))
    undo.callback(stop_array, "md5")
    (frozen / "sync_action").write_text("frozen")
    yield "the array md5 is frozen"
    storage.create_array("md6", *map(storage.add_partition, (12, 13)))
    undo.callback(stop_array, "md6")
    sh("mdadm", "--quiet", "/dev/md6", "--fail", storage.scratch(13))
    yield f'{Path(storage.scratch(13)).name} has the state "faulty" in the array md6'


def mount_a_loop(undo):
    """Neither the loop device nor the open files add a blocker."""
    image, point = JOB / "mounted.img", JOB / "mounted"
    sh("mkfs.ext4", "-q", image, "4M")
    sh("mount", "--mkdir", "-o", "loop", image, point)
    undo.callback(sh, "umount", point)
    for name in "first", "second":
        undo.enter_context(open(point / name, "w"))
    yield f"the ext4 mount {point} is on a loop device"


def lose_modules(undo):
    """One is missing from the index, and the other only from the directory."""
    kept = MODULES.rename(MODULES.with_name("kept"))
    undo.callback(kept.rename, MODULES)
    shutil.copytree(kept, MODULES, ignore=shutil.ignore_patterns("raid1.ko*"))
    undo.callback(shutil.rmtree, MODULES)
    sh("depmod", NEXT_RELEASE)
    yield f"Linux {NEXT_RELEASE} lacks the module raid1, which the array md6 needs"
    next(MODULES.rglob("dm-crypt.ko*")).unlink()
    yield f"Linux {NEXT_RELEASE} lacks the module dm_crypt, which the mapped device locked needs"


def each_obstacle_is_named():
    makers = make_bad_loops, make_bad_arrays, mount_a_loop, make_bad_mappings, lose_modules
    with ExitStack() as undo:
        wanted = [reason for make in makers for reason in make(undo)]
        blockers = carried.blockers()
    assert all(blockers.count(reason) == 1 for reason in wanted), f"{wanted}\n{blockers}"
    # The part that loads the other modules misses those two as well.
    others = [line for line in blockers.splitlines() if not any(why in line for why in wanted)]
    assert all(re.search("module (raid1|dm_crypt),", line) for line in others), others


CASES = [each_obstacle_is_named]
