# SPDX-License-Identifier: GPL-2.0
"""Overlays come back as they were mounted, with all that is in use on them."""

import contextlib
import ctypes
import errno
import json
import os
import signal
import struct
import subprocess
import sys
from pathlib import Path

import overlay_files
from ksujob import carried, expect, faults
from ksujob.container import MS_BIND, call
from ksujob.support import JOB, asleep, ksu_json, leftovers, read, sh, spawn

STORE = Path("/srv/overlays")
LAYERS = "lowerdir=lower,upperdir=upper,workdir=work"
MARKER = "work/work/incompat/volatile/dirty"
LOADER = "/usr/libexec/ksu/ksu-loader"
OPEN_TREE, MOVE_MOUNT, MOUNT_SETATTR, MOUNT_ATTR_IDMAP = 428, 429, 442, 0x100000
AT_FDCWD, AT_EMPTY_PATH, OPEN_TREE_CLONE, MOVE_MOUNT_F_EMPTY_PATH = -100, 0x1000, 1, 4


def make_home(name):
    home = STORE / name
    for part in ("lower", "upper", "work", "root"):
        (home / part).mkdir(parents=True)
    (home / "lower/file").write_text("lower")
    return home


def unmount(point):
    subprocess.run(["umount", "--quiet", "--lazy", point], check=False)


def mount(home, options=LAYERS, flags=0):
    """The names of the layers are relative, as containerd's are if there are many."""
    with contextlib.chdir(home):
        call("mount", "overlay", "root", "overlay", flags, options)
    leftovers.callback(unmount, home / "root")
    return home / "root"


def picture(root):
    """Each series has its own way to show two of the options."""
    (line,) = (x for x in read("/proc/self/mountinfo").splitlines() if f" {root} " in x)
    flags, options = line.split()[5], line.split()[-1].replace("fsync=", "").split(",")
    files = {path: overlay_files.identity(path) for path in (root, *root.rglob("*"))}
    shown = [option for option in options if not option.startswith("uuid=")]
    return flags, shown, os.statvfs(root).f_fsid, files


def overlays_keep_their_options_and_numbers():
    homes = {name: make_home(name) for name in ("plain", "volatile", "meta", "read-only", "deep")}
    for number in range(120):
        (homes["deep"] / str(number)).mkdir()
        (homes["deep"] / f"{number}/order").write_text(str(number))
    (homes["meta"] / "lower/dir").mkdir()
    roots = [
        mount(homes["plain"], f"{LAYERS},index=off,default_permissions"),
        mount(homes["volatile"], f"{LAYERS},volatile"),
        mount(homes["meta"], f"{LAYERS},metacopy=on,redirect_dir=on"),
        mount(homes["read-only"], flags=os.ST_RDONLY | os.ST_NODEV),
        mount(homes["deep"], "lowerdir=" + ":".join(map(str, range(120)))),
    ]
    (roots[2] / "file").chmod(0o600)
    (roots[2] / "dir").rename(roots[2] / "moved")
    with open(roots[2] / "file") as only_attributes_copied:
        before = list(map(picture, roots))
        for _ in range(2):
            yield
            expect(list(map(picture, roots)), before)
        expect(only_attributes_copied.read(), "lower")
    assert (homes["volatile"] / MARKER).exists()
    expect(read(roots[4] / "order"), "0")
    for root in roots[:3]:
        (root / "file").write_text("upper")
        expect([read(root.parent / x / "file") for x in ("upper", "lower")], ["upper", "lower"])


def hold_files(home, options):
    def step():
        print(file=holder.stdin, flush=True)
        return json.loads(holder.stdout.readline())

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": None, "text": True}
    holder = spawn(sys.executable, JOB / "overlay_files.py", options, cwd=home, **pipes)
    failures = step()
    # Watched inodes outlive their dentries.
    Path("/proc/sys/vm/drop_caches").write_text("2")
    for _ in range(2):
        yield
        failures += step()
    assert not failures, "".join(failures)
    return Path(f"/proc/{holder.pid}/cwd")


def files_on_an_overlay_stay_in_use():
    home = make_home("files")
    overlay_files.fill_lower(home / "lower")
    leftovers.callback(unmount, home / "root")
    yield from hold_files(home, LAYERS)


def files_on_a_rootless_overlay_stay_in_use():
    home = make_home("rootless")
    overlay_files.fill_lower(home / "lower")
    sh("chown", "-R", "nobody:", home)
    (home / "lower/of-root").mkdir(0o700)
    root = yield from hold_files(home, f"{LAYERS},userxattr,volatile")
    # Not even root gets further than the mounter would.
    assert overlay_files.fails_with(errno.EACCES, os.listdir, root / "of-root")


