# SPDX-License-Identifier: GPL-2.0
"""Each of systemd's options for confinement on its own, as seen from outside the unit."""

import os
from pathlib import Path

from ksujob import expect
from ksujob.support import UNITS, asleep, read
from probing import USER_SYSTEMCTL, control, start_user_manager

# These need a user namespace in the units of a user's own manager.
WITH_NAMESPACES = """
    BindReadOnlyPaths=/etc:/mnt InaccessiblePaths=/srv PrivateDevices=yes PrivateIPC=yes
    PrivateNetwork=yes PrivateTmp=yes ProtectHome=tmpfs ProtectHostname=yes ProtectSystem=strict
""".split()
OTHERS = """
    AmbientCapabilities=CAP_KILL CapabilityBoundingSet= DynamicUser=yes;StateDirectory=alone
    KeyringMode=private LockPersonality=yes MemoryDenyWriteExecute=yes NoExecPaths=/tmp
    NoNewPrivileges=yes PrivateMounts=yes PrivateUsers=yes ProcSubset=pid ProtectClock=yes
    ProtectControlGroups=yes ProtectHome=yes ProtectKernelLogs=yes ProtectKernelModules=yes
    ProtectKernelTunables=yes ProtectProc=invisible ReadOnlyPaths=/var
    RestrictAddressFamilies=AF_UNIX RestrictNamespaces=yes RestrictRealtime=yes
    RestrictSUIDSGID=yes RootDirectory=/run/root;BindReadOnlyPaths=/usr;BindReadOnlyPaths=/lib64
    SecureBits=noroot-locked SystemCallFilter=@system-service TemporaryFileSystem=/mnt:ro
""".split()


def confinement(pid):
    def is_own(line):
        return not line.split()[4].startswith(("/run/credentials/", "/run/user/"))

    def without_numbers(line):
        mount, system = line.split(" - ")
        return mount.split()[2:6] + system.split()[:2]

    names = ("Uid", "Gid", "Groups", "Cap", "NoNewPrivs", "Seccomp")
    process = Path(f"/proc/{pid}")
    return {
        "status": [x for x in read(process / "status").splitlines() if x.startswith(names)],
        "namespaces": [os.readlink(link) for link in sorted((process / "ns").iterdir())],
        "users": read(process / "uid_map"),
        "cgroup": read(process / "cgroup"),
        "mounts": [
            without_numbers(x) for x in read(process / "mountinfo").splitlines() if is_own(x)
        ],
    }


def each_alone(options, prefix, systemctl=("systemctl",), units=UNITS):
    """A semicolon joins options that need each other."""
    names = [f"{prefix}-{number}.service" for number in range(len(options))]
    units.mkdir(exist_ok=True)
    for name, option in zip(names, options, strict=True):
        lines = ["[Service]", "Type=exec", "ExecStart=/usr/bin/sleep infinity", *option.split(";")]
        (units / name).write_text("\n".join(lines))
    control(systemctl, "start", *names)
    pids = control(systemctl, "show", "--value", "--property=MainPID", *names).split()
    before = [confinement(asleep(int(pid))) for pid in pids]
    for _ in range(2):
        yield
        for option, pid, old in zip(options, pids, before, strict=True):
            for name, found in confinement(pid).items():
                expect((option, found), (option, old[name]))
    control(systemctl, "stop", *names)


def each_option_holds_alone():
    Path("/run/root").mkdir()
    Path("/run/root/lib").symlink_to("usr/lib")
    yield from each_alone(WITH_NAMESPACES + OTHERS, "alone")


def each_option_holds_alone_for_a_user():
    start_user_manager()
    options = [f"PrivateUsers=yes;{option}" for option in WITH_NAMESPACES]
    yield from each_alone(options, "alone", USER_SYSTEMCTL, Path("/run/systemd/user"))


CASES = [each_option_holds_alone, each_option_holds_alone_for_a_user]
