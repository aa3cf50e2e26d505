# SPDX-License-Identifier: GPL-2.0
"""The sandboxes that Debian 12's systemd lacks."""

import os
from pathlib import Path

from ksujob import expect, wait_for
from ksujob.support import asleep, read, sh, show, start_transient
from option_cases import each_alone
from probing import LIMIT, Probe

NOBODY = 65534


def links():
    """What PID 1's descriptors show of its BPF links, and whether each still has a cgroup."""
    found = []
    for path in Path("/proc/1/fdinfo").iterdir():
        try:
            facts = dict(line.split(":\t", 1) for line in read(path).splitlines() if ":\t" in line)
        except FileNotFoundError:
            continue
        if "link_type" in facts:
            found.append([path.name, *(facts[x] for x in ("prog_tag", "attach_type", "cgroup_id"))])
    return sorted(found)


def private_pids_stay_private():
    def picture():
        pids = sorted(x for x in os.listdir(f"/proc/{pid}/root/proc") if x.isdigit())
        return pids, os.readlink(f"/proc/{pid}/ns/pid"), show("pids.service", "MainPID")

    settings = ["-pType=exec", "-pPrivatePIDs=yes", "-pKillSignal=KILL"]
    pid = asleep(start_transient("pids.service", *settings, "sleep", "infinity"))
    before = picture()
    expect(before[0], ["1"])
    yield
    expect(picture(), before)
    sh("systemctl", "stop", "pids.service")
    assert not Path(f"/proc/{pid}").exists()


def ports_and_interfaces_stay_forbidden():
    """No reexec may come in between: systemd 257 drops SocketBindDeny= for a while after one."""
    probe = Probe("fenced")
    assert probe.attempts(denied=True) >= {"bind a TCP port", "send a packet"}
    assert "bind a UDP port" in probe.attempts(denied=False)
    yield from probe.comes_through()
    probe.restart()


def links_outlast_their_cgroup():
    unit = "ended.service"
    yield
    sh("systemd-run", "--quiet", f"--unit={unit}", "-rpSocketBindDeny=any", "true")
    wait_for(lambda: [link[-1] for link in links()].count("0") == 2, "two links to end", LIMIT)
    before = links()
    yield
    expect(links(), before)
    sh("systemctl", "stop", unit)


def a_state_directory_keeps_its_id_mapping():
    """This goes on from the shared case, in which the unit writes there."""
    yield
    mounts = read(f"/proc/{show('dynamic.service', 'MainPID')}/mountinfo")
    assert "idmapped" in mounts, mounts
    expect({x.stat().st_uid for x in Path("/var/lib/private/dynamic").iterdir()}, {NOBODY})


def a_cgroup_namespace_keeps_its_root():
    probe = Probe("delegated")
    pid = probe.identity["MainPID"]
    assert probe.first["namespaces"]["cgroup"] != os.readlink("/proc/1/ns/cgroup")
    assert probe.first["cgroup"] != read(f"/proc/{pid}/cgroup").splitlines()
    yield from probe.stays()
    probe.restart()


def each_newer_option_holds_alone():
    options = ["PrivateTmp=disconnected", "PrivateUsers=identity", "ProtectControlGroups=strict"]
    yield from each_alone(options, "newer")


CASES = [
    private_pids_stay_private,
    links_outlast_their_cgroup,
    ports_and_interfaces_stay_forbidden,
    a_state_directory_keeps_its_id_mapping,
    a_cgroup_namespace_keeps_its_root,
    each_newer_option_holds_alone,
]