def binds_from_and_onto_an_overlay_come_back():
    home = make_home("binds")
    (home / "hosts").write_text("of the host")
    root = mount(home)
    (root / "dir").mkdir()
    (root / "deleted").write_text("deleted")
    binds = {root / "file": "hosts", home / "work-dir": "root/dir", home / "kept": "root/deleted"}
    (home / "work-dir").mkdir()
    (home / "kept").touch()
    for point, source in binds.items():
        call("mount", str(home / source), str(point), None, MS_BIND, None)
        leftovers.callback(unmount, point)
    (root / "deleted").unlink()
    yield
    yield
    (root / "dir/new").write_text("new")
    paths = (root / "file", home / "work-dir/new", home / "kept")
    expect(list(map(read, paths)), ["of the host", "new", "deleted"])


def bind_idmapped(source, point):
    """The files of root belong to the user 1000 there."""
    owner = spawn("unshare", "--user", "sleep", "infinity")
    for name in ("uid_map", "gid_map"):
        Path(f"/proc/{asleep(owner.pid)}/{name}").write_text("0 1000 1")
    tree = ctypes.CDLL(None).syscall(OPEN_TREE, AT_FDCWD, bytes(source), OPEN_TREE_CLONE)
    with open(f"/proc/{owner.pid}/ns/user") as maps:
        attributes = struct.pack("4Q", MOUNT_ATTR_IDMAP, 0, 0, maps.fileno())
        call("syscall", MOUNT_SETATTR, tree, "", AT_EMPTY_PATH, attributes, len(attributes))
    call("syscall", MOVE_MOUNT, tree, "", AT_FDCWD, str(point), MOVE_MOUNT_F_EMPTY_PATH)
    os.close(tree)
    owner.kill()
    owner.wait()


def an_idmapped_layer_keeps_its_maps():
    """Like Podman, this unmounts the layer once the overlay has it."""
    home = make_home("idmapped")
    (home / "mapped").mkdir()
    bind_idmapped(home / "lower", home / "mapped")
    root = mount(home, LAYERS.replace("=lower", "=mapped"))
    unmount(home / "mapped")
    for _ in range(2):
        yield
        expect((root / "file").stat().st_uid, 1000)


def overlays_that_would_change_are_refused():
    names = ("indexed", "in-memory", "abandoned", "changed")
    indexed, in_memory, abandoned, changed = map(make_home, names)
    roots = [
        mount(indexed, f"{LAYERS},index=on"),
        mount(in_memory, "lowerdir=lower:/run/lock"),
        mount(abandoned, "lowerdir=lower:upper"),
        mount(changed),
    ]
    (abandoned / "upper").rmdir()
    try:
        with open(changed / "root/file"):
            (changed / "upper/file").touch()
            blockers = carried.blockers()
    finally:
        for root in roots:
            unmount(root)
    for reason in (
        f"the overlay mount {indexed}/root has index=on",
        f"the overlay mount {in_memory}/root has a layer that is not on an ext4",
        f"the overlay mount {abandoned}/root has a layer that has been deleted",
        f"the name {changed}/root/file has been changed in a layer",
    ):
        assert reason in blockers, blockers


def a_fallback_mounts_again_and_loses_only_the_users_of_a_broken_overlay():
    """The next kernel has mounted both overlays by the time that its loader fails."""
    sound, broken = make_home("sound"), make_home("broken")
    hook = JOB / "break-overlay"
    hook.write_text(f"#!/bin/sh\nif rm -r {broken}/lower 2>/dev/null; then sync; exit 1; fi\n")
    hook.chmod(0o755)
    root = mount(sound, f"{LAYERS},volatile")
    # A process is lost with the others in its cgroup.
    victim = spawn("systemd-run", "--scope", "sleep", "infinity", cwd=mount(broken))
    asleep(victim.pid)
    with open(root / "deleted", "w+") as deleted:
        print("kept", end="", file=deleted, flush=True)
        (root / "deleted").unlink()
        before = picture(root)
        faults.hook_loader(hook)
        leftovers.callback(os.rename, f"{LOADER}.real", LOADER)
        record = ksu_json(5, carried.other_kernel())
        expect((picture(root), os.pread(deleted.fileno(), 9, 0)), (before, b"kept"))
    expect((record["outcome"], os.uname().release), ("lost", record["from"]["release"]))
    expect([loss["pid"] for loss in record["lost"] if loss["pid"]], [victim.pid])
    assert any("on overlay" in loss["reason"] for loss in record["lost"]), record["lost"]
    expect(victim.wait(), -signal.SIGKILL)
    assert (sound / MARKER).exists() and not os.path.ismount(broken / "root")


CASES = [
    overlays_that_would_change_are_refused,
    overlays_keep_their_options_and_numbers,
    files_on_an_overlay_stay_in_use,
    files_on_a_rootless_overlay_stay_in_use,
    binds_from_and_onto_an_overlay_come_back,
    an_idmapped_layer_keeps_its_maps,
]
LAST_CASES = [a_fallback_mounts_again_and_loses_only_the_users_of_a_broken_overlay]
