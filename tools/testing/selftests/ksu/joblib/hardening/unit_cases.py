# SPDX-License-Identifier: GPL-2.0
"""Each unit runs the probe, which tries what the unit's options forbid."""

import os
import select
import socket
import subprocess
from pathlib import Path

from ksujob import expect, wait_for
from ksujob.carried import blockers
from ksujob.support import CGROUPS, cgroup, read, sh, show, spawn, start_transient
from probing import AS_USER, LIMIT, Probe, start_user_manager

PRIVATE_PORT = 4700


def a_stored_descriptor_reaches_the_next_invocation():
    """This unit has no sandbox, which shows that each of the attempts can succeed."""
    probe = Probe("storing")
    expect(probe.attempts(denied=True), set())
    yield from probe.comes_through()
    expect(probe.restart()["stored"], probe.identity["InvocationID"])


def a_private_ipc_namespace_keeps_its_objects():
    def of_the_host():
        return sh("ipcs"), sh("ipcs", "--limits"), os.listdir("/dev/mqueue")

    host, probe = of_the_host(), Probe("private-ipc")
    expect(probe.attempts(denied=True), {"see the host's segment"})
    expect(probe.reload()[0], probe.first["namespaces"]["ipc"])
    yield from probe.comes_through()
    expect(of_the_host(), host)
    expect(probe.ask(b"drain"), ["shared", "queued", "posted", 3, 0])
    probe.restart()


def an_ipc_namespace_keeps_its_owner():
    def owner():
        return sh("lsns", "--noheadings", "--type=ipc", "--output=NS,ONS", "--task", pid)

    probe = Probe("unshared")
    pid = probe.identity["MainPID"]
    before = owner()
    assert "make a queue" in probe.attempts(denied=False)
    yield from probe.comes_through()
    expect(owner(), before)


def a_dynamic_user_keeps_its_directories_and_credentials():
    Path("/run/secret").write_text("sesame")
    probe = Probe("dynamic")
    expect(probe.first["credentials"], {"secret": "sesame"})
    assert probe.attempts(denied=True) >= {"see the host's /tmp", "set the user id bit"}
    expect(probe.first["errors"]["write /usr"], "EROFS")
    yield from probe.comes_through()
    found = probe.restart()
    expect((len(found["state"]), found["credentials"]), (2, {"secret": "sesame"}))


def a_hardened_unit_stays_confined():
    probe = Probe("hardened")
    # Only Debian 13 can forbid ports.
    allowed = probe.attempts(denied=False) - {"bind a TCP port", "bind a UDP port"}
    expect(allowed, {"write /var/tmp", "make a queue"})
    yield from probe.comes_through()
    probe.restart()


def a_lingering_user_keeps_services_and_bus():
    def names():
        lines = sh(*AS_USER, "busctl", "--user", "status", "org.freedesktop.systemd1").splitlines()
        return [line for line in lines if line.startswith(("PID=", "UniqueName="))]

    start_user_manager()
    probe = Probe("personal", of_user=True)
    assert probe.attempts(denied=True) >= {"map writable code", "open netlink"}
    sh(*AS_USER, "systemctl", "--user", "start", "dbus.service")
    wait_for(
        lambda: "org.freedesktop.systemd1" in sh(*AS_USER, "busctl", "--user", "--acquired"),
        "the manager to join the bus",
        LIMIT,
    )
    before = names()
    yield from probe.comes_through()
    expect((len(before), names()), (2, before))
    probe.restart()


def a_private_network_keeps_its_connections():
    with socket.create_server(("127.0.0.1", PRIVATE_PORT)) as of_the_host:
        probe = Probe("private-network")
        yield from probe.comes_through()
        expect(probe.ask(b"drain"), ["queued", "unaccepted", "orphaned", "datagram", "new"])
        assert not select.select([of_the_host], [], [], 0)[0]


