# SPDX-License-Identifier: GPL-2.0
"""A process that no kernel can restore, those that go with it, and one that does not."""

import json
import os
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

from ksujob import PATIENCE, wait_for

PORT = 7001
MEMORY_KIB = 128 << 10
STATE = Path("partial.json")
LAST_PID = Path("/proc/sys/kernel/ns_last_pid")


def available_kib():
    fields = Path("/proc/meminfo").read_text().split()
    return int(fields[fields.index("MemAvailable:") + 1])


def sleeper(*files, own_session=True):
    """Each is a program of its own, and so shares nothing but what it is given."""
    null = subprocess.DEVNULL
    return subprocess.Popen(
        ["sleep", "infinity"],
        stdin=null,
        stdout=null,
        stderr=null,
        pass_fds=[file.fileno() for file in files],
        start_new_session=own_session,
        process_group=None if own_session else 0,
    ).pid


def syslog():
    client = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    client.connect("/dev/log")
    return client


def start_all(hold):
    def file(name, mode="rb"):
        return hold(open(name, mode))

    listener = hold(socket.create_server(("", PORT)))
    listener.settimeout(PATIENCE)
    from_peer = hold(listener.accept()[0])
    client = hold(socket.create_connection(("127.0.0.1", PORT)))
    server = hold(listener.accept()[0])
    reader, writer = os.pipe()
    memory = file(os.memfd_create("large"))
    os.posix_fallocate(memory.fileno(), 0, MEMORY_KIB << 10)
    opened_once = file("run")

    # The file that will be gone comes last, so that the rest has to be undone.
    own = [listener, from_peer, server, file(writer, "wb"), memory, opened_once]
    own += [hold(syslog()), file("run"), file("doomed", "wb")]
    doomed = sleeper(*own, own_session=False)
    lost = {
        "doomed": doomed,
        "session": sleeper(own_session=False),
        "pipe": sleeper(file(reader)),
        "connection": sleeper(client),
        "memory": sleeper(file(f"/proc/self/fd/{memory.fileno()}")),
        "open file": sleeper(opened_once),
    }
    return lost, sleeper(hold(syslog()), file("run"), file(os.pidfd_open(doomed)))


def start():
    """Returns the pids to keep."""
    available = available_kib()
    # Beyond the pids that the next boot gives out as soon as they are free.
    LAST_PID.write_text("20000")
    with ExitStack() as stack:
        lost, bystander = start_all(stack.enter_context)
    STATE.write_text(json.dumps([lost, bystander, available]))
    return [*lost.values(), bystander]


def check(record, report):
    lost, bystander, available = json.loads(STATE.read_text())
    reasons = {process["pid"]: process["reason"] for process in record["lost"]}
    log = subprocess.check_output(["dmesg", "--level=err"], text=True)

    assert sorted(reasons) == sorted(lost.values()), (record, lost)
    assert record["kept"]["processes"] == 2, record
    for name, pid in lost.items():
        assert "doomed" in reasons[pid], record
        assert (f"along with pid {lost['doomed']}" in reasons[pid]) == (name != "doomed"), record
        assert f"pid {pid} (sleep)" in report and reasons[pid] in report, report
        assert f"pid {pid} (sleep) is lost" in log, log
        wait_for(lambda pid=pid: not Path(f"/proc/{pid}").exists(), "a lost process to end")
    assert Path(f"/proc/{bystander}/cmdline").read_text() == "sleep\0infinity\0"
    os.kill(bystander, 9)

    wait_for(lambda: available_kib() > available - MEMORY_KIB // 2, "the lost memory to be freed")
    # The pid is free, and so is the port. The peer comes again once it has been reset.
    wait_for(lambda: takes_pid(lost["doomed"]), "the lost pid to be free")
    with socket.create_server(("", PORT)) as listener:
        listener.settimeout(PATIENCE)
        listener.accept()[0].close()


def takes_pid(pid):
    LAST_PID.write_text(str(pid - 1))
    with subprocess.Popen("true") as child:
        return child.pid == pid