def a_sandbox_of_a_user_stays_confined():
    start_user_manager()
    probe = Probe("sandboxed", of_user=True)
    assert probe.attempts(denied=True) >= {"see a device", "see a home", "see the host's segment"}
    assert probe.first["namespaces"]["net"] != os.readlink("/proc/1/ns/net")
    yield from probe.stays()
    expect(probe.ask(b"drain"), ["queued", "unaccepted", "orphaned", "datagram", "new"])
    probe.restart()


def a_user_namespace_still_owns_what_it_has_made():
    """Only the owner of a file system may remount it, and that of a network configure it."""
    script = """
        mount -t tmpfs none /mnt; mount -t sysfs none /sys; mount -t mqueue none /dev/mqueue
        echo kept >/mnt/file; touch /dev/mqueue/queue; echo; read -r _
        mount -o remount,size=8k none /mnt; ip link set lo up; touch /mnt/new /dev/mqueue/new
        mkdir /mnt/sys; mount -t sysfs none /mnt/sys
        cat /mnt/file /sys/class/net/*/flags; stat --format=%u /mnt /mnt/file /dev/mqueue/queue
        grep -c idmapped /proc/self/mountinfo
    """
    unshare = ["unshare", "--map-root-user", "--mount", "--net", "--ipc", "sh", "-ec", script]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    process = spawn(*AS_USER, *unshare, **pipes)
    expect(process.stdout.readline(), b"\n")
    yield
    yield
    output = process.communicate(b"\n", LIMIT)[0].decode()
    expect(output.split(), ["kept", "0x9", "0", "0", "0", "0"])


def a_frozen_unit_stays_frozen():
    unit, fifo, copy = "frozen.service", Path("/run/frozen-fifo"), Path("/run/frozen-copy")
    os.mkfifo(fifo)
    pid = start_transient(unit, "sh", "-c", f"exec cat <>{fifo} >{copy}")
    wait_for(copy.exists, "the unit to open its files", LIMIT)
    sh("systemctl", "freeze", unit)
    fifo.write_text("thawed")
    for _ in range(2):
        yield
        assert "frozen 1" in read(f"{CGROUPS}{cgroup(pid)}/cgroup.events")
        expect((show(unit, "FreezerState"), read(copy)), ("frozen", ""))
    sh("systemctl", "thaw", unit)
    wait_for(lambda: read(copy) == "thawed", "the unit to go on", LIMIT)


def an_inhibitor_keeps_its_lock():
    def locks():
        return sh("systemd-inhibit", "--list", "--no-legend")

    unit = "inhibitor.service"
    lock = ["--mode=delay", "--what=shutdown:sleep"]
    pid = start_transient(unit, "systemd-inhibit", *lock, "sleep", "infinity")
    before = wait_for(locks, "the lock to be taken", LIMIT)
    for _ in range(2):
        yield
        expect((locks(), show(unit, "MainPID")), (before, str(pid)))
    sh("systemctl", "stop", unit)
    wait_for(lambda: not locks(), "the lock to be released", LIMIT)


def what_an_ipc_namespace_would_lose_is_refused():
    script = """cd /proc/sys/kernel; echo 9 >sem_next_id
        mount --bind shmmax shmmax; cd /; echo; read -r _"""
    command = ["unshare", "--map-root-user", "--ipc", "--mount", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        found = blockers()
    assert "shmmax covers a sysctl of a private namespace" in found, found
    assert "has kernel.sem_next_id set" in found, found


CASES = [
    a_stored_descriptor_reaches_the_next_invocation,
    a_private_ipc_namespace_keeps_its_objects,
    an_ipc_namespace_keeps_its_owner,
    a_dynamic_user_keeps_its_directories_and_credentials,
    a_hardened_unit_stays_confined,
    a_lingering_user_keeps_services_and_bus,
    a_private_network_keeps_its_connections,
    a_sandbox_of_a_user_stays_confined,
    a_user_namespace_still_owns_what_it_has_made,
    a_frozen_unit_stays_frozen,
    an_inhibitor_keeps_its_lock,
    what_an_ipc_namespace_would_lose_is_refused,
]
